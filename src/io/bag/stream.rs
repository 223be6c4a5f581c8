//! Several streams of messages from one pass over a bag, so that each chunk is read and unpacked once.
//!
//! What is read for one stream waits in the backlogs of the others. A stream that falls too far behind, or that is made
//! once reading has begun, gets a pass of its own. Either way it gives the same messages.

use super::parts::{Parts, Pass};
use super::{Message, Topic};
use crate::io::lock;
use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex};

/// Some seconds of the densest lidar.
const MAX_BACKLOG_BYTES: usize = 128 << 20;

type Filter = Arc<dyn Fn(&Topic) -> bool + Send + Sync>;

#[derive(Default)]
pub(super) struct SharedPass {
    pass: Option<Pass>,
    has_begun: bool,
    streams_made: usize,
    members: BTreeMap<usize, Member>,
}

struct Member {
    wanted: Filter,
    backlog: VecDeque<Message>,
    backlog_bytes: usize,
}

impl Member {
    fn push(&mut self, message: Message) {
        self.backlog_bytes += message.weight();
        self.backlog.push_back(message);
    }
}

impl SharedPass {
    /// `None` if the stream is no member, and `Some(None)` at the end of the bag.
    fn next_for(&mut self, stream: usize, parts: &Arc<Parts>) -> Option<Option<Message>> {
        loop {
            let member = self.members.get_mut(&stream)?;
            if let Some(message) = member.backlog.pop_front() {
                member.backlog_bytes -= message.weight();
                return Some(Some(message));
            }
            self.has_begun = true;
            let wanted = |topic: &Topic| self.members.values().any(|member| (member.wanted)(topic));
            match self.pass.get_or_insert_with(|| Pass::new(parts)).next_message(&wanted) {
                Some(message) => self.hand_out(message),
                None => return Some(None),
            }
        }
    }

    fn hand_out(&mut self, message: Message) {
        self.members.retain(|_, member| member.backlog_bytes <= MAX_BACKLOG_BYTES);
        let mut takers: Vec<_> = self.members.values_mut().filter(|member| (member.wanted)(&message.topic)).collect();
        if let Some(last) = takers.pop() {
            takers.into_iter().for_each(|member| member.push(message.clone()));
            last.push(message);
        }
    }

    fn leave(&mut self, stream: usize) {
        self.members.remove(&stream);
        self.pass.take_if(|_| self.members.is_empty());
    }
}

/// The messages of the topics that a filter accepts.
pub(super) struct Stream {
    parts: Arc<Parts>,
    shared: Arc<Mutex<SharedPass>>,
    number: usize,
    wanted: Filter,
    given: usize,
    own: Option<Pass>,
}

impl Stream {
    pub fn new(parts: &Arc<Parts>, shared: &Arc<Mutex<SharedPass>>, wanted: Filter) -> Self {
        let mut pass = lock(shared);
        pass.streams_made += 1;
        let number = pass.streams_made;
        if !pass.has_begun {
            pass.members.insert(number, Member { wanted: wanted.clone(), backlog: VecDeque::new(), backlog_bytes: 0 });
        }
        Self { parts: parts.clone(), shared: shared.clone(), number, wanted, given: 0, own: None }
    }
}

impl Iterator for Stream {
    type Item = Message;

    fn next(&mut self) -> Option<Message> {
        if self.own.is_none()
            && let Some(message) = lock(&self.shared).next_for(self.number, &self.parts)
        {
            self.given += usize::from(message.is_some());
            return message;
        }
        let own = self.own.get_or_insert_with(|| Pass::new(&self.parts));
        std::iter::from_fn(|| own.next_message(&*self.wanted)).nth(std::mem::take(&mut self.given))
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        lock(&self.shared).leave(self.number);
    }
}
