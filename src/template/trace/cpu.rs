//! Sampling and scoring candidates on the CPU.

use super::candidate::{Candidate, Device, Sampler};
use crate::template::Volume;
use crate::template::image::{TUBE_COLUMNS, VIEW_SIDE};
use crate::{Backend, Result};
use rayon::prelude::*;

const CANDIDATES_PER_TASK: usize = 24;

pub(super) struct CpuDevice;

impl Device for CpuDevice {
    fn backend(&self) -> Backend {
        Backend::Cpu
    }

    fn load<'a>(&'a mut self, volume: &'a Volume) -> Result<Box<dyn Sampler + 'a>> {
        Ok(Box::new(volume))
    }
}

impl Sampler for &Volume {
    fn score(&mut self, candidates: &[Candidate]) -> Result<Vec<u32>> {
        Ok(candidates.par_iter().with_min_len(CANDIDATES_PER_TASK).map(|candidate| cost(self, candidate)).collect())
    }
}

fn cost(volume: &Volume, candidate: &Candidate) -> u32 {
    let half_steps = |index: usize| 2 * index as i32 - (VIEW_SIDE as i32 - 1);
    let mut sum = 0;
    for half_column in candidate.half_column {
        for column in 0..VIEW_SIDE {
            let wanted = if TUBE_COLUMNS.contains(&column) { u8::MIN } else { u8::MAX };
            let middle = [0, 1, 2].map(|axis| candidate.centre[axis] + half_steps(column) * half_column[axis]);
            for row in 0..VIEW_SIDE {
                let position = [0, 1, 2].map(|axis| middle[axis] + half_steps(row) * candidate.half_row[axis]);
                let pixel = ((volume.sample(position) - candidate.grey.black) as f32 * candidate.grey.gain) as u8;
                sum += u32::from(pixel.abs_diff(wanted));
            }
        }
    }
    sum
}
