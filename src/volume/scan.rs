//! A scan's voxels, kept in the type they were stored in.

use ndarray::{Array3, ArrayView3};

use super::{Field, Grid, Region};

/// A number type that scans are stored in.
pub trait Voxel: bytemuck::Pod + Default + PartialOrd + Send + Sync {
    const TYPE: VoxelType;
    fn to_f32(self) -> f32;
    fn to_f64(self) -> f64;
    /// The nearest value towards zero that the type can hold.
    fn from_f64(value: f64) -> Self;
    fn wrap(values: Vec<Self>) -> Voxels;
}

macro_rules! voxel_types {
    ($($variant:ident $type:ident $name:literal),*) => {
        /// Names a [`Voxel`] type.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum VoxelType { $($variant),* }

        /// Voxels of any stored type, x fastest.
        #[derive(Clone, Debug)]
        pub enum Voxels { $($variant(Vec<$type>)),* }

        impl VoxelType {
            pub fn bytes(self) -> usize {
                match self { $(Self::$variant => size_of::<$type>()),* }
            }

            /// As NumPy spells it.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name),* }
            }
        }

        impl Voxels {
            /// Zeros whose pages stay untouched until they are written.
            pub fn zeroed(stored: VoxelType, count: usize) -> Option<Self> {
                let mut voxels = match stored {
                    $(VoxelType::$variant => Self::$variant(bytemuck::try_zeroed_vec(count).ok()?)),*
                };
                prefer_huge_pages(voxels.bytes_mut());
                Some(voxels)
            }

            /// The values in this machine's byte order.
            pub fn bytes_mut(&mut self) -> &mut [u8] {
                match self { $(Self::$variant(values) => bytemuck::cast_slice_mut(values)),* }
            }

            pub fn voxel_type(&self) -> VoxelType {
                match self { $(Self::$variant(_) => VoxelType::$variant),* }
            }
        }

        $(impl Voxel for $type {
            const TYPE: VoxelType = VoxelType::$variant;
            fn to_f32(self) -> f32 { self as f32 }
            fn to_f64(self) -> f64 { self as f64 }
            fn from_f64(value: f64) -> Self { value as Self }
            fn wrap(values: Vec<Self>) -> Voxels { Voxels::$variant(values) }
        })*
    };
}

voxel_types!(
    U8 u8 "uint8", I8 i8 "int8", U16 u16 "uint16", I16 i16 "int16", U32 u32 "uint32", I32 i32 "int32",
    U64 u64 "uint64", I64 i64 "int64", F32 f32 "float32", F64 f64 "float64"
);

impl VoxelType {
    /// The narrowest integer type of at least `bits` bits, or else the widest.
    pub fn integer(bits: usize, signed: bool) -> Self {
        let types = match bits {
            ..=8 => [Self::U8, Self::I8],
            9..=16 => [Self::U16, Self::I16],
            17..=32 => [Self::U32, Self::I32],
            _ => [Self::U64, Self::I64],
        };
        types[usize::from(signed)]
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    pub fn is_signed(self) -> bool {
        !matches!(self, Self::U8 | Self::U16 | Self::U32 | Self::U64)
    }
}

/// Page faults at 4 KiB take longer than reading a cached file does.
#[cfg(target_os = "linux")]
pub(super) fn prefer_huge_pages<T>(values: &mut [T]) {
    const HUGE_PAGE: usize = 2 << 20;
    let range = values.as_mut_ptr_range();
    let start = range.start.map_addr(|address| address.next_multiple_of(HUGE_PAGE));
    let length = range.end.addr().saturating_sub(start.addr()) / HUGE_PAGE * HUGE_PAGE;
    if length > 0 {
        // SAFETY: the range lies inside `values`, and this advice changes neither contents nor access.
        unsafe { libc::madvise(start.cast(), length, libc::MADV_HUGEPAGE) };
    }
}

#[cfg(not(target_os = "linux"))]
pub(super) fn prefer_huge_pages<T>(_: &mut [T]) {}

/// Runs `$body` with `$values` bound to the vector inside a [`Voxels`], whatever its type.
macro_rules! with_values {
    ($voxels:expr, $values:ident => $body:expr) => {
        match $voxels {
            $crate::volume::Voxels::U8($values) => $body,
            $crate::volume::Voxels::I8($values) => $body,
            $crate::volume::Voxels::U16($values) => $body,
            $crate::volume::Voxels::I16($values) => $body,
            $crate::volume::Voxels::U32($values) => $body,
            $crate::volume::Voxels::I32($values) => $body,
            $crate::volume::Voxels::U64($values) => $body,
            $crate::volume::Voxels::I64($values) => $body,
            $crate::volume::Voxels::F32($values) => $body,
            $crate::volume::Voxels::F64($values) => $body,
        }
    };
}

pub(crate) use with_values;

/// Voxels on a grid. A voxel's value is `stored * slope + intercept`.
#[derive(Clone, Debug)]
pub struct Scan {
    pub grid: Grid,
    pub voxels: Voxels,
    pub slope: f64,
    pub intercept: f64,
}

impl Scan {
    /// Takes an array indexed `[z, y, x]`, with its spacing along x, y and z in millimetres.
    pub fn from_array<T: Voxel>(array: Array3<T>, spacing: Option<[f64; 3]>) -> Self {
        let (depth, height, width) = array.dim();
        let grid = Grid { spacing, ..Grid::new([width, height, depth]) };
        let values = if array.is_standard_layout() {
            let (mut values, first) = array.into_raw_vec_and_offset();
            values.drain(..first.unwrap_or(0));
            values.truncate(grid.voxel_count());
            values
        } else {
            array.iter().copied().collect()
        };
        Self { grid, voxels: T::wrap(values), slope: 1.0, intercept: 0.0 }
    }

    /// Like [`Scan::from_array`], from a copy.
    pub fn from_view<T: Voxel>(array: ArrayView3<T>, spacing: Option<[f64; 3]>) -> Self {
        Self::from_array(array.to_owned(), spacing)
    }

    /// One voxel's scaled value, without the rounding to `f32` that [`Field`] does.
    pub fn exact_value(&self, at: [usize; 3]) -> f64 {
        let offset = Region::whole(self.grid.shape).offset_of(at);
        self.scaled(with_values!(&self.voxels, values => values[offset].to_f64()))
    }

    pub(super) fn scaled(&self, stored: f64) -> f64 {
        stored * self.slope + self.intercept
    }

    fn fill_scaled<T: Voxel>(&self, values: &[T], region: Region, out: &mut [f32]) {
        let whole = Region::whole(self.grid.shape);
        let width = region.shape()[0];
        let unscaled = self.slope == 1.0 && self.intercept == 0.0;
        for (row, out) in region.rows().zip(out.chunks_exact_mut(width.max(1))) {
            let pairs = out.iter_mut().zip(&values[whole.offset_of(row)..][..width]);
            if unscaled {
                pairs.for_each(|(out, stored)| *out = stored.to_f32());
            } else {
                pairs.for_each(|(out, stored)| *out = self.scaled(stored.to_f64()) as f32);
            }
        }
    }
}

impl Field<f32> for Scan {
    fn shape(&self) -> [usize; 3] {
        self.grid.shape
    }

    fn fill(&self, region: Region, out: &mut [f32]) {
        with_values!(&self.voxels, values => self.fill_scaled(values, region, out))
    }
}
