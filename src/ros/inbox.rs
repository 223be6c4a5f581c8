//! The bounded queue between the executor and the worker.

use super::lock;
use std::collections::VecDeque;
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

/// How soon an input that waits for something else, such as a transform, is looked at again.
const RETRY_PERIOD: Duration = Duration::from_millis(5);
/// How often a worker with nothing to do is woken for its upkeep.
const IDLE_PERIOD: Duration = Duration::from_millis(100);

/// What the worker should do next.
#[derive(Debug, PartialEq)]
pub(super) enum Next<Input, Command> {
    Input { input: Input, arrived: Instant },
    Command(Command),
    Nothing,
    Stop,
}

/// Inputs in order of arrival, of which the oldest give way to the newest. Commands go first and are never dropped.
pub(super) struct Inbox<Input, Command> {
    capacity: usize,
    state: Mutex<State<Input, Command>>,
    changed: Condvar,
}

struct State<Input, Command> {
    inputs: VecDeque<(Input, Instant)>,
    commands: VecDeque<Command>,
    counts: Counts,
    is_held: bool,
    is_closed: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Counts {
    pub received: u64,
    pub dropped: u64,
    pub queued: usize,
}

impl<Input, Command> Inbox<Input, Command> {
    pub fn new(capacity: usize) -> Self {
        let state = State {
            inputs: VecDeque::new(),
            commands: VecDeque::new(),
            counts: Counts::default(),
            is_held: false,
            is_closed: false,
        };
        Self { capacity, state: Mutex::new(state), changed: Condvar::new() }
    }

    pub fn push(&self, input: Input) {
        self.change(|state| {
            state.counts.received += 1;
            if state.inputs.len() == self.capacity {
                state.inputs.pop_front();
                state.counts.dropped += 1;
            }
            state.inputs.push_back((input, Instant::now()));
        });
    }

    pub fn command(&self, command: Command) {
        self.change(|state| state.commands.push_back(command));
    }

    /// While it `is_held`, inputs are queued but not given out.
    pub fn hold(&self, is_held: bool) {
        self.change(|state| state.is_held = is_held);
    }

    pub fn close(&self) {
        self.change(|state| state.is_closed = true);
    }

    pub fn counts(&self) -> Counts {
        let state = lock(&self.state);
        Counts { queued: state.inputs.len(), ..state.counts }
    }

    /// Waits a short while for work. An input that `is_ready` takes the place of earlier ones that are not.
    pub fn next(&self, mut is_ready: impl FnMut(&Input, Duration) -> bool) -> Next<Input, Command> {
        let mut state = lock(&self.state);
        if let Some(next) = state.take(&mut is_ready) {
            return next;
        }
        let period = if state.inputs.is_empty() { IDLE_PERIOD } else { RETRY_PERIOD };
        let (mut state, _) = self.changed.wait_timeout(state, period).unwrap_or_else(PoisonError::into_inner);
        state.take(&mut is_ready).unwrap_or(Next::Nothing)
    }

    fn change(&self, change: impl FnOnce(&mut State<Input, Command>)) {
        change(&mut lock(&self.state));
        self.changed.notify_one();
    }
}

impl<Input, Command> State<Input, Command> {
    fn take(&mut self, mut is_ready: impl FnMut(&Input, Duration) -> bool) -> Option<Next<Input, Command>> {
        if self.is_closed {
            return Some(Next::Stop);
        }
        if let Some(command) = self.commands.pop_front() {
            return Some(Next::Command(command));
        }
        let overtaken =
            self.inputs.iter().position(|(input, arrived)| !self.is_held && is_ready(input, arrived.elapsed()))?;
        self.counts.dropped += overtaken as u64;
        self.inputs.drain(..=overtaken).next_back().map(|(input, arrived)| Next::Input { input, arrived })
    }
}

#[cfg(test)]
mod tests {
    use super::{Counts, Inbox, Next};

    fn drain(inbox: &Inbox<u32, ()>, is_ready: fn(u32) -> bool) -> Vec<u32> {
        let next = || match inbox.next(|&input, _| is_ready(input)) {
            Next::Input { input, .. } => Some(input),
            _ => None,
        };
        std::iter::from_fn(next).collect()
    }

    #[test]
    fn a_full_queue_keeps_the_newest_in_order() {
        let inbox = Inbox::new(3);
        (0..10).for_each(|input| inbox.push(input));
        inbox.command(());
        assert_eq!(inbox.next(|_, _| true), Next::Command(()));
        assert_eq!(drain(&inbox, |_| true), [7, 8, 9]);
        assert_eq!(inbox.counts(), Counts { received: 10, dropped: 7, queued: 0 });
    }

    #[test]
    fn an_input_waits_until_it_is_ready_or_overtaken() {
        let inbox = Inbox::new(9);
        (0..4).for_each(|input| inbox.push(input));
        assert_eq!(drain(&inbox, |input| input == 2), [2]);
        assert_eq!(inbox.counts(), Counts { received: 4, dropped: 2, queued: 1 });
        assert_eq!(drain(&inbox, |_| true), [3]);
    }
}
