//! Where the IMU sits relative to the lidar: one rule for the command and the nodes.

use super::Parsed;
use super::frames::same_frame;
use nalgebra::Isometry3;

/// The place of a Mid-360's IMU in its lidar's frame, in metres. Their axes are parallel.
const MID_360_IMU: [f64; 3] = [0.011, 0.0233, -0.0441];

pub(crate) struct Extrinsic {
    pub imu_from_lidar: Isometry3<f64>,
    /// Where it is from, in words.
    pub origin: &'static str,
}

/// The one `given` in a file; else TF's; else a Mid-360's for a Livox; else the identity for one and the same frame.
///
/// `lookup(target, source)` asks TF. The error says why the extrinsic is unknown; the remedy is the caller's to add.
pub(crate) fn imu_from_lidar(
    given: Option<Isometry3<f64>>,
    [imu, lidar]: [&str; 2],
    is_livox: bool,
    lookup: impl FnOnce(&str, &str) -> Parsed<Isometry3<f64>>,
) -> Parsed<Extrinsic> {
    let found = |imu_from_lidar, origin| Ok(Extrinsic { imu_from_lidar, origin });
    if let Some(given) = given {
        return found(given, "the file");
    }
    let by_frames = match imu.is_empty() || lidar.is_empty() {
        true => Err("nothing names their frames".into()),
        false if same_frame(imu, lidar) => Ok(None),
        false => lookup(imu, lidar).map(Some),
    };
    match by_frames {
        Ok(Some(transform)) => found(transform, "TF"),
        // Livox's driver gives both sensors one frame, though they lie apart.
        _ if is_livox => found(Isometry3::from(MID_360_IMU).inverse(), "the Livox Mid-360's design"),
        Ok(None) => found(Isometry3::identity(), "their common frame"),
        Err(cause) => Err(format!("the extrinsic between the IMU and the lidar is unknown ({cause})")),
    }
}

#[cfg(test)]
mod tests {
    use super::{Isometry3, imu_from_lidar};

    #[test]
    fn each_source_counts_only_where_the_earlier_ones_are_silent() {
        let [file, tf] = [1.0, 2.0].map(|x| Some(Isometry3::translation(x, 0.0, 0.0)));
        let x = |given, frames, is_livox, tf: Option<Isometry3<f64>>| {
            let found = imu_from_lidar(given, frames, is_livox, |_, _| tf.ok_or("no link".into()));
            found.ok().map(|extrinsic| extrinsic.imu_from_lidar.translation.x)
        };
        assert_eq!(x(file, ["imu", "lidar"], true, tf), Some(1.0));
        assert_eq!(x(None, ["imu", "lidar"], true, tf), Some(2.0));
        assert_eq!(x(None, ["imu", "lidar"], true, None), Some(-0.011));
        assert_eq!(x(None, ["livox_frame", "livox_frame"], true, Some(Isometry3::identity())), Some(-0.011));
        assert_eq!(x(None, ["/sensor", "sensor"], false, None), Some(0.0));
        assert_eq!(x(None, ["imu", "lidar"], false, None), None);
        assert_eq!(x(None, ["", ""], false, Some(Isometry3::identity())), None);
    }
}
