//! Compute times as summary.json reports them.

use serde::Serialize;
use std::time::Duration;

/// Statistics of the time that each input took, in milliseconds.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub(crate) struct ComputeMs {
    pub mean: f64,
    pub median: f64,
    pub p99: f64,
}

impl ComputeMs {
    pub fn of(durations: &[Duration]) -> Self {
        let mut ms: Vec<f64> = durations.iter().map(|duration| duration.as_secs_f64() * 1e3).collect();
        ms.sort_by(f64::total_cmp);
        match ms.len() {
            0 => Self::default(),
            n => Self {
                mean: ms.iter().sum::<f64>() / n as f64,
                median: (ms[(n - 1) / 2] + ms[n / 2]) / 2.0,
                p99: ms[(n * 99).div_ceil(100) - 1],
            },
        }
    }
}
