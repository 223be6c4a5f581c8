//! The CUDA driver behind a small crate-private interface. No other module holds `unsafe` for CUDA.
//!
//! Work is queued on a stream and runs later. Callers keep kernels inside their buffers, and leave a
//! [`Pinned`] buffer alone between queueing work on it and [`Gpu::synchronize`].
#![allow(unsafe_code)]

mod buffer;
mod crew;
mod device;
mod driver;
mod kernel;
mod texture;
mod twin;

pub(crate) use buffer::{Buffer, Pinned};
pub(crate) use crew::Crew;
pub(crate) use device::{DeviceInfo, Gpu};
pub(crate) use kernel::{Argument, Grid, Kernel, ptx};
pub(crate) use texture::{ArrayTexture, LinearTexture, MAX_LINEAR_BYTES};
pub(crate) use twin::{is_same_layout, layouts, twin};
