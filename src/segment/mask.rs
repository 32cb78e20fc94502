//! The result as labels.

use std::collections::BTreeSet;

use rayon::prelude::*;

use crate::volume::{Field, Patch, Region};

/// Which label the voxels inside have.
#[derive(Clone, Debug)]
pub(super) enum Owners {
    All(u32),
    Each(Patch<u32>),
}

impl Owners {
    /// The values in use, which may include 0.
    pub fn labels(&self) -> BTreeSet<u32> {
        let in_part = |part: &[u32]| part.chunk_by(u32::eq).map(|run| run[0]).collect::<BTreeSet<_>>();
        match self {
            Self::All(label) => BTreeSet::from([*label]),
            Self::Each(map) => map.values.par_chunks(1 << 18).flat_map_iter(in_part).collect(),
        }
    }
}

/// A surface, and the label of each voxel inside it.
#[derive(Debug)]
pub struct Mask {
    /// Negative inside; a distance in voxels near the surface.
    pub phi: Patch<f32>,
    /// The labels that the start had, in order. Some may have vanished.
    pub labels: Vec<u32>,
    /// The least box around the voxels inside.
    pub bounds: Region,
    owners: Owners,
}

impl Mask {
    /// What is inside `phi`, with label 1.
    pub fn of(phi: Patch<f32>) -> Self {
        Self::new(phi, vec![1], Owners::All(1))
    }

    pub(super) fn new(phi: Patch<f32>, labels: Vec<u32>, owners: Owners) -> Self {
        Self { bounds: phi.bounds_of(|value| value < 0.0), phi, labels, owners }
    }

    /// The labels that have no voxel.
    pub(super) fn vanished_labels(&self) -> Vec<u32> {
        let present = if self.bounds.is_empty() { BTreeSet::new() } else { self.owners.labels() };
        self.labels.iter().copied().filter(|label| !present.contains(label)).collect()
    }

    /// The labels, indexed `[z, y, x]`; 0 is outside.
    pub fn to_array(&self) -> ndarray::Array3<u32> {
        let whole = Region::whole(self.phi.shape);
        Patch { shape: self.phi.shape, region: whole, values: self.values_in(whole), background: 0_u32 }
            .to_array()
    }
}

/// The labels in any type that is wide enough for them.
impl<T: Copy + Default + TryFrom<u32>> Field<T> for Mask {
    fn shape(&self) -> [usize; 3] {
        self.phi.shape
    }

    fn fill(&self, region: Region, out: &mut [T]) {
        let (outside, stored) = (T::default(), region.intersection(self.bounds));
        if stored != region {
            out.fill(outside);
        }
        let narrow = |label: u32| T::try_from(label).unwrap_or(outside);
        let width = stored.shape()[0];
        for row in stored.rows() {
            let out = &mut out[region.offset_of(row)..][..width];
            let pairs = out.iter_mut().zip(&self.phi.values[self.phi.region.offset_of(row)..]);
            match &self.owners {
                Owners::All(label) => {
                    let label = narrow(*label);
                    pairs.for_each(|(out, &phi)| *out = if phi < 0.0 { label } else { outside });
                }
                Owners::Each(owners) => pairs
                    .zip(&owners.values[owners.region.offset_of(row)..])
                    .for_each(|((out, &phi), &label)| *out = if phi < 0.0 { narrow(label) } else { outside }),
            }
        }
    }

    fn support(&self) -> Region {
        self.bounds
    }
}
