//! A lidar and an IMU carried through ray-cast scenes, with their true poses.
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

mod config;
mod hard_scenes;
mod imu;
mod raycast;
mod route;
mod scanner;
mod scenes;

pub use config::{LidarConfig, Motion, Scene};

use crate::Result;
use crate::cloud::{Cloud, Scan};
use crate::odometry::ImuSample;
use hard_scenes::{Script, Vehicle};
use nalgebra::{Isometry3, UnitQuaternion, Vector3};
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use rand_pcg::Pcg64Mcg;
use raycast::{Solid, Surroundings};
use scenes::World;
use std::f64::consts::TAU;

/// The longest that one turn of the lidar takes, in seconds. At a lower rate, whole turns are left out.
const SWEEP: f64 = 0.1;
/// The time constant with which the sensor gets going from rest, in seconds.
const RUN_UP: f64 = 0.5;
/// In roll, pitch and yaw: (amplitude in radians, period in seconds).
type Sway = [(f64, f64); 3];
/// Rocking on uneven ground.
const ROCKING: Sway = [(0.01, 2.3), (0.01, 3.1), (0.0, 1.0)];
/// A sensor swung by hand. Its yaw rate peaks at 170°/s.
const SWINGING: Sway = [(0.08, 2.3), (0.08, 3.1), (1.4, 3.0)];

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
        if world.script.is_some() {
            config.require_usual_motion()?;
        }
        Ok(Self { config, world })
    }

    /// How many scans cover the route, with a loop's start passed again. Later scans go on round the loop.
    pub fn scan_count(&self) -> usize {
        let touring = || self.world.route.tour_length() / self.config.speed + RUN_UP;
        let ticks =
            (self.world.script.map_or_else(touring, |script| script.seconds) * self.config.rate).ceil() as usize;
        ticks - self.world.scanner.gap.clone().filter(|&tick| tick < ticks).count()
    }

    /// The true world_from_sensor at the stamp of scan `index`. The floor is at z = 0.
    pub fn pose(&self, index: usize) -> Isometry3<f64> {
        self.pose_at(self.start_of(index))
    }

    /// Scan `index`, in the sensor's frame, stamped `index / rate` seconds unless scans are missing before it.
    /// Rays that hit nothing are left out, in all scenes but one.
    pub fn scan(&self, index: usize) -> Scan {
        let (config, scanner, start) = (&self.config, &self.world.scanner, self.start_of(index));
        let sweep = if config.skew { SWEEP.min(1.0 / config.rate) } else { 0.0 };
        let reach = config.max_range + (config.speed * sweep) as f32;
        let surroundings = Surroundings::new(&self.world, self.pose(index).translation.vector.cast(), reach);
        let mut noise = Pcg64Mcg::seed_from_u64(config.seed ^ (index as u64 + 1).rotate_left(32));
        let (mut points, mut times, columns) = (Vec::new(), Vec::new(), scanner.columns(index, config));
        for column in columns.clone() {
            let time = (column - columns.start) as f64 / columns.len() as f64 * sweep;
            let world_from_sensor = self.pose_at(start + time).cast::<f32>();
            let (origin, vehicles) = (world_from_sensor.translation.vector, self.vehicles_at(start + time));
            for beam in 0..config.beams {
                let (direction, leftwards) = scanner.ray(index, column, beam, config);
                let ray = world_from_sensor.rotation * direction;
                let to_vehicles = vehicles.iter().map(|(solid, shift)| solid.range(origin - shift, ray));
                let to_body = scanner.body.iter().map(|solid| solid.range(Vector3::zeros(), direction));
                let limit = to_vehicles.chain(to_body).fold(config.max_range, f32::min);
                let measured = match surroundings.cast(origin, ray, limit).unwrap_or(limit) {
                    range if range < config.max_range => {
                        let scatter = config.range_noise * noise.sample::<f32, _>(StandardNormal);
                        range + (range * config.range_bias * leftwards + scatter)
                    }
                    miss if scanner.reports_misses => miss,
                    _ => continue,
                };
                points.push((direction * measured).into());
                times.push(time as f32);
            }
        }
        let cloud = match config.skew {
            true => Cloud::with_times(points, times).expect("every point was given a time"),
            false => Cloud::new(points),
        };
        Scan { stamp: (start * 1e9).round() as i64, cloud }
    }

    /// The readings of a cheap MEMS IMU, with noise and drifting biases: at 200 Hz from stamp 0 on, without end.
    pub fn imu_samples(&self) -> impl Iterator<Item = ImuSample> {
        imu::samples(|seconds| self.pose_at(seconds), self.config.seed)
    }

    /// How that IMU is mounted.
    pub fn imu_from_lidar(&self) -> Isometry3<f64> {
        imu::imu_from_lidar()
    }

    fn start_of(&self, index: usize) -> f64 {
        self.world.scanner.tick(index) as f64 / self.config.rate
    }

    /// Each vehicle where it started, and how far it has come.
    fn vehicles_at(&self, seconds: f64) -> Vec<(Solid, Vector3<f32>)> {
        let own = self.world.script.map_or(0.0, |script| (script.distance)(seconds));
        let place =
            |&Vehicle { solid, speed, following }| (solid, Vector3::x() * (speed * seconds + following * own) as f32);
        self.world.vehicles.iter().map(place).collect()
    }

    fn pose_at(&self, seconds: f64) -> Isometry3<f64> {
        let touring = |seconds: f64, sway| {
            let under_way = seconds - RUN_UP * (1.0 - (-seconds / RUN_UP).exp());
            (self.config.speed * under_way, 0.0, sway, under_way)
        };
        let (distance, climb, sway, under_way) = match (self.world.script, self.config.motion) {
            (Some(Script { distance, climb, sway: (sway, speed), .. }), _) => {
                let distance = distance(seconds);
                (distance, climb(distance), sway, distance / speed)
            }
            (None, Motion::Steady) => touring(seconds, ROCKING),
            (None, Motion::FastRotation) => touring(seconds, SWINGING),
            (None, Motion::Standstill) => touring(0.0, ROCKING),
        };
        let (position, heading) = self.world.route.at(distance, self.config.reversed);
        let [roll, pitch, yaw] = sway.map(|(amplitude, period)| amplitude * (TAU * under_way / period).sin());
        let rotation = UnitQuaternion::from_euler_angles(roll, pitch, heading + yaw);
        Isometry3::from_parts(position.push(self.world.sensor_height + climb).into(), rotation)
    }
}
