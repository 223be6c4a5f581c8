//! The map while it is being made. Keyframes become submaps and close loops at once. Whole scans follow some seconds
//! later, when it is known what moved in them, and give those submaps their detail.

use super::chain::{Chain, Growing};
use super::entrance::Entrance;
use super::gathering::Labels;
use super::loops::LoopCloser;
use super::map::Step;
use super::preparer::Arrival;
use super::setting::Setting;
use super::submap::SubmapBuilder;
use super::surveyor::Surveyor;
use super::{Map, MapperStatus, Observation, Pose, SlamConfig};
use crate::{Backend, Error, Result};

/// Indoors a submap ends after climbing this many metres, so that it has one floor.
const MAX_CLIMB: f64 = 1.0;

pub(super) struct Atlas {
    fixed_scale: Option<f32>,
    setting: Option<Setting>,
    /// Whether this recording has had a scan.
    has_begun: bool,
    growing: Option<Growing>,
    chain: Chain,
    closer: LoopCloser,
    /// Until the recording is tied to the map that it extends.
    entrance: Option<Entrance>,
    surveyor: Surveyor,
}

impl Atlas {
    pub fn new(old: Option<Map>, config: SlamConfig, backend: Backend) -> Result<Self> {
        Ok(Self {
            fixed_scale: (config.submap_length > 0.0).then_some(config.submap_length),
            setting: None,
            has_begun: false,
            growing: None,
            entrance: old.clone().map(|old| Entrance::new(old, &config, backend)).transpose()?,
            chain: old.map(Chain::after).unwrap_or_default(),
            surveyor: Surveyor::new(backend)?,
            closer: LoopCloser::new(config, backend)?,
        })
    }

    pub fn send_labels(&mut self, labels: Labels) {
        self.surveyor.send_labels(labels);
    }

    pub fn backend(&self) -> Backend {
        self.surveyor.backend()
    }

    pub fn set_pose(&mut self, map_from_sensor: Pose) {
        self.entrance.iter_mut().for_each(|entrance| entrance.localizer.set_pose(map_from_sensor));
    }

    /// `report` hears if there is a new status.
    pub fn add(&mut self, mut arrival: Arrival, report: impl Fn(MapperStatus)) -> Result<()> {
        self.setting = arrival.setting;
        self.revise(std::mem::take(&mut arrival.observation.revised))?;
        if self.follow(&arrival.observation)? {
            report(self.status());
        }
        let growing_since = self.growing.as_ref().map(|growing| growing.keyframes[0]);
        self.surveyor.add(arrival, &mut self.chain, growing_since)
    }

    /// The map so far, with the unfinished submap. Taking it changes nothing.
    pub fn snapshot(&mut self) -> Result<Map> {
        let mut chain = self.chain.clone();
        self.growing.iter().for_each(|growing| chain.push(growing));
        if let Some(entrance) = &mut self.entrance
            && !entrance.tie(&mut chain)?
        {
            return Err(not_found());
        }
        self.surveyor.sketch(&mut chain)?;
        Ok(chain.into_map())
    }

    pub fn finish(mut self) -> Result<Map> {
        if let Some(last) = self.growing.take() {
            self.attach(&last)?;
            self.closer.conclude(&mut self.chain.graph);
        }
        if self.entrance.is_some() {
            return Err(not_found());
        }
        self.surveyor.finish(&mut self.chain)?;
        Ok(self.chain.into_map())
    }

    /// Takes a scan's pose, and its keypoints if it is a keyframe. Says whether the status has changed.
    fn follow(&mut self, observation: &Observation) -> Result<bool> {
        let step = match std::mem::replace(&mut self.has_begun, true) {
            false => Step::First,
            true if observation.restarted => Step::Restarted,
            true if observation.lost => Step::Lost,
            true => Step::Tracked,
        };
        let (pose, restarted) = (&observation.odom_from_sensor, observation.restarted);
        let scan = self.chain.add_scan(observation.stamp, *pose, step);
        let Some(setting) = self.setting.filter(|_| observation.keyframe && !observation.points.is_empty()) else {
            return self.seek(observation);
        };
        let has_climbed = |builder: &SubmapBuilder| builder.offset_to(pose).dot(&setting.up).abs() > MAX_CLIMB;
        let ends = |builder: &SubmapBuilder| builder.ends_before(pose) || setting.is_indoors() && has_climbed(builder);
        let ended = self.growing.take_if(|growing| restarted || ends(&growing.builder));
        ended.iter().try_for_each(|ended| self.attach(ended))?;

        let scale = self.fixed_scale.unwrap_or(setting.scale);
        let fresh = || Growing {
            builder: SubmapBuilder::new(scale, pose),
            keyframes: Vec::new(),
            restarted,
            is_in_a_building: false,
        };
        let growing = self.growing.get_or_insert_with(fresh);
        growing.builder.add(pose, &observation.points);
        growing.keyframes.push(scan);
        growing.is_in_a_building |= setting.is_in_a_building();
        Ok(self.seek(observation)? || ended.is_some())
    }

    /// Looks for the scan in the map that is being extended, and says whether that was still needed.
    fn seek(&mut self, observation: &Observation) -> Result<bool> {
        self.entrance.as_mut().map_or(Ok(false), |entrance| entrance.follow(observation).map(|()| true))
    }

    /// Puts in again the keyframes that a submap began with, now that they are deskewed.
    fn revise(&mut self, keyframes: Vec<Observation>) -> Result<()> {
        let is_theirs = |growing: &&mut Growing| growing.keyframes.len() == keyframes.len();
        let Some((growing, setting)) = self.growing.as_mut().filter(is_theirs).zip(self.setting) else { return Ok(()) };
        growing.builder.clear();
        for (&scan, keyframe) in growing.keyframes.iter().zip(keyframes) {
            growing.builder.add(&keyframe.odom_from_sensor, &keyframe.points);
            self.surveyor.revise(scan, keyframe, setting)?;
        }
        Ok(())
    }

    fn attach(&mut self, ended: &Growing) -> Result<()> {
        self.chain.push(ended);
        if self.entrance.as_mut().map(|entrance| entrance.tie(&mut self.chain)).transpose()? == Some(true) {
            self.entrance = None;
            return Ok(());
        }
        let oldest = if self.entrance.is_some() { self.chain.first_new } else { 0 };
        self.closer.visit(&mut self.chain, oldest, self.setting.is_some_and(|setting| setting.is_indoors()))
    }

    pub fn status(&self) -> MapperStatus {
        let Chain { submaps, graph, first_new, .. } = &self.chain;
        let map_from_odom = match &self.entrance {
            Some(entrance) => entrance.map_from_odom,
            None => Some(
                (*first_new..submaps.len()).next_back().map_or(Pose::identity(), |last| self.chain.correction(last)),
            ),
        };
        MapperStatus {
            map_from_odom: map_from_odom.unwrap_or_default(),
            searching: map_from_odom.is_none(),
            submaps: submaps.iter().filter(|placed| !placed.is_bare()).count(),
            loops: graph.edges().filter(|edge| edge.is_loop).count(),
        }
    }
}

fn not_found() -> Error {
    let remedy = "if they are from that site, give their rough pose in it";
    Error::Input(format!("the scans fit no place in the map, or several alike, so nothing was added to it; {remedy}"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sim::lidar::{LidarConfig, LidarSimulator, Scene};
    use crate::slam::preparer::Preparer;
    use crate::slam::separation;
    use nalgebra::Vector3;

    #[test]
    fn a_loop_mends_the_break_where_odometry_started_again() {
        const BREAK: usize = 60;
        let config = LidarConfig { rate: 3.0, columns: 200, skew: false, ..LidarConfig::new(Scene::Street) };
        let simulator = LidarSimulator::new(config).unwrap();
        let slip = Pose::new(Vector3::new(25.0, -10.0, 1.0), Vector3::z() * 0.6);
        let slipped_from_true = simulator.pose(BREAK) * slip * simulator.pose(BREAK).inverse();
        let mut atlas = Atlas::new(None, SlamConfig::default(), Backend::Cpu).unwrap();
        let mut preparer = Preparer::new(0, false);
        for index in 0..simulator.scan_count() {
            let pose = if index < BREAK { simulator.pose(index) } else { slipped_from_true * simulator.pose(index) };
            let observation = Observation::new(0, pose, simulator.scan(index).cloud.points().to_vec()).unwrap();
            let mut arrivals = preparer.prepare(vec![Observation { restarted: index == BREAK, ..observation }]);
            atlas.add(arrivals.remove(0), |_| ()).unwrap();
        }
        for (index, pose) in atlas.finish().unwrap().path().iter().enumerate() {
            assert!(separation(pose, &simulator.pose(index)).0 < 0.3, "scan {index}");
        }
    }
}
