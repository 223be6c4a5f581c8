//! The way of prepared scans into the map: sieved, and gathered submap by submap.

use super::Observation;
use super::chain::Chain;
use super::gathering::{Gathering, Labels};
use super::preparer::Arrival;
use super::rays::Rays;
use super::setting::Setting;
use super::sieve::{Prepared, STATIC, Sieve};
use crate::{Backend, Result};
use std::sync::Arc;

/// A snapshot takes every so many of the scans that are still waiting for witnesses.
const SKETCH_STRIDE: usize = 4;

pub(super) struct Surveyor {
    rays: Rays,
    sieve: Sieve,
    gathering: Gathering,
}

impl Surveyor {
    pub fn new(backend: Backend) -> Result<Self> {
        Ok(Self { rays: Rays::new(backend)?, sieve: Sieve::default(), gathering: Gathering::default() })
    }

    /// Replaces a scan that is still waiting.
    pub fn revise(&mut self, scan: usize, mut observation: Observation, setting: Setting) -> Result<()> {
        let Some(sweep) = observation.take_sweep() else { return Ok(()) };
        let prepared =
            Prepared::new(scan, &sweep, setting, self.sieve.is_witness(scan), self.gathering.labels.is_some());
        self.sieve.add(prepared, &mut self.rays)
    }

    /// Takes the last scan of `chain`. `growing_since` is the first scan of the submap that `chain` does not hold yet.
    pub fn add(&mut self, arrival: Arrival, chain: &mut Chain, growing_since: Option<usize>) -> Result<()> {
        let (scan, Observation { restarted, point_count, .. }) = (chain.scan_count() - 1, arrival.observation);
        // Poses from before a restart say nothing of those after it.
        self.drain(restarted, chain, growing_since)?;
        match arrival.prepared {
            Some(prepared) => self.sieve.add(prepared, &mut self.rays)?,
            None => self.gathering.label(scan, || vec![STATIC; point_count]),
        }
        Ok(())
    }

    pub fn send_labels(&mut self, labels: Labels) {
        self.gathering.labels = Some(labels);
    }

    /// Gives a copy of the chain, which holds every submap, about the detail that it would get if the run ended here.
    pub fn sketch(&mut self, chain: &mut Chain) -> Result<()> {
        let mut gathering = self.gathering.fork();
        for sample in self.sieve.waiting().step_by(SKETCH_STRIDE) {
            gathering.add(self.sieve.hear(Arc::clone(sample), &mut self.rays)?, (chain, None), &mut self.rays)?;
        }
        gathering.finish(chain, &mut self.rays)
    }

    pub fn finish(mut self, chain: &mut Chain) -> Result<()> {
        self.drain(true, chain, None)?;
        self.gathering.finish(chain, &mut self.rays)
    }

    fn drain(&mut self, at_once: bool, chain: &mut Chain, growing_since: Option<usize>) -> Result<()> {
        while let Some(sample) = self.sieve.next_due(at_once) {
            self.gathering.add(self.sieve.hear(sample, &mut self.rays)?, (chain, growing_since), &mut self.rays)?;
        }
        if at_once {
            // This frees the images of witnesses that are done with.
            self.gathering.catch_up();
        }
        Ok(())
    }

    pub fn backend(&self) -> Backend {
        self.rays.backend
    }
}
