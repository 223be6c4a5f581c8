//! The device, its streams and its events.

use crate::{Error, Result};
use cudarc::driver::sys::CUdevice_attribute::*;
use cudarc::driver::{CudaContext, CudaEvent, CudaStream, result, sys};
use std::sync::{Arc, OnceLock};

/// What the embedded PTX needs; scripts/build_kernels.py sets both.
const OLDEST_DRIVER: (i32, i32) = (12, 1);
const OLDEST_CAPABILITY: (i32, i32) = (7, 0);

#[derive(Debug)]
pub(crate) struct DeviceInfo {
    pub name: String,
    /// The newest CUDA version that the driver supports.
    pub driver: (i32, i32),
    pub capability: (i32, i32),
    pub multiprocessors: u32,
}

/// The first visible device and one stream on it. Clones share the stream.
#[derive(Clone)]
pub(crate) struct Gpu {
    stream: Arc<CudaStream>,
    info: &'static DeviceInfo,
}

/// A point in a stream that other streams can wait for.
pub(crate) struct Event(CudaEvent);

impl Gpu {
    /// A new stream on the device, which is opened once and stays open.
    pub fn open() -> Result<Self> {
        static DEVICE: OnceLock<std::result::Result<(Arc<CudaContext>, DeviceInfo), String>> = OnceLock::new();
        let (context, info) = DEVICE.get_or_init(open_device).as_ref().map_err(|cause| Error::NoGpu(cause.clone()))?;
        Ok(Self { stream: context.new_stream()?, info })
    }

    pub fn info(&self) -> &DeviceInfo {
        self.info
    }

    /// Waits for all work queued on this stream.
    pub fn synchronize(&self) -> Result<()> {
        Ok(self.stream.synchronize()?)
    }

    pub fn event(&self) -> Result<Event> {
        Ok(Event(self.stream.context().new_event(None)?))
    }

    /// Moves `event` to the end of the work queued so far.
    pub fn record(&self, event: &Event) -> Result<()> {
        Ok(event.0.record(&self.stream)?)
    }

    /// Holds back later work on this stream until `event` is reached.
    pub fn wait_for(&self, event: &Event) -> Result<()> {
        Ok(self.stream.wait(&event.0)?)
    }

    /// Device memory in use by all processes, in bytes.
    pub fn memory_in_use(&self) -> Result<usize> {
        self.bind()?;
        let (free, total) = result::mem_get_info()?;
        Ok(total - free)
    }

    /// Makes the context current on this thread, as every driver call needs, and gives the raw stream.
    pub(super) fn bind(&self) -> Result<sys::CUstream> {
        self.stream.context().bind_to_thread()?;
        Ok(self.stream.cu_stream())
    }
}

fn open_device() -> std::result::Result<(Arc<CudaContext>, DeviceInfo), String> {
    // SAFETY: only loads the driver library. Without this check cudarc panics where there is none.
    if !unsafe { sys::is_culib_present() } {
        return Err("the NVIDIA driver (libcuda) was not found".into());
    }
    let describe = || -> Result<_> {
        let context = CudaContext::new(0)?;
        let mut version = 0;
        // SAFETY: the pointer is to a live integer.
        unsafe { sys::cuDriverGetVersion(&mut version) }.result()?;
        let info = DeviceInfo {
            name: context.name()?,
            driver: (version / 1000, version % 1000 / 10),
            capability: context.compute_capability()?,
            multiprocessors: context.attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)? as u32,
        };
        Ok((context, info))
    };
    let (context, info) = describe().map_err(|error| error.to_string())?;
    for (what, found, needed) in [
        ("the driver's CUDA version", info.driver, OLDEST_DRIVER),
        ("the device's compute capability", info.capability, OLDEST_CAPABILITY),
    ] {
        if found < needed {
            return Err(format!("{what} is {}.{}, and {}.{} or later is needed", found.0, found.1, needed.0, needed.1));
        }
    }
    Ok((context, info))
}
