//! Items that are made on another thread, so that Ctrl-C is heard even during a search through a long bag.

use crate::cli::signals;
use std::panic::resume_unwind;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread::JoinHandle;
use std::time::Duration;

const INTERRUPT_POLL: Duration = Duration::from_millis(100);

pub(super) struct Worker<T> {
    items: Receiver<T>,
    thread: Option<JoinHandle<()>>,
}

impl<T: Send + 'static> Worker<T> {
    pub fn start(
        name: &str,
        ahead: usize,
        mut items: impl Iterator<Item = T> + Send + 'static,
    ) -> anyhow::Result<Self> {
        let (sender, receiver) = mpsc::sync_channel(ahead);
        let thread = std::thread::Builder::new().name(name.into()).spawn(move || {
            // Sending fails once the run has stopped, which ends the thread.
            items.try_for_each(|item| sender.send(item).ok());
        })?;
        Ok(Self { items: receiver, thread: Some(thread) })
    }
}

impl<T> Iterator for Worker<T> {
    type Item = T;

    /// Ends at Ctrl-C.
    fn next(&mut self) -> Option<T> {
        while !signals::interrupted() {
            match self.items.recv_timeout(INTERRUPT_POLL) {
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
