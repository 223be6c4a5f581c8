//! What can be done to a scan without the map. It runs ahead of mapping, on many scans side by side.

use super::Observation;
use super::setting::Setting;
use super::sieve::{Prepared, Roster};
use super::swerves::Swerves;
use rayon::prelude::*;

/// A scan whose points have moved from its observation into `prepared`.
pub(super) struct Arrival {
    pub observation: Observation,
    /// `None` until a keyframe has shown it.
    pub setting: Option<Setting>,
    /// `None` for a scan that has no place.
    pub prepared: Option<Prepared>,
}

pub(super) struct Preparer {
    pub wants_labels: bool,
    next_scan: usize,
    setting: Option<Setting>,
    /// `None` if what moved is kept.
    roster: Option<Roster>,
    swerves: Swerves,
}

impl Preparer {
    /// Scans are numbered from `first_scan`.
    pub fn new(first_scan: usize, keep_moving: bool) -> Self {
        let (roster, swerves) = ((!keep_moving).then(Roster::default), Swerves::default());
        Self { wants_labels: false, next_scan: first_scan, setting: None, roster, swerves }
    }

    /// The result does not depend on how scans are cut into batches.
    pub fn prepare(&mut self, batch: Vec<Observation>) -> Vec<Arrival> {
        let pick = |mut observation: Observation| {
            let (scan, bend) = (self.next_scan, self.swerves.bend_of(&observation));
            (self.next_scan, self.setting) = (scan + 1, Setting::after(self.setting, &observation));
            let sweep = observation.take_sweep().map(|sweep| sweep.bent_by(bend)).zip(self.setting);
            let is_witness =
                sweep.is_some() && self.roster.as_mut().is_some_and(|roster| roster.picks(scan, observation.stamp));
            (scan, observation, self.setting, sweep, is_witness)
        };
        let picked: Vec<_> = batch.into_iter().map(pick).collect();
        let arrivals = picked.into_par_iter().map(|(scan, observation, setting, sweep, is_witness)| {
            let prepared =
                sweep.map(|(sweep, setting)| Prepared::new(scan, &sweep, setting, is_witness, self.wants_labels));
            Arrival { observation, setting, prepared }
        });
        arrivals.collect()
    }
}
