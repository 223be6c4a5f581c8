//! Work on a few threads, whose results come back in the order of the items.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};
use std::thread::{Builder, JoinHandle};

/// One being worked on, and one ready for when that ends.
const ITEMS_PER_THREAD: usize = 2;
/// Large items are not given out side by side.
const MAX_BYTES_IN_FLIGHT: usize = 128 << 20;

const THREADS_LAST: &str = "the threads work for as long as results are wanted";

/// More would only fill the memory with scans that wait for the GPU.
const MAX_READERS: usize = 6;

/// The threads of one stage of reading. Most are left for computing.
pub(super) fn reading_threads() -> usize {
    (rayon::current_num_threads() * 3 / 8).clamp(1, MAX_READERS)
}

pub(crate) type Job<I, O> = Box<dyn FnMut(I) -> O + Send>;

/// A job's result, or its panic.
type Outcome<O> = std::thread::Result<O>;

pub(crate) struct Workers<I, O> {
    /// Each item comes with the way back for its result. `None` only while dropping.
    queue: Option<Sender<(I, Sender<Outcome<O>>)>>,
    threads: Vec<JoinHandle<()>>,
    /// A lone job runs on the caller's thread.
    lone: Option<Job<I, O>>,
    /// Each item's result and size, the oldest first.
    in_flight: VecDeque<(Receiver<Outcome<O>>, usize)>,
}

impl<I: Send + 'static, O: Send + 'static> Workers<I, O> {
    /// Whichever job is free takes the next item, so that none waits behind a large one.
    pub fn start(name: &str, mut jobs: Vec<Job<I, O>>) -> std::io::Result<Self> {
        let lone = if jobs.len() == 1 { jobs.pop() } else { None };
        let (queue, inbox) = mpsc::channel::<(I, Sender<Outcome<O>>)>();
        let inbox = Arc::new(Mutex::new(inbox));
        let start = |mut job: Job<I, O>| {
            let inbox = Arc::clone(&inbox);
            let items = std::iter::from_fn(move || inbox.lock().ok()?.recv().ok());
            let work = move || {
                _ = { items }.try_for_each(|(item, reply)| reply.send(catch_unwind(AssertUnwindSafe(|| job(item)))));
            };
            Builder::new().name(name.into()).spawn(work)
        };
        let threads = jobs.into_iter().map(start).collect::<std::io::Result<_>>()?;
        Ok(Self { queue: Some(queue), threads, lone, in_flight: VecDeque::new() })
    }

    /// One stage of reading.
    pub fn readers(job: fn(I) -> O) -> std::io::Result<Self> {
        Self::start("reader", (0..reading_threads()).map(|_| Box::new(job) as Job<I, O>).collect())
    }

    /// The results for `items`, in their order. `bytes` tells about how much memory an item takes.
    pub fn map<T: Iterator<Item = I>>(
        mut self,
        items: T,
        bytes: fn(&I) -> usize,
    ) -> impl Iterator<Item = O> + use<I, O, T> {
        let mut items = items.fuse();
        let next = move || match items.next() {
            Some(item) => {
                let size = bytes(&item);
                Some(self.push(item, size))
            }
            None => self.pop().map(|result| vec![result]),
        };
        std::iter::from_fn(next).flatten()
    }

    /// Hands over an item of about `bytes`, and gives the results that had to be taken to make room.
    pub fn push(&mut self, item: I, bytes: usize) -> Vec<O> {
        if let Some(job) = &mut self.lone {
            return vec![job(item)];
        }
        let (reply, result) = mpsc::channel();
        self.queue.as_ref().and_then(|queue| queue.send((item, reply)).ok()).expect(THREADS_LAST);
        self.in_flight.push_back((result, bytes));
        std::iter::from_fn(|| self.is_full().then(|| self.pop())?).collect()
    }

    fn is_full(&self) -> bool {
        self.in_flight.len() >= ITEMS_PER_THREAD * self.threads.len()
            || self.in_flight.iter().map(|(_, bytes)| bytes).sum::<usize>() > MAX_BYTES_IN_FLIGHT
    }

    /// Waits for the oldest result. `None` if no item is in flight.
    pub fn pop(&mut self) -> Option<O> {
        let outcome = self.in_flight.pop_front()?.0.recv().expect(THREADS_LAST);
        Some(outcome.unwrap_or_else(|panic| resume_unwind(panic)))
    }
}

/// Waits for the threads, since the process must not end while one of them is in the GPU's driver.
impl<I, O> Drop for Workers<I, O> {
    fn drop(&mut self) {
        (self.in_flight, self.queue) = Default::default();
        self.threads.drain(..).for_each(|thread| drop(thread.join()));
    }
}

#[cfg(test)]
mod tests {
    use super::{ITEMS_PER_THREAD, Job, MAX_BYTES_IN_FLIGHT, Workers};
    use std::time::Duration;

    fn workers(threads: usize, job: fn(u64) -> u64) -> Workers<u64, u64> {
        Workers::start("test", (0..threads).map(|_| Box::new(job) as Job<_, _>).collect()).unwrap()
    }

    #[test]
    fn results_keep_their_order_and_few_are_in_flight() {
        for threads in [1, 2, 5] {
            let mut workers = workers(threads, |item| {
                std::thread::sleep(Duration::from_millis(item * 7 % 4));
                item
            });
            let mut results = Vec::new();
            for item in 0..40 {
                results.extend(workers.push(item, 1));
                assert!(item as usize + 1 - results.len() < ITEMS_PER_THREAD * threads);
            }
            results.extend(workers.push(40, MAX_BYTES_IN_FLIGHT + 1));
            assert_eq!((results, workers.pop()), ((0..=40).collect(), None));
        }
    }

    #[test]
    #[should_panic = "attempt to divide by zero"]
    fn a_thread_that_dies_does_not_pass_for_the_end() {
        let mut workers = workers(2, |item| 1 / item);
        workers.push(0, 1);
        workers.pop();
    }
}
