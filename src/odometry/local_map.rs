//! The back end's map as seen from the odom frame: its origin, its keyframes, and the update that is due.

use super::OdometryConfig;
use super::glance::SECTORS;
use super::stages::{MapUpdate, Stages};
use super::sweep::Path;
use crate::Result;
use crate::cloud::Point;
use crate::registration::guided::{Course, Guide, Survey};
use nalgebra::{Isometry3, Translation3, Vector3};

/// The origin follows the sensor, in steps of this many metres, so that f32 coordinates stay precise.
const ORIGIN_REACH: f64 = 250.0;
/// A keyframe is due after this many voxels of travel, or this much turning.
const KEYFRAME_VOXELS: f64 = 4.0;
const KEYFRAME_TURN: f64 = 10f64.to_radians();
/// A scan with fewer inliers adds little to the map, so keyframes come sooner in proportion.
const DENSE_INLIERS: f64 = 3500.0;
/// A scan of which the map holds less than this is a keyframe even at a standstill: the scene has changed.
const FAMILIAR: f64 = 0.7;

/// The share of a scan's points in each sector.
type View = [f32; SECTORS];

pub(super) struct LocalMap {
    pub stages: Box<dyn Stages>,
    odom_from_map: Translation3<f64>,
    /// The pose and number of the newest keyframe that looked into each sector. Some lidars send a sweep in slices.
    newest: [Option<(Isometry3<f64>, u32)>; SECTORS],
    keyframes: u32,
    /// Put off until the pose is out.
    due: Option<(MapUpdate, Grain)>,
}

/// How the map's points are thinned and given surfaces.
#[derive(Clone, Copy)]
pub(super) struct Grain {
    pub voxel_size: f32,
    /// The normal of a 2D scanner's plane in odom's axes, or zero.
    pub plane: Point,
}

impl LocalMap {
    pub fn new(stages: Box<dyn Stages>) -> Self {
        Self { stages, odom_from_map: Translation3::identity(), newest: [None; SECTORS], keyframes: 0, due: None }
    }

    pub fn is_empty(&self) -> bool {
        self.newest.iter().all(Option::is_none)
    }

    pub fn clear(&mut self) {
        (self.newest, self.due) = ([None; SECTORS], None);
    }

    pub fn deskew(&mut self, path: Path) -> Result<()> {
        path.sweep().map_or(Ok(()), |sweep| self.stages.deskew(&sweep))
    }

    /// Aligns the keypoints from each guide, whose start is an `odom_from_sensor`.
    pub fn align(&mut self, guides: &[Guide], course: &Course) -> Result<Vec<Survey>> {
        let in_map = |guide: &Guide| Guide { start: self.odom_from_map.inverse() * guide.start, ..*guide };
        let mut surveys = self.stages.align(&guides.iter().map(in_map).collect::<Vec<_>>(), course)?;
        surveys.iter_mut().for_each(|survey| survey.pose = self.odom_from_map * survey.pose);
        Ok(surveys)
    }

    /// Whether this holds of the newest keyframes of most of a view.
    fn mostly(&self, view: &View, holds: impl Fn(&Option<(Isometry3<f64>, u32)>) -> bool) -> bool {
        let sectors = view.iter().zip(&self.newest).filter(|(share, newest)| **share > 0.0 && holds(newest));
        sectors.map(|(share, _)| share).sum::<f32>() > 0.5
    }

    pub fn has_not_looked(&self, view: &View) -> bool {
        self.mostly(view, Option::is_none)
    }

    pub fn wants_keyframe(&self, survey: &Survey, view: &View, voxel_size: f32) -> bool {
        let voxels = (KEYFRAME_VOXELS * survey.inliers as f64 / DENSE_INLIERS).clamp(1.0, KEYFRAME_VOXELS);
        let (reach, least_cosine) = (voxels * f64::from(voxel_size), (KEYFRAME_TURN / 2.0).cos());
        let is_far = |(pose, _): (Isometry3<f64>, u32)| {
            (pose.translation.vector - survey.pose.translation.vector).norm() > reach
                || pose.rotation.dot(&survey.pose.rotation).abs() < least_cosine
        };
        survey.overlap() < FAMILIAR || self.mostly(view, |newest| newest.is_none_or(is_far))
    }

    /// Makes the current keypoints a keyframe. They must stay until [`Self::start_upkeep`].
    pub fn add_keyframe(
        &mut self,
        odom_from_sensor: Isometry3<f64>,
        view: &View,
        grain: Grain,
        config: &OdometryConfig,
    ) {
        let before = self.odom_from_map;
        if (odom_from_sensor.translation.vector - before.vector).norm() > ORIGIN_REACH {
            self.odom_from_map = odom_from_sensor.translation;
        }
        let map_from_sensor = (self.odom_from_map.inverse() * odom_from_sensor).cast::<f32>();
        // The slices of one sweep count as one keyframe.
        let looks_again = self.mostly(view, |newest| newest.is_some_and(|(_, number)| number == self.keyframes));
        self.keyframes = self.keyframes.wrapping_add(looks_again.into());
        let update = MapUpdate {
            rotation: map_from_sensor.rotation.to_rotation_matrix().into_inner().into(),
            translation: map_from_sensor.translation.into(),
            shift: (before.vector - self.odom_from_map.vector).cast().into(),
            max_range: config.max_range,
            keyframe: self.keyframes,
            keyframes_kept: if self.is_empty() { 0 } else { config.map_keyframes },
        };
        let seen = self.newest.iter_mut().zip(view).filter(|(_, share)| **share > 0.0);
        seen.for_each(|(newest, _)| *newest = Some((odom_from_sensor, self.keyframes)));
        self.due = Some((update, grain));
    }

    /// Whether there was any.
    pub fn start_upkeep(&mut self) -> Result<bool> {
        self.due.take().map_or(Ok(false), |(update, grain)| self.stages.extend_map(&update, grain).map(|()| true))
    }

    /// In the odom frame.
    pub fn points(&mut self) -> Result<Vec<Point>> {
        let (points, origin) =
            (if self.is_empty() { Vec::new() } else { self.stages.map_points()? }, self.odom_from_map);
        Ok(points.into_iter().map(|point| (Vector3::from(point) + origin.vector.cast()).into()).collect())
    }
}
