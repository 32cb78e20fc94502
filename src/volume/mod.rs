//! Voxels and the grid they lie on.
//!
//! Positions and shapes are `[x, y, z]`. In memory x runs fastest, so an ndarray is indexed `[z, y, x]`.

mod field;
mod grid;
mod nifti_forms;
mod patch;
mod quantile;
mod region;
mod scan;
mod statistics;

pub use field::Field;
pub use grid::{Affine, Grid};
pub use nifti_forms::NiftiForms;
pub use patch::Patch;
pub(crate) use quantile::quantile;
pub use region::Region;
pub(crate) use scan::with_values;
pub use scan::{Scan, Voxel, VoxelType, Voxels};
pub use statistics::Statistics;
