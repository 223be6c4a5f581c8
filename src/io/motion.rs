//! The IMU and the wheel odometry that go with a sequence of scans, from files or from its bag.
//!
//! Open them before the first cloud is read: a bag then gives all from one pass.

use super::bag::Sensor;
use super::frames::Link;
use super::source::Source;
use super::{folder, imu_csv, read_poses, read_transform};
use crate::odometry::ImuSample;
use crate::{Error, Result};
use nalgebra::Isometry3;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

const IMU_FILE: &str = "imu.csv";
const EXTRINSIC_FILE: &str = "imu_from_lidar.txt";

pub(crate) struct ImuMessage {
    /// Empty for a file.
    pub frame: String,
    pub sample: ImuSample,
}

pub(crate) struct ImuStream {
    /// The file or the topic.
    pub name: String,
    /// From `imu_from_lidar.txt`, beside the IMU's file or the scans.
    pub imu_from_lidar: Option<Isometry3<f64>>,
    pub messages: Box<dyn Iterator<Item = ImuMessage> + Send>,
}

pub(crate) struct WheelStream {
    /// The file or the topic.
    pub name: String,
    /// A file's have no frame names.
    pub poses: Box<dyn Iterator<Item = Link> + Send>,
}

impl Source {
    /// The IMU that `choice` names: a file, a topic, or `off`. Without one, the bag's only IMU or the folder's
    /// `imu.csv`. An `extrinsic_file` takes the place of any other extrinsic.
    pub fn imu_mounted(&self, choice: Option<&OsStr>, extrinsic_file: Option<&Path>) -> Result<Option<ImuStream>> {
        let given = extrinsic_file.map(read_transform).transpose()?;
        let topic = match (choice, &self.bag) {
            (Some(choice), _) if choice == "off" => None,
            (Some(choice), Some(bag)) if !is_file(choice) => {
                Some((bag, bag.topic_named(Sensor::Imu, &choice.to_string_lossy())?))
            }
            (Some(file), _) => return self.imu_file(Path::new(file), given),
            (None, None) => return self.beside_scans(IMU_FILE).map_or(Ok(None), |file| self.imu_file(&file, given)),
            (None, Some(bag)) => match bag.topics_of(Sensor::Imu)?.as_slice() {
                [] => None,
                &[topic] => Some((bag, topic)),
                several => {
                    let names = several.iter().map(|topic| topic.name.as_str()).collect::<Vec<_>>().join(", ");
                    tracing::warn!("the bag has several IMU topics ({names}), so none is used until one is named");
                    None
                }
            },
        };
        Ok(topic.map(|(bag, topic)| ImuStream {
            name: topic.name.clone(),
            imu_from_lidar: given,
            messages: Box::new(bag.imu(topic)),
        }))
    }

    /// The wheel odometry that `choice` names: a TUM file or a topic. Without one, the bag's only Odometry topic.
    pub fn wheels(&self, choice: Option<&OsStr>) -> Result<Option<WheelStream>> {
        let (bag, topic) = match (choice, &self.bag) {
            (Some(choice), Some(bag)) if !is_file(choice) => {
                (bag, bag.topic_named(Sensor::Wheels, &choice.to_string_lossy())?)
            }
            (Some(file), _) => return wheel_file(Path::new(file)).map(Some),
            (None, Some(bag)) => match *bag.topics_of(Sensor::Wheels)? {
                [topic] => (bag, topic),
                _ => return Ok(None),
            },
            (None, None) => return Ok(None),
        };
        Ok(Some(WheelStream { name: topic.name.clone(), poses: Box::new(bag.wheels(topic)) }))
    }

    fn imu_file(&self, path: &Path, given: Option<Isometry3<f64>>) -> Result<Option<ImuStream>> {
        let samples = imu_csv::read(path)?;
        if samples.is_empty() {
            tracing::warn!("{}: it holds no IMU samples; the lidar carries on alone", path.display());
            return Ok(None);
        }
        let beside = Some(path.with_file_name(EXTRINSIC_FILE)).filter(|file| file.is_file());
        let found = beside.or_else(|| self.beside_scans(EXTRINSIC_FILE)).filter(|_| given.is_none());
        Ok(Some(ImuStream {
            name: path.display().to_string(),
            imu_from_lidar: found.map(read_transform).transpose()?.or(given),
            messages: Box::new(samples.into_iter().map(|sample| ImuMessage { frame: String::new(), sample })),
        }))
    }

    fn beside_scans(&self, name: &str) -> Option<PathBuf> {
        folder::companion(self.folder.as_ref()?, name)
    }
}

/// A pipe counts, and a folder that happens to have a topic's name does not.
fn is_file(choice: &OsStr) -> bool {
    Path::new(choice).metadata().is_ok_and(|metadata| !metadata.is_dir())
}

fn wheel_file(path: &Path) -> Result<WheelStream> {
    let trajectory = read_poses(path)?;
    let stamps = trajectory
        .stamps
        .ok_or_else(|| Error::file(path, "these poses have no times; a prior needs `time x y z qx qy qz qw` (TUM)"))?;
    let mut poses: Vec<_> = stamps.into_iter().zip(trajectory.poses).collect();
    poses.sort_by_key(|&(stamp, _)| stamp);
    let link = |(stamp, parent_from_child)| Link {
        parent: String::new(),
        child: String::new(),
        stamp,
        is_static: false,
        parent_from_child,
    };
    Ok(WheelStream { name: path.display().to_string(), poses: Box::new(poses.into_iter().map(link)) })
}
