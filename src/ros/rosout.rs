//! `/rosout`. Since Iron it is the client library that has to start it, which r2r does not.

use super::convert::c_text;
use r2r::rcl_interfaces::msg::Log;
use r2r::{Publisher, QosProfile};
use std::sync::Mutex;
use std::time::{Duration, UNIX_EPOCH};
use tracing::{Level, Metadata};

/// As rcl's own.
const QOS: QosProfile = QosProfile::default().keep_last(1000).transient_local().lifespan(Duration::from_secs(10));
/// In the order of rcl_interfaces/Log's levels, which count in tens.
const LEVELS: [&str; 5] = ["debug", "info", "warn", "error", "fatal"];

pub(super) struct Rosout {
    publisher: Mutex<Publisher<Log>>,
    logger: String,
    least_level: u8,
}

impl Rosout {
    /// `None` where rcl publishes by itself, or the command line's `arguments` forbid it.
    pub fn start(node: &mut r2r::Node, arguments: &[String]) -> r2r::Result<Option<Self>> {
        let switch = arguments.iter().rfind(|argument| argument.ends_with("able-rosout-logs"));
        if env!("ROS_DISTRO") == "humble" || switch.is_some_and(|switch| switch == "--disable-rosout-logs") {
            return Ok(None);
        }
        let (publisher, logger) = (Mutex::new(node.create_publisher("/rosout", QOS)?), node.logger().to_owned());
        Ok(Some(Self { publisher, least_level: least_level(&logger, arguments), logger }))
    }

    pub fn publish(&self, text: &str, source: &Metadata) {
        let level = match *source.level() {
            Level::ERROR => Log::ERROR as u8,
            Level::WARN => Log::WARN as u8,
            Level::INFO => Log::INFO as u8,
            _ => Log::DEBUG as u8,
        };
        if level >= self.least_level {
            let message = Log {
                stamp: r2r::Clock::to_builtin_time(&UNIX_EPOCH.elapsed().unwrap_or_default()),
                level,
                name: self.logger.clone(),
                msg: c_text(text),
                file: source.file().unwrap_or_default().into(),
                function: String::new(),
                line: source.line().unwrap_or_default(),
            };
            // There is nowhere left to report a failure to.
            super::lock(&self.publisher).publish(&message).ok();
        }
    }
}

/// What `--log-level [LOGGER:=]LEVEL` asks of `logger`. The most specific name wins, and then the last.
fn least_level(logger: &str, arguments: &[String]) -> u8 {
    let rules = arguments.windows(2).filter(|pair| pair[0] == "--log-level");
    let rules = rules.map(|pair| pair[1].split_once(":=").unwrap_or(("", &pair[1])));
    let covers = |name: &str| name.is_empty() || format!("{logger}.").starts_with(&format!("{name}."));
    let rule = rules.filter(|(name, _)| covers(name)).max_by_key(|(name, _)| name.len());
    let rank = rule.and_then(|(_, level)| LEVELS.iter().position(|known| known.eq_ignore_ascii_case(level)));
    rank.map_or(Log::INFO as u8, |rank| 10 * (rank as u8 + 1))
}
