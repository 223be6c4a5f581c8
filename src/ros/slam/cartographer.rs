//! Draws and saves the map on a thread of its own, since both take longer the larger the map is.

use crate::Error;
use crate::ros::convert;
use crate::ros::lock;
use crate::ros::node::{LATCHED, Node, respond};
use crate::slam::{GridConfig, Map, PendingMap};
use anyhow::Result;
use nalgebra::Isometry3;
use r2r::nav_msgs::msg::{MapMetaData, OccupancyGrid};
use r2r::scantrack_msgs::srv::SaveMap;
use r2r::sensor_msgs::msg::PointCloud2;
use r2r::{Publisher, ServiceRequest};
use std::path::PathBuf;
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

const MIN_REST: Duration = Duration::from_secs(1);
/// After a drawing, the next waits this many times as long as it took, so that a large map takes a tenth of a core.
const REST_FACTOR: u32 = 9;

type Job = Box<dyn FnOnce(&Easel) + Send>;

pub(super) struct Cartographer {
    /// Whether the map has changed since it was drawn.
    pub is_stale: bool,
    loops_drawn: usize,
    /// `None` while a drawing is under way.
    rested_at: Arc<Mutex<Option<Instant>>>,
    thread: Option<(Sender<Job>, JoinHandle<()>)>,
}

impl Cartographer {
    pub fn new(node: &mut Node, frame: &str, grid_config: GridConfig) -> Result<Self> {
        let (cloud, grid) = (node.publisher("map_cloud", LATCHED)?, node.publisher("map", LATCHED)?);
        let easel = Easel { frame: frame.to_owned(), grid_config, cloud, grid };
        let (jobs, queue) = mpsc::channel::<Job>();
        let thread = std::thread::spawn(move || queue.into_iter().for_each(|job| job(&easel)));
        let rested_at = Arc::new(Mutex::new(Some(Instant::now())));
        Ok(Self { is_stale: false, loops_drawn: 0, rested_at, thread: Some((jobs, thread)) })
    }

    /// Whether to draw a map that now has `loops` loops.
    pub fn is_due(&mut self, loops: usize) -> bool {
        self.is_stale |= std::mem::replace(&mut self.loops_drawn, loops) != loops;
        self.is_stale && lock(&self.rested_at).is_some_and(|rested_at| Instant::now() >= rested_at)
    }

    pub fn draw(&mut self, map: impl FnOnce() -> crate::Result<Map> + Send + 'static) {
        let rested_at = self.rested_at.clone();
        (self.is_stale, *lock(&rested_at)) = (false, None);
        self.submit(Box::new(move |easel| {
            let map = map();
            let started = Instant::now();
            if let Err(error) = map.map_err(Into::into).and_then(|map| easel.publish(&map)) {
                tracing::warn!("the map could not be drawn: {error}");
            }
            *lock(&rested_at) = Some(Instant::now() + MIN_REST.max(started.elapsed() * REST_FACTOR));
        }));
    }

    /// Answers the request once the map is on disk.
    pub fn save(&self, map: PendingMap, path: PathBuf, request: ServiceRequest<SaveMap::Service>) {
        self.submit(Box::new(move |easel| {
            let saved = map.wait().and_then(|map| match map.submaps.is_empty() {
                // It must not take the place of an earlier map.
                true => Err(Error::Input("nothing has been mapped yet".into())),
                false => crate::io::map::save(&map, &easel.grid_config, &path),
            });
            let message = match &saved {
                Ok(()) => format!("the map is in {}", std::path::absolute(&path).unwrap_or(path).display()),
                Err(error) => format!("the map was not saved: {error}"),
            };
            tracing::info!("{message}");
            respond(request, SaveMap::Response { success: saved.is_ok(), message });
        }));
    }

    fn submit(&self, job: Job) {
        if self.thread.as_ref().is_none_or(|(jobs, _)| jobs.send(job).is_err()) {
            tracing::error!("the thread that draws and saves the map has ended");
        }
    }
}

/// A save that was asked for is finished before the node ends.
impl Drop for Cartographer {
    fn drop(&mut self) {
        if let Some((jobs, thread)) = self.thread.take() {
            drop(jobs);
            thread.join().ok();
        }
    }
}

struct Easel {
    frame: String,
    grid_config: GridConfig,
    cloud: Publisher<PointCloud2>,
    grid: Publisher<OccupancyGrid>,
}

impl Easel {
    fn publish(&self, map: &Map) -> Result<()> {
        let header = convert::header(map.stamps().last().copied().unwrap_or(0), &self.frame);
        self.cloud.publish(&convert::points_cloud(header.clone(), &map.cloud(), None))?;
        let grid = map.grid(&self.grid_config)?;
        let info = MapMetaData {
            map_load_time: header.stamp.clone(),
            resolution: grid.resolution as f32,
            width: grid.width as u32,
            height: grid.height as u32,
            origin: convert::pose(&Isometry3::translation(grid.origin[0], grid.origin[1], 0.0)),
        };
        Ok(self.grid.publish(&OccupancyGrid { header, info, data: grid.cells })?)
    }
}
