//! `/diagnostics`: counts since the start, and rates and times over the last second.

use super::convert::c_text;
use super::inbox::Counts;
use super::logging::RepeatedWarning;
use super::node::Node;
use super::worker::Outcome;
use crate::Backend;
use anyhow::Result;
use r2r::diagnostic_msgs::msg::{DiagnosticArray, DiagnosticStatus, KeyValue};
use r2r::std_msgs::msg::Header;
use r2r::{Publisher, QosProfile};
use std::time::{Duration, Instant};

const PERIOD: Duration = Duration::from_secs(1);

/// What the worker has done since the start.
#[derive(Clone, Default)]
pub(super) struct Status {
    backend: Backend,
    left_the_gpu: bool,
    processed: u64,
    rejected: u64,
    latency: Duration,
    compute: Duration,
    values: Vec<(&'static str, String)>,
    warning: Option<String>,
    last_rejection: String,
    /// What the queued inputs are held back for.
    pub awaited: Option<String>,
}

impl Status {
    pub fn new(backend: Backend) -> Self {
        Self { backend, ..Self::default() }
    }

    pub fn processed(&mut self, outcome: Outcome, latency: Duration, backend: Backend) {
        self.processed += 1;
        self.left_the_gpu |= backend != self.backend;
        self.latency += latency;
        self.compute += outcome.compute;
        (self.values, self.warning, self.backend) = (outcome.values, outcome.warning, backend);
    }

    pub fn rejected(&mut self, cause: String) {
        self.rejected += 1;
        self.last_rejection = cause;
    }
}

pub(super) struct Diagnostics {
    publisher: Publisher<DiagnosticArray>,
    published: Instant,
    previous: (Counts, Status),
    log: RepeatedWarning,
}

impl Diagnostics {
    pub fn new(node: &mut Node) -> Result<Self> {
        Ok(Self {
            publisher: node.publisher("/diagnostics", QosProfile::default())?,
            published: Instant::now(),
            previous: Default::default(),
            log: RepeatedWarning::default(),
        })
    }

    pub fn is_due(&self) -> bool {
        self.published.elapsed() >= PERIOD
    }

    /// The report of a node that computes.
    pub fn publish(
        &mut self,
        node: &Node,
        topic: &str,
        reliability: &str,
        counts: Counts,
        status: Status,
    ) -> Result<()> {
        let warning = self.warning(topic, counts, &status);
        let before = &self.previous.1;
        let processed = (status.processed - before.processed) as f64;
        let mean_ms = |total: Duration| format!("{:.3}", total.as_secs_f64() * 1e3 / processed.max(1.0));
        let mut values = vec![
            ("backend", status.backend.to_string()),
            ("topic", topic.to_owned()),
            ("reliability", reliability.to_owned()),
            ("received", counts.received.to_string()),
            ("processed", status.processed.to_string()),
            ("dropped", counts.dropped.to_string()),
            ("rejected", status.rejected.to_string()),
            ("queued", counts.queued.to_string()),
            ("rate_hz", format!("{:.2}", processed / self.published.elapsed().as_secs_f64())),
            ("latency_ms", mean_ms(status.latency - before.latency)),
            ("compute_ms", mean_ms(status.compute - before.compute)),
        ];
        values.extend(status.values.iter().cloned());
        self.previous = (counts, status);
        self.publish_values(node, warning, values)
    }

    pub fn publish_values(&mut self, node: &Node, warning: Option<String>, values: Vec<(&str, String)>) -> Result<()> {
        self.published = Instant::now();
        let status = DiagnosticStatus {
            level: if warning.is_some() { DiagnosticStatus::WARN as u8 } else { DiagnosticStatus::OK as u8 },
            name: node.name()?,
            message: warning.map_or("ok".into(), |warning| c_text(&warning)),
            hardware_id: "scantrack".into(),
            values: values.into_iter().map(|(key, value)| KeyValue { key: key.into(), value }).collect(),
        };
        let header = Header { stamp: node.now()?, frame_id: String::new() };
        Ok(self.publisher.publish(&DiagnosticArray { header, status: vec![status] })?)
    }

    /// The most pressing thing that is wrong. What the worker has not logged is logged here.
    fn warning(&mut self, topic: &str, counts: Counts, status: &Status) -> Option<String> {
        let (counts_before, before) = &self.previous;
        let dropping = || (counts.dropped > counts_before.dropped).then(|| format!("dropping messages from {topic}"));
        // A wait that ends within the period, as for a transform on its way, is not worth a warning.
        let stalled = status.awaited.clone().filter(|_| status.processed == before.processed);
        if let Some(warning) = stalled.or_else(dropping) {
            self.log.warn(&warning);
            Some(warning)
        } else if status.rejected > before.rejected {
            Some(status.last_rejection.clone())
        } else if counts.received == 0 {
            Some(format!("nothing has arrived on {topic}"))
        } else {
            status.warning.clone().or(status.left_the_gpu.then(|| "the GPU failed; running on the CPU".into()))
        }
    }
}
