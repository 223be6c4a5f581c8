//! The map while it is being made: keyframes become submaps, and submaps become nodes of the graph.

use super::graph::PoseGraph;
use super::loops::LoopCloser;
use super::submap::{SubmapBuilder, scale_of};
use super::{Map, MapperStatus, Observation, PlacedSubmap, Pose, SlamConfig, separation};
use crate::{Backend, Result};
use std::sync::Arc;

/// The weight of each new keyframe in the running scale.
const SCALE_GAIN: f32 = 0.2;

pub(super) struct Atlas {
    fixed_scale: Option<f32>,
    running_scale: Option<f32>,
    stamps: Vec<i64>,
    odom_path: Vec<Pose>,
    growing: Option<Growing>,
    chain: Chain,
    closer: LoopCloser,
}

struct Growing {
    builder: SubmapBuilder,
    keyframes: Vec<usize>,
    /// Odometry started again at the first keyframe.
    restarted: bool,
}

/// The finished submaps, each at its odom_from_submap, and where the graph puts them.
#[derive(Clone, Default)]
struct Chain {
    submaps: Vec<PlacedSubmap>,
    /// For each submap, its first scan if odometry started again there.
    restarts: Vec<Option<usize>>,
    graph: PoseGraph,
}

impl Atlas {
    pub fn new(config: SlamConfig, backend: Backend) -> Result<Self> {
        Ok(Self {
            fixed_scale: (config.submap_length > 0.0).then_some(config.submap_length),
            running_scale: None,
            stamps: Vec::new(),
            odom_path: Vec::new(),
            growing: None,
            chain: Chain::default(),
            closer: LoopCloser::new(config, backend)?,
        })
    }

    /// A scan with points is a keyframe. Gives the new status if it ended a submap.
    pub fn add(&mut self, observation: &Observation) -> Result<Option<MapperStatus>> {
        let (scan, pose) = (self.stamps.len(), &observation.odom_from_sensor);
        self.stamps.push(observation.stamp);
        self.odom_path.push(*pose);
        if observation.points.is_empty() {
            return Ok(None);
        }
        let (restarted, scale) = (observation.restarted, self.update_scale(observation));
        let ended = self.growing.take_if(|growing| restarted || growing.builder.ends_before(pose));
        let fresh = || Growing { builder: SubmapBuilder::new(scale, pose), keyframes: Vec::new(), restarted };
        let growing = self.growing.get_or_insert_with(fresh);
        growing.builder.add(pose, &observation.points);
        growing.keyframes.push(scan);
        ended.map(|ended| self.attach(&ended)).transpose()
    }

    /// The map so far, with the unfinished submap. Taking it changes nothing.
    pub fn snapshot(&self) -> Map {
        let mut chain = self.chain.clone();
        self.growing.iter().for_each(|growing| chain.push(growing));
        chain.into_map(self.stamps.clone(), &self.odom_path)
    }

    pub fn finish(mut self) -> Result<Map> {
        if let Some(last) = self.growing.take() {
            self.attach(&last)?;
            self.closer.conclude(&mut self.chain.graph);
        }
        Ok(self.chain.into_map(self.stamps, &self.odom_path))
    }

    fn update_scale(&mut self, keyframe: &Observation) -> f32 {
        let seen = self.fixed_scale.unwrap_or_else(|| scale_of(&keyframe.points));
        *self.running_scale.insert(self.running_scale.map_or(seen, |scale| scale + SCALE_GAIN * (seen - scale)))
    }

    fn attach(&mut self, ended: &Growing) -> Result<MapperStatus> {
        let chain = &mut self.chain;
        chain.push(ended);
        self.closer.visit(&chain.submaps, &mut chain.graph)?;
        let (submaps, loops) = (chain.submaps.len(), chain.graph.edges().filter(|edge| edge.is_loop()).count());
        Ok(MapperStatus { map_from_odom: chain.correction(submaps - 1), submaps, loops })
    }
}

impl Chain {
    fn push(&mut self, growing: &Growing) {
        let (submap, pose) = growing.builder.build();
        match self.submaps.last() {
            Some(last) => self.graph.extend(last.pose.inv_mul(&pose), submap.scale.into(), growing.restarted),
            None => self.graph = PoseGraph::starting_at(pose),
        }
        let scan = growing.keyframes[growing.keyframes.len() / 2];
        self.submaps.push(PlacedSubmap { submap: Arc::new(submap), pose, scan });
        self.restarts.push(growing.restarted.then_some(growing.keyframes[0]));
    }

    /// map_from_odom at one submap.
    fn correction(&self, index: usize) -> Pose {
        self.graph.poses[index] * self.submaps[index].pose.inverse()
    }

    fn into_map(mut self, stamps: Vec<i64>, odom_path: &[Pose]) -> Map {
        self.graph.optimise();
        let path = self.corrected(odom_path);
        self.submaps.iter_mut().zip(&self.graph.poses).for_each(|(placed, pose)| placed.pose = *pose);
        Map { submaps: self.submaps, edges: self.graph.edges().copied().collect(), stamps, path }
    }

    /// Blends from each submap's correction to the next, by distance travelled, so that the path has no steps.
    /// Where odometry started again, the step belongs there.
    fn corrected(&self, odom_path: &[Pose]) -> Vec<Pose> {
        let mut path = odom_path.to_vec();
        let steps = odom_path.windows(2).map(|pair| separation(&pair[0], &pair[1]).0);
        let mut travelled = vec![0.0];
        steps.for_each(|step| travelled.push(travelled[travelled.len() - 1] + step));
        for index in 0..self.submaps.len() {
            let next = (index + 1).min(self.submaps.len() - 1);
            let (first, last) = (self.submaps[index].scan, self.submaps[next].scan);
            let (before, after) = (self.correction(index), self.correction(next));
            for scan in first..if next > index { last } else { path.len() } {
                let share = match self.restarts[next] {
                    Some(restart) => f64::from(scan >= restart),
                    None => {
                        ((travelled[scan] - travelled[first]) / (travelled[last] - travelled[first]).max(1e-9)).min(1.0)
                    }
                };
                path[scan] = (before * odom_path[scan]).lerp_slerp(&(after * odom_path[scan]), share);
            }
        }
        path
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sim::lidar::{LidarConfig, LidarSimulator, Scene};
    use nalgebra::Vector3;

    #[test]
    fn a_loop_mends_the_break_where_odometry_started_again() {
        const BREAK: usize = 60;
        let config = LidarConfig { rate: 3.0, columns: 200, skew: false, ..LidarConfig::new(Scene::Street) };
        let simulator = LidarSimulator::new(config).unwrap();
        let slip = Pose::new(Vector3::new(25.0, -10.0, 1.0), Vector3::z() * 0.6);
        let slipped_from_true = simulator.pose(BREAK) * slip * simulator.pose(BREAK).inverse();
        let mut atlas = Atlas::new(SlamConfig::default(), Backend::Cpu).unwrap();
        for index in 0..simulator.scan_count() {
            let pose = if index < BREAK { simulator.pose(index) } else { slipped_from_true * simulator.pose(index) };
            let observation = Observation::new(0, pose, simulator.scan(index).cloud.points().to_vec()).unwrap();
            atlas.add(&Observation { restarted: index == BREAK, ..observation }).unwrap();
        }
        for (index, pose) in atlas.finish().unwrap().path().iter().enumerate() {
            assert!(separation(pose, &simulator.pose(index)).0 < 0.3, "scan {index}");
        }
    }
}
