//! Times the track finder on simulated events, and on the ALICE events where `SCANTRACK_TEST_DATA` holds them.

use scantrack::io::tpc::{Events, ReadOptions};
use scantrack::sim::tpc::{Beam, simulate};
use scantrack::tracking::{Detector, Method, Reconstruction, TrackFinder, TrackingConfig, agreement};
use scantrack::{Backend, Error, Result};
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

const EVENTS_IN_A_STREAM: usize = 3000;

/// Clusters and amplitudes.
type Event = (Vec<[f32; 3]>, Option<Vec<f32>>);

struct Workload {
    name: String,
    detector: Detector,
    method: Method,
    events: Vec<Event>,
}

struct Run {
    median_ms: f64,
    results: Vec<Reconstruction>,
}

fn simulated(method: Method, particles: usize, events: u64) -> Result<Workload> {
    let (detector, mut beam) = (Detector::built_in("panda")?, Beam::default());
    beam.particles = particles;
    if method == Method::Tree {
        (beam.displaced, beam.min_pt) = (0.0, 0.3);
    }
    let event = |seed| simulate(&detector, &beam, seed).map(|event| (event.clusters, Some(event.amplitudes)));
    let events = (0..events).map(event).collect::<Result<_>>()?;
    Ok(Workload { name: format!("{method:?}, {particles} particles"), detector, method, events })
}

/// Ten times the clusters at the same density: ten events end to end, in a chamber ten times as long.
fn end_to_end(particles: usize) -> Result<Workload> {
    let Workload { mut detector, method, events, .. } = simulated(Method::Anchored, particles, 10)?;
    let length = detector.z_max - detector.z_min;
    detector.z_max += 9.0 * length;
    let clusters = events.iter().enumerate().flat_map(|(place, (clusters, _))| {
        clusters.iter().map(move |&[x, y, z]| [x, y, z + place as f32 * length as f32])
    });
    let amplitudes = events.iter().flat_map(|(_, amplitudes)| amplitudes.iter().flatten().copied());
    let events = vec![(clusters.collect(), Some(amplitudes.collect())); 3];
    Ok(Workload { name: format!("{method:?}, 10 x {particles} long"), detector, method, events })
}

fn alice(data: &Path) -> Result<Workload> {
    let events = Events::open(&[data.join("tpc/alice/clusters")], &ReadOptions::default())?;
    let events = events.map(|event| Ok((event?.clusters, None))).collect::<Result<_>>()?;
    Ok(Workload {
        name: "Anchored, ALICE".into(),
        detector: Detector::built_in("alice")?,
        method: Method::Anchored,
        events,
    })
}

/// `threads` 0 takes all cores.
fn pool(threads: usize) -> rayon::ThreadPool {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().expect("threads can start")
}

fn run(workload: &Workload, backend: Backend, threads: usize) -> Result<Run> {
    let mut config = TrackingConfig::default();
    config.method = workload.method;
    let mut finder = TrackFinder::new(config, workload.detector.clone(), backend)?;
    pool(threads).install(|| {
        // The first event also grows the buffers.
        finder.find(&workload.events[0].0, None)?;
        let (mut times, mut results) = (Vec::new(), Vec::new());
        for (clusters, amplitudes) in &workload.events {
            let start = Instant::now();
            results.push(finder.find(clusters, amplitudes.as_deref())?);
            times.push(start.elapsed().as_secs_f64() * 1e3);
        }
        times.sort_by(f64::total_cmp);
        Ok(Run { median_ms: times[times.len() / 2], results })
    })
}

/// Events a second from `finders` on the GPU, each on a thread of its own, as the command runs them.
fn in_flight(workload: &Workload, finders: usize) -> Result<f64> {
    let new = |_| TrackFinder::new(TrackingConfig::default(), workload.detector.clone(), Backend::Cuda);
    let mut finders = (0..finders).map(new).collect::<Result<Vec<_>>>()?;
    let (taken, start) = (AtomicUsize::new(0), Instant::now());
    let next = || Some(taken.fetch_add(1, Ordering::Relaxed)).filter(|number| *number < EVENTS_IN_A_STREAM);
    let work = |finder: &mut TrackFinder| {
        let mut events = std::iter::from_fn(next).map(|number| &workload.events[number % workload.events.len()]);
        pool(1).install(|| {
            events.try_for_each(|(clusters, amplitudes)| finder.find(clusters, amplitudes.as_deref()).map(drop))
        })
    };
    std::thread::scope(|scope| {
        let threads: Vec<_> = finders.iter_mut().map(|finder| scope.spawn(|| work(finder))).collect();
        threads.into_iter().try_for_each(|thread| thread.join().expect("no finder panics"))
    })?;
    Ok(EVENTS_IN_A_STREAM as f64 / start.elapsed().as_secs_f64())
}

/// The share of the tracks that both runs found.
fn tracks_in_common(a: &Run, b: &Run) -> f64 {
    let common = a.results.iter().zip(&b.results).map(|(a, b)| agreement(a, b) * a.tracks.len() as f64);
    common.sum::<f64>() / a.results.iter().map(|result| result.tracks.len()).sum::<usize>() as f64
}

fn main() -> Result<()> {
    let mut workloads = vec![
        simulated(Method::Anchored, 10, 101)?,
        simulated(Method::Anchored, 100, 21)?,
        simulated(Method::Anchored, 1000, 9)?,
        simulated(Method::Anchored, 10_000, 3)?,
        end_to_end(1000)?,
        simulated(Method::Tree, 10, 11)?,
    ];
    workloads.extend(std::env::var_os("SCANTRACK_TEST_DATA").map(|data| alice(data.as_ref())).transpose()?);

    println!("Median ms an event, transfers included");
    println!(
        "{:26}{:>9}{:>10}{:>10}{:>9}{:>10}{:>8}{:>13}",
        "", "clusters", "1 thread", "2 threads", "gain", "all", "cuda", "same tracks"
    );
    for workload in &workloads {
        let clusters =
            workload.events.iter().map(|(clusters, _)| clusters.len()).sum::<usize>() / workload.events.len();
        let on_cpu = |threads| run(workload, Backend::Cpu, threads);
        let (one, two, all) = (on_cpu(1)?, on_cpu(2)?.median_ms, on_cpu(0)?.median_ms);
        print!("{:26}{clusters:9}{:10.2}{two:10.2}{:9.2}{all:10.2}", workload.name, one.median_ms, one.median_ms / two);
        match run(workload, Backend::Cuda, 0) {
            Ok(cuda) => println!("{:8.2}{:12.2}%", cuda.median_ms, 100.0 * tracks_in_common(&one, &cuda)),
            Err(Error::NoGpu(_)) => println!("  no GPU"),
            Err(error) => return Err(error),
        }
    }
    let Some(alice) = workloads.iter().find(|workload| workload.name.ends_with("ALICE")) else { return Ok(()) };
    for finders in [4, 8, 12] {
        match in_flight(alice, finders) {
            Err(Error::NoGpu(_)) => break,
            rate => println!("ALICE, {finders:2} in flight: {:.0} events a second", rate?),
        }
    }
    Ok(())
}
