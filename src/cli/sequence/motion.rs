//! `--imu` and `--prior`: what odometry is told of the motion before each scan.

use super::reader::Sensor;
use crate::cli::signals;
use crate::io::bag::Transforms;
use crate::io::extrinsic;
use crate::io::feed::Feed;
use crate::io::frames::Link;
use crate::io::motion::{ImuMessage, ImuStream, WheelStream};
use crate::io::producer::Producer;
use crate::io::source::Source;
use crate::odometry::{ImuSample, Odometry};
use nalgebra::Isometry3;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Sender};

#[derive(clap::Args)]
pub(super) struct MotionOptions {
    /// The IMU: a table of time,wx,wy,wz,ax,ay,az or a topic [default: imu.csv by the scans, or the bag's only one]
    #[arg(long, value_name = "FILE|TOPIC|off")]
    imu: Option<OsString>,
    /// The lidar's pose in the IMU's frame, as a 4×4 or 3×4 matrix [default: imu_from_lidar.txt, or the bag's TF]
    #[arg(long, value_name = "FILE")]
    imu_from_lidar: Option<PathBuf>,
    /// Wheel odometry or the like: TUM poses, or a nav_msgs/Odometry topic
    #[arg(long, value_name = "FILE|TOPIC")]
    prior: Option<OsString>,
}

impl MotionOptions {
    /// The files that these name, and the topics.
    pub fn inputs(&self) -> impl Iterator<Item = &Path> {
        self.imu.iter().chain(&self.prior).map(Path::new).chain(self.imu_from_lidar.as_deref())
    }
}

/// What one scan asks for.
pub(super) struct Request {
    pub horizon: i64,
    pub sensor: Sensor,
    pub base_from_sensor: Isometry3<f64>,
}

/// The answer to a [`Request`].
#[derive(Default)]
pub(super) struct Batch {
    /// With the first samples only.
    imu_from_lidar: Option<Isometry3<f64>>,
    samples: Vec<ImuSample>,
    wheels_from_sensor: Vec<(i64, Isometry3<f64>)>,
}

impl Batch {
    pub fn give_to(self, odometry: &mut Odometry) -> crate::Result<()> {
        self.imu_from_lidar.map_or(Ok(()), |extrinsic| odometry.set_imu_from_lidar(extrinsic))?;
        self.samples.into_iter().for_each(|sample| odometry.add_imu(sample));
        for (stamp, pose) in self.wheels_from_sensor {
            // One absurd pose is a gap in the prior, and no reason to lose the run.
            odometry.add_wheel_pose(stamp, pose).ok();
        }
        Ok(())
    }
}

pub(super) struct Motion {
    /// The file or topic of each.
    pub imu_name: Option<String>,
    pub prior_name: Option<String>,
    /// `None` for the lidar alone.
    worker: Option<(Sender<Request>, Producer<Batch>)>,
}

impl Motion {
    pub fn open(source: &Source, options: &MotionOptions) -> anyhow::Result<Self> {
        let imu = source.imu_mounted(options.imu.as_deref(), options.imu_from_lidar.as_deref())?;
        let wheels = options.prior.as_deref().map(|prior| source.wheels(Some(prior))).transpose()?.flatten();
        if imu.is_none() && options.imu.is_none() && options.imu_from_lidar.is_some() {
            tracing::warn!("--imu-from-lidar is not used, since there is no IMU; name one with --imu");
        }
        let (imu_name, prior_name) =
            (imu.as_ref().map(|it| it.name.clone()), wheels.as_ref().map(|it| it.name.clone()));
        if imu.is_none() && wheels.is_none() {
            return Ok(Self { imu_name, prior_name, worker: None });
        }
        let transforms = || source.bag.as_ref().map(Transforms::of);
        let mut imu = imu.map(|stream| Imu::Unplaced(stream, transforms().map(Box::new)));
        let mut wheels = wheels.map(|stream| Wheels::new(stream, transforms()));
        let (requests, inbox) = mpsc::channel();
        let batches = inbox.into_iter().map(move |request| {
            let mut batch = Batch::default();
            imu = imu.take().and_then(|imu| imu.answer(&request, &mut batch));
            wheels = wheels.take().and_then(|wheels| wheels.answer(&request, &mut batch));
            batch
        });
        Ok(Self { imu_name, prior_name, worker: Some((requests, Producer::start(1, batches, signals::interrupted)?)) })
    }

    pub fn is_needed(&self) -> bool {
        self.worker.is_some()
    }

    /// `None` after Ctrl-C.
    pub fn fetch(&mut self, request: Request) -> Option<Batch> {
        let (requests, batches) = self.worker.as_mut()?;
        // If the thread has died, taking its answer tells why.
        requests.send(request).ok();
        batches.next()
    }
}

/// Its extrinsic can be looked up only once a scan has named the lidar's frame.
enum Imu {
    Unplaced(ImuStream, Option<Box<Transforms>>),
    Placed(Feed<ImuSample>),
}

impl Imu {
    /// `None` where it is of no further use.
    fn answer(self, request: &Request, batch: &mut Batch) -> Option<Self> {
        let mut feed = match self {
            Self::Placed(feed) => feed,
            Self::Unplaced(ImuStream { name, imu_from_lidar, mut messages }, mut transforms) => {
                let (first, Sensor { frame, is_livox }) = (messages.next()?, &request.sensor);
                let lookup =
                    |imu: &str, lidar: &str| transforms.as_deref_mut().ok_or("there is no TF")?.find(imu, lidar, None);
                let remedy = "give it with --imu-from-lidar, or pass --imu off. The lidar carries on alone";
                let extrinsic = extrinsic::imu_from_lidar(imu_from_lidar, [&first.frame, frame], *is_livox, lookup)
                    .inspect_err(|cause| tracing::warn!("{name}: {cause}; {remedy}"))
                    .ok()?;
                tracing::info!("the IMU is {name}, with the extrinsic from {}", extrinsic.origin);
                batch.imu_from_lidar = Some(extrinsic.imu_from_lidar);
                Feed::new([first].into_iter().chain(messages).map(|ImuMessage { sample, .. }| (sample.stamp, sample)))
            }
        };
        batch.samples.extend(feed.through(request.horizon).into_iter().map(|(_, sample)| sample));
        Some(Self::Placed(feed))
    }
}

struct Wheels {
    name: String,
    feed: Feed<Link>,
    transforms: Option<Transforms>,
}

impl Wheels {
    fn new(WheelStream { name, poses }: WheelStream, transforms: Option<Transforms>) -> Self {
        Self { name, feed: Feed::new(poses.map(|link| (link.stamp, link))), transforms }
    }

    /// `None` where they are of no further use.
    fn answer(mut self, request: &Request, batch: &mut Batch) -> Option<Self> {
        for (stamp, Link { child, parent_from_child, .. }) in self.feed.through(request.horizon) {
            // Poses that name no frame are of the same body as the results.
            let child_from_sensor = match self.transforms.as_mut().filter(|_| !child.is_empty()) {
                Some(transforms) => transforms.find(&child, &request.sensor.frame, Some(stamp)),
                None => Ok(request.base_from_sensor),
            };
            let warn = |cause: &String| tracing::warn!("{}: {cause}; going on without the prior", self.name);
            batch.wheels_from_sensor.push((stamp, parent_from_child * child_from_sensor.inspect_err(warn).ok()?));
        }
        Some(self)
    }
}
