//! The map's data file: counted lists of little-endian records.

use crate::cloud::Point;
use crate::slam::graph::Edge;
use crate::slam::submap::{Submap, View};
use crate::slam::{Map, PlacedSubmap};
use bytemuck::{Pod, Zeroable};
use nalgebra::{Isometry3, Quaternion, Translation3, UnitQuaternion};
use std::sync::Arc;

const _: () = assert!(cfg!(target_endian = "little"), "records are written as they lie in memory");

/// No coordinate is larger, in metres.
const MAX_COORDINATE: f64 = 1e8;

/// x, y, z, then the quaternion's x, y, z, w.
type PoseRecord = [f64; 7];

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct ScanRecord {
    stamp: i64,
    pose: PoseRecord,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct EdgeRecord {
    from: u32,
    to: u32,
    measured: PoseRecord,
    sigmas: [f64; 2],
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct SubmapRecord {
    scan: u32,
    scale: f32,
    pose: PoseRecord,
}

pub(super) fn encode(map: &Map) -> Vec<u8> {
    let scan = |(&stamp, pose)| ScanRecord { stamp, pose: record_of(pose) };
    let edge = |edge: &Edge| EdgeRecord {
        from: edge.from as u32,
        to: edge.to as u32,
        measured: record_of(&edge.measured),
        sigmas: edge.sigmas,
    };
    let submap = |placed: &PlacedSubmap| SubmapRecord {
        scan: placed.scan as u32,
        scale: placed.submap.scale,
        pose: record_of(&placed.pose),
    };
    let mut data = Vec::new();
    put(&mut data, &map.stamps.iter().zip(&map.path).map(scan).collect::<Vec<_>>());
    put(&mut data, &map.edges.iter().map(edge).collect::<Vec<_>>());
    put(&mut data, &map.submaps.iter().map(submap).collect::<Vec<_>>());
    for placed in &map.submaps {
        put(&mut data, &placed.submap.views);
        put(&mut data, &placed.submap.points);
    }
    data
}

pub(super) fn decode(mut data: &[u8]) -> Option<Map> {
    let scans: Vec<ScanRecord> = take(&mut data)?;
    let edges: Vec<EdgeRecord> = take(&mut data)?;
    let submaps: Vec<SubmapRecord> = take(&mut data)?;
    let index = |value: u32, count: usize| Some(value as usize).filter(|&index| index < count);
    let edge = |&EdgeRecord { from, to, measured, sigmas }| {
        let (from, to) = (index(from, submaps.len())?, index(to, submaps.len())?);
        Some(Edge { from, to, measured: pose_of(measured)?, sigmas })
    };
    let submap = |record: &SubmapRecord| {
        let submap = Arc::new(take_submap(&mut data, record.scale)?);
        Some(PlacedSubmap { submap, pose: pose_of(record.pose)?, scan: index(record.scan, scans.len())? })
    };
    let map = Map {
        stamps: scans.iter().map(|scan| scan.stamp).collect(),
        path: scans.iter().map(|scan| pose_of(scan.pose)).collect::<Option<_>>()?,
        edges: edges.iter().map(edge).collect::<Option<_>>()?,
        submaps: submaps.iter().map(submap).collect::<Option<_>>()?,
    };
    data.is_empty().then_some(map)
}

fn take_submap(data: &mut &[u8], scale: f32) -> Option<Submap> {
    let (views, points): (Vec<View>, Vec<Point>) = (take(data)?, take(data)?);
    let seen: usize = views.iter().map(|view| view.count as usize).sum();
    let in_bounds = |point: &Point| point.iter().all(|value| value.abs() < MAX_COORDINATE as f32);
    let placed = points.iter().all(in_bounds) && views.iter().all(|view| in_bounds(&view.position));
    (placed && seen == points.len() && scale.is_normal() && scale > 0.0).then(|| Submap::new(scale, points, views))
}

fn put<T: Pod>(data: &mut Vec<u8>, records: &[T]) {
    data.extend((records.len() as u64).to_le_bytes());
    data.extend_from_slice(bytemuck::cast_slice(records));
}

fn take<T: Pod>(data: &mut &[u8]) -> Option<Vec<T>> {
    let count = usize::try_from(bytemuck::pod_read_unaligned::<u64>(data.split_off(..size_of::<u64>())?)).ok()?;
    let bytes = data.split_off(..count.checked_mul(size_of::<T>())?)?;
    Some(bytes.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned).collect())
}

pub(super) fn record_of(pose: &Isometry3<f64>) -> PoseRecord {
    let (position, turn) = (pose.translation, pose.rotation);
    [position.x, position.y, position.z, turn.i, turn.j, turn.k, turn.w]
}

fn pose_of([x, y, z, i, j, k, w]: PoseRecord) -> Option<Isometry3<f64>> {
    let turn = Quaternion::new(w, i, j, k);
    let sound = [x, y, z].iter().all(|value| value.abs() < MAX_COORDINATE) && (turn.norm() - 1.0).abs() < 1e-3;
    sound.then(|| Isometry3::from_parts(Translation3::new(x, y, z), UnitQuaternion::new_unchecked(turn)))
}
