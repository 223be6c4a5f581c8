//! Several events in flight: one event leaves much of a GPU idle, and all of it while the host joins the tracks.

use crate::Backend;
use crate::io::tpc::Event;
use crate::io::workers::{Job, Workers};
use crate::tracking::{Detector, Reconstruction, TrackFinder, TrackingConfig};
use anyhow::Context;
use rayon::ThreadPoolBuilder;
use std::ops::Range;
use std::time::Instant;
use tracing::subscriber::{NoSubscriber, with_default};

const MAX_FINDERS: usize = 12;
/// Side by side, events up to this size go twice as fast on a thread each as sharing all threads for their short steps.
const MAX_SOLO_CLUSTERS: usize = 100_000;

pub(super) struct Found {
    pub event: Event,
    pub result: Reconstruction,
    /// When it was being searched.
    pub span: Range<Instant>,
    pub backend: Backend,
}

type Finders = Workers<crate::Result<Event>, anyhow::Result<Found>>;

/// Each finder on the GPU has its own stream. On the CPU there is one, which uses all threads.
pub(super) fn start(
    config: &TrackingConfig,
    detector: &Detector,
    requested: Backend,
) -> anyhow::Result<(Finders, Backend)> {
    let new = || TrackFinder::new(config.clone(), detector.clone(), requested);
    let first = new()?;
    let backend = first.backend();
    // A quarter of the threads are left for reading and writing.
    let count = if backend == Backend::Cuda { MAX_FINDERS.min(rayon::current_num_threads() * 3 / 4) } else { 1 };
    // The first has logged the back end, and is enough where the GPU has no room for more.
    let another = |_| with_default(NoSubscriber::new(), new).ok().filter(|finder| finder.backend() == backend);
    let job = |mut finder| {
        let solo = (count > 1).then(|| ThreadPoolBuilder::new().num_threads(1).build()).transpose()?;
        let job = move |event: crate::Result<Event>| match (event?, &solo) {
            (event, Some(solo)) if event.clusters.len() <= MAX_SOLO_CLUSTERS => {
                solo.install(|| find(&mut finder, event))
            }
            (event, _) => find(&mut finder, event),
        };
        anyhow::Ok(Box::new(job) as Job<_, _>)
    };
    let jobs = std::iter::once(first).chain((1..count).map_while(another)).map(job).collect::<Result<_, _>>()?;
    Ok((Workers::start("finder", jobs)?, backend))
}

fn find(finder: &mut TrackFinder, event: Event) -> anyhow::Result<Found> {
    let start = Instant::now();
    let result = finder.find_with_errors(&event.clusters, event.amplitudes.as_deref(), event.errors.as_deref());
    let span = start..Instant::now();
    let result = result.with_context(|| format!("{}, event {:?}", event.path.display(), event.name))?;
    Ok(Found { event, result, span, backend: finder.backend() })
}
