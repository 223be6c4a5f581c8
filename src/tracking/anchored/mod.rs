//! The `anchored` search: rounds in which some free clusters seed candidates, and the best of these claim clusters.

mod cpu;
mod cuda;
mod vote;

pub(super) use cpu::CpuSearch;
pub(super) use cuda::CudaSearch;

/// Each round anchors on one free cluster in this many. Sparse rounds take the long tracks cheaply.
const ANCHOR_SPACINGS: &[u32] = &[64, 16, 8, 4, 2];
/// Sparser rounds follow each track less often, but only so large an event still fills a GPU with them.
const LARGE_EVENT: usize = 400_000;
const LARGE_EVENT_SPACINGS: &[u32] = &[256, 128, 64, 32, 16, 8, 4, 2];
/// A candidate becomes a segment when it outbids the others for this share of its clusters.
const WINNING_PERCENT: u32 = 80;
/// Scores are compared in these steps, so that rounding seldom decides.
const BIDS_PER_SCORE: f32 = 8.0;

/// The number and the anchor spacing of each round, for an event of so many clusters.
fn rounds(clusters: usize) -> impl Iterator<Item = (u32, u32)> {
    let spacings = if clusters < LARGE_EVENT { ANCHOR_SPACINGS } else { LARGE_EVENT_SPACINGS };
    (0..).zip(spacings.iter().copied())
}

/// Whether the cluster at `index` of the input is an anchor in `round`.
fn is_anchor(index: u32, round: u32, spacing: u32) -> bool {
    let mixed = (index + round * 0x0100_0193).wrapping_mul(0x9e37_79b1);
    ((mixed ^ (mixed >> 15)).wrapping_mul(0x85eb_ca6b) >> 16).is_multiple_of(spacing)
}
