//! `scantrack odometry`.

use super::sequence::{Outcome, Run};
use crate::cloud::{self, Point};
use crate::io::atomic::PendingFile;
use crate::io::ply;
use crate::odometry::Estimate;

pub(super) use super::sequence::Args;

/// The most points that map.ply holds. A larger map gets larger voxels.
const MAX_MAP_POINTS: usize = 2_000_000;
const VOXEL_GROWTH: f32 = 1.4;

pub(super) fn run(args: Args) -> anyhow::Result<()> {
    let mut run = Run::start(&args)?;
    let mut map = MapCloud::default();
    while let Some(estimate) = run.next_estimate()? {
        if estimate.keyframe {
            map.add(&run.timed(|odometry| odometry.keyframe_points())?, &estimate, MAX_MAP_POINTS);
        }
    }
    run.check_usable()?;
    let map = cloud::thin(&map.points, map.voxel_size);
    let files = vec![PendingFile::with(&args.out.join("map.ply"), |file| ply::write(file, &map, None))?];
    run.finish(Outcome { title: "Odometry", map: &map, files, ..Outcome::default() })
}

/// Every keyframe's points in the odom frame, in bounded memory.
#[derive(Default)]
struct MapCloud {
    points: Vec<Point>,
    voxel_size: f32,
}

impl MapCloud {
    fn add(&mut self, points: &[Point], estimate: &Estimate, limit: usize) {
        if self.points.is_empty() {
            self.voxel_size = estimate.voxel_size;
        }
        let place = |&point: &Point| {
            Point::from((estimate.odom_from_sensor * nalgebra::Point3::from(point).cast()).cast::<f32>())
        };
        self.points.extend(points.iter().map(place));
        if self.points.len() > limit {
            self.shrink_to(limit / 2);
        }
    }

    fn shrink_to(&mut self, count: usize) {
        self.points = cloud::thin(&self.points, self.voxel_size);
        while self.points.len() > count {
            self.voxel_size *= VOXEL_GROWTH;
            self.points = cloud::thin(&self.points, self.voxel_size);
        }
    }
}
