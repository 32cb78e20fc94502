//! JPEG 2000, through the Rust port of OpenJPEG.

use jpeg2k::{DecodeParameters, Image};

use super::{Extent, store};
use crate::formats::bytes::ByteOrder;
use crate::formats::problem::{Parsed, Problem};

/// The markers SOC and SIZ.
pub(in crate::formats) const CODESTREAM_START: [u8; 4] = [0xff, 0x4f, 0xff, 0x51];

pub(in crate::formats) fn decode(stored: &[u8], extent: Extent, out: &mut [u8]) -> Parsed<()> {
    let (found, bits) = inspect(stored)?;
    extent.require(found, bits, extent.sample_bytes(out))?;
    let image = Image::from_bytes_with(codestream(stored)?, DecodeParameters::new().strict(true))
        .map_err(|_| invalid())?;
    let planes: Vec<&[i32]> = image.components().iter().map(|component| component.data()).collect();
    let pixels = extent.width * extent.height;
    if planes.len() != extent.samples || planes.iter().any(|plane| plane.len() != pixels) {
        return Err(invalid());
    }
    match planes.as_slice() {
        [grey] => store(grey, out),
        _ => store(
            &(0..pixels).flat_map(|at| planes.iter().map(move |plane| plane[at])).collect::<Vec<_>>(),
            out,
        ),
    }
    Ok(())
}

/// The image's size and the bits in each sample, from SIZ (ITU-T T.800, A.5.1).
/// The decoder would allocate whatever that claims.
pub(in crate::formats) fn inspect(stored: &[u8]) -> Parsed<(Extent, usize)> {
    let start = codestream(stored)?.get(..43).ok_or_else(invalid)?;
    let number = |at: usize, size: usize| ByteOrder::Big.unsigned(&start[at..at + size]) as usize;
    let [width, height] = [8, 12].map(|at| number(at, 4).saturating_sub(number(at + 8, 4)));
    Ok((Extent { width, height, samples: number(40, 2) }, (number(42, 1) & 0x7f) + 1))
}

/// Some writers wrap the codestream in a JP2 file, though DICOM forbids it.
fn codestream(stored: &[u8]) -> Parsed<&[u8]> {
    Ok(&stored[stored.windows(4).position(|bytes| bytes == CODESTREAM_START).ok_or_else(invalid)?..])
}

fn invalid() -> Problem {
    Problem::damaged("its JPEG 2000 data cannot be decoded")
}
