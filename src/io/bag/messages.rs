//! The message types that are read from bags, in ROS 1's encoding and in ROS 2's.

use super::wire::{Blob, Wire};
use super::{Message, compression};
use crate::io::frames::{Link, rigid_transform};
use crate::io::motion::ImuMessage;
use crate::io::records::{Field, Layout, Records, Scalar};
use crate::io::text::{NANOSECONDS_PER_SECOND, quoted};
use crate::io::{Parsed, livox};
use crate::odometry::ImuSample;
use nalgebra::Isometry3;

/// A `std_msgs/Header`.
pub(super) struct Header {
    pub stamp: i64,
    pub frame: String,
}

/// A `sensor_msgs/PointCloud2`, or Livox's `CustomMsg`. Its header is often whole where the rest is not.
pub(super) fn cloud(message: Message) -> Parsed<(Header, Parsed<Records>)> {
    let is_livox = message.topic.is_livox();
    let mut body = Body::of(message)?;
    let mut wire = body.open()?;
    let header = body.header(&mut wire)?;
    if is_livox {
        let records = livox_points(&mut wire, header.stamp);
        return Ok((header, records));
    }
    let parts = cloud_layout(&mut wire).and_then(|layout| Ok((layout, wire.counted()?.len(), wire.position())));
    let records = parts.and_then(|(layout, size, end)| {
        body.data.bytes.truncate(body.data.start + end);
        Records::starting_at(body.data.start + end - size, layout, body.data.bytes)
    });
    Ok((header, records))
}

fn cloud_layout(wire: &mut Wire) -> Parsed<Layout> {
    let (height, width) = (wire.length()?, wire.length()?);
    let mut fields = Vec::new();
    for _ in 0..wire.struct_count()? {
        wire.begin_struct()?;
        let (name, offset, datatype, count) = (wire.string()?, wire.length()?, wire.u8()?, wire.length()?);
        fields.extend(Scalar::from_ros(datatype).map(|scalar| Field { name, scalar, offset, count }));
    }
    Ok(Layout {
        fields,
        width,
        height,
        big_endian: wire.u8()? != 0,
        point_step: wire.length()?,
        row_step: wire.length()?,
    })
}

fn livox_points(wire: &mut Wire, stamp: i64) -> Parsed<Records> {
    /// `point_num`, which the list's own length repeats, `lidar_id` and `rsvd`.
    const UNUSED_BYTES: usize = 8;
    let timebase = wire.u64()?;
    wire.take(UNUSED_BYTES)?;
    let count = wire.struct_count()?;
    let point = |_| {
        wire.begin_struct()?;
        let (offset_time, position) = (wire.u32()?, [wire.f32()?, wire.f32()?, wire.f32()?]);
        Ok(livox::CustomPoint { offset_time, position, reflectivity: wire.u8()?, tag: wire.u8()?, line: wire.u8()? })
    };
    livox::records(stamp, timebase, (0..count).map(point).collect::<Parsed<Vec<_>>>()?.into_iter())
}

/// A `tf2_msgs/TFMessage`, without those of its transforms that are not rigid.
pub(super) fn transforms(message: Message) -> Parsed<Vec<Link>> {
    let is_static = message.topic.name.ends_with("tf_static");
    let body = Body::of(message)?;
    let (mut wire, mut links) = (body.open()?, Vec::new());
    for _ in 0..wire.struct_count()? {
        wire.begin_struct()?;
        let (Header { stamp, frame: parent }, child) = (body.header(&mut wire)?, wire.string()?);
        let pose = pose(&mut wire)?;
        links.extend(pose.map(|parent_from_child| Link { parent, child, stamp, is_static, parent_from_child }));
    }
    Ok(links)
}

/// A `sensor_msgs/Imu`. Its orientation is the driver's own estimate, and is left aside.
pub(super) fn imu(message: Message) -> Parsed<ImuMessage> {
    let body = Body::of(message)?;
    let mut wire = body.open()?;
    let Header { stamp, frame } = body.header(&mut wire)?;
    struct_of::<4>(&mut wire)?;
    let mut after_covariance = || doubles::<9>(&mut wire).and_then(|_| struct_of::<3>(&mut wire));
    let (angular_velocity, acceleration) = (after_covariance()?.into(), after_covariance()?.into());
    Ok(ImuMessage { frame, sample: ImuSample { stamp, angular_velocity, acceleration } })
}

/// The pose in a `nav_msgs/Odometry`.
pub(super) fn odometry(message: Message) -> Parsed<Link> {
    let body = Body::of(message)?;
    let mut wire = body.open()?;
    let (Header { stamp, frame: parent }, child) = (body.header(&mut wire)?, wire.string()?);
    wire.begin_struct()?;
    let parent_from_child = pose(&mut wire)?.ok_or("its pose is not a finite position with a unit quaternion")?;
    Ok(Link { parent, child, stamp, is_static: false, parent_from_child })
}

/// A `geometry_msgs/Pose` or `Transform`, if it is rigid.
fn pose(wire: &mut Wire) -> Parsed<Option<Isometry3<f64>>> {
    wire.begin_struct()?;
    Ok(rigid_transform(struct_of(wire)?, struct_of(wire)?))
}

fn struct_of<const N: usize>(wire: &mut Wire) -> Parsed<[f64; N]> {
    wire.begin_struct()?;
    doubles(wire)
}

fn doubles<const N: usize>(wire: &mut Wire) -> Parsed<[f64; N]> {
    let mut values = [0.0; N];
    values.iter_mut().try_for_each(|value| wire.f64().map(|read| *value = read))?;
    Ok(values)
}

/// A message's bytes, unpacked.
struct Body {
    data: Blob,
    is_ros1: bool,
}

impl Body {
    fn of(message: Message) -> Parsed<Self> {
        match message.topic.encoding.as_str() {
            "cdr" => Ok(Self { data: compression::unpack_message(message.data?)?, is_ros1: false }),
            "ros1" => Ok(Self { data: message.data?, is_ros1: true }),
            other => Err(format!("the encoding is {}, where cdr or ros1 is expected", quoted(other))),
        }
    }

    /// A cursor at the message's first member.
    fn open(&self) -> Parsed<Wire<'_>> {
        let mut wire = if self.is_ros1 { Wire::packed(&self.data) } else { Wire::cdr(&self.data)? };
        wire.begin_struct().map(|()| wire)
    }

    fn header(&self, wire: &mut Wire) -> Parsed<Header> {
        // The header, and the time within it.
        wire.begin_struct().and_then(|()| wire.begin_struct())?;
        // ROS 1 has a sequence number first, and unsigned seconds.
        let seconds = if self.is_ros1 { i64::from(wire.u32().and(wire.u32())?) } else { i64::from(wire.u32()? as i32) };
        Ok(Header { stamp: seconds * NANOSECONDS_PER_SECOND + i64::from(wire.u32()?), frame: wire.string()? })
    }
}
