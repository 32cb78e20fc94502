//! 3D level-set segmentation on the GPU and the CPU, with the same bits on both.
//!
//! ```
//! use std::ops::ControlFlow;
//!
//! use isofront::segment::{Model, Settings, Start, Status, Window, segment};
//! use isofront::solver::{Engine, Gpu, Solver};
//! use isofront::volume::Scan;
//! use ndarray::Array3;
//!
//! // Arrays are indexed [z, y, x]; positions and spacings are [x, y, z].
//! let in_block = |(z, y, x)| (4..20).contains(&z) && (6..26).contains(&y) && (8..32).contains(&x);
//! let voxels = Array3::from_shape_fn((24, 32, 40), |at| if in_block(at) { 100_i16 } else { 0 });
//! let scan = Scan::from_array(voxels, Some([1.0, 1.0, 2.0]));
//!
//! let engine = Gpu::open(0).map_or_else(|_| Engine::Cpu(Default::default()), Engine::Cuda);
//! let mut solver = Solver::new(engine).with_progress(|progress| {
//!     println!("step {}: {} voxels", progress.iterations, progress.voxels);
//!     ControlFlow::Continue(())
//! });
//! let settings = Settings::new(Model::Window(Window { lower: Some(50.0), ..Window::default() }));
//! let result = segment(&scan, &Start::seed([20.0, 16.0, 12.0]), &settings, &mut solver)?;
//!
//! assert_eq!(result.verdict.status, Status::Ok);
//! let mask: Array3<u32> = result.mask.to_array();
//! assert_eq!((mask[[12, 16, 30]], mask[[12, 16, 33]]), (1, 0));
//! # Ok::<(), isofront::Error>(())
//! ```
//!
//! Data flows one way, and each module knows only those before it: [`volume`], [`formats`], [`solver`],
//! [`segment`], [`output`], [`job`], [`batch`]. Parallel work runs on the current rayon pool.
//! Nothing here prints or exits.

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
