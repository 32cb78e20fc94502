//! JPEG 2000 codestreams.

use hayro_jpeg2000::{DecodeSettings, DecoderContext, Image};

use super::{Extent, store};
use crate::formats::bytes::ByteOrder;
use crate::formats::problem::{Parsed, Problem, refuse};

/// The markers SOC and SIZ.
pub(in crate::formats) const CODESTREAM_START: [u8; 4] = [0xff, 0x4f, 0xff, 0x51];
/// Where SIZ has the first component's depth, less 1, under a bit that says whether it is signed.
const DEPTH_AT: usize = 42;
/// The decoder works in `f32`, and the wavelet needs a few bits beyond those of the samples.
const MOST_EXACT_BITS: usize = 20;

pub(in crate::formats) fn decode(stored: &[u8], extent: Extent, out: &mut [u8]) -> Parsed<()> {
    let (found, bits) = inspect(stored)?;
    extent.require(found, bits, extent.sample_bytes(out))?;
    if bits > MOST_EXACT_BITS {
        refuse!("JPEG 2000 of {bits} bits is not read; save it uncompressed");
    }
    let stream = codestream(stored)?;
    let settings = DecodeSettings { strict: true, ..DecodeSettings::default() };
    let image = Image::from_codestream(stream, extent.samples as u8, &settings).map_err(|_| invalid())?;
    let mut context = DecoderContext::default();
    let decoded = image.decode(&mut context).map_err(|_| invalid())?;
    let (planes, pixels) = (decoded.components(), extent.width * extent.height);
    if planes.len() != extent.samples || planes.iter().any(|plane| plane.samples().len() != pixels) {
        return Err(invalid());
    }
    // The decoder shifts signed samples up as it does unsigned ones.
    let shift = i32::from(stream[DEPTH_AT] >> 7) << (bits - 1);
    let mut values = vec![0; pixels * extent.samples];
    for (index, plane) in planes.iter().enumerate() {
        for (pixel, sample) in values.chunks_exact_mut(extent.samples).zip(plane.samples()) {
            pixel[index] = ((sample + 0.5) as i32).clamp(0, (1 << bits) - 1) - shift;
        }
    }
    store(&values, out);
    Ok(())
}

/// The image's size and the bits in each sample, from SIZ (ITU-T T.800, A.5.1).
/// The decoder would allocate whatever that claims.
pub(in crate::formats) fn inspect(stored: &[u8]) -> Parsed<(Extent, usize)> {
    let start = codestream(stored)?.get(..=DEPTH_AT).ok_or_else(invalid)?;
    let number = |at: usize, size: usize| ByteOrder::Big.unsigned(&start[at..at + size]) as usize;
    let [width, height] = [8, 12].map(|at| number(at, 4).saturating_sub(number(at + 8, 4)));
    Ok((Extent { width, height, samples: number(40, 2) }, (number(DEPTH_AT, 1) & 0x7f) + 1))
}

/// Some writers wrap the codestream in a JP2 file, though DICOM forbids it.
fn codestream(stored: &[u8]) -> Parsed<&[u8]> {
    Ok(&stored[stored.windows(4).position(|bytes| bytes == CODESTREAM_START).ok_or_else(invalid)?..])
}

fn invalid() -> Problem {
    Problem::damaged("its JPEG 2000 data cannot be decoded")
}
