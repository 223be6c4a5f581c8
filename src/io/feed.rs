//! Handing out another sensor's samples as far as each scan needs them.

use std::collections::VecDeque;

/// How many samples are looked through for one that is late, or that follows a stray stamp.
const LOOKAHEAD: usize = 4;
/// The same where the samples are over [`FAR_AHEAD`] nanoseconds ahead of the scans, as when the clock was set back.
const LONG_LOOKAHEAD: usize = 1024;
const FAR_AHEAD: i64 = 1_000_000_000;
/// Once under way, one scan takes no more. A stray stamp in the future must not use up the stream.
const MOST_AT_ONCE: usize = 16_384;

pub(crate) struct Feed<T> {
    source: std::iter::Fuse<Box<dyn Iterator<Item = (i64, T)> + Send>>,
    ahead: VecDeque<(i64, T)>,
    last_given: Option<i64>,
}

impl<T> Feed<T> {
    pub fn new(stamped: impl Iterator<Item = (i64, T)> + Send + 'static) -> Self {
        let source: Box<dyn Iterator<Item = (i64, T)> + Send> = Box::new(stamped);
        Self { source: source.fuse(), ahead: VecDeque::new(), last_given: None }
    }

    /// The next samples in their recorded order, up to and including the first at or after `horizon`.
    pub fn through(&mut self, horizon: i64) -> Vec<(i64, T)> {
        let most = if self.last_given.is_some() { MOST_AT_ONCE } else { usize::MAX };
        std::iter::from_fn(|| self.next_before(horizon)).take(most).collect()
    }

    fn next_before(&mut self, horizon: i64) -> Option<(i64, T)> {
        let lead = self.last_given.map_or(i64::MIN, |stamp| stamp.saturating_sub(horizon));
        self.look_ahead(if lead > FAR_AHEAD { LONG_LOOKAHEAD } else { LOOKAHEAD });
        // Where the clock was set back, what follows is for the scans after this one, which will step back too.
        if (-FAR_AHEAD..FAR_AHEAD).contains(&lead) && self.is_set_back(horizon) {
            return None;
        }
        let is_needed = lead < 0 || self.ahead.iter().any(|&(stamp, _)| stamp < horizon);
        is_needed.then(|| self.ahead.pop_front())?.inspect(|&(stamp, _)| self.last_given = Some(stamp))
    }

    fn look_ahead(&mut self, count: usize) {
        self.ahead.extend(self.source.by_ref().take(count.saturating_sub(self.ahead.len())));
    }

    /// Whether the coming samples all lie far before `horizon`.
    fn is_set_back(&mut self, horizon: i64) -> bool {
        let is_far_behind = |(stamp, _): &(i64, T)| horizon.saturating_sub(*stamp) > 2 * FAR_AHEAD;
        self.ahead.front().is_some_and(is_far_behind) && {
            self.look_ahead(LONG_LOOKAHEAD);
            self.ahead.iter().all(is_far_behind)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Feed;

    const MILLISECOND: i64 = 1_000_000;

    fn batches<const N: usize>(stamps: Vec<i64>, horizons: [i64; N]) -> [Vec<i64>; N] {
        let mut feed = Feed::new(stamps.into_iter().map(|stamp| (stamp * MILLISECOND, stamp)));
        horizons.map(|horizon| feed.through(horizon * MILLISECOND).into_iter().map(|(_, stamp)| stamp).collect())
    }

    #[test]
    fn each_scan_gets_the_samples_through_its_horizon_and_those_that_are_late() {
        let given = batches(vec![0, 10, 20, 30, 40, 25, 50, 60], [15, 20, 30, 99]);
        assert_eq!(given, [vec![0, 10, 20], vec![], vec![30, 40, 25, 50], vec![60]]);
    }

    #[test]
    fn neither_stray_samples_nor_a_clock_that_is_set_back_hold_up_the_rest() {
        let strays = [0].into_iter().chain([3_600_000; 30]).chain([10, 20, 30]);
        assert_eq!(batches(strays.collect(), [15])[0].last(), Some(&20));
        let set_back = (37_000..37_100).chain(0..100);
        assert_eq!(batches(set_back.collect(), [37_010, 50])[1].last(), Some(&50));
    }

    #[test]
    fn samples_after_a_step_back_wait_for_the_scans_to_step_back_or_to_leave_them_behind() {
        let set_back = || (37_000..37_100).chain(0..2000).collect();
        let [before, after] = batches(set_back(), [37_120, 50]);
        assert_eq!((before.last(), after), (Some(&37_099), (0..=50).collect()));
        assert_eq!(batches(set_back(), [37_120, 39_000])[1].len(), 2000);
    }

    #[test]
    fn a_scan_from_the_future_leaves_samples_for_those_after_it() {
        let given = batches((0..100_000).collect(), [100, 3_600_000, 20_000]);
        assert_eq!(given[2].last(), Some(&20_000));
    }
}
