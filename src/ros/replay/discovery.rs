//! Finds out when the nodes that will answer have discovered this one.
//!
//! Discovery can lag by seconds in one direction, and what a node publishes meanwhile is lost. It keeps its order,
//! though: a node that can answer a new caller knows that caller's older publishers and subscriptions too.

use crate::ros::node::Node;
use anyhow::Result;
use futures::future::{BoxFuture, FutureExt};
use r2r::Client;
use r2r::rcl_interfaces::srv::ListParameters;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

/// A reply to a caller that is not yet discovered is lost, so a greeting is repeated this often.
const GREETING_PERIOD: Duration = Duration::from_millis(200);

/// The publishers of one topic, by their nodes' full names.
#[derive(Default)]
pub(super) struct Acquaintances(BTreeMap<String, Greeting>);

impl Acquaintances {
    /// Greets the publishers of `topic`. Gives how many there are, once all have replied.
    pub fn meet(&mut self, node: &mut Node, topic: &str) -> Result<Option<usize>> {
        let (peers, mut have_replied) = (node.publishers_of(topic)?, true);
        for peer in &peers {
            // Its name is a placeholder until discovery has brought that too.
            if peer.node.contains("_UNKNOWN_") {
                return Ok(None);
            }
            if !self.0.contains_key(&peer.node) {
                self.0.insert(peer.node.clone(), Greeting::new(node, &peer.node)?);
            }
            have_replied &= self.0.get_mut(&peer.node).map(Greeting::is_answered).transpose()? == Some(true);
        }
        Ok(have_replied.then_some(peers.len()))
    }
}

struct Greeting {
    client: Client<ListParameters::Service>,
    /// `None` once the service has been found.
    availability: Option<BoxFuture<'static, r2r::Result<()>>>,
    replies: Vec<BoxFuture<'static, r2r::Result<ListParameters::Response>>>,
    next_due: Instant,
    has_reply: bool,
}

impl Greeting {
    fn new(node: &mut Node, peer: &str) -> Result<Self> {
        let client = node.client(&format!("{peer}/list_parameters"))?;
        let availability = Some(r2r::Node::is_available(&client)?.boxed());
        Ok(Self { client, availability, replies: Vec::new(), next_due: Instant::now(), has_reply: false })
    }

    fn is_answered(&mut self) -> Result<bool> {
        self.availability.take_if(|availability| availability.now_or_never().is_some());
        self.has_reply = self.has_reply || self.replies.iter_mut().any(|reply| reply.now_or_never().is_some());
        if !self.has_reply && self.availability.is_none() && Instant::now() >= self.next_due {
            self.replies.push(self.client.request(&ListParameters::Request::default())?.boxed());
            self.next_due = Instant::now() + GREETING_PERIOD;
        }
        Ok(self.has_reply)
    }
}
