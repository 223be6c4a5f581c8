//! The device and its streams.

use super::driver::{self, Failure};
use crate::{Error, Result};
use cudarc::driver::sys;
use cudarc::driver::sys::CUdevice_attribute::*;
use std::ffi::CStr;
use std::ptr::null_mut;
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

/// The device's primary context, which is never released.
struct Context(sys::CUcontext);

struct Stream {
    handle: sys::CUstream,
    context: &'static Context,
}

// SAFETY: the driver's handles may be used from any thread.
unsafe impl Send for Context {}
unsafe impl Sync for Context {}
unsafe impl Send for Stream {}
unsafe impl Sync for Stream {}

type Opened = std::result::Result<(Context, DeviceInfo), Missing>;

static DEVICE: LazyLock<Opened> = LazyLock::new(open_device);

/// The first visible device and one stream on it. Clones share the stream.
#[derive(Clone)]
pub(crate) struct Gpu {
    stream: Arc<Stream>,
    info: &'static DeviceInfo,
}

impl Gpu {
    /// A new stream on the device, which is opened once and stays open.
    pub fn open() -> Result<Self> {
        let (context, info) = DEVICE.as_ref().map_err(|missing| Error::NoGpu(missing.cause.clone()))?;
        context.bind()?;
        let mut handle = null_mut();
        // SAFETY: the context is current, and `Stream` destroys the stream once.
        unsafe { driver::cuStreamCreate(&mut handle, sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32) }?;
        Ok(Self { stream: Arc::new(Stream { handle, context }), info })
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
        // SAFETY: the stream is alive, and its context is current.
        Ok(unsafe { driver::cuStreamSynchronize(self.bind()?) }?)
    }

    /// Device memory in use by all processes, in bytes.
    pub fn memory_in_use(&self) -> Result<usize> {
        self.bind()?;
        let (mut free, mut total) = (0, 0);
        // SAFETY: the pointers are to live integers.
        unsafe { driver::cuMemGetInfo_v2(&mut free, &mut total) }?;
        Ok(total - free)
    }

    /// Makes the context current on this thread, as every driver call needs, and gives the raw stream.
    pub(super) fn bind(&self) -> Result<sys::CUstream> {
        self.stream.context.bind()?;
        Ok(self.stream.handle)
    }
}

impl Context {
    fn bind(&self) -> std::result::Result<(), Failure> {
        let mut current = null_mut();
        // SAFETY: the pointer is to a live handle, and this context is retained.
        unsafe {
            driver::cuCtxGetCurrent(&mut current)?;
            if current == self.0 { Ok(()) } else { driver::cuCtxSetCurrent(self.0) }
        }
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // SAFETY: the stream is ours, and the driver lets its queued work finish.
        let _ = self.context.bind().and_then(|()| unsafe { driver::cuStreamDestroy_v2(self.handle) });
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
    let mut version = 0;
    // SAFETY: the pointer is to a live integer.
    unsafe { driver::cuDriverGetVersion(&mut version) }?;
    let driver = (version / 1000, version % 1000 / 10);
    at_least("the driver's CUDA version", driver, OLDEST_DRIVER, "update the NVIDIA driver (on a Jetson, JetPack)")?;

    let (mut device, mut context, mut name) = (0, Context(null_mut()), [0_u8; 256]);
    // SAFETY: the pointers are to live values, and the name's last byte stays zero.
    unsafe {
        driver::cuInit(0)?;
        driver::cuDeviceGet(&mut device, 0)?;
        driver::cuDevicePrimaryCtxRetain(&mut context.0, device)?;
        driver::cuDeviceGetName(name.as_mut_ptr().cast(), name.len() as i32 - 1, device)?;
    }
    let attribute = |attribute| {
        let mut value = 0;
        // SAFETY: the pointer is to a live integer.
        unsafe { driver::cuDeviceGetAttribute(&mut value, attribute, device) }.map(|()| value)
    };
    let info = DeviceInfo {
        name: CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned(),
        driver,
        capability: (
            attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?,
            attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
        ),
        multiprocessors: attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)? as u32,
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

impl From<Failure> for Missing {
    fn from(failure: Failure) -> Self {
        let remedy = if failure.is(sys::CUresult::CUDA_ERROR_NO_DEVICE) {
            "check that `nvidia-smi` lists a GPU and that CUDA_VISIBLE_DEVICES does not hide it"
        } else if failure.is(sys::CUresult::CUDA_ERROR_STUB_LIBRARY) {
            "take the CUDA toolkit's `stubs` folder off LD_LIBRARY_PATH"
        } else if failure.is(sys::CUresult::CUDA_ERROR_OUT_OF_MEMORY) {
            "free the GPU's memory; `nvidia-smi` shows what holds it"
        } else {
            "check that `nvidia-smi` works for this user, and reboot if the driver was just updated"
        };
        Self { cause: format!("CUDA error: {failure}"), remedy }
    }
}
