//! 3D level-set segmentation on the GPU and the CPU, with the same bits on both.

pub mod batch;
mod error;
pub mod formats;
mod host_memory;
pub mod job;
pub mod output;
pub mod segment;
pub mod solver;
pub mod volume;

pub use error::{Error, Result};
