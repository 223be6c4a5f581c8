//! Loading the embedded PTX and launching its kernels.

use super::{Gpu, driver};
use crate::{Error, Result};
use bytemuck::Pod;
use cudarc::driver::sys;
use std::ffi::{CString, c_void};
use std::ptr::null_mut;
use std::sync::{Mutex, PoisonError};

/// The PTX that scripts/build_kernels.py made from `kernels/NAME.cu`.
macro_rules! ptx {
    ($name:literal) => {
        include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/kernels/ptx/", $name, ".ptx"))
    };
}
pub(crate) use ptx;

/// A value that a kernel can take: plain data by value, a buffer by address.
pub(crate) trait Argument {
    fn bytes(&self) -> &[u8];
}

impl<T: Pod> Argument for T {
    fn bytes(&self) -> &[u8] {
        bytemuck::bytes_of(self)
    }
}

/// A one-dimensional launch shape.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Grid {
    pub blocks: u32,
    pub threads: u32,
}

impl Grid {
    /// At least `count` threads, and at least one block.
    pub fn covering(count: usize, threads: u32) -> Self {
        Self { blocks: count.div_ceil(threads as usize).max(1) as u32, threads }
    }
}

/// One loaded PTX file.
#[derive(Clone, Copy)]
pub(crate) struct Module {
    handle: sys::CUmodule,
    ptx: &'static str,
}

/// They stay loaded, like the context, so that a further pipeline starts at once.
static MODULES: Mutex<Vec<Module>> = Mutex::new(Vec::new());

pub(crate) struct Kernel {
    function: sys::CUfunction,
    name: &'static str,
    parameter_sizes: Vec<usize>,
}

// SAFETY: driver handles are valid on any thread on which the context is current, which `Gpu::bind` ensures.
unsafe impl Send for Module {}
unsafe impl Sync for Module {}
unsafe impl Send for Kernel {}
unsafe impl Sync for Kernel {}

impl Module {
    /// On the thread that asked for the module, where the context is current.
    pub fn kernel(self, name: &'static str) -> Result<Kernel> {
        let parameter_sizes =
            parameter_sizes(self.ptx, name).ok_or_else(|| Error::Bug(format!("there is no kernel `{name}`")))?;
        let (mut function, c_name) = (null_mut(), c_string(name)?);
        // SAFETY: the module is loaded for good.
        unsafe { driver::cuModuleGetFunction(&mut function, self.handle, c_name.as_ptr()) }?;
        Ok(Kernel { function, name, parameter_sizes })
    }
}

impl Gpu {
    pub fn module(&self, ptx: &'static str) -> Result<Module> {
        self.bind()?;
        let mut modules = MODULES.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(module) = modules.iter().find(|module| module.ptx == ptx) {
            return Ok(*module);
        }
        let (mut handle, image) = (null_mut(), c_string(ptx)?);
        // SAFETY: the image is NUL-terminated PTX text.
        unsafe { driver::cuModuleLoadData(&mut handle, image.as_ptr().cast()) }?;
        modules.push(Module { handle, ptx });
        Ok(Module { handle, ptx })
    }

    pub fn launch(&self, kernel: &Kernel, grid: Grid, arguments: &[&dyn Argument]) -> Result<()> {
        let mut pointers = pointers_to(arguments, kernel.name, &kernel.parameter_sizes)?;
        let (Grid { blocks, threads }, stream, arguments) = (grid, self.bind()?, pointers.as_mut_ptr());
        // SAFETY: the arguments match the kernel's signature in number and size.
        Ok(unsafe {
            driver::cuLaunchKernel(kernel.function, blocks, 1, 1, threads, 1, 1, 0, stream, arguments, null_mut())
        }?)
    }

    /// Launches with all blocks resident at once, so that the kernel may use a grid-wide barrier.
    pub fn launch_cooperative(&self, kernel: &Kernel, grid: Grid, arguments: &[&dyn Argument]) -> Result<()> {
        let mut pointers = pointers_to(arguments, kernel.name, &kernel.parameter_sizes)?;
        let (Grid { blocks, threads }, stream, arguments) = (grid, self.bind()?, pointers.as_mut_ptr());
        // SAFETY: as for `launch`. The driver refuses a grid that cannot be resident.
        Ok(unsafe {
            driver::cuLaunchCooperativeKernel(kernel.function, blocks, 1, 1, threads, 1, 1, 0, stream, arguments)
        }?)
    }
}

/// Where the arguments lie, if they have the sizes that kernel `name` expects.
fn pointers_to(arguments: &[&dyn Argument], name: &str, expected: &[usize]) -> Result<Vec<*mut c_void>> {
    let sizes = arguments.iter().map(|argument| argument.bytes().len());
    if !sizes.clone().eq(expected.iter().copied()) {
        let given: Vec<_> = sizes.collect();
        return Err(Error::Bug(format!("kernel `{name}` takes arguments of {expected:?} bytes, not {given:?}")));
    }
    Ok(arguments.iter().map(|argument| argument.bytes().as_ptr().cast_mut().cast()).collect())
}

fn c_string(text: &str) -> Result<CString> {
    CString::new(text).map_err(|error| Error::Bug(error.to_string()))
}

/// Reads a kernel's signature from its PTX, so that a Rust struct out of step with its CUDA twin is an error.
fn parameter_sizes(ptx: &str, name: &str) -> Option<Vec<usize>> {
    let (_, signature) = ptx.split_once(&format!(".entry {name}("))?;
    let size = |parameter: &str| match parameter.split_once('[') {
        Some((_, length)) => length.split_once(']')?.0.parse().ok(),
        None => Some(parameter.split_whitespace().next()?.get(2..)?.parse::<usize>().ok()? / 8),
    };
    signature.split_once(')')?.0.split(".param ").skip(1).map(size).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn reads_a_kernels_signature() {
        let ptx =
            ".entry a(\n\t.param .u64 a_param_0,\n\t.param .f32 a_param_1,\n\t.param .align 8 .b8 a_param_2[40]\n)";
        assert_eq!(super::parameter_sizes(ptx, "a"), Some(vec![8, 4, 40]));
        assert_eq!(super::parameter_sizes(ptx, "b"), None);
    }

    #[test]
    fn wrong_arguments_are_no_reason_to_move_to_the_cpu() {
        assert_eq!(super::pointers_to(&[&1_u64, &1_f32], "a", &[8, 4]).unwrap().len(), 2);
        let error = super::pointers_to(&[&1_u64, &1_f64], "a", &[8, 4]).unwrap_err();
        assert!(error.to_string().contains("[8, 4] bytes, not [8, 8]"), "{error}");
        assert!(matches!(error, crate::Error::Bug(_)));
    }
}
