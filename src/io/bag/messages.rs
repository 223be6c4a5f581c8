//! The two message types that are read from bags, in ROS 1's encoding and in ROS 2's.

use super::wire::Wire;
use super::{Message, compression};
use crate::io::Parsed;
use crate::io::frames::{Link, rigid_transform};
use crate::io::records::{Field, Layout, Records, Scalar};
use crate::io::text::{NANOSECONDS_PER_SECOND, quoted};

/// A `std_msgs/Header`.
pub(super) struct Header {
    pub stamp: i64,
    pub frame: String,
}

/// A `sensor_msgs/PointCloud2`. Its header is often whole where the rest is not.
pub(super) fn point_cloud(message: Message) -> Parsed<(Header, Parsed<Records>)> {
    let mut data = compression::unpack_message(message.data?, &message.encoding)?;
    let mut wire = open(&data, &message.encoding)?;
    let header = header(&mut wire, &message.encoding)?;
    let body = cloud_layout(&mut wire).and_then(|layout| Ok((layout, wire.counted()?.len(), wire.position())));
    let records = body.and_then(|(layout, size, end)| {
        data.bytes.truncate(data.start + end);
        Records::starting_at(data.start + end - size, layout, data.bytes)
    });
    Ok((header, records))
}

fn cloud_layout(wire: &mut Wire) -> Parsed<Layout> {
    let (height, width) = (wire.length()?, wire.length()?);
    let mut fields = Vec::new();
    for _ in 0..wire.length()? {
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

/// A `tf2_msgs/TFMessage`, without those of its transforms that are not rigid.
pub(super) fn transforms(message: Message) -> Parsed<Vec<Link>> {
    let is_static = message.topic.ends_with("tf_static");
    let data = compression::unpack_message(message.data?, &message.encoding)?;
    let mut wire = open(&data, &message.encoding)?;
    let mut links = Vec::new();
    for _ in 0..wire.length()? {
        let (Header { stamp, frame: parent }, child) = (header(&mut wire, &message.encoding)?, wire.string()?);
        let position = [wire.f64()?, wire.f64()?, wire.f64()?];
        let pose = rigid_transform(position, [wire.f64()?, wire.f64()?, wire.f64()?, wire.f64()?]);
        links.extend(pose.map(|parent_from_child| Link { parent, child, stamp, is_static, parent_from_child }));
    }
    Ok(links)
}

fn open<'a>(data: &'a [u8], encoding: &str) -> Parsed<Wire<'a>> {
    match encoding {
        "cdr" => Wire::cdr(data),
        "ros1" => Ok(Wire::packed(data)),
        other => Err(format!("the encoding is {}, where cdr or ros1 is expected", quoted(other))),
    }
}

fn header(wire: &mut Wire, encoding: &str) -> Parsed<Header> {
    // ROS 1 has a sequence number first, and unsigned seconds.
    let seconds = match encoding {
        "ros1" => i64::from(wire.u32().and(wire.u32())?),
        _ => i64::from(wire.u32()? as i32),
    };
    Ok(Header { stamp: seconds * NANOSECONDS_PER_SECOND + i64::from(wire.u32()?), frame: wire.string()? })
}
