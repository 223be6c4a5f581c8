//! One scan, made ready to be compared with the map.

use super::odometer::Step;
use crate::cloud::Point;
use crate::kdtree::cpu::CpuTree;
use crate::slam::submap::{Submap, SubmapBuilder, scale_of};
use crate::slam::verify::MIN_POINTS;
use crate::slam::{Observation, Pose};
use nalgebra::{Unit, Vector3};

/// The nearest return in a direction is sought among this many rays.
const RAYS: usize = 6;

pub(super) struct Query {
    /// Its origin is the sensor.
    pub submap: Submap,
    pub odom_from_query: Pose,
    /// Whether it may still be bent by the sensor's motion.
    pub is_skewed: bool,
    directions: CpuTree,
    ranges: Vec<f32>,
}

impl Query {
    /// `None` if too little stands in the scan for it to confirm or deny a place.
    pub fn new(observation: &Observation, step: &Step) -> Option<Self> {
        let Observation { points, odom_from_sensor, .. } = observation;
        if points.len() < MIN_POINTS {
            return None;
        }
        let mut builder = SubmapBuilder::new(scale_of(points), odom_from_sensor);
        builder.add(odom_from_sensor, points);
        let (submap, odom_from_query) = builder.build();
        if submap.place.sample.len() < MIN_POINTS {
            return None;
        }
        let rays = submap.points.iter().filter_map(|&point| Unit::try_new_and_get(Vector3::from(point), 1e-3));
        let (directions, ranges): (Vec<Point>, _) = rays.map(|(ray, range)| (Point::from(*ray), range)).unzip();
        let directions = CpuTree::new(&directions);
        Some(Self { submap, odom_from_query, is_skewed: step.is_skewed, directions, ranges })
    }

    /// The shortest range of the rays that are aimed within `radius` of this point.
    pub fn range_towards(&self, point: &Vector3<f32>, radius: f32) -> Option<f32> {
        let direction = point.normalize().into();
        let rays = self.directions.several_within::<RAYS>(&direction, radius * radius / point.norm_squared());
        rays.map(|ray| self.ranges[ray as usize]).reduce(f32::min)
    }
}
