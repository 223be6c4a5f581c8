//! `tracks_node`.

mod messages;

use super::convert;
use super::diagnostics::Problem;
use super::node::{DISPLAY, Node, RESULTS, subscriber_count};
use super::worker::{Handler, InputSettings, Outcome, Worker};
use crate::Backend;
use crate::cloud::Point;
use crate::error::require;
use crate::io::records::{Records, Scalar};
use crate::io::tpc::{AMPLITUDE_NAMES, TracksSettings, find_errors, unit_conflict, unused_errors};
use crate::tracking::{Reconstruction, TrackFinder, Unit, display};
use anyhow::{Result, bail};
use r2r::Publisher;
use r2r::scantrack_msgs::msg::{DecayArray, TrackArray, TrackDetailsArray, VertexArray};
use r2r::sensor_msgs::msg::PointCloud2;
use r2r::std_msgs::msg::Header;
use r2r::visualization_msgs::msg::{Marker, MarkerArray};
use serde::{Deserialize, Serialize};
use std::time::{Duration, Instant};

/// Events come in bursts, and each is wanted.
const QUEUE_SIZE: usize = 500;

#[derive(Default, Serialize, Deserialize)]
struct Settings {
    #[serde(flatten)]
    tracks: TracksSettings,
    #[serde(flatten)]
    input: InputSettings<QUEUE_SIZE>,
    shard: Shard,
}

/// One of `count` nodes that share a stream of events.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Shard {
    index: u64,
    count: u64,
}

impl Default for Shard {
    fn default() -> Self {
        Self { index: 0, count: 1 }
    }
}

impl Shard {
    /// Stamps are often multiples of a period, so they are mixed first. Nodes of different versions must agree on
    /// how, so it is spelt out: the finaliser of SplitMix64.
    fn owns(self, stamp: i64) -> bool {
        let mut mixed = stamp as u64;
        mixed = (mixed ^ (mixed >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        (mixed ^ (mixed >> 31)) % self.count == self.index
    }
}

pub(super) fn run(node: &mut Node) -> Result<()> {
    let Settings { tracks: settings, input, shard } = node.settings()?;
    require(shard.count > 0, "shard.count", shard.count, "at least 1")?;
    require(shard.index < shard.count, "shard.index", shard.index, "less than `shard.count`")?;
    let worker = Worker::new(&input, settings.threads)?;
    let detector = settings.load_detector()?.in_unit(Unit::M);
    let handler = Reconstructor {
        finder: TrackFinder::new(settings.tracking, detector, settings.backend)?,
        amplitude_field: settings.amplitude,
        field_names: Vec::new(),
        tracks: node.publisher("tracks", RESULTS)?,
        details: node.publisher("track_details", RESULTS)?,
        vertices: node.publisher("vertices", RESULTS)?,
        decays: node.publisher("decays", RESULTS)?,
        markers: node.publisher("track_markers", DISPLAY)?,
        labelled: node.publisher("labelled_clusters", DISPLAY.keep_last(10))?,
    };
    worker.serve(node, handler, move |event| shard.owns(convert::nanoseconds(&event.header.stamp)))
}

struct Reconstructor {
    finder: TrackFinder,
    amplitude_field: String,
    /// Those of the last event.
    field_names: Vec<String>,
    tracks: Publisher<TrackArray>,
    details: Publisher<TrackDetailsArray>,
    vertices: Publisher<VertexArray>,
    decays: Publisher<DecayArray>,
    markers: Publisher<MarkerArray>,
    labelled: Publisher<PointCloud2>,
}

/// From fields that are named as the columns of an event file would be.
fn cluster_errors(records: &Records, names: &[String]) -> Result<Option<Vec<[f32; 2]>>> {
    let Some(fields) = find_errors(names) else { return Ok(None) };
    let [across, z] = fields.map(|field| match unit_conflict(&names[field], Unit::M) {
        Some((stated, _)) => bail!("the field `{}` is in {stated}, but the node takes metres", names[field]),
        None => records.column(&names[field]).map_err(anyhow::Error::msg),
    });
    Ok(Some(across?.into_iter().zip(z?).map(|(across, z)| [across as f32, z as f32]).collect()))
}

impl Reconstructor {
    fn reconstruct(&mut self, event: PointCloud2) -> Result<(Vec<Point>, Reconstruction, Duration)> {
        let records = convert::records(event)?;
        let clusters = records.points().map_err(anyhow::Error::msg)?;
        let amplitudes = match self.amplitude_field.as_str() {
            "" => AMPLITUDE_NAMES.iter().find_map(|name| records.field(name)).map(|field| records.values(field)),
            name => Some(records.column(name).map_err(anyhow::Error::msg)?),
        };
        let amplitudes: Option<Vec<f32>> = amplitudes.map(|all| all.into_iter().map(|value| value as f32).collect());
        if self.field_names != records.field_names() {
            self.field_names = records.field_names().into_iter().map(String::from).collect();
            unused_errors(&self.field_names).inspect(|warning| tracing::warn!("{warning}"));
        }
        let errors = cluster_errors(&records, &self.field_names)?;
        let started = Instant::now();
        let found = self.finder.find_with_errors(&clusters, amplitudes.as_deref(), errors.as_deref())?;
        Ok((clusters, found, started.elapsed()))
    }

    fn publish_physics(&self, header: &Header, found: &Reconstruction) -> Result<()> {
        let tracks = found.tracks.iter().map(messages::details).collect();
        self.details.publish(&TrackDetailsArray { header: header.clone(), tracks })?;
        let vertices = found.vertices.iter().map(messages::vertex).collect();
        self.vertices.publish(&VertexArray { header: header.clone(), vertices })?;
        let (decays, untried_pairs) = (found.decays.iter().map(messages::decay).collect(), found.untried_pairs as u64);
        Ok(self.decays.publish(&DecayArray { header: header.clone(), decays, untried_pairs })?)
    }

    fn publish_displays(&self, header: Header, clusters: &[Point], found: &Reconstruction) -> Result<()> {
        if subscriber_count(&self.markers) > 0 {
            let width = display::line_width(self.finder.detector());
            let clear = Marker { header: header.clone(), action: Marker::DELETEALL as i32, ..Marker::default() };
            let lines =
                found.tracks.iter().enumerate().map(|(index, track)| messages::marker(&header, index, track, width));
            self.markers.publish(&MarkerArray { markers: [clear].into_iter().chain(lines).collect() })?;
        }
        if subscriber_count(&self.labelled) > 0 {
            let labels = ("track", Scalar::I32, bytemuck::cast_slice(&found.labels));
            self.labelled.publish(&convert::points_cloud(header, clusters, Some(labels)))?;
        }
        Ok(())
    }
}

impl Handler for Reconstructor {
    type Input = PointCloud2;
    const TOPIC: &str = "clusters";

    fn backend(&self) -> Backend {
        self.finder.backend()
    }

    fn handle(&mut self, event: PointCloud2) -> Result<Outcome> {
        let header = event.header.clone();
        let result = self.reconstruct(event);
        let (tracks, problem) = match &result {
            Ok((_, found, _)) => (found.tracks.iter().map(messages::track).collect(), shortfall(found)),
            Err(error) => (Vec::new(), Some(format!("{error:#}"))),
        };
        let answer = TrackArray { header: header.clone(), tracks, problem: problem.clone().unwrap_or_default() };
        self.tracks.publish(&answer)?;
        self.publish_physics(&header, result.as_ref().map_or(&Reconstruction::default(), |(_, found, _)| found))?;

        let (clusters, found, compute) = result?;
        self.publish_displays(header, &clusters, &found)?;
        let assigned = found.labels.iter().filter(|&&label| label >= 0).count();
        let counts = [("clusters", clusters.len()), ("assigned", assigned), ("tracks", found.tracks.len())];
        let values = counts.map(|(name, count)| (name, count.to_string())).into();
        Ok(Outcome { compute, values, problem: problem.map(Problem::Warning) })
    }
}

fn shortfall(found: &Reconstruction) -> Option<String> {
    if !found.complete {
        return Some("the search reached its limit of work, so tracks may be missing".into());
    }
    (found.crowded > 0).then(|| format!("{} clusters lie too densely to be searched", found.crowded))
}

#[cfg(test)]
mod tests {
    use super::Shard;

    #[test]
    fn periodic_stamps_are_shared_out_evenly_and_once() {
        for (count, period) in [(2, 1), (2, 100_000_000), (3, 1_000_000_000), (8, 1 << 20)] {
            let stamps = || (0..4000).map(|index| 1_700_000_000_000_000_000 + index * period);
            let shards = || (0..count).map(|index| Shard { index, count });
            assert!(stamps().all(|stamp| shards().filter(|shard| shard.owns(stamp)).count() == 1));
            for shard in shards() {
                let share = stamps().filter(|&stamp| shard.owns(stamp)).count() as f64 * count as f64 / 4000.0;
                assert!((0.85..1.15).contains(&share), "{share} of a fair share");
            }
        }
    }
}
