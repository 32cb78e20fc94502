//! Device memory. These types own an allocation, its pitch and its copies, so nothing else can mix them up.

use std::ptr::null_mut;
use std::sync::Arc;

use cudarc::driver::{CudaStream, DriverError, sys};

use super::driver::Checked;
use crate::Result;
use crate::volume::Region;

/// The driver hands out memory in pages of this size, and pads rows to a multiple of `ROW_ALIGNMENT`.
const PAGE: u64 = 2 << 20;
const ROW_ALIGNMENT: u64 = 512;

/// An address on the device, which the host cannot read through.
#[repr(transparent)]
#[derive(Clone, Copy, bytemuck::NoUninit)]
pub struct DeviceAddress(sys::CUdeviceptr);

/// A range of device memory that is freed when dropped.
pub struct Allocation {
    start: sys::CUdeviceptr,
    pub bytes: u64,
    stream: Arc<CudaStream>,
}

impl Allocation {
    pub fn planned_bytes(bytes: u64) -> u64 {
        bytes.next_multiple_of(PAGE)
    }

    pub fn new(stream: &Arc<CudaStream>, bytes: u64) -> std::result::Result<Self, DriverError> {
        let (mut start, bytes) = (0, Self::planned_bytes(bytes));
        // SAFETY: the pointer is to a live integer.
        unsafe { sys::cuMemAlloc_v2(&mut start, bytes as usize) }.result()?;
        Ok(Self { start, bytes, stream: stream.clone() })
    }

    pub fn address(&self, offset: u64) -> DeviceAddress {
        assert!(offset < self.bytes);
        DeviceAddress(self.start + offset)
    }

    /// Zeroes the first `bytes`. Fresh memory holds whatever was there before.
    pub fn zero(&self, bytes: u64) -> Result<()> {
        assert!(bytes <= self.bytes);
        // SAFETY: the range lies in this allocation.
        unsafe { sys::cuMemsetD8Async(self.start, 0, bytes as usize, self.stream.cu_stream()) }
            .during("clearing counters")
    }

    /// The value at the start, once all queued work is done.
    pub fn read<T: bytemuck::Pod>(&self) -> Result<T> {
        assert!(size_of::<T>() as u64 <= self.bytes);
        let mut value = T::zeroed();
        // SAFETY: both ranges hold a T, and the copy is over before `value` moves.
        unsafe {
            sys::cuMemcpyDtoHAsync_v2(
                (&raw mut value).cast(),
                self.start,
                size_of::<T>(),
                self.stream.cu_stream(),
            )
        }
        .during("reading counters")?;
        self.stream.synchronize().during("reading counters")?;
        Ok(value)
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        let context = self.stream.context();
        context.record_err(context.bind_to_thread());
        // SAFETY: this is the only owner, and the driver waits for work that still uses the memory.
        context.record_err(unsafe { sys::cuMemFree_v2(self.start) }.result());
    }
}

/// A volume of floats whose rows are padded to the pitch that the driver chose:
///
/// ```text
/// row (z * height + y):  | x = 0 .. width | padding |
///                        |<------ pitch_bytes ----->|
/// ```
pub struct Pitched {
    pub allocation: Allocation,
    pitch_bytes: usize,
    rows: usize,
}

impl Pitched {
    pub fn planned_bytes([width, height, depth]: [usize; 3]) -> u64 {
        let pitch_bytes = (width as u64 * 4).next_multiple_of(ROW_ALIGNMENT);
        Allocation::planned_bytes(pitch_bytes * height as u64 * depth as u64)
    }

    pub fn new(
        stream: &Arc<CudaStream>,
        [width, height, depth]: [usize; 3],
    ) -> std::result::Result<Self, DriverError> {
        let (mut start, mut pitch_bytes, rows) = (0, 0, height * depth);
        // SAFETY: the pointers are to live integers.
        unsafe { sys::cuMemAllocPitch_v2(&mut start, &mut pitch_bytes, width * 4, rows, 4) }.result()?;
        let allocation = Allocation { start, bytes: (pitch_bytes * rows) as u64, stream: stream.clone() };
        Ok(Self { allocation, pitch_bytes, rows })
    }

    pub fn pitch_bytes(&self) -> u64 {
        self.pitch_bytes as u64
    }

    /// The pitch as the kernels take it.
    pub fn row_floats(&self) -> u32 {
        (self.pitch_bytes / 4) as u32
    }

    pub fn holds(&self, [width, height, depth]: [usize; 3]) -> bool {
        width * 4 <= self.pitch_bytes && height * depth <= self.rows
    }

    /// Sets every voxel of a volume of `shape`.
    pub fn fill(&self, shape: [usize; 3], value: f32) -> Result<()> {
        assert!(self.holds(shape));
        let Allocation { start, stream, .. } = &self.allocation;
        let floats = self.pitch_bytes / 4 * shape[1] * shape[2];
        // SAFETY: the rows lie in this allocation.
        unsafe { sys::cuMemsetD32Async(*start, value.to_bits(), floats, stream.cu_stream()) }
            .during("filling phi")
    }

    /// Queues a copy of `values` to `region` of a volume of `shape`.
    ///
    /// # Safety
    /// `values` must stay as it is until the stream has done the copy.
    pub unsafe fn upload(&self, shape: [usize; 3], region: Region, values: &[f32]) -> Result<()> {
        // SAFETY: the host side is only read.
        unsafe { self.copy(shape, region, values.as_ptr().cast_mut(), values.len(), true) }
            .during("uploading")
    }

    /// Queues a copy of `region` of a volume of `shape` to `values`.
    ///
    /// # Safety
    /// `values` must be left alone until the stream has done the copy.
    pub unsafe fn download(&self, shape: [usize; 3], region: Region, values: &mut [f32]) -> Result<()> {
        // SAFETY: passed on to the caller.
        unsafe { self.copy(shape, region, values.as_mut_ptr(), values.len(), false) }.during("downloading")
    }

    unsafe fn copy(
        &self,
        shape: [usize; 3],
        region: Region,
        host: *mut f32,
        floats: usize,
        up: bool,
    ) -> sys::CUresult {
        use sys::CUmemorytype::{CU_MEMORYTYPE_DEVICE, CU_MEMORYTYPE_HOST};
        assert!(
            self.holds(shape)
                && region.intersection(Region::whole(shape)) == region
                && region.len() <= floats
        );
        let ([x, y, z], [width, height, depth]) = (region.start, region.shape());
        let start = self.allocation.start + ((z * shape[1] + y) * self.pitch_bytes + x * 4) as u64;
        let device = (CU_MEMORYTYPE_DEVICE, self.pitch_bytes, shape[1]);
        let packed = (CU_MEMORYTYPE_HOST, width * 4, height);
        let (source, target) = if up { (packed, device) } else { (device, packed) };
        // Each side's memory type says which of its addresses counts.
        let copy = sys::CUDA_MEMCPY3D {
            srcXInBytes: 0,
            srcY: 0,
            srcZ: 0,
            srcLOD: 0,
            srcMemoryType: source.0,
            srcHost: host.cast(),
            srcDevice: start,
            srcArray: null_mut(),
            reserved0: null_mut(),
            srcPitch: source.1,
            srcHeight: source.2,
            dstXInBytes: 0,
            dstY: 0,
            dstZ: 0,
            dstLOD: 0,
            dstMemoryType: target.0,
            dstHost: host.cast(),
            dstDevice: start,
            dstArray: null_mut(),
            reserved1: null_mut(),
            dstPitch: target.1,
            dstHeight: target.2,
            WidthInBytes: width * 4,
            Height: height,
            Depth: depth,
        };
        // SAFETY: the assertion keeps the box within both the allocation and the host's values.
        unsafe { sys::cuMemcpy3DAsync_v2(&copy, self.allocation.stream.cu_stream()) }
    }
}
