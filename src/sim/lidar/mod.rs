//! A spinning lidar carried through ray-cast scenes, with its true poses.
//!
//! ```
//! use scantrack::sim::lidar::{LidarConfig, LidarSimulator, Scene};
//!
//! let mut config = LidarConfig::new(Scene::Rooms);
//! config.beams = 16;
//! let simulator = LidarSimulator::new(config)?;
//! let (scan, world_from_sensor) = (simulator.scan(7), simulator.pose(7));
//! assert!(scan.cloud.points().len() > 1000 && world_from_sensor.translation.z > 0.0);
//! # Ok::<(), scantrack::Error>(())
//! ```

mod raycast;
mod route;
mod scenes;

use crate::Result;
use crate::cloud::{Cloud, Scan};
use crate::error::require;
use nalgebra::{Isometry3, UnitQuaternion, Vector3};
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use rand_pcg::Pcg64Mcg;
use raycast::Surroundings;
use scenes::World;
use std::f64::consts::TAU;

/// The longest that one turn of the lidar takes, in seconds. At a lower rate, whole turns are left out.
const SWEEP: f64 = 0.1;
/// The time constant with which the sensor gets going from rest, in seconds.
const RUN_UP: f64 = 0.5;
/// Rocking on uneven ground in roll, pitch and yaw: (amplitude in radians, period in seconds).
const ROCKING: [(f64, f64); 3] = [(0.01, 2.3), (0.01, 3.1), (0.0, 1.0)];
/// The same for a sensor swung by hand. Its yaw rate peaks at 170°/s.
const SWINGING: [(f64, f64); 3] = [(0.08, 2.3), (0.08, 3.1), (1.4, 3.0)];

/// What the lidar sees.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
#[non_exhaustive]
pub enum Scene {
    /// A drive round a block, past buildings, cars, posts and trees.
    Street,
    /// A round through two rows of furnished rooms.
    Rooms,
    /// The same, with every room furnished alike.
    LookAlikeRooms,
    /// A straight, bare corridor between two furnished rooms.
    Corridor,
}

/// How the sensor moves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
#[non_exhaustive]
pub enum Motion {
    /// Along the route, facing forwards.
    Steady,
    /// Along the route, swung from side to side at up to 170°/s.
    FastRotation,
    /// Not at all.
    Standstill,
}

/// The scene, the motion and the sensor.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LidarConfig {
    /// What the lidar sees.
    pub scene: Scene,
    /// How it moves.
    pub motion: Motion,
    /// Chooses the layout and the noise.
    pub seed: u64,
    /// The rough length of one lap, or of the corridor, in metres.
    pub length: f64,
    /// Follows the route the other way.
    pub reversed: bool,
    /// Metres a second.
    pub speed: f64,
    /// Scans a second.
    pub rate: f64,
    /// Rays in a column. KITTI has 64.
    pub beams: usize,
    /// Columns in a turn. KITTI has about 2000.
    pub columns: usize,
    /// The farthest return, in metres.
    pub max_range: f32,
    /// The standard deviation of a range, in metres.
    pub range_noise: f32,
    /// A calibration error that makes odometry veer: ranges are this share too long to the left, too short to the right.
    pub range_bias: f32,
    /// Whether the sensor moves on during a sweep, which starts at the stamp. If so, points carry their time.
    pub skew: bool,
}

impl LidarConfig {
    /// Settings that suit `scene`: a car in the street, a walk indoors.
    pub fn new(scene: Scene) -> Self {
        let (length, speed, max_range) = match scene {
            Scene::Street => (300.0, 10.0, 80.0),
            Scene::Rooms | Scene::LookAlikeRooms => (50.0, 1.5, 40.0),
            Scene::Corridor => (60.0, 1.5, 20.0),
        };
        Self {
            scene,
            motion: Motion::Steady,
            seed: 0,
            length,
            reversed: false,
            speed,
            rate: 10.0,
            beams: 32,
            columns: 512,
            max_range,
            range_noise: 0.02,
            range_bias: 0.0,
            skew: true,
        }
    }

    fn validate(&self) -> Result<()> {
        require((10.0..=1e5).contains(&self.length), "length", self.length, "from 10 to 100000")?;
        require((0.01..=100.0).contains(&self.speed), "speed", self.speed, "from 0.01 to 100")?;
        require((0.01..=1000.0).contains(&self.rate), "rate", self.rate, "from 0.01 to 1000")?;
        require((2..=256).contains(&self.beams), "beams", self.beams, "from 2 to 256")?;
        require((1..=8192).contains(&self.columns), "columns", self.columns, "from 1 to 8192")?;
        require((1.0..=1000.0).contains(&self.max_range), "max_range", self.max_range, "from 1 to 1000")?;
        require((0.0..=1.0).contains(&self.range_noise), "range_noise", self.range_noise, "from 0 to 1")?;
        require(self.range_bias.abs() <= 0.1, "range_bias", self.range_bias, "from -0.1 to 0.1")
    }
}

/// Makes any scan on demand. The same config always gives the same scans.
pub struct LidarSimulator {
    config: LidarConfig,
    world: World,
}

impl LidarSimulator {
    /// Lays out the scene.
    pub fn new(config: LidarConfig) -> Result<Self> {
        config.validate()?;
        let world = World::new(config.scene, config.length, &mut Pcg64Mcg::seed_from_u64(config.seed));
        Ok(Self { config, world })
    }

    /// How many scans cover the route, with a loop's start passed again. Later scans go on round the loop.
    pub fn scan_count(&self) -> usize {
        ((self.world.route.tour_length() / self.config.speed + RUN_UP) * self.config.rate).ceil() as usize
    }

    /// The true world_from_sensor at the stamp of scan `index`. The floor is at z = 0.
    pub fn pose(&self, index: usize) -> Isometry3<f64> {
        self.pose_at(index as f64 / self.config.rate)
    }

    /// Scan `index`, in the sensor's frame, stamped `index / rate` seconds. Rays that hit nothing are left out.
    pub fn scan(&self, index: usize) -> Scan {
        let config = &self.config;
        let start = index as f64 / config.rate;
        let sweep = if config.skew { SWEEP.min(1.0 / config.rate) } else { 0.0 };
        let reach = config.max_range + (config.speed * sweep) as f32;
        let surroundings = Surroundings::new(&self.world, self.pose(index).translation.vector.cast(), reach);
        let mut noise = Pcg64Mcg::seed_from_u64(config.seed ^ (index as u64 + 1).rotate_left(32));
        let beams = self.beams();
        let (mut points, mut times) = (Vec::new(), Vec::new());
        for column in 0..config.columns {
            let turned = column as f64 / config.columns as f64;
            let world_from_sensor = self.pose_at(start + turned * sweep).cast::<f32>();
            let (sin, cos) = ((TAU * turned) as f32).sin_cos();
            for &(up, out) in &beams {
                let direction = Vector3::new(out * cos, out * sin, up);
                let ray = world_from_sensor.rotation * direction;
                if let Some(range) = surroundings.cast(world_from_sensor.translation.vector, ray, config.max_range) {
                    let error =
                        range * config.range_bias * sin + config.range_noise * noise.sample::<f32, _>(StandardNormal);
                    points.push((direction * (range + error)).into());
                    times.push((turned * sweep) as f32);
                }
            }
        }
        let cloud = match config.skew {
            true => Cloud::with_times(points, times).expect("every point was given a time"),
            false => Cloud::new(points),
        };
        Scan { stamp: (start * 1e9).round() as i64, cloud }
    }

    /// The sine and cosine of each beam's elevation.
    fn beams(&self) -> Vec<(f32, f32)> {
        let (lowest, highest) = self.world.elevations;
        let spacing = (highest - lowest) / (self.config.beams - 1) as f32;
        (0..self.config.beams).map(|beam| (lowest + spacing * beam as f32).to_radians().sin_cos()).collect()
    }

    fn pose_at(&self, seconds: f64) -> Isometry3<f64> {
        let (seconds, sway) = match self.config.motion {
            Motion::Steady => (seconds, ROCKING),
            Motion::FastRotation => (seconds, SWINGING),
            Motion::Standstill => (0.0, ROCKING),
        };
        let under_way = seconds - RUN_UP * (1.0 - (-seconds / RUN_UP).exp());
        let (position, heading) = self.world.route.at(self.config.speed * under_way, self.config.reversed);
        let [roll, pitch, yaw] = sway.map(|(amplitude, period)| amplitude * (TAU * under_way / period).sin());
        let rotation = UnitQuaternion::from_euler_angles(roll, pitch, heading + yaw);
        Isometry3::from_parts(position.push(self.world.sensor_height).into(), rotation)
    }
}
