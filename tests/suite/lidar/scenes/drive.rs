//! A simulated drive, odometry's run on it, and how that run is judged.

use rand::SeedableRng;
use rand::seq::SliceRandom;
use scantrack::cloud::{Cloud, Scan};
use scantrack::nalgebra::{Isometry3, Matrix6, Vector6};
use scantrack::odometry::{Estimate, ImuReport, ImuSample, Odometry, OdometryConfig};
use scantrack::sim::lidar::{LidarConfig, LidarSimulator, Scene};
use scantrack::{Backend, absolute_trajectory_error};

pub type Pose = Isometry3<f64>;

/// Of a whole tour, enough to turn a street corner or pass through a door.
const SCANS_OF_A_TOUR: usize = 70;

fn is_tour(scene: Scene) -> bool {
    matches!(scene, Scene::Street | Scene::Rooms | Scene::Corridor)
}

/// As small a lidar as the hard scenes have.
pub fn config(scene: Scene, seed: u64) -> LidarConfig {
    let mut config = LidarConfig::new(scene);
    config.seed = seed;
    if is_tour(scene) {
        (config.beams, config.columns) = (24, 256);
    }
    config
}

#[derive(Clone)]
pub struct Imu {
    /// In the order in which they arrive, each with the time at which it does.
    pub samples: Vec<(i64, ImuSample)>,
    pub imu_from_lidar: Option<Pose>,
}

pub struct Drive {
    name: String,
    scans: Vec<Scan>,
    /// Relative to the first.
    truth: Vec<Pose>,
    pub imu: Imu,
}

impl Drive {
    pub fn new(scene: Scene, seed: u64) -> Self {
        let simulator = LidarSimulator::new(config(scene, seed)).unwrap();
        let indices = 0..if is_tour(scene) { SCANS_OF_A_TOUR } else { simulator.scan_count() };
        let scans: Vec<Scan> = indices.clone().map(|index| simulator.scan(index)).collect();
        let truth = indices.map(|index| simulator.pose(0).inv_mul(&simulator.pose(index))).collect();
        let end = scans.last().unwrap().stamp + 500_000_000;
        let samples =
            simulator.imu_samples().take_while(|sample| sample.stamp < end).map(|sample| (sample.stamp, sample));
        let imu = Imu { samples: samples.collect(), imu_from_lidar: Some(simulator.imu_from_lidar()) };
        Self { name: format!("{scene:?}, seed {seed}"), scans, truth, imu }
    }

    /// The same with each scan's points shuffled, and a tenth of them dropped.
    pub fn shuffled(&self) -> Self {
        let mut rng = rand_pcg::Pcg64Mcg::seed_from_u64(1);
        let shuffle = |Scan { stamp, cloud }: &Scan| {
            let mut timed: Vec<_> =
                cloud.points().iter().copied().zip(cloud.times().unwrap().iter().copied()).collect();
            timed.shuffle(&mut rng);
            let (points, times) = timed[timed.len() / 10..].iter().copied().unzip();
            Scan { stamp: *stamp, cloud: Cloud::with_times(points, times).unwrap() }
        };
        let (name, scans) = (format!("{}, shuffled", self.name), self.scans.iter().map(shuffle).collect());
        Self { name, scans, truth: self.truth.clone(), imu: self.imu.clone() }
    }

    /// `how` tells this run from the drive's others in a message.
    pub fn run(&self, how: &str, imu: Option<&Imu>, backend: Backend) -> Run<'_> {
        let mut odometry = Odometry::new(OdometryConfig::default(), backend).unwrap();
        if let Some(mount) = imu.and_then(|imu| imu.imu_from_lidar) {
            odometry.set_imu_from_lidar(mount).unwrap();
        }
        let (mut samples, mut given_until) = (imu.into_iter().flat_map(|imu| &imu.samples), i64::MIN);
        let process = |scan: &Scan| {
            while given_until < odometry.horizon(scan)
                && let Some(&(arrival, sample)) = samples.next()
            {
                odometry.add_imu(sample);
                given_until = arrival;
            }
            odometry.process(scan).unwrap()
        };
        let estimates = self.scans.iter().map(process).collect();
        let run =
            Run { name: format!("{}, {how}", self.name), truth: &self.truth, estimates, imu: odometry.imu_report() };
        let (ate, end, flagged, fault) = (run.ate(), run.end_error(), run.flagged(), run.imu_fault());
        println!("{}: ATE {ate:.4} m, ends {end:.3} m off, {flagged} flagged, IMU's fault {fault:?}", run.name);
        run
    }
}

pub struct Run<'a> {
    pub name: String,
    pub truth: &'a [Pose],
    pub estimates: Vec<Estimate>,
    pub imu: Option<ImuReport>,
}

pub fn is_flagged(estimate: &Estimate) -> bool {
    estimate.lost || estimate.degenerate
}

/// In the axes of the frame that both poses are given in, as covariances are laid out.
pub fn error_of(found: &Pose, truth: &Pose) -> Vector6<f64> {
    let (shift, turn) =
        (found.translation.vector - truth.translation.vector, (found.rotation / truth.rotation).scaled_axis());
    Vector6::from_iterator(shift.iter().chain(&turn).copied())
}

impl Run<'_> {
    pub fn ate(&self) -> f64 {
        let poses: Vec<Pose> = self.estimates.iter().map(|estimate| estimate.odom_from_sensor).collect();
        absolute_trajectory_error(&poses, self.truth).unwrap()
    }

    pub fn errors(&self) -> impl Iterator<Item = Vector6<f64>> {
        self.estimates.iter().zip(self.truth).map(|(estimate, truth)| error_of(&estimate.odom_from_sensor, truth))
    }

    pub fn end_error(&self) -> f64 {
        self.errors().last().unwrap().xyz().norm()
    }

    /// Within 0.15 m and 1% of the path throughout, without alignment, and within 3° at the end.
    pub fn follows_the_path(&self) -> bool {
        let path: f64 = self.truth.windows(2).map(|pair| pair[0].inv_mul(&pair[1]).translation.vector.norm()).sum();
        let end_turn = self.errors().last().unwrap().fixed_rows::<3>(3).norm();
        self.errors().all(|error| error.xyz().norm() <= 0.15 + 0.01 * path) && end_turn < 3_f64.to_radians()
    }

    pub fn flagged(&self) -> usize {
        self.estimates.iter().filter(|estimate| is_flagged(estimate)).count()
    }

    pub fn imu_fault(&self) -> Option<&str> {
        self.imu.as_ref()?.fault.as_deref()
    }

    /// Each scan but the first, and the error of the step to it.
    pub fn steps(&self) -> impl Iterator<Item = (&Estimate, Vector6<f64>)> {
        self.estimates.windows(2).zip(self.truth.windows(2)).map(|(found, truth)| {
            let step = found[0].odom_from_sensor.inv_mul(&found[1].odom_from_sensor);
            (&found[1], error_of(&step, &truth[0].inv_mul(&truth[1])))
        })
    }
}

/// Everything that is wrong, so that one fault does not hide the next.
#[derive(Default)]
pub struct Verdict(Vec<String>);

impl Verdict {
    pub fn expect(&mut self, holds: bool, name: &str, fault: impl std::fmt::Display) {
        if !holds {
            self.0.push(format!("{name}: {fault}"));
        }
    }

    /// A squared error over its covariance, for each of six dimensions, is 1 on average if the covariance is right.
    pub fn expect_honest(
        &mut self,
        name: &str,
        least: f64,
        errors: impl Iterator<Item = (Vector6<f64>, Matrix6<f64>)>,
    ) {
        let normalised = |(error, covariance): (Vector6<f64>, Matrix6<f64>)| {
            covariance.cholesky().map_or(f64::INFINITY, |factor| error.dot(&factor.solve(&error)) / 6.0)
        };
        let mut squares: Vec<f64> = errors.map(normalised).collect();
        squares.sort_by(f64::total_cmp);
        let (count, median) = (squares.len(), squares[squares.len() / 2]);
        let outliers = count - squares.iter().filter(|&&square| square <= 10.0).count();
        let figures =
            format!("normalised squared errors have a median of {median:.3}, and {outliers} of {count} exceed 10");
        println!("{name}: {figures}");
        self.expect((least..=3.0).contains(&median) && outliers * 50 < count, name, figures);
    }

    #[track_caller]
    pub fn assert(self) {
        assert!(self.0.is_empty(), "\n{}", self.0.join("\n"));
    }
}
