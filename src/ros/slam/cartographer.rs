//! Draws and saves the map on a thread of its own, since both take longer the larger the map is.

use super::archive::Archive;
use crate::ros::convert;
use crate::ros::lock;
use crate::ros::node::{LATCHED, Node, respond};
use crate::slam::{GridConfig, Map, Mapper, PendingMap};
use anyhow::{Context, Result};
use nalgebra::Isometry3;
use r2r::nav_msgs::msg::{MapMetaData, OccupancyGrid};
use r2r::scantrack_msgs::srv::SaveMap;
use r2r::sensor_msgs::msg::PointCloud2;
use r2r::{Publisher, ServiceRequest};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

const DRAWING_REST: Duration = Duration::from_secs(1);
/// After a chore, the next waits this many times as long as it took, so that a large map takes a tenth of a core.
const REST_FACTOR: u32 = 9;
const THREAD_ENDED: &str = "the thread that draws and saves the map has ended";

type Job = Box<dyn FnOnce(&mut Desk) + Send>;

pub(super) struct Cartographer {
    drawing: Chore,
    saving: Option<Chore>,
    loops: usize,
    thread: Option<(Sender<Job>, JoinHandle<()>)>,
}

impl Cartographer {
    /// A growing map is saved every `save_interval`.
    pub fn new(
        node: &mut Node,
        frame: &str,
        grid_config: GridConfig,
        archive: Archive,
        save_interval: Option<Duration>,
    ) -> Result<Self> {
        let (cloud, grid) = (node.publisher("map_cloud", LATCHED)?, node.publisher("map", LATCHED)?);
        let mut desk = Desk { frame: frame.to_owned(), grid_config, cloud, grid, archive, kept_in: None };
        let (jobs, queue) = mpsc::channel::<Job>();
        let thread = std::thread::spawn(move || queue.into_iter().for_each(|job| job(&mut desk)));
        let drawing = Chore::new(Duration::ZERO, DRAWING_REST);
        let saving = save_interval.map(|interval| Chore::new(interval, interval));
        Ok(Self { drawing, saving, loops: 0, thread: Some((jobs, thread)) })
    }

    pub fn note_change(&mut self) {
        self.saving.iter_mut().chain([&mut self.drawing]).for_each(|chore| chore.is_stale = true);
    }

    /// Draws and saves a growing map, where it has changed and the time has come.
    pub fn follow(&mut self, mapper: &Mapper) {
        let loops = mapper.status().loops;
        if std::mem::replace(&mut self.loops, loops) != loops {
            self.note_change();
        }
        let drawing = self.drawing.job(mapper, Desk::draw);
        let saving = self.saving.as_mut().and_then(|saving| saving.job(mapper, Desk::keep));
        drawing.into_iter().chain(saving).for_each(|job| self.submit(job));
    }

    pub fn draw(&self, map: Map, storey: usize) {
        self.submit(Box::new(move |desk| warn_of(desk.draw_storey(&map, storey))));
    }

    /// Answers the request once the map is on disk.
    pub fn save(&self, map: PendingMap, path: PathBuf, request: ServiceRequest<SaveMap::Service>) {
        self.submit(Box::new(move |desk| {
            let saved = map.wait().and_then(|map| desk.archive.save(&map, &path));
            let message = match &saved {
                Ok(None) => format!("the map is in {}", shown(&path)),
                Ok(Some(aside)) => format!("the map is in {}, and the earlier one in {}", shown(&path), shown(aside)),
                Err(error) => format!("the map was not saved: {error}"),
            };
            tracing::info!("{message}");
            respond(request, SaveMap::Response { success: saved.is_ok(), message });
        }));
    }

    /// Saves the map of a run that has ended. If it `is_replaceable`, the next run's takes its place.
    pub fn conclude(&self, mapper: Mapper, is_replaceable: bool) -> Conclusion {
        let (done, outcome) = mpsc::channel();
        self.submit(Box::new(move |desk| {
            desk.kept_in = None;
            // Closing the last loops needs the GPU, which may be what has ended the run.
            let snapshot = mapper.snapshot();
            let map = mapper.finish().or_else(|_| snapshot.wait());
            let kept = map.map_err(Into::into).and_then(|map| desk.keep(&map));
            if !is_replaceable {
                desk.archive.begin_run();
            }
            // Where nobody waits for it, a failure is reported here.
            done.send(kept).unwrap_or_else(|unsent| warn_of(unsent.0));
        }));
        Conclusion(outcome)
    }

    fn submit(&self, job: Job) {
        if self.thread.as_ref().is_none_or(|(jobs, _)| jobs.send(job).is_err()) {
            tracing::error!("{THREAD_ENDED}");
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

pub(super) struct Conclusion(Receiver<Result<()>>);

impl Conclusion {
    pub fn wait(self) -> Result<()> {
        self.0.recv().context(THREAD_ENDED)?
    }
}

/// Something that is done again and again as the map changes, with a rest in between.
struct Chore {
    is_stale: bool,
    min_rest: Duration,
    /// `None` while it is under way.
    rested_at: Arc<Mutex<Option<Instant>>>,
}

impl Chore {
    fn new(first_rest: Duration, min_rest: Duration) -> Self {
        Self { is_stale: false, min_rest, rested_at: Arc::new(Mutex::new(Some(Instant::now() + first_rest))) }
    }

    /// `None` unless it is due.
    fn job(&mut self, mapper: &Mapper, work: fn(&mut Desk, &Map) -> Result<()>) -> Option<Job> {
        lock(&self.rested_at).take_if(|rested_at| self.is_stale && Instant::now() >= *rested_at)?;
        self.is_stale = false;
        let (snapshot, rested_at, min_rest) = (mapper.snapshot(), self.rested_at.clone(), self.min_rest);
        Some(Box::new(move |desk| {
            // Taking the snapshot is part of the cost, but not the wait for a mapper that is behind.
            let snapshot = snapshot.wait_with_cost();
            let (started, taking) = (Instant::now(), snapshot.as_ref().map_or(Duration::ZERO, |(_, cost)| *cost));
            warn_of(snapshot.map_err(Into::into).and_then(|(map, _)| work(desk, &map)));
            *lock(&rested_at) = Some(Instant::now() + min_rest.max((taking + started.elapsed()) * REST_FACTOR));
        }))
    }
}

struct Desk {
    frame: String,
    grid_config: GridConfig,
    cloud: Publisher<PointCloud2>,
    grid: Publisher<OccupancyGrid>,
    archive: Archive,
    /// The folder that the log has named last.
    kept_in: Option<PathBuf>,
}

impl Desk {
    /// Of a growing map, the storey that its path ends on.
    fn draw(&mut self, map: &Map) -> Result<()> {
        self.draw_storey(map, map.path().last().map_or(0, |latest| map.storey_of(latest)))
    }

    fn draw_storey(&self, map: &Map, storey: usize) -> Result<()> {
        self.publish(map, storey).context("the map could not be drawn")
    }

    fn publish(&self, map: &Map, storey: usize) -> Result<()> {
        let header = convert::header(map.stamps().last().copied().unwrap_or(0), &self.frame);
        let cloud = map.cloud_with_intensities();
        self.cloud.publish(&convert::intensity_cloud(header.clone(), cloud.points(), cloud.intensities()))?;
        let grid = map.grid_of_storey(&self.grid_config, storey)?;
        let info = MapMetaData {
            map_load_time: header.stamp.clone(),
            resolution: grid.resolution as f32,
            width: grid.width as u32,
            height: grid.height as u32,
            origin: convert::pose(
                &(grid.grid_from_map.inverse() * Isometry3::translation(grid.origin[0], grid.origin[1], 0.0)),
            ),
        };
        Ok(self.grid.publish(&OccupancyGrid { header, info, data: grid.cells })?)
    }

    fn keep(&mut self, map: &Map) -> Result<()> {
        if !map.submaps.is_empty() {
            let folder = self.archive.keep(map).context("the map was not saved")?;
            if self.kept_in.replace(folder.clone()).as_ref() != Some(&folder) {
                tracing::info!("the map of {} scans is saved in {}", map.stamps().len(), shown(&folder));
            }
        }
        Ok(())
    }
}

fn warn_of(outcome: Result<()>) {
    if let Err(error) = outcome {
        tracing::warn!("{error:#}");
    }
}

fn shown(path: &Path) -> String {
    std::path::absolute(path).unwrap_or(path.to_owned()).display().to_string()
}
