//! Another sensor's recent samples in the order of their stamps, however they arrived.

use std::collections::VecDeque;

pub(super) const SECOND: i64 = 1_000_000_000;
/// Beyond the longest gap between scans that is bridged.
const HISTORY: i64 = 12 * SECOND;
/// A minute of the fastest IMUs. Samples that no scan ever reaches must not fill the memory.
const CAPACITY: usize = 1 << 16;
/// When so many samples in a row are over a second older than the newest, the clock was set back or the newest was stray.
const LATE_IN_A_ROW: u32 = 10;

pub(super) fn seconds_between(from: i64, to: i64) -> f64 {
    to.saturating_sub(from) as f64 * 1e-9
}

pub(super) fn after(stamp: i64, seconds: f64) -> i64 {
    stamp.saturating_add((seconds * 1e9).round() as i64)
}

pub(super) struct Stream<T> {
    samples: VecDeque<(i64, T)>,
    late_in_a_row: u32,
    /// The last scans' stamps, so that a few stray ones cost no samples.
    reached: VecDeque<i64>,
}

impl<T> Default for Stream<T> {
    fn default() -> Self {
        Self { samples: VecDeque::new(), late_in_a_row: 0, reached: VecDeque::new() }
    }
}

impl<T> Stream<T> {
    /// A sample replaces an earlier one with the same stamp.
    pub fn insert(&mut self, stamp: i64, sample: T) {
        let is_late = self.samples.back().is_some_and(|(newest, _)| newest.saturating_sub(stamp) > SECOND);
        self.late_in_a_row = if is_late { self.late_in_a_row + 1 } else { 0 };
        if self.late_in_a_row == LATE_IN_A_ROW {
            self.samples.truncate(self.first_from(stamp));
        }
        let place = self.first_from(stamp);
        match self.samples.get_mut(place) {
            Some(same) if same.0 == stamp => same.1 = sample,
            _ => self.samples.insert(place, (stamp, sample)),
        }
        if self.samples.len() > CAPACITY {
            self.samples.pop_front();
        }
    }

    fn first_from(&self, stamp: i64) -> usize {
        self.samples.partition_point(|(other, _)| *other < stamp)
    }

    /// The samples from `from` to `to`, and where there are any, the one before and the one after.
    pub fn around(&self, from: i64, to: i64) -> impl DoubleEndedIterator<Item = &(i64, T)> + Clone {
        let end = (self.first_from(to) + 1).min(self.samples.len());
        self.samples.range(self.first_from(from).saturating_sub(1).min(end)..end)
    }

    /// Drops what no scan after `stamp` will need, but for one sample.
    pub fn forget_before(&mut self, stamp: i64) {
        self.reached.drain(..(self.reached.len() + 1).saturating_sub(LATE_IN_A_ROW as usize));
        self.reached.push_back(stamp);
        let stamp = self.reached.iter().fold(stamp, |earliest, stamp| earliest.min(*stamp));
        self.samples.drain(..self.first_from(stamp.saturating_sub(HISTORY)).saturating_sub(1));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stamps(arrivals: impl IntoIterator<Item = i64>) -> Vec<i64> {
        let mut stream = Stream::default();
        arrivals.into_iter().for_each(|stamp| stream.insert(stamp, ()));
        stream.around(i64::MIN, i64::MAX).map(|(stamp, ())| *stamp).collect()
    }

    #[test]
    fn late_and_repeated_samples_take_their_places() {
        assert_eq!(stamps([1, 4, 2, 4, 3, 1]), [1, 2, 3, 4]);
    }

    #[test]
    fn a_clock_that_is_set_back_leaves_nothing_in_the_future() {
        let arrivals = (0..5).map(|i| 37 * SECOND + i).chain(0..12);
        assert_eq!(stamps(arrivals), (0..12).collect::<Vec<_>>());
    }
}
