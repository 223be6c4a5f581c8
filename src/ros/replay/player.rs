//! Paces a recording, by its stamps and by the answers to it.

use super::Settings;
use super::discovery::Acquaintances;
use super::motion::RecordedMotion;
use super::recorded_tf::RecordedTf;
use super::streams::{Motion, Recording, Stream};
use crate::ros::convert::{self, SECOND};
use crate::ros::diagnostics::{Diagnostics, Problem};
use crate::ros::node::{Node, RESULTS, SPIN_PERIOD, subscriber_count};
use anyhow::{Result, ensure};
use r2r::rosgraph_msgs::msg::Clock;
use r2r::{Publisher, QosProfile};
use std::io::Write;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

/// The least wait for a node that may answer. Subscribers that give no answers cannot be asked whether they are ready.
const SETTLE: Duration = Duration::from_millis(300);
/// How long the last message is kept for resending if nobody answers it. Fast DDS asks after it every 3 s.
const LINGER: Duration = Duration::from_millis(3500);
/// A longer step between stamps is taken for a fault of the clock, and not sat out.
const LONGEST_GAP: i64 = 60 * SECOND;

pub(super) fn play<S: Stream>(node: &mut Node, settings: &Settings) -> Result<()> {
    // Opened first, so that a wrong path is reported without waiting for anyone.
    let recording = S::open(settings)?;
    Player::<S>::new(node, settings, &recording.motion)?.play(recording)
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
    motion: RecordedMotion,
    diagnostics: Diagnostics,
    published: u64,
    skipped: u64,
    is_stopped: bool,
}

impl<'a, S: Stream> Player<'a, S> {
    fn new(node: &'a mut Node, settings: &'a Settings, motion: &Motion) -> Result<Self> {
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
        let bag = (settings.tf && crate::io::bag::is_bag(&settings.input)).then(|| settings.input.clone());
        let has_tf = bag.is_some() || motion.imu.as_ref().is_some_and(|imu| imu.imu_from_lidar.is_some());
        Ok(Self {
            clock: settings.clock.then(|| node.publisher("/clock", QosProfile::default())).transpose()?,
            tf: has_tf.then(|| RecordedTf::new(node, bag)).transpose()?,
            motion: RecordedMotion::new(node, motion)?,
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

    fn play(mut self, mut recording: Recording<S::Message>) -> Result<()> {
        self.await_subscribers()?;
        loop {
            self.play_once(recording)?;
            ensure!(self.published > 0 || self.is_stopped, "{}: nothing could be read", self.settings.input.display());
            if self.is_stopped || !self.settings.r#loop {
                break;
            }
            recording = S::open(self.settings)?;
        }
        self.wait(LINGER, |player| player.unanswered.is_none())?;
        tracing::info!("published {} messages; skipped {} that could not be read", self.published, self.skipped);
        Ok(())
    }

    fn await_subscribers(&mut self) -> Result<()> {
        let wanted = self.settings.subscribers;
        tracing::info!("waiting for {wanted} subscriber(s) on {}", self.node.resolve(S::TOPIC)?);
        self.wait(Duration::MAX, |player| subscriber_count(&player.publisher) >= wanted)?;
        let (topic, started) = (self.node.resolve(S::ANSWER_TOPIC)?, Instant::now());
        let (mut acquaintances, timeout) = (Acquaintances::default(), self.answer_timeout());
        let needs_answers = self.settings.lock_step || self.settings.print_answers;
        while !self.is_stopped {
            match acquaintances.meet(self.node, &topic)? {
                Some(1..) => break,
                Some(0) if !needs_answers && started.elapsed() >= SETTLE => break,
                _ if started.elapsed() >= timeout.max(SETTLE) => {
                    tracing::warn!("no node that publishes on {topic} has replied within {timeout:?}; going on");
                    break;
                }
                _ => drop(self.wait(SPIN_PERIOD, |_| false)?),
            }
        }
        Ok(())
    }

    fn play_once(&mut self, recording: Recording<S::Message>) -> Result<()> {
        self.tf.as_mut().map(RecordedTf::rewind).transpose()?;
        self.motion.rewind(recording.motion);
        let mut previous: Option<(i64, Instant)> = None;
        for message in recording.messages {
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
            self.play_motion(&message, due)?;
            self.wait_until(due)?;
            if self.is_stopped {
                break;
            }
            previous = Some((stamp, due));
            self.publish(stamp, &message)?;
        }
        Ok(())
    }

    /// Spreads the samples that a scan needs over the time until it is `due`.
    fn play_motion(&mut self, message: &S::Message, due: Instant) -> Result<()> {
        let Some(sweep) = self.motion.has_sensors().then(|| S::sweep(message)).flatten() else { return Ok(()) };
        if let (Some(tf), Some(link)) = (&mut self.tf, self.motion.mount_imu(&sweep)) {
            tf.add_fixed(&link);
        }
        for (sooner, sample) in self.motion.due_before(&sweep) {
            self.wait_until(due.checked_sub(self.pause(sooner.min(LONGEST_GAP))).unwrap_or_else(Instant::now))?;
            self.motion.publish(&sample)?;
        }
        Ok(())
    }

    fn answer_timeout(&self) -> Duration {
        Duration::from_secs_f64(self.settings.answer_timeout)
    }

    fn pause(&self, recorded_gap: i64) -> Duration {
        let recorded =
            Duration::from_nanos(if (0..=LONGEST_GAP).contains(&recorded_gap) { recorded_gap as u64 } else { 0 });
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
        let timeout = self.answer_timeout();
        if self.settings.lock_step && !self.wait(timeout, |player| player.unanswered.is_none())? {
            tracing::warn!("no answer on {} within {timeout:?}; going on", self.node.resolve(S::ANSWER_TOPIC)?);
        }
        Ok(())
    }

    fn wait_until(&mut self, due: Instant) -> Result<()> {
        self.wait(due.saturating_duration_since(Instant::now()), |_| false).map(drop)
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
