//! `scantrack odometry`.

use super::sequence::{Outcome, Run};
use crate::cloud::{self, Point};
use crate::io::atomic::PendingFile;
use crate::io::ply;
use nalgebra::{Isometry3, Point3};

pub(super) use super::sequence::Args;

/// The most points that map.ply holds. A larger map gets larger voxels.
const MAX_MAP_POINTS: usize = 2_000_000;
const VOXEL_GROWTH: f32 = 1.4;

pub(super) fn run(args: Args) -> anyhow::Result<()> {
    let mut run = Run::start(&args, &["odometry_node", "slam_node"], &["map.ply"], None)?;
    let mut map = MapCloud::default();
    while let Some(estimate) = run.next_estimate()? {
        if estimate.keyframe {
            let points = run.timed(|odometry| odometry.keyframe_points())?;
            map.add(&points, &estimate.odom_from_sensor, estimate.voxel_size);
            map.keep_within(MAX_MAP_POINTS);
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
    /// The first keyframe sets the voxel size.
    fn add(&mut self, points: &[Point], odom_from_sensor: &Isometry3<f64>, voxel_size: f32) {
        if self.points.is_empty() {
            self.voxel_size = voxel_size;
        }
        let place = |&point: &Point| Point::from((odom_from_sensor * Point3::from(point).cast()).cast::<f32>());
        self.points.extend(points.iter().map(place));
    }

    /// Past `limit` points, thins them to half as many, so that the next thinning is far off.
    fn keep_within(&mut self, limit: usize) {
        if self.points.len() > limit {
            self.points = cloud::thin(&self.points, self.voxel_size);
            while self.points.len() > limit / 2 {
                self.voxel_size *= VOXEL_GROWTH;
                self.points = cloud::thin(&self.points, self.voxel_size);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Isometry3, MapCloud};

    #[test]
    fn a_long_drive_stays_within_the_limit_and_is_covered_throughout() {
        let scan: Vec<_> = (0..100).map(|index| [(index / 10) as f32, (index % 10) as f32, 1.0]).collect();
        let mut map = MapCloud::default();
        for step in 0..200 {
            map.add(&scan, &Isometry3::translation(f64::from(step) * 10.0, 0.0, 0.0), 0.5);
            map.keep_within(2000);
            assert!(map.points.len() <= 2000);
        }
        assert!((0..100).all(|stretch| map.points.iter().any(|point| (point[0] / 20.0) as i32 == stretch)));
    }
}
