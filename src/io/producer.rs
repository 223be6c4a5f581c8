//! Items that are made on a thread of their own, a bounded way ahead.

use std::panic::resume_unwind;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread::{Builder, JoinHandle};
use std::time::Duration;

const STOP_POLL: Duration = Duration::from_millis(100);

pub(crate) struct Producer<T> {
    items: Receiver<T>,
    thread: Option<JoinHandle<()>>,
    is_stopped: fn() -> bool,
}

impl<T: Send + 'static> Producer<T> {
    /// The items end once `is_stopped`, so that Ctrl-C is heard even during a search through a long bag.
    pub fn start(
        ahead: usize,
        mut items: impl Iterator<Item = T> + Send + 'static,
        is_stopped: fn() -> bool,
    ) -> std::io::Result<Self> {
        let (sender, receiver) = mpsc::sync_channel(ahead);
        // Sending fails once nobody listens, which ends the thread.
        let produce = move || _ = items.try_for_each(|item| sender.send(item).ok());
        Ok(Self { items: receiver, thread: Some(Builder::new().name("reader".into()).spawn(produce)?), is_stopped })
    }
}

impl<T> Iterator for Producer<T> {
    type Item = T;

    fn next(&mut self) -> Option<T> {
        while !(self.is_stopped)() {
            match self.items.recv_timeout(STOP_POLL) {
                Ok(item) => return Some(item),
                Err(RecvTimeoutError::Timeout) => {}
                // A thread that died must not pass for the end of the input.
                Err(RecvTimeoutError::Disconnected) => {
                    self.thread.take()?.join().unwrap_or_else(|panic| resume_unwind(panic))
                }
            }
        }
        None
    }
}
