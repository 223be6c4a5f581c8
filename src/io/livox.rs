//! Livox's `CustomMsg` as records, for bags and topics alike.

use super::Parsed;
use super::point_time::MAX_STAMP_DISTANCE;
use super::records::{Layout, Records, Scalar};

const FIELDS: [(&str, Scalar); 7] = [
    ("x", Scalar::F32),
    ("y", Scalar::F32),
    ("z", Scalar::F32),
    ("intensity", Scalar::F32),
    ("offset_time", Scalar::F64),
    ("tag", Scalar::U8),
    ("line", Scalar::U8),
];

/// One point of a `CustomMsg`.
pub(crate) struct CustomPoint {
    /// Nanoseconds after the message's `timebase`.
    pub offset_time: u32,
    pub position: [f32; 3],
    pub reflectivity: u8,
    pub tag: u8,
    pub line: u8,
}

/// The points, with `offset_time` in nanoseconds after `stamp`. A `timebase` on another clock is taken to be the stamp.
pub(crate) fn records(
    stamp: i64,
    timebase: u64,
    points: impl ExactSizeIterator<Item = CustomPoint>,
) -> Parsed<Records> {
    let lead = (i128::from(timebase) - i128::from(stamp)) as f64;
    let lead = if timebase != 0 && lead.abs() * 1e-9 <= MAX_STAMP_DISTANCE { lead } else { 0.0 };
    let layout = Layout::packed(FIELDS.map(|(name, scalar)| (name.to_owned(), scalar, 1)), points.len());
    let mut bytes = Vec::with_capacity(layout.checked_size()?);
    for CustomPoint { offset_time, position: [x, y, z], reflectivity, tag, line } in points {
        bytes.extend_from_slice([x, y, z, reflectivity.into()].map(f32::to_le_bytes).as_flattened());
        bytes.extend_from_slice(&(f64::from(offset_time) + lead).to_le_bytes());
        bytes.extend_from_slice(&[tag, line]);
    }
    Records::new(layout, bytes)
}

/// Whether a cloud is from Livox's driver, by the fields or the frame that it gives.
pub(crate) fn is_livox(records: &Records, frame: &str) -> bool {
    ["tag", "line"].iter().all(|name| records.field(name).is_some()) || frame.contains("livox")
}
