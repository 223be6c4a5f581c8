//! The `livox` subscription, for those of Livox's drivers whose messages were installed at build time.
//!
//! A topic has one type, and each driver has its own. So the subscription is made once a publisher shows which.

use crate::io::livox::{self, CustomPoint};
use crate::ros::convert;
use crate::ros::input::{Input, Reliability};
use crate::ros::node::Node;
use anyhow::Result;
use r2r::sensor_msgs::msg::PointCloud2;
use r2r::std_msgs::msg::Header;

const TOPIC: &str = "livox";

pub(super) struct Livox<F> {
    reliability: Reliability,
    deliver: F,
    topic: String,
    cloud_topic: String,
    has_warned: bool,
}

impl<F: Fn(PointCloud2) + Clone + Send + Sync + 'static> Livox<F> {
    pub fn new(node: &Node, cloud_topic: &str, reliability: Reliability, deliver: F) -> Result<Self> {
        let (topic, cloud_topic) = (node.resolve(TOPIC)?, node.resolve(cloud_topic)?);
        Ok(Self { reliability, deliver, topic, cloud_topic, has_warned: false })
    }

    /// Subscribes, if a driver has appeared.
    pub fn find(&mut self, node: &mut Node) -> Result<Option<Input>> {
        let driver_on = |topic| -> Result<_> {
            let mut peers = node.publishers_of(topic)?.into_iter();
            Ok(peers.find_map(|peer| peer.kind.strip_suffix("/msg/CustomMsg").map(str::to_owned)))
        };
        let warning = match (driver_on(&self.cloud_topic)?, driver_on(&self.topic)?) {
            (Some(_), _) => format!("{} has Livox's CustomMsg; remap `{TOPIC}` to it instead", self.cloud_topic),
            (None, None) => return Ok(None),
            (None, Some(package)) => match self.subscribe(node, &package) {
                Some(input) => return input.map(Some),
                None => format!(
                    "{} has messages of {package}, which was not installed when scantrack was built; \
                    build again with it sourced, or have the driver publish PointCloud2 (xfer_format: 0)",
                    self.topic
                ),
            },
        };
        if !std::mem::replace(&mut self.has_warned, true) {
            tracing::warn!("{warning}");
        }
        Ok(None)
    }

    #[allow(unused, reason = "a build may have none of the drivers")]
    fn subscribe(&self, node: &mut Node, package: &str) -> Option<Result<Input>> {
        macro_rules! subscribe_as {
            ($package:ident) => {
                if package == stringify!($package) {
                    let deliver = self.deliver.clone();
                    let convert = move |message: r2r::$package::msg::CustomMsg| {
                        let points = message.points.iter().map(|point| CustomPoint {
                            offset_time: point.offset_time,
                            position: [point.x, point.y, point.z],
                            reflectivity: point.reflectivity,
                            tag: point.tag,
                            line: point.line,
                        });
                        cloud(message.header, message.timebase, points).into_iter().for_each(&deliver);
                    };
                    return Some(Input::subscribe(node, TOPIC, self.reliability, convert));
                }
            };
        }
        #[cfg(livox = "livox_ros_driver2")]
        subscribe_as!(livox_ros_driver2);
        #[cfg(livox = "livox_ros_driver")]
        subscribe_as!(livox_ros_driver);
        #[cfg(livox = "livox_interfaces")]
        subscribe_as!(livox_interfaces);
        None
    }
}

#[allow(dead_code, reason = "a build may have none of the drivers")]
fn cloud(header: Header, timebase: u64, points: impl ExactSizeIterator<Item = CustomPoint>) -> Option<PointCloud2> {
    let records = livox::records(convert::nanoseconds(&header.stamp), timebase, points);
    let records = records.inspect_err(|cause| tracing::warn!("a message on `{TOPIC}` was rejected: {cause}"));
    let (layout, data) = records.ok()?.into_parts();
    Some(convert::cloud(header, layout, data))
}
