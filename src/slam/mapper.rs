//! Mapping on a thread of its own, so that it never delays a pose.

use super::atlas::Atlas;
use super::{Map, Observation, SlamConfig};
use crate::{Backend, Error, Result};
use nalgebra::Isometry3;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::JoinHandle;

/// Scans that may wait for the worker. This bounds memory when odometry runs far faster than real time.
const BACKLOG: usize = 2048;
const MAX_THREADS: usize = 8;

/// Builds a map from odometry's observations, and closes loops.
///
/// One worker takes the observations in order, so the map does not depend on timing. Only the moment at which
/// [`status`](Self::status) shows a correction does.
pub struct Mapper {
    requests: SyncSender<Request>,
    status: Arc<Mutex<MapperStatus>>,
    worker: Option<JoinHandle<Result<Atlas>>>,
}

/// How far mapping has got.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct MapperStatus {
    /// The correction of odometry's latest poses.
    pub map_from_odom: Isometry3<f64>,
    /// How many submaps are finished.
    pub submaps: usize,
    /// How many loops are closed.
    pub loops: usize,
}

/// A map that the worker will hand over once it has caught up.
pub struct PendingMap(Receiver<Map>);

enum Request {
    Add(Observation),
    Snapshot(SyncSender<Map>),
    Stop,
}

impl Mapper {
    /// Starts the worker. `backend` is where it verifies loops.
    pub fn new(config: SlamConfig, backend: Backend) -> Result<Self> {
        config.validate()?;
        let atlas = Atlas::new(config, backend)?;
        let (requests, inbox) = mpsc::sync_channel(BACKLOG);
        let status = Arc::default();
        let shared = Arc::clone(&status);
        // In the common pool, odometry's work would queue behind ours.
        let threads = (rayon::current_num_threads() / 2).clamp(1, MAX_THREADS);
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
        let pool = pool.map_err(|error| Error::Input(format!("cannot start the mapping threads: {error}")))?;
        let worker = std::thread::spawn(move || pool.install(move || work(atlas, inbox, &shared)));
        Ok(Self { requests, status, worker: Some(worker) })
    }

    /// Queues the next scan. An error is that of an earlier scan, and ends mapping.
    pub fn add(&mut self, mut observation: Observation) -> Result<()> {
        if !observation.keyframe {
            observation.points = Vec::new();
        }
        self.requests.send(Request::Add(observation)).or_else(|_| self.stop().map(drop))
    }

    /// The latest correction and counts. Does not wait for the worker.
    pub fn status(&self) -> MapperStatus {
        *self.status.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Asks for the map of all scans added so far, and returns at once.
    pub fn snapshot(&self) -> PendingMap {
        let (reply, map) = mpsc::sync_channel(1);
        // If the worker has ended, `reply` is dropped and `wait` says so.
        self.requests.send(Request::Snapshot(reply)).ok();
        PendingMap(map)
    }

    /// Waits for the worker, closes the last loops and gives the map.
    pub fn finish(mut self) -> Result<Map> {
        self.stop()?.finish()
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
        self.0.recv().map_err(|_| ended())
    }
}

fn work(mut atlas: Atlas, inbox: Receiver<Request>, status: &Mutex<MapperStatus>) -> Result<Atlas> {
    for request in inbox {
        match request {
            Request::Add(observation) => {
                if let Some(latest) = atlas.add(&observation)? {
                    *status.lock().unwrap_or_else(PoisonError::into_inner) = latest;
                }
            }
            Request::Snapshot(reply) => drop(reply.send(atlas.snapshot())),
            Request::Stop => break,
        }
    }
    Ok(atlas)
}

fn ended() -> Error {
    Error::Input("mapping has ended after an earlier error".into())
}
