//! Typed device memory and page-locked host memory, and copies between them.

use super::{Argument, Gpu, driver};
use crate::{Error, Result};
use bytemuck::Pod;
use cudarc::driver::sys;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

/// An array in device memory.
pub(crate) struct Buffer<T> {
    pub(super) address: sys::CUdeviceptr,
    len: usize,
    gpu: Gpu,
    element: PhantomData<T>,
}

/// An array in page-locked host memory. Copies to and from it do not block, and kernels can use it in place.
pub(crate) struct Pinned<T> {
    host: *mut T,
    address: sys::CUdeviceptr,
    len: usize,
    gpu: Gpu,
}

// SAFETY: a `Pinned` owns its allocation, like a `Vec`.
unsafe impl<T: Send> Send for Pinned<T> {}
// SAFETY: as above; shared references only read.
unsafe impl<T: Sync> Sync for Pinned<T> {}

impl Gpu {
    /// `len` zeroed elements, ready for use on any stream.
    pub fn buffer<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        self.bind()?;
        let mut address = 0;
        // SAFETY: the context is current, and `Buffer` frees the allocation once.
        unsafe { driver::cuMemAlloc_v2(&mut address, allocation_bytes::<T>(len)) }?;
        let mut buffer = Buffer { address, len, gpu: self.clone(), element: PhantomData };
        self.fill_bytes(&mut buffer, len, 0)?;
        self.synchronize()?;
        Ok(buffer)
    }

    pub fn buffer_from<T: Pod>(&self, data: &[T]) -> Result<Buffer<T>> {
        let mut buffer = self.buffer(data.len())?;
        self.upload(data, &mut buffer, 0)?;
        Ok(buffer)
    }

    /// `len` zeroed elements. Not write-combined, so the host reads them back quickly.
    pub fn pinned<T: Pod>(&self, len: usize) -> Result<Pinned<T>> {
        self.bind()?;
        let (bytes, mut host) = (allocation_bytes::<T>(len), std::ptr::null_mut());
        // SAFETY: the context is current, the allocation is page-aligned and `bytes` long, and `Pinned` frees it once.
        unsafe {
            driver::cuMemHostAlloc(&mut host, bytes, sys::CU_MEMHOSTALLOC_DEVICEMAP)?;
            host.cast::<u8>().write_bytes(0, bytes);
            let mut pinned = Pinned { host: host.cast(), address: 0, len, gpu: self.clone() };
            driver::cuMemHostGetDevicePointer_v2(&mut pinned.address, host, 0)?;
            Ok(pinned)
        }
    }

    /// Queues a copy of `data` to `buffer[start..]`. Pageable `data` is staged before this returns.
    pub fn upload<T: Pod>(&self, data: &[T], buffer: &mut Buffer<T>, start: usize) -> Result<()> {
        let address = buffer.address_of(start, data.len())?;
        // SAFETY: the range was checked.
        Ok(unsafe { driver::cuMemcpyHtoDAsync_v2(address, data.as_ptr().cast(), size_of_val(data), self.bind()?) }?)
    }

    /// Fills `data` from `buffer[start..]`, and waits for it.
    pub fn download<T: Pod>(&self, buffer: &Buffer<T>, start: usize, data: &mut [T]) -> Result<()> {
        let address = buffer.address_of(start, data.len())?;
        // SAFETY: the range was checked, any bytes are a valid `T`, and the copy ends within the borrow.
        unsafe { driver::cuMemcpyDtoHAsync_v2(data.as_mut_ptr().cast(), address, size_of_val(data), self.bind()?) }?;
        self.synchronize()
    }

    /// The first `len` elements of `buffer`.
    pub fn to_vec<T: Pod>(&self, buffer: &Buffer<T>, len: usize) -> Result<Vec<T>> {
        let mut data = vec![T::zeroed(); len];
        self.download(buffer, 0, &mut data)?;
        Ok(data)
    }

    /// Queues setting every byte of the first `len` elements.
    pub fn fill_bytes<T: Pod>(&self, buffer: &mut Buffer<T>, len: usize, byte: u8) -> Result<()> {
        let address = buffer.address_of(0, len)?;
        // SAFETY: the range was checked.
        Ok(unsafe { driver::cuMemsetD8Async(address, byte, len * size_of::<T>(), self.bind()?) }?)
    }
}

/// The driver refuses empty allocations.
fn allocation_bytes<T>(len: usize) -> usize {
    len.saturating_mul(size_of::<T>()).max(1)
}

impl<T: Pod> Buffer<T> {
    pub fn len(&self) -> usize {
        self.len
    }

    /// Makes room for `len` elements. Growing zeroes the contents.
    pub fn reserve(&mut self, len: usize) -> Result<()> {
        if len > self.len {
            *self = self.gpu.buffer(len + len / 4)?;
        }
        Ok(())
    }

    fn address_of(&self, start: usize, count: usize) -> Result<sys::CUdeviceptr> {
        if start + count > self.len {
            return Err(Error::Bug(format!("{count} elements from {start} do not fit a buffer of {}", self.len)));
        }
        Ok(self.address + (start * size_of::<T>()) as u64)
    }
}

impl<T: Pod> Pinned<T> {
    /// Makes room for `len` elements. Growing zeroes the contents.
    pub fn reserve(&mut self, len: usize) -> Result<()> {
        if len > self.len {
            *self = self.gpu.pinned(len + len / 4)?;
        }
        Ok(())
    }
}

impl<T: Pod> Deref for Pinned<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: the allocation holds `len` initialised elements.
        unsafe { std::slice::from_raw_parts(self.host, self.len) }
    }
}

impl<T: Pod> DerefMut for Pinned<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as for `deref`, and the borrow is exclusive.
        unsafe { std::slice::from_raw_parts_mut(self.host, self.len) }
    }
}

impl<T> Argument for Buffer<T> {
    fn bytes(&self) -> &[u8] {
        bytemuck::bytes_of(&self.address)
    }
}

impl<T> Argument for Pinned<T> {
    fn bytes(&self) -> &[u8] {
        bytemuck::bytes_of(&self.address)
    }
}

impl<T> Drop for Buffer<T> {
    fn drop(&mut self) {
        if self.gpu.synchronize().is_ok() {
            // SAFETY: the allocation is ours, and the work queued on it is done.
            let _ = unsafe { driver::cuMemFree_v2(self.address) };
        }
    }
}

impl<T> Drop for Pinned<T> {
    fn drop(&mut self) {
        if self.gpu.synchronize().is_ok() {
            // SAFETY: the allocation is ours, and the work queued on it is done.
            let _ = unsafe { driver::cuMemFreeHost(self.host.cast()) };
        }
    }
}
