//! The device and its streams.

use crate::{Error, Result};
use cudarc::driver::sys::CUdevice_attribute::*;
use cudarc::driver::{CudaContext, CudaStream, DriverError, result, sys};
use std::sync::{Arc, LazyLock};

/// What the embedded PTX needs; scripts/build_kernels.py sets both.
const OLDEST_DRIVER: (i32, i32) = (12, 1);
const OLDEST_CAPABILITY: (i32, i32) = (7, 0);

#[derive(Debug, serde::Serialize)]
pub(crate) struct DeviceInfo {
    pub name: String,
    /// The newest CUDA version that the driver supports.
    pub driver: (i32, i32),
    pub capability: (i32, i32),
    pub multiprocessors: u32,
}

/// Why no device can be used.
pub(crate) struct Missing {
    pub cause: String,
    pub remedy: &'static str,
}

type Opened = std::result::Result<(Arc<CudaContext>, DeviceInfo), Missing>;

static DEVICE: LazyLock<Opened> = LazyLock::new(open_device);

/// The first visible device and one stream on it. Clones share the stream.
#[derive(Clone)]
pub(crate) struct Gpu {
    stream: Arc<CudaStream>,
    info: &'static DeviceInfo,
}

impl Gpu {
    /// A new stream on the device, which is opened once and stays open.
    pub fn open() -> Result<Self> {
        let (context, info) = DEVICE.as_ref().map_err(|missing| Error::NoGpu(missing.cause.clone()))?;
        Ok(Self { stream: context.new_stream()?, info })
    }

    /// The device that [`Gpu::open`] takes, or why there is none.
    pub fn probe() -> std::result::Result<&'static DeviceInfo, &'static Missing> {
        DEVICE.as_ref().map(|(_, info)| info)
    }

    pub fn info(&self) -> &DeviceInfo {
        self.info
    }

    /// Waits for all work queued on this stream.
    pub fn synchronize(&self) -> Result<()> {
        Ok(self.stream.synchronize()?)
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

fn open_device() -> Opened {
    // SAFETY: only loads the driver library. Without this check cudarc panics where there is none.
    if !unsafe { sys::is_culib_present() } {
        return Err(Missing {
            cause: "the NVIDIA driver (libcuda) was not found".into(),
            remedy: "install the NVIDIA driver (the CUDA toolkit is not needed); in a container, pass the GPU in, \
                     as with `docker run --gpus all`. Without a GPU, everything runs on the CPU",
        });
    }
    // Asked first: an old driver may lack functions that cudarc would panic over.
    let mut version = 0;
    // SAFETY: the pointer is to a live integer.
    unsafe { sys::cuDriverGetVersion(&mut version) }.result()?;
    let driver = (version / 1000, version % 1000 / 10);
    at_least("the driver's CUDA version", driver, OLDEST_DRIVER, "update the NVIDIA driver (on a Jetson, JetPack)")?;

    let context = CudaContext::new(0)?;
    let info = DeviceInfo {
        name: context.name()?,
        driver,
        capability: context.compute_capability()?,
        multiprocessors: context.attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)? as u32,
    };
    let remedy = "choose a Volta or newer device with CUDA_VISIBLE_DEVICES, or use the CPU";
    at_least("the device's compute capability", info.capability, OLDEST_CAPABILITY, remedy)?;
    Ok((context, info))
}

fn at_least(
    what: &str,
    found: (i32, i32),
    needed: (i32, i32),
    remedy: &'static str,
) -> std::result::Result<(), Missing> {
    if found >= needed {
        return Ok(());
    }
    let cause = format!("{what} is {}.{}, and {}.{} or later is needed", found.0, found.1, needed.0, needed.1);
    Err(Missing { cause, remedy })
}

impl From<DriverError> for Missing {
    fn from(error: DriverError) -> Self {
        let remedy = match error.0 {
            sys::CUresult::CUDA_ERROR_NO_DEVICE => {
                "check that `nvidia-smi` lists a GPU and that CUDA_VISIBLE_DEVICES does not hide it"
            }
            sys::CUresult::CUDA_ERROR_STUB_LIBRARY => "take the CUDA toolkit's `stubs` folder off LD_LIBRARY_PATH",
            sys::CUresult::CUDA_ERROR_OUT_OF_MEMORY => "free the GPU's memory; `nvidia-smi` shows what holds it",
            _ => "check that `nvidia-smi` works for this user, and reboot if the driver was just updated",
        };
        Self { cause: Error::from(error).to_string(), remedy }
    }
}
