//! The driver's functions, with their result codes as plain integers.
//!
//! cudarc loads the library and supplies the types. Its own calls return an enum of one CUDA version's codes, for
//! which any later code is undefined behaviour.
#![allow(non_snake_case, clippy::too_many_arguments, reason = "the driver's names and signatures")]

use crate::Error;
use cudarc::driver::sys::{self, CUresult::*};
use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::sync::LazyLock;

/// What only a wrong kernel or a wrong call can cause. The CPU would hide such a bug, so it is no reason to move there.
const BUGS: [sys::CUresult; 6] = [
    CUDA_ERROR_ILLEGAL_ADDRESS,
    CUDA_ERROR_MISALIGNED_ADDRESS,
    CUDA_ERROR_INVALID_ADDRESS_SPACE,
    CUDA_ERROR_ASSERT,
    CUDA_ERROR_INVALID_HANDLE,
    CUDA_ERROR_NOT_FOUND,
];

/// A call that did not succeed.
#[derive(Clone, Copy, Debug)]
pub(super) struct Failure {
    call: &'static str,
    /// `None` if the driver lacks the function.
    code: Option<c_uint>,
}

impl Failure {
    pub fn is(self, code: sys::CUresult) -> bool {
        self.code == Some(code as c_uint)
    }

    fn is_bug(self) -> bool {
        // Elsewhere an invalid value may be a size that this device does not take.
        BUGS.iter().any(|&bug| self.is(bug)) || (self.is(CUDA_ERROR_INVALID_VALUE) && self.call.starts_with("cuLaunch"))
    }
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Some(code) = self.code else { return write!(f, "the driver has no function {}", self.call) };
        let text = describe("cuGetErrorString", code).unwrap_or("unknown error".into());
        let name = describe("cuGetErrorName", code).map(|name| format!("{name}, ")).unwrap_or_default();
        write!(f, "{text} ({name}code {code} from {})", self.call)
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        if failure.is_bug() { Error::Bug(failure.to_string()) } else { Error::Cuda(failure.to_string()) }
    }
}

fn describe(function: &str, code: c_uint) -> Option<String> {
    let mut text = std::ptr::null();
    // SAFETY: both functions have this signature, and give a static string or none.
    unsafe {
        let describe = symbol::<unsafe extern "C" fn(c_uint, *mut *const c_char) -> c_uint>(function)?;
        (describe(code, &mut text) == 0 && !text.is_null()).then(|| CStr::from_ptr(text).to_string_lossy().into_owned())
    }
}

/// # Safety
/// The driver library is present, and `F` is the type of its function `name`.
unsafe fn symbol<F: Copy>(name: &str) -> Option<F> {
    unsafe { sys::culib().get::<F>(name.as_bytes()) }.ok().map(|function| *function)
}

/// Each function has the contract that the CUDA driver API gives it.
macro_rules! functions {
    ($($name:ident($($argument:ident: $type:ty),*);)*) => {$(
        pub(super) unsafe fn $name($($argument: $type),*) -> Result<(), Failure> {
            // Does not compile unless the arguments are those of cudarc's generated binding.
            const _: unsafe fn($($type),*) -> sys::CUresult = sys::$name;
            static FUNCTION: LazyLock<Option<unsafe extern "C" fn($($type),*) -> c_uint>> =
                // SAFETY: the signature is checked above, and nothing is called before the library has been found.
                LazyLock::new(|| unsafe { symbol(stringify!($name)) });
            // SAFETY: the caller keeps the function's contract.
            match FUNCTION.map(|function| unsafe { function($($argument),*) }) {
                Some(0) => Ok(()),
                code => Err(Failure { call: stringify!($name), code }),
            }
        }
    )*};
}

functions! {
    cuDriverGetVersion(version: *mut c_int);
    cuInit(flags: c_uint);
    cuDeviceGet(device: *mut sys::CUdevice, ordinal: c_int);
    cuDeviceGetName(name: *mut c_char, length: c_int, device: sys::CUdevice);
    cuDeviceGetAttribute(value: *mut c_int, attribute: sys::CUdevice_attribute, device: sys::CUdevice);
    cuDevicePrimaryCtxRetain(context: *mut sys::CUcontext, device: sys::CUdevice);
    cuCtxGetCurrent(context: *mut sys::CUcontext);
    cuCtxSetCurrent(context: sys::CUcontext);

    cuStreamCreate(stream: *mut sys::CUstream, flags: c_uint);
    cuStreamSynchronize(stream: sys::CUstream);
    cuStreamDestroy_v2(stream: sys::CUstream);

    cuMemGetInfo_v2(free: *mut usize, total: *mut usize);
    cuMemAlloc_v2(address: *mut sys::CUdeviceptr, bytes: usize);
    cuMemFree_v2(address: sys::CUdeviceptr);
    cuMemHostAlloc(host: *mut *mut c_void, bytes: usize, flags: c_uint);
    cuMemHostGetDevicePointer_v2(address: *mut sys::CUdeviceptr, host: *mut c_void, flags: c_uint);
    cuMemFreeHost(host: *mut c_void);
    cuMemcpyHtoDAsync_v2(to: sys::CUdeviceptr, from: *const c_void, bytes: usize, stream: sys::CUstream);
    cuMemcpyDtoHAsync_v2(to: *mut c_void, from: sys::CUdeviceptr, bytes: usize, stream: sys::CUstream);
    cuMemsetD8Async(address: sys::CUdeviceptr, byte: u8, bytes: usize, stream: sys::CUstream);

    cuModuleLoadData(module: *mut sys::CUmodule, image: *const c_void);
    cuModuleGetFunction(function: *mut sys::CUfunction, module: sys::CUmodule, name: *const c_char);
    cuLaunchKernel(
        function: sys::CUfunction, blocks_x: c_uint, blocks_y: c_uint, blocks_z: c_uint,
        threads_x: c_uint, threads_y: c_uint, threads_z: c_uint, shared_bytes: c_uint,
        stream: sys::CUstream, arguments: *mut *mut c_void, extra: *mut *mut c_void
    );
    cuLaunchCooperativeKernel(
        function: sys::CUfunction, blocks_x: c_uint, blocks_y: c_uint, blocks_z: c_uint,
        threads_x: c_uint, threads_y: c_uint, threads_z: c_uint, shared_bytes: c_uint,
        stream: sys::CUstream, arguments: *mut *mut c_void
    );

    cuArray3DCreate_v2(array: *mut sys::CUarray, shape: *const sys::CUDA_ARRAY3D_DESCRIPTOR);
    cuArrayDestroy(array: sys::CUarray);
    cuMemcpy3DAsync_v2(copy: *const sys::CUDA_MEMCPY3D, stream: sys::CUstream);
    cuTexObjectCreate(
        object: *mut sys::CUtexObject, resource: *const sys::CUDA_RESOURCE_DESC,
        sampling: *const sys::CUDA_TEXTURE_DESC, view: *const sys::CUDA_RESOURCE_VIEW_DESC
    );
    cuTexObjectDestroy(object: sys::CUtexObject);
}
