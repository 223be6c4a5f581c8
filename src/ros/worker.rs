//! Runs a pipeline on its own thread, fed by the executor.

use super::diagnostics::{Diagnostics, Problem, Status};
use super::inbox::{Inbox, Next};
use super::input::{Input, Reliability};
use super::lock;
use super::logging::RepeatedWarning;
use super::node::{Node, SPIN_PERIOD};
use super::pulse::Pulse;
use crate::{Backend, Error};
use anyhow::{Result, anyhow};
use r2r::{ServiceRequest, WrappedServiceTypeSupport, WrappedTypesupport};
use serde::{Deserialize, Serialize};
use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

/// What is particular to one node: a pipeline, and the publishers of its results.
pub(super) trait Handler: Send + Sized + 'static {
    type Input: WrappedTypesupport + Send + 'static;
    const TOPIC: &'static str;
    /// Gives an input's stamp, where inputs come at a steady pace, so that silence is a fault.
    const STEADY_STAMP: Option<fn(&Self::Input) -> i64> = None;

    fn backend(&self) -> Backend;

    /// `Err` holds the input back, and says what it has `waited` for.
    fn check_ready(&self, _input: &Self::Input, _waited: Duration) -> Result<(), String> {
        Ok(())
    }

    /// Publishes the input's result. An error rejects this input alone, unless it is the GPU's.
    fn handle(&mut self, input: Self::Input) -> Result<Outcome>;

    /// Work that must not delay a result. It runs after each input, and now and then while there is none.
    fn upkeep(&mut self) -> Result<()> {
        Ok(())
    }

    /// What `/diagnostics` says of work that goes on after an input is handled. It is asked after each upkeep.
    fn progress(&self) -> Outcome {
        Outcome::default()
    }

    /// Runs when the node ends, whatever the reason.
    fn finish(self) -> Result<()> {
        Ok(())
    }
}

/// What `/diagnostics` says of one input.
#[derive(Clone, Default)]
pub(super) struct Outcome {
    /// From the decoded input to the result, as in summary.json.
    pub compute: Duration,
    pub values: Vec<(&'static str, String)>,
    pub problem: Option<Problem>,
}

/// The parameters of the input, which every computing node has. `QUEUE_SIZE` is the node's default.
#[derive(Serialize, Deserialize)]
pub(super) struct InputSettings<const QUEUE_SIZE: usize> {
    reliability: Reliability,
    queue_size: NonZeroUsize,
}

impl<const QUEUE_SIZE: usize> Default for InputSettings<QUEUE_SIZE> {
    fn default() -> Self {
        Self { reliability: Reliability::Auto, queue_size: const { NonZeroUsize::new(QUEUE_SIZE).unwrap() } }
    }
}

type Command<H> = Box<dyn FnOnce(&mut H) + Send>;
type FindInput = Box<dyn FnMut(&mut Node) -> Result<Option<Input>>>;

/// The executor's end of a worker.
pub(super) struct Worker<H: Handler> {
    inbox: Arc<Inbox<H::Input, Command<H>>>,
    pulse: Arc<Mutex<Pulse>>,
    pub reliability: Reliability,
    /// Subscriptions beside the input's, which are kept following their publishers.
    pub side_inputs: Vec<Input>,
    /// Looks for a second topic that brings inputs, until there is one.
    pub find_stand_in: FindInput,
}

impl<H: Handler> Worker<H> {
    /// Also starts the CPU back end's `threads` (0: all cores), so it comes before the pipeline is made.
    pub fn new<const N: usize>(settings: &InputSettings<N>, threads: usize) -> Result<Self> {
        rayon::ThreadPoolBuilder::new().num_threads(threads).build_global()?;
        Ok(Self {
            inbox: Arc::new(Inbox::new(settings.queue_size.get())),
            pulse: Arc::new(Mutex::new(Pulse::new())),
            reliability: settings.reliability,
            side_inputs: Vec::new(),
            find_stand_in: Box::new(|_| Ok(None)),
        })
    }

    /// A callback for the executor that queues an input.
    pub fn feeder(&self) -> impl Fn(H::Input) + Clone + use<H> {
        let (inbox, pulse) = (self.inbox.clone(), self.pulse.clone());
        move |input| {
            if let Some(stamp_of) = H::STEADY_STAMP {
                lock(&pulse).beat(Instant::now(), stamp_of(&input));
            }
            inbox.push(input);
        }
    }

    /// A callback for the executor that has the worker run `action` between two inputs.
    pub fn deferred<T: Send + 'static>(&self, action: fn(&mut H, T)) -> impl Fn(T) + use<H, T> {
        let inbox = self.inbox.clone();
        move |argument| inbox.command(Box::new(move |handler| action(handler, argument)))
    }

    pub fn service<T: WrappedServiceTypeSupport + 'static>(
        &self,
        node: &mut Node,
        name: &str,
        action: fn(&mut H, ServiceRequest<T>),
    ) -> Result<()> {
        node.service(name, self.deferred(action))
    }

    /// Gives the handler every input that it `wants`, until the node is told to stop or the GPU fails.
    pub fn serve(
        mut self,
        node: &mut Node,
        mut handler: H,
        wants: impl Fn(&H::Input) -> bool + Send + Sync + 'static,
    ) -> Result<()> {
        let status = Mutex::new(Status::new(handler.backend()));
        let mut diagnostics = Diagnostics::new(node)?;
        // The first input must know of side inputs that were published a moment before it, or it would not wait for them.
        let mut is_held = !self.side_inputs.is_empty();
        self.inbox.hold(is_held);
        let feed = self.feeder();
        let mut input = Input::subscribe(node, H::TOPIC, self.reliability, move |input| {
            if wants(&input) {
                feed(input);
            }
        })?;
        // The wait for the first input begins here, after what may have been a slow start.
        *lock(&self.pulse) = Pulse::new();
        let served = std::thread::scope(|scope| {
            let worker = scope.spawn(|| work(&mut handler, &self.inbox, &status));
            let mut execute = || {
                let (mut followed, mut stand_in) = (Instant::now(), None);
                while node.spin(SPIN_PERIOD) && !worker.is_finished() {
                    let has_first_input = is_held && self.inbox.counts().received > 0;
                    if has_first_input || followed.elapsed() >= SPIN_PERIOD {
                        if stand_in.is_none() {
                            stand_in = (self.find_stand_in)(node)?;
                        }
                        let mut inputs = self.side_inputs.iter_mut().chain(&mut stand_in).chain([&mut input]);
                        inputs.try_for_each(|input| input.follow_publishers(node))?;
                        followed = Instant::now();
                    }
                    if has_first_input {
                        is_held = false;
                        self.inbox.hold(false);
                    }
                    let silence = H::STEADY_STAMP.and_then(|_| lock(&self.pulse).silence(Instant::now()));
                    if diagnostics.is_due() || diagnostics.has_missed(silence, &lock(&status)) {
                        let (counts, status) = (self.inbox.counts(), lock(&status).clone());
                        diagnostics.publish(node, stand_in.as_ref().unwrap_or(&input), silence, counts, status)?;
                    }
                }
                Ok(())
            };
            let executed = execute();
            self.inbox.close();
            worker.join().unwrap_or_else(|_| Err(anyhow!("the worker thread panicked"))).and(executed)
        });
        served.and(handler.finish())
    }
}

fn work<H: Handler>(handler: &mut H, inbox: &Inbox<H::Input, Command<H>>, status: &Mutex<Status>) -> Result<()> {
    let mut faults = RepeatedWarning::default();
    let mut survive = |error: anyhow::Error| match error.downcast_ref() {
        // A pipeline that may move to the CPU has done so by itself.
        Some(Error::Cuda(_) | Error::Bug(_)) => Err(error),
        _ => {
            let cause = format!("{error:#}");
            faults.warn(&cause);
            Ok(cause)
        }
    };
    loop {
        let mut awaited = None;
        let next = inbox.next(|input, waited| {
            awaited = handler.check_ready(input, waited).err();
            awaited.is_none()
        });
        lock(status).awaited = awaited;
        match next {
            Next::Input { input, arrived } => match handler.handle(input) {
                Ok(outcome) => lock(status).processed(outcome, arrived.elapsed(), handler.backend()),
                Err(error) => {
                    let cause = survive(error.context(format!("a message on `{}` was rejected", H::TOPIC)))?;
                    lock(status).rejected(cause);
                }
            },
            Next::Command(command) => command(handler),
            Next::Nothing => {}
            Next::Stop => return Ok(()),
        }
        if let Err(error) = handler.upkeep() {
            survive(error)?;
        }
        lock(status).progress = handler.progress();
    }
}
