//! Tells a recording that begins again from stamps that merely stray, or a clock that steps back.
//!
//! In the first case the robot is back where it started. Otherwise it has not moved, and its pose must not jump.
//! Stamps alone cannot tell these apart, so the scans have to bear a new beginning out.

use crate::cloud::{Scan, evenly_spaced};
use crate::odometry::Estimate;
use crate::ros::convert::SECOND;
use std::collections::VecDeque;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Instant;

/// A looping bag is recognised by one of its first scans, of which this many are remembered.
const OPENING_SCANS: usize = 100;
const FINGERPRINT_POINTS: usize = 64;
/// The median of this many stamps is the present, whatever two of them say.
const RECENT_SCANS: usize = 5;
/// A scan with less than this share of the least recent overlap is from elsewhere, even if it was given a place.
const STRANGE_OVERLAP: f64 = 0.6;
/// How far back a tf2 listener remembers, counted from the latest stamp that it has heard.
const TF_MEMORY: i64 = 10 * SECOND;
/// A leap ahead that outlasts this many scans is the clock's.
const DOUBTED_LEAPS: u32 = 3;

/// How a scan fitted the local map.
#[derive(Clone, Copy)]
pub(super) struct Placement {
    /// 0 for one that is lost.
    pub overlap: f64,
    pub is_keyframe: bool,
}

impl From<&Estimate> for Placement {
    fn from(estimate: &Estimate) -> Self {
        Self { overlap: if estimate.lost { 0.0 } else { estimate.fit.overlap }, is_keyframe: estimate.keyframe }
    }
}

/// The scans of a run.
pub(super) struct Timeline {
    /// Stamps and fingerprints.
    opening: Vec<(i64, u64)>,
    recent: VecDeque<(i64, u64)>,
    /// Of the last few that were placed.
    overlaps: VecDeque<f64>,
    /// The last scan, if time went back with it and it did not fit; and whether it went into the local map even so.
    stranger: Option<(Scan, bool)>,
    /// The last stamp that was no leap, and when it came.
    trusted: (i64, Instant),
    leaps: u32,
}

impl Timeline {
    pub fn new(stamp: i64) -> Self {
        let trusted = (stamp, Instant::now());
        Self {
            opening: Vec::new(),
            recent: VecDeque::new(),
            overlaps: VecDeque::new(),
            stranger: None,
            trusted,
            leaps: 0,
        }
    }

    /// Whether this very scan came early in the run, as in a looping bag.
    pub fn repeats(&self, scan: &Scan) -> bool {
        // A simulator without noise gives the same scan for as long as the robot stands.
        let has_moved = |print| self.recent.back().is_some_and(|&(_, last)| last != print);
        let is_known = |print| has_moved(print) && self.opening.contains(&(scan.stamp, print));
        self.goes_back_to(scan.stamp) && is_known(fingerprint(scan))
    }

    /// Takes note of a processed scan. If it shows that a new run began with the scan before, gives that scan.
    pub fn add(&mut self, scan: &Scan, placement: Placement) -> Option<Scan> {
        let least = self.overlaps.iter().copied().reduce(f64::min).unwrap_or(0.0);
        let is_elsewhere = placement.overlap <= STRANGE_OVERLAP * least && !scan.cloud.points().is_empty();
        if let Some((first, is_mapped)) = self.stranger.take()
            && (is_elsewhere || is_mapped)
            && (1..self.present() - scan.stamp).contains(&(scan.stamp - first.stamp))
        {
            return Some(first);
        }
        self.stranger = (is_elsewhere && self.goes_back_to(scan.stamp)).then(|| (scan.clone(), placement.is_keyframe));
        if placement.overlap > 0.0 && self.stranger.is_none() {
            keep_recent(&mut self.overlaps, placement.overlap);
        }

        let entry = (scan.stamp, fingerprint(scan));
        if self.opening.len() < OPENING_SCANS {
            self.opening.push(entry);
        }
        keep_recent(&mut self.recent, entry);
        None
    }

    /// Whether the last scan may turn out to be the first of a new run.
    pub fn has_stranger(&self) -> bool {
        self.stranger.is_some()
    }

    /// Whether the stamp is so far ahead that, sent on TF, it would make listeners refuse the sound ones after it.
    pub fn leaps_to(&mut self, stamp: i64) -> bool {
        let (trusted, came) = self.trusted;
        let is_ahead = stamp - trusted > TF_MEMORY + came.elapsed().as_nanos() as i64;
        // After a stamp far in the past, the return to the present is no leap.
        if is_ahead && stamp - self.present() > TF_MEMORY && self.leaps < DOUBTED_LEAPS {
            self.leaps += 1;
            return true;
        }
        (self.trusted, self.leaps) = ((stamp, Instant::now()), 0);
        false
    }

    /// Whether `stamp` goes back to nearer the run's beginning than its end.
    fn goes_back_to(&self, stamp: i64) -> bool {
        let (Some((first, _)), Some((last, _))) = (self.opening.first(), self.recent.back()) else { return false };
        stamp < *last && stamp - first <= self.present() - stamp
    }

    fn present(&self) -> i64 {
        let mut stamps: Vec<_> = self.recent.iter().map(|&(stamp, _)| stamp).collect();
        stamps.sort();
        stamps.get(stamps.len() / 2).copied().unwrap_or(self.trusted.0)
    }
}

fn keep_recent<T>(recent: &mut VecDeque<T>, latest: T) {
    if recent.len() == RECENT_SCANS {
        recent.pop_front();
    }
    recent.push_back(latest);
}

fn fingerprint(scan: &Scan) -> u64 {
    let (points, mut hasher) = (scan.cloud.points(), DefaultHasher::new());
    evenly_spaced(points.len(), FINGERPRINT_POINTS).for_each(|index| points[index].map(f32::to_bits).hash(&mut hasher));
    hasher.finish()
}

#[cfg(test)]
mod tests {
    use super::{Placement, SECOND, Timeline};
    use crate::cloud::{Cloud, Scan};

    /// Scans as (second, place), after twenty at (100 + n, n). One far from the last that fitted is lost.
    fn restarts(ending: &[(i64, i32)]) -> bool {
        let (mut timeline, mut last_fit) = (Timeline::new(100 * SECOND), 0);
        (0..20).map(|place| (100 + i64::from(place), place)).chain(ending.iter().copied()).any(|(second, place)| {
            let scan = Scan { stamp: second * SECOND, cloud: Cloud::new(vec![[place as f32; 3]]) };
            let is_lost = (place - last_fit).abs() > 3;
            last_fit = if is_lost { last_fit } else { place };
            let placement = Placement { overlap: if is_lost { 0.0 } else { 0.9 }, is_keyframe: !is_lost };
            timeline.repeats(&scan) || timeline.add(&scan, placement).is_some()
        })
    }

    #[test]
    fn a_recording_that_begins_again_restarts() {
        assert!(restarts(&[(100, 0)]));
        assert!(restarts(&[(102, 2)]), "the loop's first scans were dropped");
        assert!(restarts(&[(50, -50), (51, -49)]), "the node joined in the middle");
        assert!(restarts(&[(0, 70), (1, 71)]), "another recording");
    }

    #[test]
    fn a_faulty_stamp_does_not() {
        assert!(!restarts(&[(121, 21), (120, 20), (122, 22)]), "out of order");
        assert!(!restarts(&[(-3500, 20), (121, 21)]), "an hour early");
        assert!(!restarts(&[(-3500, 90), (121, 90), (122, 90)]), "the same, while tracking is lost");
        assert!(!restarts(&[(9000, 20), (9001, 21), (122, 90), (123, 90)]), "two in the future");
        assert!(!restarts(&[(100, 20), (101, 21), (102, 22)]), "the clock was set back");
        assert!(!restarts(&[(0, 90), (0, 90), (0, 90)]), "without stamps");
    }

    #[test]
    fn a_leap_ahead_is_doubted_for_three_scans() {
        let mut timeline = Timeline::new(0);
        let mut leaps = |second| {
            let leaps = timeline.leaps_to(second * SECOND);
            timeline.add(
                &Scan { stamp: second * SECOND, ..Scan::default() },
                Placement { overlap: 0.9, is_keyframe: true },
            );
            u8::from(leaps)
        };
        assert_eq!([0, 1, 2, -3600, 4, 3600, 3601, 7, 8, 9].map(&mut leaps), [0, 0, 0, 0, 0, 1, 1, 0, 0, 0]);
        assert_eq!([900, 901, 902, 903, 904].map(leaps), [1, 1, 1, 0, 0]);
    }
}
