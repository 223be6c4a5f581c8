//! A bag's IMU and wheel odometry topics.

use super::{Bag, Message, Topic, messages};
use crate::Result;
use crate::io::Parsed;
use crate::io::frames::Link;
use crate::io::motion::ImuMessage;

/// A type of message that a topic is chosen for.
#[derive(Clone, Copy)]
pub(crate) enum Sensor {
    Imu,
    Wheels,
}

impl Sensor {
    fn message_type(self) -> &'static str {
        match self {
            Self::Imu => "sensor_msgs/Imu",
            Self::Wheels => "nav_msgs/Odometry",
        }
    }
}

impl Bag {
    /// The topics of `sensor` that have messages.
    pub fn topics_of(&self, sensor: Sensor) -> Result<Vec<&Topic>> {
        Ok(self.topics()?.iter().filter(|topic| topic.is(sensor.message_type()) && topic.count > 0).collect())
    }

    /// The topic of `sensor` that a user named, in place of a file.
    pub fn topic_named(&self, sensor: Sensor, name: &str) -> Result<&Topic> {
        let topic = self.topics_of(sensor)?.into_iter().find(|topic| topic.is_named(name));
        let kind = sensor.message_type();
        topic.ok_or_else(|| self.no_topic(&format!("`{name}` is neither a file nor a topic with {kind} messages")))
    }

    pub fn imu(&self, topic: &Topic) -> impl Iterator<Item = ImuMessage> + Send + use<> {
        self.readable(topic, messages::imu)
    }

    /// Each message as the pose of its child frame in its header's frame.
    pub fn wheels(&self, topic: &Topic) -> impl Iterator<Item = Link> + Send + use<> {
        self.readable(topic, messages::odometry)
    }

    fn readable<T>(&self, topic: &Topic, decode: fn(Message) -> Parsed<T>) -> impl Iterator<Item = T> + Send + use<T> {
        let (warnings, name, mut has_warned) = (self.parts.warnings.clone(), topic.name.clone(), false);
        self.messages_on(topic).filter_map(move |message| {
            let warn = |cause: &String| {
                if !std::mem::replace(&mut has_warned, true) {
                    warnings.say(&format!("messages on {name} that cannot be read are skipped. The first: {cause}"));
                }
            };
            decode(message).inspect_err(warn).ok()
        })
    }
}
