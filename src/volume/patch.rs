//! A volume that is stored only where it differs from its background.

use ndarray::{Array3, ArrayView3};
use rayon::prelude::*;

use super::{Field, Region};

/// A volume of `shape` that holds `values` in `region` and `background` everywhere else.
/// phi and masks are patches, so their cost follows the object and not the scan.
#[derive(Clone, Debug)]
pub struct Patch<T> {
    pub shape: [usize; 3],
    pub region: Region,
    /// The values of `region`, x fastest.
    pub values: Vec<T>,
    pub background: T,
}

impl<T: Copy + Default + Send + Sync> Patch<T> {
    /// Background all over, with room for other values in `region`.
    pub fn filled(shape: [usize; 3], region: Region, background: T) -> Self {
        Self { shape, region, values: vec![background; region.len()], background }
    }

    /// Zeros in `region`, whose pages stay untouched until they are written.
    pub fn zeroed(shape: [usize; 3], region: Region, background: T) -> Self {
        let mut values = vec![T::default(); region.len()];
        super::scan::prefer_huge_pages(&mut values);
        Self { shape, region, values, background }
    }

    /// Makes the slices of `region` in parallel: `fill` gets each one's box and its values.
    pub fn from_slices(
        shape: [usize; 3],
        region: Region,
        background: T,
        fill: impl Fn(Region, &mut [T]) + Sync,
    ) -> Self {
        let mut patch = Self::zeroed(shape, region, background);
        patch.change_slices(fill);
        patch
    }

    /// A copy of an array indexed `[z, y, x]`.
    pub fn from_array(array: ArrayView3<T>, background: T) -> Self {
        let (depth, height, width) = array.dim();
        let shape = [width, height, depth];
        Self { shape, region: Region::whole(shape), values: array.iter().copied().collect(), background }
    }

    /// The whole volume, indexed `[z, y, x]`.
    pub fn to_array(&self) -> Array3<T> {
        let [width, height, depth] = self.shape;
        Array3::from_shape_vec((depth, height, width), self.values_in(Region::whole(self.shape)))
            .expect("a region has as many values as its shape")
    }

    /// The same volume with only `region` stored.
    pub fn restricted_to(self, region: Region) -> Self {
        if region == self.region {
            return self;
        }
        Self::from_slices(self.shape, region, self.background, |slice, out| self.fill(slice, out))
    }

    /// Changes the stored slices in parallel: `change` gets each one's box and its values.
    pub fn change_slices(&mut self, change: impl Fn(Region, &mut [T]) + Sync) {
        let (region, [width, height, _]) = (self.region, self.region.shape());
        self.values.par_chunks_mut((width * height).max(1)).enumerate().for_each(|(index, slice)| {
            let z = region.start[2] + index;
            change(region.cut(2, z..z + 1), slice);
        });
    }

    #[inline]
    pub fn get(&self, at: [usize; 3]) -> T {
        if self.region.contains(at) { self.values[self.region.offset_of(at)] } else { self.background }
    }

    pub fn map<U: Send>(&self, convert: impl Fn(T) -> U + Sync) -> Patch<U> {
        let values = self.values.par_iter().with_min_len(1 << 16).map(|&value| convert(value)).collect();
        Patch { shape: self.shape, region: self.region, values, background: convert(self.background) }
    }

    /// The least box around the stored voxels that are `wanted`.
    pub fn bounds_of(&self, wanted: impl Fn(T) -> bool + Sync) -> Region {
        let width = self.region.shape()[0].max(1);
        let row_bounds = |(index, row): (usize, &[T])| {
            let first = row.iter().position(|&value| wanted(value))?;
            let last = row.iter().rposition(|&value| wanted(value))?;
            let [x, y, z] = self.region.position_of(index * width);
            Some(Region { start: [x + first, y, z], end: [x + last + 1, y + 1, z + 1] })
        };
        let rows = self.values.par_chunks(width).enumerate().with_min_len(256);
        rows.filter_map(row_bounds).reduce(|| Region::EMPTY, |a, b| a.union(b))
    }

    /// How many stored voxels are `wanted`.
    pub fn count(&self, wanted: impl Fn(T) -> bool + Sync) -> u64 {
        let count_part = |part: &[T]| part.iter().filter(|&&value| wanted(value)).count() as u64;
        self.values.par_chunks(1 << 16).map(count_part).sum()
    }
}

impl<T: Copy + Sync> Field<T> for Patch<T> {
    fn shape(&self) -> [usize; 3] {
        self.shape
    }

    fn fill(&self, region: Region, out: &mut [T]) {
        let stored = region.intersection(self.region);
        if stored != region {
            out.fill(self.background);
        }
        let width = stored.shape()[0];
        for row in stored.rows() {
            out[region.offset_of(row)..][..width]
                .copy_from_slice(&self.values[self.region.offset_of(row)..][..width]);
        }
    }

    fn support(&self) -> Region {
        self.region
    }
}
