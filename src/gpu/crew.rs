//! Threads that help with a job of some microseconds, such as a copy into page-locked memory.
//!
//! A pool's scope waits for every task, also one whose thread is slow to wake or has lost its core. Here the caller
//! waits only for the threads that have begun.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, RwLock, TryLockError};
use std::thread::{self, Builder, Thread};
use std::time::{Duration, Instant};

/// Waking takes as long as a job, so while jobs come more often than this, the threads stay awake for as long.
const LINGER: Duration = Duration::from_millis(1);

type Job<'a> = &'a (dyn Fn() + Sync);

#[derive(Default)]
struct Board {
    /// A thread holds the lock while it helps.
    job: RwLock<Option<Job<'static>>>,
    posted: AtomicU64,
    is_closed: AtomicBool,
}

pub(crate) struct Crew {
    board: Arc<Board>,
    threads: Vec<Thread>,
}

impl Crew {
    /// With up to `helpers` threads beside the caller's.
    pub fn new(helpers: usize) -> Self {
        let board = Arc::new(Board::default());
        let start = |_| {
            let board = board.clone();
            Builder::new().name("copier".into()).spawn(move || board.serve()).ok()
        };
        Self { threads: (0..helpers).map_while(start).map(|handle| handle.thread().clone()).collect(), board }
    }

    /// Calls `job` on this thread and on every helper that comes in time. Each call takes work until none is left.
    pub fn share(&mut self, job: Job) {
        let _withdrawal = Withdrawal(&self.board);
        // SAFETY: the withdrawal takes the reference back, and waits for its users, before this returns or unwinds.
        self.board.post(Some(unsafe { std::mem::transmute::<Job, Job<'static>>(job) }));
        self.board.posted.fetch_add(1, Ordering::Release);
        self.threads.iter().for_each(Thread::unpark);
        job();
    }
}

impl Drop for Crew {
    fn drop(&mut self) {
        self.board.is_closed.store(true, Ordering::Release);
        self.threads.iter().for_each(Thread::unpark);
    }
}

struct Withdrawal<'a>(&'a Board);

impl Drop for Withdrawal<'_> {
    fn drop(&mut self) {
        self.0.post(None);
    }
}

impl Board {
    /// Never sleeps, for the same reason as the helpers.
    fn post(&self, job: Option<Job<'static>>) {
        loop {
            match self.job.try_write() {
                Ok(mut place) => return *place = job,
                Err(TryLockError::Poisoned(place)) => return *place.into_inner() = job,
                Err(TryLockError::WouldBlock) => thread::yield_now(),
            }
        }
    }

    fn serve(&self) {
        let (mut seen, mut last, mut lingers) = (0, Instant::now(), false);
        while !self.is_closed.load(Ordering::Acquire) {
            let posted = self.posted.load(Ordering::Acquire);
            if posted != std::mem::replace(&mut seen, posted) {
                lingers = last.elapsed() < LINGER;
                self.job.try_read().iter().for_each(|job| job.iter().for_each(|job| job()));
                last = Instant::now();
            } else if lingers && last.elapsed() < LINGER {
                thread::yield_now();
            } else {
                thread::park();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Crew;
    use std::sync::Mutex;

    #[test]
    fn all_work_is_done_once_when_the_call_returns() {
        for helpers in [0, 1, 5] {
            let mut crew = Crew::new(helpers);
            for round in 0..300 {
                let mut counts = vec![round; 4096];
                let runs = Mutex::new(counts.chunks_mut(64));
                let next = || runs.lock().unwrap().next();
                crew.share(&|| std::iter::from_fn(next).flatten().for_each(|count| *count += 1));
                assert!(counts.iter().all(|count| *count == round + 1));
            }
        }
    }
}
