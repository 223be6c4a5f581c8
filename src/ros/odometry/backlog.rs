//! Another sensor's samples, on their way from the executor to odometry.
//!
//! A scan waits a moment for those that cover it, since a bag must give the same poses however its messages race.

use crate::ros::lock;
use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Instant;

/// While no scans come, the oldest samples give way.
const CAPACITY: usize = 20_000;

/// Clones share the samples.
#[derive(Clone)]
pub(super) struct Backlog<T>(Arc<(Mutex<State<T>>, Condvar)>);

struct State<T> {
    samples: VecDeque<T>,
    /// The stamp of the last to arrive.
    latest: Option<i64>,
    has_stepped_back: bool,
    /// The stamp that the last scan needed.
    horizon: i64,
    /// The deadline that the sensor missed, or would have. Nothing waits for it until it meets one again.
    missed: Option<Instant>,
    is_awaited: bool,
}

impl<T> Backlog<T> {
    pub fn new() -> Self {
        let state = State {
            samples: VecDeque::new(),
            latest: None,
            has_stepped_back: false,
            horizon: i64::MIN,
            missed: None,
            is_awaited: false,
        };
        Self(Arc::new((Mutex::new(state), Condvar::new())))
    }

    /// Says that a publisher exists, so that even the first scan waits for it.
    pub fn expect(&self) {
        lock(&self.0.0).is_awaited = true;
    }

    pub fn push(&self, stamp: i64, sample: T) {
        let mut state = lock(&self.0.0);
        if state.samples.len() == CAPACITY {
            state.samples.pop_front();
        }
        state.samples.push_back(sample);
        state.has_stepped_back |= state.latest.replace(stamp) > Some(stamp);
        state.is_awaited = true;
        if state.has_reached_horizon() {
            state.missed.take_if(|deadline| Instant::now() <= *deadline);
            self.0.1.notify_one();
        }
    }

    /// Waits until a sample has reached `horizon`, but not past `deadline`, nor for a sensor that has stopped or lags.
    pub fn await_horizon(&self, horizon: i64, deadline: Instant) {
        let mut state = lock(&self.0.0);
        // Where a bag loops, the samples of its end do not cover its beginning.
        if std::mem::replace(&mut state.horizon, horizon) > horizon && !state.has_stepped_back {
            state.latest = None;
        }
        if state.is_awaited && state.missed.is_none() {
            let patience = deadline.saturating_duration_since(Instant::now());
            let waited = self.0.1.wait_timeout_while(state, patience, |state| !state.has_reached_horizon());
            state = waited.unwrap_or_else(PoisonError::into_inner).0;
        }
        state.missed = (state.is_awaited && !state.has_reached_horizon()).then_some(deadline);
        state.has_stepped_back = false;
    }

    /// All that have come, in their order of arrival.
    pub fn take(&self) -> VecDeque<T> {
        std::mem::take(&mut lock(&self.0.0).samples)
    }
}

impl<T> State<T> {
    fn has_reached_horizon(&self) -> bool {
        self.latest >= Some(self.horizon)
    }
}

#[cfg(test)]
mod tests {
    use super::Backlog;
    use std::time::{Duration, Instant};

    /// A test that waits for this deadline hangs.
    fn far() -> Instant {
        Instant::now() + Duration::from_secs(3600)
    }

    #[test]
    fn only_a_sensor_that_keeps_up_is_waited_for() {
        let backlog = Backlog::new();
        backlog.await_horizon(10, far());
        backlog.push(15, 15);
        backlog.await_horizon(20, Instant::now());
        backlog.await_horizon(30, far());
        backlog.push(25, 25);
        backlog.await_horizon(40, far());
        backlog.push(45, 45);

        let sender = backlog.clone();
        std::thread::spawn(move || {
            std::thread::sleep(Duration::from_millis(20));
            sender.push(55, 55);
        });
        backlog.await_horizon(50, far());
        assert_eq!(backlog.take(), [15, 25, 45, 55]);
    }
}
