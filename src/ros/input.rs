//! The subscription to one of a node's inputs, which follows its publishers' reliability.
//!
//! A reliable subscription hears nothing from a best-effort publisher, and a best-effort one loses large messages that
//! a reliable publisher would have sent again. So the input is reliable except while a publisher is not.

use super::node::Node;
use anyhow::Result;
use r2r::{QosProfile, WrappedTypesupport};
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use tokio::task::JoinHandle;

/// The middleware keeps everything until the executor takes it, so that only the node's queue drops, where it is counted.
const KEEP_ALL: QosProfile = QosProfile::default().keep_all();

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Reliability {
    #[default]
    Auto,
    Reliable,
    BestEffort,
}

type Subscribe = Box<dyn Fn(&mut Node) -> Result<JoinHandle<()>>>;

pub(super) struct Input {
    /// After remapping.
    pub topic: String,
    reliability: Reliability,
    subscribe_best_effort: Subscribe,
    best_effort: Option<JoinHandle<()>>,
    /// r2r cannot end a silent subscription, so the reliable one stays, and is muted while the other hears everything.
    reliable_is_muted: Arc<AtomicBool>,
    when_published: Option<Box<dyn FnOnce()>>,
}

impl Input {
    pub fn subscribe<T: WrappedTypesupport + Send + 'static>(
        node: &mut Node,
        name: &str,
        reliability: Reliability,
        deliver: impl Fn(T) + Send + Sync + 'static,
    ) -> Result<Self> {
        let (deliver, reliable_is_muted) = (Arc::new(deliver), Arc::new(AtomicBool::new(false)));
        if reliability != Reliability::BestEffort {
            let (deliver, is_muted) = (deliver.clone(), reliable_is_muted.clone());
            node.subscribe(name, KEEP_ALL, move |message| {
                if !is_muted.load(Ordering::Relaxed) {
                    deliver(message);
                }
            })?;
        }
        let (topic, name) = (node.resolve(name)?, name.to_owned());
        tracing::info!("listening on {topic}");
        let subscribe_best_effort = Box::new(move |node: &mut Node| {
            let deliver = deliver.clone();
            node.subscribe(&name, KEEP_ALL.best_effort(), move |message| deliver(message))
        });
        Ok(Self {
            topic,
            reliability,
            subscribe_best_effort,
            best_effort: None,
            reliable_is_muted,
            when_published: None,
        })
    }

    /// Has `action` run once the topic's first publisher is found.
    pub fn when_published(self, action: impl FnOnce() + 'static) -> Self {
        Self { when_published: Some(Box::new(action)), ..self }
    }

    pub fn follow_publishers(&mut self, node: &mut Node) -> Result<()> {
        let peers = node.publishers_of(&self.topic)?;
        if let Some(action) = self.when_published.take_if(|_| !peers.is_empty()) {
            action();
        }
        let wants_best_effort = match self.reliability {
            Reliability::Auto => peers.iter().any(|peer| peer.is_best_effort),
            fixed => fixed == Reliability::BestEffort,
        };
        if wants_best_effort == self.best_effort.is_some() {
            return Ok(());
        }
        match self.best_effort.take() {
            Some(subscription) => subscription.abort(),
            None => self.best_effort = Some((self.subscribe_best_effort)(node)?),
        }
        self.reliable_is_muted.store(wants_best_effort, Ordering::Relaxed);
        tracing::info!("the subscription to {} is now {}", self.topic, self.reliability_in_use());
        Ok(())
    }

    pub fn reliability_in_use(&self) -> &'static str {
        if self.best_effort.is_some() { "best_effort" } else { "reliable" }
    }
}
