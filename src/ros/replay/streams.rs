//! The three things that can be replayed: how each is read, and what answers it.

use super::Settings;
use crate::io::bag::is_bag;
use crate::io::folder::{self, DEFAULT_PERIOD};
use crate::io::images::read_image;
use crate::io::motion::{ImuStream, WheelStream};
use crate::io::point_time::PointClock;
use crate::io::records::Scalar;
use crate::io::source::Source;
use crate::io::tpc::{Events, ReadOptions, load_detector};
use crate::ros::convert;
use anyhow::Result;
use r2r::WrappedTypesupport;
use r2r::nav_msgs::msg::Odometry;
use r2r::scantrack_msgs::msg::{TemplateCost, TrackArray};
use r2r::sensor_msgs::msg::{Image, PointCloud2};
use r2r::std_msgs::msg::Header;
use std::ffi::OsStr;
use std::path::Path;

/// What a file, a folder or a bag has to play.
pub(super) struct Recording<T> {
    /// With their stamps. An `Err` is one that could not be read.
    pub messages: Box<dyn Iterator<Item = Result<(i64, T)>>>,
    pub motion: Motion,
}

impl<T> Recording<T> {
    fn of(messages: impl Iterator<Item = Result<(i64, T)>> + 'static) -> Self {
        Self { messages: Box::new(messages), motion: Motion::default() }
    }
}

#[derive(Default)]
pub(super) struct Motion {
    pub imu: Option<ImuStream>,
    pub wheels: Option<WheelStream>,
}

/// Where and when a scan was taken.
pub(super) struct Sweep {
    pub frame: String,
    /// Its last point's instant.
    pub end: i64,
}

pub(super) trait Stream {
    type Message: WrappedTypesupport + 'static;
    type Answer: WrappedTypesupport + Send + 'static;
    const TOPIC: &'static str;
    const ANSWER_TOPIC: &'static str;

    fn open(settings: &Settings) -> Result<Recording<Self::Message>>;
    fn describe(answer: &Self::Answer) -> (&Header, String);

    fn sweep(_message: &Self::Message) -> Option<Sweep> {
        None
    }
}

/// The first of the frames that is named.
fn first_named<'a>(frames: &[&'a str]) -> &'a str {
    frames.iter().find(|frame| !frame.is_empty()).unwrap_or(&"")
}

fn evenly_spaced_stamps() -> impl Iterator<Item = i64> {
    (0..).map(|index| index * DEFAULT_PERIOD)
}

fn given(setting: &str) -> Option<&str> {
    Some(setting).filter(|setting| !setting.is_empty())
}

fn open_source(settings: &Settings) -> Result<Source> {
    Ok(Source::open(&settings.input, given(&settings.topic))?)
}

fn clouds(source: Source, settings: &Settings) -> Recording<PointCloud2> {
    let frame = settings.frame_id.clone();
    Recording::of(source.map(move |entry| {
        let (layout, data) = entry.records?.into_parts();
        let header = convert::header(entry.stamp, first_named(&[&frame, &entry.frame, "lidar"]));
        Ok((entry.stamp, convert::cloud(header, layout, data)))
    }))
}

pub(super) struct Points;

impl Stream for Points {
    type Message = PointCloud2;
    type Answer = Odometry;
    const TOPIC: &str = "points";
    const ANSWER_TOPIC: &str = "odom";

    fn open(settings: &Settings) -> Result<Recording<PointCloud2>> {
        let source = open_source(settings)?;
        let extrinsic = given(&settings.imu_from_lidar).map(Path::new);
        let imu = source.imu_mounted(given(&settings.imu).map(OsStr::new), extrinsic)?;
        let wheels = match given(&settings.prior) {
            Some("off") => None,
            choice => source.wheels(choice.map(OsStr::new))?,
        };
        Ok(Recording { motion: Motion { imu, wheels }, ..clouds(source, settings) })
    }

    fn sweep(cloud: &PointCloud2) -> Option<Sweep> {
        let stamp = convert::nanoseconds(&cloud.header.stamp);
        let points = PointClock::silent().cloud(&convert::records(cloud.clone()).ok()?, stamp).unwrap_or_default();
        let seconds = points.times().into_iter().flatten().copied().fold(0.0, f32::max);
        Some(Sweep { frame: cloud.header.frame_id.clone(), end: stamp + (f64::from(seconds) * 1e9) as i64 })
    }

    fn describe(answer: &Odometry) -> (&Header, String) {
        let (position, q) = (&answer.pose.pose.position, &answer.pose.pose.orientation);
        let yaw = (2.0 * (q.w * q.z + q.x * q.y)).atan2(1.0 - 2.0 * (q.y * q.y + q.z * q.z)).to_degrees();
        (&answer.header, format!("x {:8.3}  y {:8.3}  z {:7.3} m  yaw {yaw:6.1}°", position.x, position.y, position.z))
    }
}

pub(super) struct Clusters;

impl Stream for Clusters {
    type Message = PointCloud2;
    type Answer = TrackArray;
    const TOPIC: &str = "clusters";
    const ANSWER_TOPIC: &str = "tracks";

    fn open(settings: &Settings) -> Result<Recording<PointCloud2>> {
        // A bag holds what was on the topic: stamped, and in metres.
        if is_bag(&settings.input) {
            return Ok(clouds(open_source(settings)?, settings));
        }
        let unit = load_detector(&settings.detector)?.unit;
        let options = ReadOptions { unit: Some(unit), ..ReadOptions::default() };
        let events = Events::open(std::slice::from_ref(&settings.input), &options)?;
        let frame = first_named(&[&settings.frame_id, "tpc"]).to_owned();
        Ok(Recording::of(events.zip(evenly_spaced_stamps()).map(move |(event, stamp)| {
            let event = event?;
            let in_metres = |length| (f64::from(length) * unit.metres()) as f32;
            let clusters: Vec<_> = event.clusters.iter().map(|cluster| cluster.map(in_metres)).collect();
            let amplitudes =
                event.amplitudes.as_deref().map(|all| ("amplitude", Scalar::F32, bytemuck::cast_slice(all)));
            Ok((stamp, convert::points_cloud(convert::header(stamp, &frame), &clusters, amplitudes)))
        })))
    }

    fn describe(answer: &TrackArray) -> (&Header, String) {
        let hardest = answer.tracks.iter().map(|track| track.pt).filter(|pt| pt.is_finite()).reduce(f64::max);
        let hardest = hardest.map(|pt| format!(", pT up to {pt:.2} GeV/c")).unwrap_or_default();
        let separator = if answer.problem.is_empty() { "" } else { "; " };
        (&answer.header, format!("{} tracks{hardest}{separator}{}", answer.tracks.len(), answer.problem))
    }
}

pub(super) struct Patches;

impl Stream for Patches {
    type Message = Image;
    type Answer = TemplateCost;
    const TOPIC: &str = "patches";
    const ANSWER_TOPIC: &str = "template_cost";

    fn open(settings: &Settings) -> Result<Recording<Image>> {
        let input = &settings.input;
        let paths = match input.metadata().map_err(|error| crate::Error::file(input, error))?.is_dir() {
            true => folder::files_in(input, |path| image::ImageFormat::from_path(path).is_ok())?,
            false => vec![input.clone()],
        };
        anyhow::ensure!(!paths.is_empty(), "{}: the folder holds no images (.png, .bmp, .tif)", input.display());
        let frame = first_named(&[&settings.frame_id, "camera"]).to_owned();
        Ok(Recording::of(paths.into_iter().zip(evenly_spaced_stamps()).map(move |(path, stamp)| {
            let grey = read_image(&path)?;
            let (header, width, height) = (convert::header(stamp, &frame), grey.width() as u32, grey.height() as u32);
            let (encoding, data) = ("mono8".into(), grey.pixels().to_vec());
            Ok((stamp, Image { header, height, width, encoding, is_bigendian: 0, step: width, data }))
        })))
    }

    fn describe(answer: &TemplateCost) -> (&Header, String) {
        let TemplateCost { header, best, best_cost, costs } = answer;
        (header, format!("patch {best} is the best of {}, at a cost of {best_cost:.2}", costs.len()))
    }
}
