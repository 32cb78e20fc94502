//! Voxels and the grid they lie on.
//!
//! Positions and shapes are `[x, y, z]`. In memory x runs fastest, so an ndarray is indexed `[z, y, x]`.

mod field;
mod grid;
mod patch;
mod region;
mod scan;

pub use field::Field;
pub use grid::{Affine, Grid};
pub use patch::Patch;
pub use region::Region;
pub use scan::{Scan, Voxel, VoxelType, Voxels};
pub(crate) use scan::with_values;
