//! A volume that hands out its values a box at a time.

use super::Region;

/// A value at every voxel, stored or made on demand. Asking box by box lets a small
/// object in a large scan cost only what it touches.
pub trait Field<T>: Sync {
    /// Voxels along x, y and z.
    fn shape(&self) -> [usize; 3];

    /// Writes the values of `region`, which lies within the shape, to `out`, x fastest.
    /// A voxel's value never depends on the region it was asked for in.
    ///
    /// The CPU engine calls this from threads that spin, so a speed's `fill` must not use rayon.
    fn fill(&self, region: Region, out: &mut [T]);

    /// A box outside of which all voxels hold one and the same value.
    fn support(&self) -> Region {
        Region::whole(self.shape())
    }

    /// The values of `region`, x fastest.
    fn values_in(&self, region: Region) -> Vec<T>
    where
        T: Copy + Default,
    {
        let mut values = vec![T::default(); region.len()];
        self.fill(region, &mut values);
        values
    }

    /// The value of one voxel.
    fn value_at(&self, at: [usize; 3]) -> T
    where
        T: Copy + Default,
    {
        let mut value = [T::default()];
        self.fill(Region::voxel(at), &mut value);
        value[0]
    }
}
