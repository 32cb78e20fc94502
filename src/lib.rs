//! 3D level-set segmentation on the GPU and the CPU, with the same bits on both.

mod error;
pub mod formats;
pub mod volume;

pub use error::{Error, Result};
