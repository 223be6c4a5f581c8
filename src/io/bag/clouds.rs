//! Choosing a bag's cloud topic, and streaming it.

use super::{Bag, Topic, messages};
use crate::io::folder::DEFAULT_PERIOD;
use crate::io::source::Entry;
use crate::{Error, Result};

impl Bag {
    /// Among the bag's `topics`, the PointCloud2 topic called `name`, or else the only one that has messages.
    pub fn cloud_topic(&self, topics: &[Topic], name: Option<&str>) -> Result<Topic> {
        let is_named =
            |topic: &Topic| name.is_none_or(|name| topic.name.trim_start_matches('/') == name.trim_start_matches('/'));
        let clouds: Vec<_> =
            topics.iter().filter(|topic| topic.is_cloud() && topic.count > 0 && is_named(topic)).collect();
        let problem = match (clouds.as_slice(), name) {
            (&[topic], _) => return Ok(topic.clone()),
            ([], Some(name)) => format!("there are no PointCloud2 messages on `{name}`"),
            ([], None) => {
                "there are no PointCloud2 messages; raw packets must go through the lidar's driver first".into()
            }
            _ => "there are several PointCloud2 topics; choose one with --topic".into(),
        };
        let list: String = topics.iter().map(|topic| format!("\n  {topic}")).collect();
        Err(Error::file(
            &self.path,
            format!("{problem}. The bag holds:{}", if list.is_empty() { " nothing" } else { &list }),
        ))
    }

    /// The clouds on `topic`. One whose header is lost gets the stamp that the last two suggest.
    pub fn clouds(self, topic: Topic) -> impl Iterator<Item = Entry> + Send {
        let path = self.path.clone();
        let (mut last, mut period) = (None::<i64>, DEFAULT_PERIOD);
        self.messages(move |other| other.name == topic.name && other.is_cloud()).enumerate().map(
            move |(index, message)| {
                let mut name = path.clone();
                name.as_mut_os_string().push(format!(", message {index} on {}", message.topic));
                let (stamp, frame, records) = match messages::point_cloud(message) {
                    Ok((header, records)) => {
                        period = last.map_or(period, |last| header.stamp.saturating_sub(last).max(0));
                        (Some(header.stamp), header.frame, records)
                    }
                    Err(cause) => (last.map(|last| last.saturating_add(period)), String::new(), Err(cause)),
                };
                last = stamp;
                Entry {
                    stamp: stamp.unwrap_or(0),
                    frame,
                    records: records.map_err(|cause| Error::file(&name, cause)),
                    name,
                }
            },
        )
    }
}
