//! `replay_node`: publishes files on the topics that the other nodes take, and ends when all are out.

mod recorded_tf;
mod streams;

use super::convert::{self, SECOND};
use super::diagnostics::{Diagnostics, Problem};
use super::node::{Node, RESULTS, subscriber_count};
use crate::error::require;
use anyhow::{Result, ensure};
use r2r::rosgraph_msgs::msg::Clock;
use r2r::{Publisher, QosProfile};
use recorded_tf::RecordedTf;
use serde::{Deserialize, Serialize};
use std::io::Write;
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};
use streams::{Clusters, Patches, Points, Stream};

/// After the subscribers are found, discovery needs a moment to match the answers' topic too.
const SETTLE: Duration = Duration::from_millis(300);
/// How long the last message is kept for resending if nobody answers it. Fast DDS asks after it every 3 s.
const LINGER: Duration = Duration::from_millis(3500);
const RATES: std::ops::RangeInclusive<f64> = 0.001..=1e6;
const ANSWER_TIMEOUTS: std::ops::RangeInclusive<f64> = 0.001..=1e6;

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Points,
    Clusters,
    Patches,
}

#[derive(Serialize, Deserialize)]
struct Settings {
    input: PathBuf,
    kind: Kind,
    topic: String,
    frame_id: String,
    detector: String,
    rate: f64,
    lock_step: bool,
    answer_timeout: f64,
    print_answers: bool,
    subscribers: usize,
    r#loop: bool,
    clock: bool,
    tf: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            input: PathBuf::new(),
            kind: Kind::Points,
            topic: String::new(),
            frame_id: String::new(),
            detector: "panda".into(),
            rate: 1.0,
            lock_step: false,
            answer_timeout: 10.0,
            print_answers: false,
            subscribers: 1,
            r#loop: false,
            clock: false,
            tf: true,
        }
    }
}

pub(super) fn run(node: &mut Node) -> Result<()> {
    let settings: Settings = node.settings()?;
    let Settings { input, rate, answer_timeout, .. } = &settings;
    require(!input.as_os_str().is_empty(), "input", input, "a file, a folder or a bag")?;
    require(*rate == 0.0 || RATES.contains(rate), "rate", rate, &format!("0, or within {RATES:?}"))?;
    let is_a_timeout = ANSWER_TIMEOUTS.contains(answer_timeout);
    require(is_a_timeout, "answer_timeout", answer_timeout, &format!("within {ANSWER_TIMEOUTS:?}"))?;
    match settings.kind {
        Kind::Points => Player::<Points>::new(node, &settings)?.play(),
        Kind::Clusters => Player::<Clusters>::new(node, &settings)?.play(),
        Kind::Patches => Player::<Patches>::new(node, &settings)?.play(),
    }
}

struct Player<'a, S: Stream> {
    node: &'a mut Node,
    settings: &'a Settings,
    /// The stamps of what the node under replay has published.
    answers: Receiver<i64>,
    /// The stamp of the last message, until it is answered.
    unanswered: Option<i64>,
    publisher: Publisher<S::Message>,
    clock: Option<Publisher<Clock>>,
    tf: Option<RecordedTf>,
    diagnostics: Diagnostics,
    published: u64,
    skipped: u64,
    is_stopped: bool,
}

impl<'a, S: Stream> Player<'a, S> {
    fn new(node: &'a mut Node, settings: &'a Settings) -> Result<Self> {
        let (answered, answers) = mpsc::channel();
        let print_answers = settings.print_answers;
        node.subscribe(S::ANSWER_TOPIC, RESULTS, move |answer: S::Answer| {
            let (header, text) = S::describe(&answer);
            let stamp = convert::nanoseconds(&header.stamp);
            // Neither a closed pipe nor a player that has ended is a reason to fail.
            if print_answers {
                writeln!(std::io::stdout(), "{:9.3} s  {text}", stamp as f64 / SECOND as f64).ok();
            }
            answered.send(stamp).ok();
        })?;
        let has_tf = settings.tf && crate::io::bag::is_bag(&settings.input);
        Ok(Self {
            clock: settings.clock.then(|| node.publisher("/clock", QosProfile::default())).transpose()?,
            tf: has_tf.then(|| RecordedTf::new(node, &settings.input)).transpose()?,
            diagnostics: Diagnostics::new(node)?,
            publisher: node.publisher(S::TOPIC, QosProfile::default().keep_all())?,
            node,
            settings,
            answers,
            unanswered: None,
            published: 0,
            skipped: 0,
            is_stopped: false,
        })
    }

    fn play(mut self) -> Result<()> {
        // Opened first, so that a wrong path is reported without waiting for anyone.
        let mut messages = S::open(self.settings)?;
        self.await_subscribers()?;
        loop {
            self.play_once(messages)?;
            ensure!(self.published > 0 || self.is_stopped, "{}: nothing could be read", self.settings.input.display());
            if self.is_stopped || !self.settings.r#loop {
                break;
            }
            messages = S::open(self.settings)?;
            self.tf.as_mut().map(RecordedTf::rewind).transpose()?;
        }
        self.wait(LINGER, |player| player.unanswered.is_none())?;
        tracing::info!("published {} messages; skipped {} that could not be read", self.published, self.skipped);
        Ok(())
    }

    fn await_subscribers(&mut self) -> Result<()> {
        let wanted = self.settings.subscribers;
        tracing::info!("waiting for {wanted} subscriber(s) on {}", self.node.resolve(S::TOPIC)?);
        self.wait(Duration::MAX, |player| subscriber_count(&player.publisher) >= wanted)?;
        self.wait(SETTLE, |_| false).map(drop)
    }

    fn play_once(&mut self, messages: streams::Messages<S::Message>) -> Result<()> {
        let mut previous: Option<(i64, Instant)> = None;
        for message in messages {
            let (stamp, message) = match message {
                Ok(stamped) => stamped,
                Err(error) => {
                    tracing::warn!("{error:#}; skipped");
                    self.skipped += 1;
                    continue;
                }
            };
            let due = previous.map_or_else(Instant::now, |(before, sent)| sent + self.pause(stamp - before));
            // After a delay, playing goes on at its rate rather than catching up in a burst.
            let due = due.max(Instant::now());
            self.wait(due.saturating_duration_since(Instant::now()), |_| false)?;
            if self.is_stopped {
                break;
            }
            previous = Some((stamp, due));
            self.publish(stamp, &message)?;
        }
        Ok(())
    }

    fn pause(&self, recorded_gap: i64) -> Duration {
        let recorded = Duration::from_nanos(recorded_gap.max(0) as u64);
        if self.settings.rate == 0.0 { Duration::ZERO } else { recorded.div_f64(self.settings.rate) }
    }

    fn publish(&mut self, stamp: i64, message: &S::Message) -> Result<()> {
        if let Some(clock) = &self.clock {
            clock.publish(&Clock { clock: convert::time(stamp) })?;
        }
        if let Some(tf) = &mut self.tf {
            tf.publish_through(stamp)?;
        }
        self.publisher.publish(message)?;
        (self.published, self.unanswered) = (self.published + 1, Some(stamp));
        let timeout = Duration::from_secs_f64(self.settings.answer_timeout);
        if self.settings.lock_step && !self.wait(timeout, |player| player.unanswered.is_none())? {
            tracing::warn!("no answer on {} within {timeout:?}; going on", self.node.resolve(S::ANSWER_TOPIC)?);
        }
        Ok(())
    }

    /// Runs the executor until `is_done` or the node is told to stop. False if `limit` came first.
    fn wait(&mut self, limit: Duration, is_done: impl Fn(&Self) -> bool) -> Result<bool> {
        let started = Instant::now();
        while !self.is_stopped && !is_done(self) {
            self.is_stopped = !self.node.spin(limit.saturating_sub(started.elapsed()));
            for stamp in self.answers.try_iter() {
                self.unanswered.take_if(|unanswered| *unanswered == stamp);
            }
            if self.diagnostics.is_due() {
                let warning =
                    (subscriber_count(&self.publisher) == 0).then(|| Problem::Warning("nobody subscribes".into()));
                let counts = vec![("published", self.published.to_string()), ("skipped", self.skipped.to_string())];
                self.diagnostics.publish_values(self.node, warning, counts)?;
            }
            if started.elapsed() >= limit {
                return Ok(is_done(self));
            }
        }
        Ok(true)
    }
}
