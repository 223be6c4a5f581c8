//! Mapping on threads of its own, so that it never delays a pose.

use super::atlas::Atlas;
use super::gathering::Labels;
use super::preparer::{Arrival, Preparer};
use super::{Map, Observation, SlamConfig};
use crate::registration::check_pose;
use crate::{Backend, Error, Result};
use nalgebra::Isometry3;
use rayon::ThreadPool;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

/// Scans that may wait for the worker. This bounds memory when odometry runs far faster than real time.
const BACKLOG: usize = 2048;
/// The same for those that hold all their points.
const WHOLE_BACKLOG: usize = 32;
/// Batches of prepared scans that may wait, so that preparing goes on while a submap is being finished.
const PREPARED_BATCHES: usize = 2;
const NICENESS: i32 = 5;
const MAX_THREADS: usize = 12;

/// Builds a map from odometry's observations, and closes loops.
///
/// One worker takes the observations in order, so the map does not depend on timing. Only the moment at which
/// [`status`](Self::status) shows a correction does.
pub struct Mapper {
    requests: SyncSender<Request>,
    /// Holds a token for each whole scan that is waiting.
    backlog: SyncSender<()>,
    pool: Arc<ThreadPool>,
    has_warned: bool,
    status: Arc<Mutex<MapperStatus>>,
    worker: Option<JoinHandle<Result<Atlas>>>,
}

/// How far mapping has got.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct MapperStatus {
    /// The correction of odometry's latest poses.
    pub map_from_odom: Isometry3<f64>,
    /// Whether the sensor has yet to be found in the map that is being extended. The correction then means nothing.
    pub searching: bool,
    /// How many submaps are finished.
    pub submaps: usize,
    /// How many loops are closed.
    pub loops: usize,
}

/// A map that the worker will hand over once it has caught up.
pub struct PendingMap(Receiver<Result<(Map, Duration)>>);

enum Request {
    Add(Box<Observation>),
    Pass(Task),
    Stop,
}

enum Task {
    Add(Vec<Arrival>),
    SetPose(Isometry3<f64>),
    SendLabels(Labels),
    Snapshot(SyncSender<Result<(Map, Duration)>>),
}

impl Mapper {
    /// Starts the worker. `backend` is where it verifies loops and casts rays.
    pub fn new(config: SlamConfig, backend: Backend) -> Result<Self> {
        Self::start(None, config, backend)
    }

    /// The same, to add a recording to `map`. The scans have to come by a place that it holds: until they have, a
    /// snapshot and [`finish`](Self::finish) give an error.
    pub fn extending(map: Map, config: SlamConfig, backend: Backend) -> Result<Self> {
        Self::start(Some(map), config, backend)
    }

    fn start(old: Option<Map>, config: SlamConfig, backend: Backend) -> Result<Self> {
        config.validate()?;
        let preparer = Preparer::new(old.as_ref().map_or(0, |old| old.path().len()), config.keep_moving);
        let atlas = Atlas::new(old, config, backend)?;
        let ((requests, inbox), (backlog, tokens)) = (mpsc::sync_channel(BACKLOG), mpsc::sync_channel(WHOLE_BACKLOG));
        let status = Arc::new(Mutex::new(atlas.status()));
        let shared = Arc::clone(&status);
        // In the common pool, odometry's work would queue behind ours.
        let pool = start_pool(if atlas.backend() == Backend::Cuda { 3 } else { 2 })?;
        // Beside a GPU the worker sets the pace, and its short steps must not queue behind whole scans either.
        let preparers = if atlas.backend() == Backend::Cuda { start_pool(2)? } else { Arc::clone(&pool) };
        let workers = Arc::clone(&pool);
        let worker = std::thread::spawn(move || {
            let (outbox, tasks) = mpsc::sync_channel(PREPARED_BATCHES);
            std::thread::scope(|scope| {
                scope.spawn(|| prepare(preparer, &preparers, (inbox, tokens), outbox));
                work(atlas, &workers, tasks, &shared)
            })
        });
        Ok(Self { requests, backlog, pool, has_warned: false, status, worker: Some(worker) })
    }

    /// Queues the next scan, and waits if the worker is far behind. An error is that of an earlier scan, and ends mapping.
    pub fn add(&mut self, observation: Observation) -> Result<()> {
        if observation.sweep.is_some() {
            // If the worker has ended, sending the scan says why.
            self.backlog.send(()).ok();
        }
        self.queue(observation, false)
    }

    /// The same for a robot, whose poses must not wait: a scan that the worker has no time for counts by its keypoints.
    pub fn add_live(&mut self, mut observation: Observation) -> Result<()> {
        if observation.sweep.is_some() && self.backlog.try_send(()).is_err() {
            observation.sweep = None;
            if !std::mem::replace(&mut self.has_warned, true) {
                tracing::warn!("mapping cannot keep up with whole scans, so some count by their keypoints alone");
            }
        }
        self.queue(observation, true)
    }

    /// Where a map is being extended, looks for the next scan near this pose in it.
    pub fn set_pose(&mut self, map_from_sensor: Isometry3<f64>) -> Result<()> {
        check_pose(&map_from_sensor, "the pose to look near")?;
        self.send(Request::Pass(Task::SetPose(map_from_sensor)))
    }

    /// From the next scan on, gives each one's number in the map and a label for each point, once they are known: 251
    /// if it moved, and otherwise 9. The scans must come from [`Observation::of_scan`].
    pub fn labels(&mut self) -> Result<Receiver<(usize, Vec<u32>)>> {
        let (sender, labels) = mpsc::channel();
        self.send(Request::Pass(Task::SendLabels(sender))).map(|()| labels)
    }

    fn queue(&mut self, mut observation: Observation, is_live: bool) -> Result<()> {
        if !observation.keyframe && !is_live {
            observation.points = Vec::new();
        }
        self.send(Request::Add(Box::new(observation)))
    }

    fn send(&mut self, request: Request) -> Result<()> {
        self.requests.send(request).or_else(|_| self.stop().map(drop))
    }

    /// The latest correction and counts. Does not wait for the worker.
    pub fn status(&self) -> MapperStatus {
        *self.status.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Asks for the map of all scans added so far, and returns at once.
    pub fn snapshot(&self) -> PendingMap {
        let (reply, map) = mpsc::sync_channel(1);
        // If the worker has ended, `reply` is dropped and `wait` says so.
        self.requests.send(Request::Pass(Task::Snapshot(reply))).ok();
        PendingMap(map)
    }

    /// Waits for the worker, closes the last loops and gives the map.
    pub fn finish(mut self) -> Result<Map> {
        let atlas = self.stop()?;
        self.pool.install(|| atlas.finish())
    }

    fn stop(&mut self) -> Result<Atlas> {
        self.requests.send(Request::Stop).ok();
        self.worker.take().ok_or_else(ended)?.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

impl Drop for Mapper {
    /// The worker must not be left inside the GPU driver when the process exits.
    fn drop(&mut self) {
        if !std::thread::panicking() {
            self.stop().ok();
        }
    }
}

impl PendingMap {
    /// Waits for the map.
    pub fn wait(self) -> Result<Map> {
        self.wait_with_cost().map(|(map, _)| map)
    }

    /// Also gives the time that the worker spent on the map itself, without catching up.
    pub(crate) fn wait_with_cost(self) -> Result<(Map, Duration)> {
        self.0.recv().map_err(|_| ended())?
    }
}

/// Passes the requests on in their order. Scans that are waiting anyway are prepared side by side.
fn prepare(
    mut preparer: Preparer,
    pool: &ThreadPool,
    (inbox, backlog): (Receiver<Request>, Receiver<()>),
    outbox: SyncSender<Task>,
) {
    let mut held = None;
    while let Some(request) = held.take().or_else(|| inbox.recv().ok()) {
        let task = match request {
            Request::Add(first) => {
                let mut batch = vec![*first];
                while batch.len() < pool.current_num_threads() && held.is_none() {
                    match inbox.try_recv() {
                        Ok(Request::Add(next)) => batch.push(*next),
                        Ok(other) => held = Some(other),
                        Err(_) => break,
                    }
                }
                let whole = batch.iter().filter(|observation| observation.sweep.is_some()).count();
                let arrivals = pool.install(|| preparer.prepare(batch));
                backlog.try_iter().take(whole).for_each(drop);
                Task::Add(arrivals)
            }
            Request::Pass(task) => task,
            Request::Stop => break,
        };
        preparer.wants_labels |= matches!(task, Task::SendLabels(_));
        if outbox.send(task).is_err() {
            break;
        }
    }
}

fn work(mut atlas: Atlas, pool: &ThreadPool, tasks: Receiver<Task>, status: &Mutex<MapperStatus>) -> Result<Atlas> {
    let report = |latest| *status.lock().unwrap_or_else(PoisonError::into_inner) = latest;
    for task in tasks {
        match task {
            Task::Add(arrivals) => {
                pool.install(|| arrivals.into_iter().try_for_each(|scan| atlas.add(scan, report)))?
            }
            Task::SetPose(pose) => atlas.set_pose(pose),
            Task::SendLabels(labels) => atlas.send_labels(labels),
            Task::Snapshot(reply) => {
                let started = Instant::now();
                reply.send(pool.install(|| atlas.snapshot()).map(|map| (map, started.elapsed()))).ok();
            }
        }
    }
    Ok(atlas)
}

/// With so many quarters of the program's threads.
fn start_pool(quarters: usize) -> Result<Arc<ThreadPool>> {
    let threads = (rayon::current_num_threads() * quarters / 4).clamp(1, MAX_THREADS);
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).start_handler(|_| yield_to_odometry()).build();
    pool.map(Arc::new).map_err(|error| Error::Input(format!("cannot start the mapping threads: {error}")))
}

/// On Linux a priority is the calling thread's own. Where it cannot be lowered, mapping runs all the same.
fn yield_to_odometry() {
    rustix::process::nice(NICENESS).ok();
}

fn ended() -> Error {
    Error::Input("mapping has ended after an earlier error".into())
}
