//! Notices that a sensor has fallen silent, by the pace that it kept before.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

/// This leaves time to report the silence within ten periods.
const SILENT_PERIODS: u32 = 8;
/// Shorter pauses are the operating system's.
const SHORTEST_SILENCE: Duration = Duration::from_millis(200);
/// Until two messages have come.
const ASSUMED_PERIOD: Duration = Duration::from_secs(1);
/// A longer step between stamps is a fault of the clock.
const LONGEST_PERIOD: Duration = Duration::from_secs(10);
const BEATS_KEPT: usize = 10;

pub(super) struct Pulse {
    started: Instant,
    /// When the last few messages arrived, and their stamps.
    beats: VecDeque<(Instant, i64)>,
}

impl Pulse {
    pub fn new() -> Self {
        Self { started: Instant::now(), beats: VecDeque::new() }
    }

    pub fn beat(&mut self, arrived: Instant, stamp: i64) {
        if self.beats.len() == BEATS_KEPT {
            self.beats.pop_front();
        }
        self.beats.push_back((arrived, stamp));
    }

    /// How long nothing has come, if that is too long.
    pub fn silence(&self, now: Instant) -> Option<Duration> {
        let quiet = now - self.beats.back().map_or(self.started, |&(arrived, _)| arrived);
        (quiet > SHORTEST_SILENCE && quiet > self.period() * SILENT_PERIODS).then_some(quiet)
    }

    /// Stamps give it where messages come in bursts, and arrivals where a bag plays slowly.
    fn period(&self) -> Duration {
        let pairs = || self.beats.iter().zip(self.beats.iter().skip(1));
        let stamped = pairs().filter_map(|(a, b)| u64::try_from(b.1 - a.1).ok().map(Duration::from_nanos));
        let arrived = pairs().map(|(a, b)| b.0 - a.0);
        usual(stamped.filter(|&step| step < LONGEST_PERIOD)).max(usual(arrived)).unwrap_or(ASSUMED_PERIOD)
    }
}

/// A little above the median, since two lidars on one topic make every second step very short.
fn usual(steps: impl Iterator<Item = Duration>) -> Option<Duration> {
    let mut steps: Vec<_> = steps.collect();
    steps.sort();
    steps.get(steps.len() * 3 / 5).copied()
}

#[cfg(test)]
mod tests {
    use super::Pulse;
    use std::time::{Duration, Instant};

    /// Milliseconds from the last of the (arrival, stamp) pairs, also in milliseconds, until it counts as silence.
    fn patience(beats: impl Iterator<Item = (u64, i64)>) -> u64 {
        let (mut pulse, start, mut last) = (Pulse::new(), Instant::now(), 0);
        for (arrival, stamp) in beats {
            pulse.beat(start + Duration::from_millis(arrival), stamp * 1_000_000);
            last = arrival;
        }
        (0..).find(|wait| pulse.silence(start + Duration::from_millis(last + wait + 1)).is_some()).unwrap()
    }

    #[test]
    fn silence_is_eight_periods() {
        assert_eq!(patience((0..20).map(|i| (100 * i, 100 * i as i64))), 800);
        assert_eq!(patience((0..20).map(|i| (i, 100 * i as i64))), 800, "in a burst");
        assert_eq!(patience((0..20).map(|i| (500 * i, 100 * i as i64))), 4000, "played slowly");
        assert_eq!(patience((0..20).map(|i| (100 * i, 0))), 800, "without stamps");
        assert_eq!(patience((0..20).map(|i| (100 * (i / 2), 100 * (i as i64 / 2)))), 800, "two lidars");
        assert_eq!(patience([(0, 0), (100, 3_600_000)].into_iter()), 800, "a stray stamp");
    }
}
