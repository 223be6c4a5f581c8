//! The executor: an r2r node, with a tokio runtime on the same thread that runs its callbacks.

use super::parameters::{self, Parameters};
use super::rosout::Rosout;
use super::{lock, logging, parameter_services, remapping, signals};
use crate::io::config::Settings;
use anyhow::{Context, Result};
use futures::StreamExt;
use r2r::builtin_interfaces::msg::Time;
use r2r::qos::ReliabilityPolicy;
use r2r::rosgraph_msgs::msg::Clock;
use r2r::{Client, Publisher, QosProfile, ServiceRequest, WrappedServiceTypeSupport, WrappedTypesupport};
use std::sync::{Arc, Mutex};
use std::time::{Duration, UNIX_EPOCH};
use tokio::runtime::Runtime;
use tokio::task::JoinHandle;

/// The longest that the executor sleeps, and so how soon it notices a signal or a new publisher.
pub(super) const SPIN_PERIOD: Duration = Duration::from_millis(20);

/// For results: reliable, which suits every subscriber, and deep enough for one that stalls.
pub(super) const RESULTS: QosProfile = QosProfile::default().keep_last(1000);
/// For large messages that only make a picture, of which the newest is enough.
pub(super) const DISPLAY: QosProfile = QosProfile::default().keep_last(2);
/// For state that a late subscriber needs too.
pub(super) const LATCHED: QosProfile = QosProfile::default().keep_last(1).transient_local();

pub(super) struct Node {
    // Declared first, so that callbacks are dropped before what they listen to.
    runtime: Runtime,
    ros: r2r::Node,
    stop_signal: JoinHandle<()>,
    simulated_now: Option<Arc<Mutex<Time>>>,
}

impl Node {
    pub fn create(name: &str) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
        let stop_signal = {
            let _inside = runtime.enter();
            runtime.spawn(signals::stop()?)
        };
        let mut ros = r2r::Node::create(start_ros()?, name, "")?;
        let rosout = Rosout::start(&mut ros, &arguments())?;
        logging::start(ros.logger(), rosout);
        Ok(Self { runtime, ros, stop_signal, simulated_now: None })
    }

    /// Reads the parameters, serves them to `ros2 param`, and follows `/clock` if `use_sim_time` is set.
    pub fn settings<T: Settings>(&mut self) -> Result<T> {
        let Parameters { settings, use_sim_time, values } = parameters::read(&self.ros)?;
        parameter_services::serve(self, values)?;
        // r2r's own simulated time is silently left out of a build that reuses its cached bindings.
        if use_sim_time {
            let now = self.simulated_now.insert(Arc::default()).clone();
            self.subscribe("/clock", QosProfile::sensor_data(), move |tick: Clock| *lock(&now) = tick.clock)?;
        }
        Ok(settings)
    }

    /// Waits up to `timeout` for messages and runs their callbacks. False once the node has been told to stop.
    ///
    /// r2r takes at most one message a subscription in a spin, so its ten-slot channels, which drop silently, never fill.
    pub fn spin(&mut self, timeout: Duration) -> bool {
        self.ros.spin_once(timeout.min(SPIN_PERIOD));
        self.runtime.block_on(tokio::task::yield_now());
        !self.stop_signal.is_finished()
    }

    pub fn publisher<T: WrappedTypesupport>(&mut self, topic: &str, qos: QosProfile) -> Result<Publisher<T>> {
        self.ros.create_publisher(topic, qos).with_context(|| format!("cannot publish on `{topic}`"))
    }

    /// Aborting the returned task ends the subscription.
    pub fn subscribe<T: WrappedTypesupport + Send + 'static>(
        &mut self,
        topic: &str,
        qos: QosProfile,
        mut callback: impl FnMut(T) + Send + 'static,
    ) -> Result<JoinHandle<()>> {
        let mut messages = self.ros.subscribe(topic, qos).with_context(|| format!("cannot subscribe to `{topic}`"))?;
        Ok(self.runtime.spawn(async move {
            while let Some(message) = messages.next().await {
                callback(message);
            }
        }))
    }

    pub fn service<T: WrappedServiceTypeSupport + 'static>(
        &mut self,
        name: &str,
        mut callback: impl FnMut(ServiceRequest<T>) + Send + 'static,
    ) -> Result<()> {
        let mut requests = self.ros.create_service(name, QosProfile::services_default())?;
        self.runtime.spawn(async move {
            while let Some(request) = requests.next().await {
                callback(request);
            }
        });
        Ok(())
    }

    /// The publishers that discovery has found on a topic, given by its full name.
    pub fn publishers_of(&self, topic: &str) -> Result<Vec<Peer>> {
        let found = self.ros.get_publishers_info_by_topic(topic, false)?.into_iter();
        let peers = found.map(|found| Peer {
            node: format!("{}/{}", found.node_namespace.trim_end_matches('/'), found.node_name),
            kind: found.topic_type,
            is_best_effort: found.qos_profile.reliability == ReliabilityPolicy::BestEffort,
        });
        Ok(peers.collect())
    }

    pub fn client<T: WrappedServiceTypeSupport + 'static>(&mut self, service: &str) -> Result<Client<T>> {
        Ok(self.ros.create_client(service, QosProfile::services_default())?)
    }

    /// The full name of `topic`, after namespace and remapping.
    pub fn resolve(&self, topic: &str) -> Result<String> {
        Ok(remapping::resolve(topic, &self.ros.namespace()?, &self.ros.name()?, &arguments()))
    }

    pub fn name(&self) -> Result<String> {
        Ok(self.ros.fully_qualified_name()?)
    }

    /// ROS time, which may be simulated.
    pub fn now(&self) -> Result<Time> {
        Ok(match &self.simulated_now {
            Some(now) => lock(now).clone(),
            None => r2r::Clock::to_builtin_time(&UNIX_EPOCH.elapsed()?),
        })
    }
}

/// A publisher on some topic.
pub(super) struct Peer {
    /// Its node's full name.
    pub node: String,
    /// Such as `sensor_msgs/msg/Imu`.
    pub kind: String,
    pub is_best_effort: bool,
}

pub(super) fn arguments() -> Vec<String> {
    std::env::args().collect()
}

/// Sends a service's response. A caller that has gone away is no fault of the node's.
pub(super) fn respond<T: WrappedServiceTypeSupport + 'static>(request: ServiceRequest<T>, response: T::Response) {
    if let Err(error) = request.respond(response) {
        tracing::warn!("a service call could not be answered: {error}");
    }
}

pub(super) fn subscriber_count<T: WrappedTypesupport + 'static>(publisher: &Publisher<T>) -> usize {
    publisher.get_inter_process_subscription_count().unwrap_or(0)
}

/// r2r panics where rcl refuses the command line or a parameter file. That is the user's mistake, so it becomes an error.
fn start_ros() -> Result<r2r::Context> {
    let hook = std::panic::take_hook();
    std::panic::set_hook(Box::new(|_| {}));
    let outcome = std::panic::catch_unwind(r2r::Context::create);
    std::panic::set_hook(hook);
    match outcome {
        Ok(context) => Ok(context?),
        Err(cause) => anyhow::bail!("ROS did not start: {}", cause.downcast_ref::<String>().map_or("", String::as_str)),
    }
}
