//! Sends the library's log to the ROS logger, so that it has the usual format and obeys `--log-level`.

use super::rosout::Rosout;
use r2r::LogSeverity;
use std::time::{Duration, Instant};
use tracing::{Event, Level, Subscriber, field::Field};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::util::SubscriberInitExt;

const REPEAT_PERIOD: Duration = Duration::from_secs(5);
/// The target of an event that the console gets in another way.
pub(super) const ROSOUT_ALONE: &str = "rosout";

pub(super) fn start(logger: &str, rosout: Option<Rosout>) {
    tracing_subscriber::registry().with(RosLog { logger: logger.to_owned(), rosout }).init();
}

struct RosLog {
    logger: String,
    rosout: Option<Rosout>,
}

impl<S: Subscriber> Layer<S> for RosLog {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let mut text = String::new();
        event.record(&mut |_: &Field, value: &dyn std::fmt::Debug| text += &format!("{value:?}"));
        let source = event.metadata();
        if let Some(rosout) = &self.rosout {
            rosout.publish(&text, source);
        }
        if source.target() == ROSOUT_ALONE {
            return;
        }
        let severity = match *source.level() {
            Level::ERROR => LogSeverity::Error,
            Level::WARN => LogSeverity::Warn,
            Level::INFO => LogSeverity::Info,
            _ => LogSeverity::Debug,
        };
        let text = super::convert::c_text(&text);
        r2r::log(&text, &self.logger, source.file().unwrap_or_default(), source.line().unwrap_or_default(), severity);
    }
}

/// Keeps a fault that comes with every message from flooding the log.
#[derive(Default)]
pub(super) struct RepeatedWarning {
    last: Option<(String, Instant)>,
}

impl RepeatedWarning {
    pub fn warn(&mut self, text: &str) {
        if !self.last.as_ref().is_some_and(|(last, when)| last == text && when.elapsed() < REPEAT_PERIOD) {
            tracing::warn!("{text}");
            self.last = Some((text.to_owned(), Instant::now()));
        }
    }
}
