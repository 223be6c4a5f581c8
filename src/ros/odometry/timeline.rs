//! Tells a recording that begins again from a clock that merely steps back.
//!
//! In the first case the robot is back where it started. In the second it has not moved, and its pose must not jump.

/// The stamps of a run, in nanoseconds.
pub(super) struct Timeline {
    first: i64,
    before_last: i64,
    last: i64,
}

impl Timeline {
    pub fn new(stamp: i64) -> Self {
        Self { first: stamp, before_last: stamp, last: stamp }
    }

    /// Whether `stamp` goes back to nearer the run's beginning than its end.
    pub fn begins_again_at(&self, stamp: i64) -> bool {
        // One stamp far in the future is not the run's end, and a message without a stamp is not its beginning.
        let end = self.last.min(self.before_last);
        let is_unstamped = stamp == 0 && self.first > end - self.first;
        stamp < self.last && stamp - self.first <= end - stamp && !is_unstamped
    }

    /// Gives the previous stamp.
    pub fn advance(&mut self, stamp: i64) -> i64 {
        self.before_last = std::mem::replace(&mut self.last, stamp);
        self.before_last
    }
}

#[cfg(test)]
mod tests {
    use super::Timeline;

    fn restarts(stamps: &[i64]) -> bool {
        let mut timeline = Timeline::new(stamps[0]);
        stamps[1..].iter().any(|&stamp| (timeline.begins_again_at(stamp), timeline.advance(stamp)).0)
    }

    #[test]
    fn a_loop_restarts() {
        assert!(restarts(&[0, 1, 0]));
        assert!(restarts(&[100, 101, 102, 103, 104, 101]), "the loop's first scan was dropped");
        assert!(restarts(&[105, 106, 107, 100]), "the node joined in the middle");
        assert!(restarts(&[2, 3, 4, 5, 0]), "the same, with stamps from zero");
    }

    #[test]
    fn a_faulty_stamp_does_not() {
        assert!(!restarts(&[100, 101, 102, 104, 103, 105]), "out of order");
        assert!(!restarts(&[100, 101, 102, 9000, 104, 105]), "one in the future");
        assert!(!restarts(&[100, 101, 102, 0, 104, 105]), "one without a stamp");
        assert!(!restarts(&[0, 0, 0, 0]), "none has a stamp");
        assert!(!restarts(&[100, 150, 160, 161, 155, 156]), "the clock was set back");
    }
}
