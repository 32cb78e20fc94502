//! Everything that can go wrong, sorted by who can put it right.

use std::path::PathBuf;

/// A result whose failure is an isofront [`Error`].
pub type Result<T> = std::result::Result<T, Error>;

/// Why a job could not be done. Each message names the cause and what to try.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The options contradict each other or the scan.
    #[error("{0}")]
    Usage(String),

    /// A file or folder cannot be read rightly.
    #[error("{}: {problem}", path.display())]
    Input { path: PathBuf, problem: String },

    /// The job does not fit in the free memory of the host or the GPU.
    #[error(
        "the job needs {needed} bytes of {place} memory and {free} bytes are free; \
         free some, or work on a part of the scan with --box"
    )]
    Memory { place: &'static str, needed: u64, free: u64 },

    /// There is no usable GPU, or a call to its driver failed.
    #[error("{0}")]
    Gpu(String),

    /// A kernel faulted. CUDA is unusable for the rest of this process.
    #[error("the GPU kernel faulted ({0}) and its result was discarded; run again, or use --device cpu")]
    KernelFault(String),

    /// The system would not start the threads asked for.
    #[error("cannot start threads: {0}; ask for fewer with --threads")]
    Threads(String),

    /// An output could not be written.
    #[error("cannot write {}: {source}", path.display())]
    Write { path: PathBuf, source: std::io::Error },

    /// The progress callback asked to stop.
    #[error("interrupted")]
    Interrupted,
}

impl Error {
    pub(crate) fn input(path: impl Into<PathBuf>, problem: impl ToString) -> Self {
        Self::Input { path: path.into(), problem: problem.to_string() }
    }

    /// For `map_err` on anything that writes to `path`.
    pub(crate) fn writing(path: impl Into<PathBuf>) -> impl FnOnce(std::io::Error) -> Self {
        move |source| Self::Write { path: path.into(), source }
    }
}
