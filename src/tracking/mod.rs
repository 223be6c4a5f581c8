//! Finding and fitting helical tracks in the clusters of a time projection chamber.
//!
//! ```
//! use scantrack::tracking::{Detector, TrackFinder, TrackingConfig};
//! use scantrack::{Backend, sim::tpc};
//!
//! let detector = Detector::built_in("panda")?;
//! let event = tpc::simulate(&detector, &tpc::Beam::default(), 1)?;
//! let mut finder = TrackFinder::new(TrackingConfig::default(), detector, Backend::Auto)?;
//! for track in finder.find(&event.clusters, Some(&event.amplitudes))?.tracks {
//!     println!("{:?} GeV/c from {} clusters", track.pt, track.clusters.len());
//! }
//! # Ok::<(), scantrack::Error>(())
//! ```

mod anchored;
mod config;
mod detector;
mod filter;
mod fit;
mod follow;
mod grid;
mod join;
mod model;
mod score;
mod track;

pub use config::{Method, TrackingConfig, TreeConfig};
pub use detector::{Detector, Unit};
pub(crate) use model::{PION_MASS, SCATTERING_GEV};
pub use score::agreement;
pub(crate) use score::{Score, Tally};
pub use track::Track;

use crate::cloud::Point;
use crate::{Backend, Error, Result};
use filter::Filter;
use fit::Fitter;
use grid::ClusterGrid;
use join::{Fitted, SEGMENTS_PER_TASK};
use model::Model;
use rayon::prelude::*;

/// The most clusters that an event may hold. The GPU names a cluster in 22 bits.
pub const MAX_CLUSTERS: usize = 4_000_000;
/// The most clusters that an event may hold for [`Method::Tree`].
pub const MAX_TREE_CLUSTERS: usize = 20_000;

/// The tracks of one event.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Reconstruction {
    /// In the order of each track's earliest cluster in the input.
    pub tracks: Vec<Track>,
    /// For each cluster, the index of its track, or -1.
    pub labels: Vec<i32>,
    /// How many clusters were left out for lying in a blob too dense to search.
    pub crowded: usize,
    /// False if [`Method::Tree`] gave up on a busy event, so that tracks may be missing.
    pub complete: bool,
}

/// Clusters that a search has put together.
#[derive(Clone)]
struct Segment {
    /// Indices into the input, in order along the track.
    clusters: Vec<u32>,
    /// At the last cluster or a little past it, facing away from the segment.
    tail: Filter,
}

impl Segment {
    /// Takes the clusters in `slots` out of the search.
    fn claim(grid: &mut ClusterGrid, slots: &[u32], tail: Filter) -> Self {
        slots.iter().for_each(|&slot| grid.clusters[slot as usize].claim());
        Self { clusters: slots.iter().map(|&slot| grid.clusters[slot as usize].index).collect(), tail }
    }
}

struct Found {
    segments: Vec<Segment>,
    crowded: usize,
    complete: bool,
}

/// One method on one back end.
trait Search: Send {
    fn backend(&self) -> Backend;
    fn run(&mut self, clusters: &[Point]) -> Result<Found>;
}

/// Turns events of clusters into fitted tracks.
pub struct TrackFinder {
    config: TrackingConfig,
    detector: Detector,
    fitter: Fitter,
    requested: Backend,
    search: Box<dyn Search>,
}

impl TrackFinder {
    /// Checks the settings, and starts the back end.
    pub fn new(config: TrackingConfig, detector: Detector, backend: Backend) -> Result<Self> {
        config.validate()?;
        detector.validate()?;
        let model = Model::new(&config, &detector);
        let fitter = Fitter { model, energy_loss: (detector.energy_loss * 1e-6) as f32 };
        let search = start_search(&config, model, backend)?;
        Ok(Self { config, detector, fitter, requested: backend, search })
    }

    /// Where the search runs now.
    pub fn backend(&self) -> Backend {
        self.search.backend()
    }

    /// The chamber, whose unit the clusters and the tracks share.
    pub fn detector(&self) -> &Detector {
        &self.detector
    }

    /// Finds the tracks of one event. Clusters that are not finite, or lie outside the chamber, join no track.
    pub fn find(&mut self, clusters: &[Point], amplitudes: Option<&[f32]>) -> Result<Reconstruction> {
        self.check_size(clusters.len(), amplitudes.map_or(clusters.len(), <[f32]>::len))?;
        let found = match self.search.run(clusters) {
            Err(error) if self.requested.falls_back_after(&error) => {
                self.search = start_search(&self.config, self.fitter.model, Backend::Cpu)?;
                self.search.run(clusters)?
            }
            found => found?,
        };
        let tracks = self.fit(found.segments, clusters, amplitudes);
        let mut labels = vec![-1; clusters.len()];
        for (label, track) in (0..).zip(&tracks) {
            track.clusters.iter().for_each(|&cluster| labels[cluster as usize] = label);
        }
        Ok(Reconstruction { tracks, labels, crowded: found.crowded, complete: found.complete })
    }

    fn check_size(&self, clusters: usize, amplitudes: usize) -> Result<()> {
        let (limit, remedy) = match self.config.method {
            Method::Anchored => (MAX_CLUSTERS, "split it into several events"),
            Method::Tree => (MAX_TREE_CLUSTERS, "method `anchored` takes larger events than `tree`"),
        };
        if clusters > limit {
            return Err(Error::Input(format!("the event has {clusters} clusters, and the limit is {limit}; {remedy}")));
        }
        if clusters != amplitudes {
            return Err(Error::Input(format!("the event has {clusters} clusters but {amplitudes} amplitudes")));
        }
        Ok(())
    }

    fn fit(&self, segments: Vec<Segment>, points: &[Point], amplitudes: Option<&[f32]>) -> Vec<Track> {
        let (fitter, detector) = (&self.fitter, &self.detector);
        let fit_segment = |segment| Fitted::new(fitter, points, segment);
        let pieces = segments.into_par_iter().with_min_len(SEGMENTS_PER_TASK).filter_map(fit_segment).collect();
        let finish = |piece: Fitted| {
            let is_reversed = flies_backwards(&fitter.model, &piece.segment.clusters, points);
            let mut track = Track::new(detector, if is_reversed { fit_segment(piece.reversed())? } else { piece });
            amplitudes.inspect(|amplitudes| track.measure_dedx(points, amplitudes));
            Some(track)
        };
        let whole = join::join(fitter, points, pieces).into_par_iter().with_min_len(SEGMENTS_PER_TASK);
        let is_long_enough = |piece: &Fitted| piece.segment.clusters.len() >= fitter.model.min_clusters as usize;
        let mut tracks: Vec<Track> = whole.filter(is_long_enough).filter_map(finish).collect();
        tracks.sort_by_cached_key(|track| track.clusters.iter().copied().min());
        tracks
    }
}

fn start_search(_config: &TrackingConfig, model: Model, backend: Backend) -> Result<Box<dyn Search>> {
    backend.select::<Box<dyn Search>>(
        |_| Err(Error::NoGpu("no kernels yet".into())),
        || Ok(Box::new(anchored::CpuSearch::new(model))),
    )
}

/// Clusters carry no time, so a particle is taken to fly away from the axis; or from z = 0, if it curls back.
fn flies_backwards(model: &Model, clusters: &[u32], points: &[Point]) -> bool {
    let [first, last] = [clusters[0], clusters[clusters.len() - 1]].map(|cluster| points[cluster as usize]);
    let rise = last[0].hypot(last[1]) - first[0].hypot(first[1]);
    if rise.abs() > model.step { rise < 0.0 } else { last[2].abs() < first[2].abs() }
}
