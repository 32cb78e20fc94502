//! Compressions of one 2D image. Each decoder fills a buffer whose size the container has already given,
//! and refuses a stream that describes another image.

mod bits;
pub(super) mod jpeg;
pub(super) mod jpeg_2000;
mod jpeg_lossless;
mod jpeg_ls;
mod markers;
pub(super) mod packbits;

use super::problem::{Parsed, Problem};

/// The size of an image whose samples are interleaved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Extent {
    pub width: usize,
    pub height: usize,
    pub samples: usize,
}

impl Extent {
    /// The bytes of each sample in a buffer for the whole image.
    fn sample_bytes(self, out: &[u8]) -> usize {
        out.len() / (self.width * self.height * self.samples)
    }

    /// Checks what a stream says of itself against its container.
    pub fn require(self, found: Self, bits: usize, sample_bytes: usize) -> Parsed<()> {
        if found != self || bits > 8 * sample_bytes {
            let Self { width, height, samples } = found;
            return Err(Problem::damaged(format_args!(
                "its compressed image is {width}x{height} with {samples} samples of {bits} bits, unlike its header"
            )));
        }
        Ok(())
    }
}

/// Writes `values` to `out`, which has room for exactly these at some width.
fn store(values: &[i32], out: &mut [u8]) {
    fn store_as<const N: usize>(values: &[i32], out: &mut [u8]) {
        for (out, &value) in out.as_chunks_mut::<N>().0.iter_mut().zip(values) {
            out.copy_from_slice(&i64::from(value).to_le_bytes()[..N]);
        }
    }
    match out.len() / values.len() {
        1 => store_as::<1>(values, out),
        2 => store_as::<2>(values, out),
        4 => store_as::<4>(values, out),
        _ => store_as::<8>(values, out),
    }
}
