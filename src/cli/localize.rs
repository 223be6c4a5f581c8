//! `scantrack localize`.

use super::sequence::{self, Outcome, Run};
use crate::io::{map, read_transform};
use crate::slam::{Localizer, Observation};
use nalgebra::Isometry3;
use std::path::PathBuf;

/// A correction of odometry beyond these metres or radians is a break in the path.
const JUMP: (f64, f64) = (1.0, 0.2);

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    sequence: sequence::Args,
    /// The folder that `slam` wrote
    #[arg(long, value_name = "DIR")]
    map: PathBuf,
    /// The first scan's rough pose in the map, as a 4×4 or 3×4 matrix [default: search the whole map]
    #[arg(long, value_name = "FILE")]
    initial: Option<PathBuf>,
}

pub(super) fn run(args: Args) -> anyhow::Result<()> {
    let mut initial = args.initial.as_ref().map(read_transform).transpose()?;
    let mut run = Run::start(&args.sequence, &["slam_node", "odometry_node"], &[], args.initial.as_deref())?;
    let map = map::load(&args.map)?;
    let mut localizer = Localizer::new(map, run.settings.slam.clone(), run.backend)?;
    let (mut poses, mut relocalized, mut last_correction) = (Vec::new(), Vec::new(), None);
    while let Some(estimate) = run.next_estimate()? {
        if let Some(map_from_base) = initial.take() {
            localizer.set_pose(map_from_base * run.base_from_sensor());
        }
        let map_from_odom = run.timed(|odometry| localizer.add(Observation::of(odometry, &estimate)?))?;
        let place = |map_from_odom: Isometry3<f64>| map_from_odom * estimate.odom_from_sensor;
        if let (Some(expected), Some(found)) = (last_correction.map(place), map_from_odom.map(place))
            && is_jump(&expected.inv_mul(&found))
        {
            relocalized.push(poses.len());
        }
        last_correction = map_from_odom.or(last_correction);
        poses.push(map_from_odom.map(place));
    }

    let locked_at = poses.iter().position(Option::is_some);
    let remark = match locked_at {
        Some(scan) => format!("locked on at scan {scan}"),
        None => {
            "not found: no scan fits exactly one place in the map; if these scans are from there, try --initial".into()
        }
    };
    let jumps = relocalized.first().map(|first| {
        format!("the pose jumps at {} scans, first scan {first} (listed in summary.json)", relocalized.len())
    });
    run.finish(Outcome {
        title: if locked_at.is_some() { "Localisation" } else { "Localisation: not found" },
        map: &localizer.map().cloud(),
        poses: Some(poses),
        summary: serde_json::json!({ "found": locked_at.is_some(), "locked_at": locked_at, "relocalized_scans": relocalized }),
        remarks: [remark].into_iter().chain(jumps).collect(),
        ..Outcome::default()
    })
}

fn is_jump(correction: &Isometry3<f64>) -> bool {
    correction.translation.vector.norm() > JUMP.0 || correction.rotation.angle() > JUMP.1
}
