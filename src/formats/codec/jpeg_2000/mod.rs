//! JPEG 2000 codestreams (ITU-T T.800, whose sections the comments name).
//!
//! An image is cut into tiles. The wavelet splits each component of a tile into resolutions, and those into
//! bands. Bands are cut into blocks, each coded by itself, one bit plane after another. A packet holds one
//! layer, which is some more bits, of the blocks in one precinct of a resolution.

mod area;
mod arithmetic;
mod bits;
mod block;
mod codestream;
mod coding;
mod contexts;
mod packet;
mod progression;
mod tag_tree;
mod tile;
mod wavelet;

use area::Area;
use codestream::{Codestream, Component, Image};

use super::{Extent, store};
use crate::formats::problem::{Parsed, Problem, refuse};

/// The markers SOC and SIZ.
pub(in crate::formats) const CODESTREAM_START: [u8; 4] = [0xff, 0x4f, 0xff, 0x51];
/// The lossy wavelet works in `f32`, and needs a few bits beyond those of the samples.
const MOST_BITS: usize = 20;

pub(in crate::formats) fn decode(stored: &[u8], extent: Extent, out: &mut [u8]) -> Parsed<()> {
    let (found, bits) = inspect(stored)?;
    let sample_bytes = extent.sample_bytes(out);
    extent.require(found, bits, sample_bytes)?;
    if bits > MOST_BITS {
        refuse!("JPEG 2000 of {bits} bits is not read; save it uncompressed");
    }
    let Codestream { image, main_header, tiles, has_end } = Codestream::parse(stored).ok_or_else(invalid)?;
    for (area, coded) in image.tiles().zip(&tiles) {
        let planes =
            tile::decode(area, &image.components, &main_header, coded, has_end).ok_or_else(invalid)?;
        let mut row = vec![0; area.width() * extent.samples];
        for y in area.along(1) {
            for (index, (component, plane)) in image.components.iter().zip(&planes).enumerate() {
                copy_row(plane, component, area, y, row[index..].iter_mut().step_by(extent.samples));
            }
            let first = (y - image.area.start[1]) * extent.width + area.start[0] - image.area.start[0];
            store(&row, &mut out[first * extent.samples * sample_bytes..][..row.len() * sample_bytes]);
        }
    }
    Ok(())
}

/// The image's size and the bits in its deepest sample.
pub(in crate::formats) fn inspect(stored: &[u8]) -> Parsed<(Extent, usize)> {
    let (Image { area, components, .. }, _) = Image::parse(stored).ok_or_else(invalid)?;
    let bits = components.iter().map(|component| component.bits).max().ok_or_else(invalid)?;
    Ok((Extent { width: area.width(), height: area.height(), samples: components.len() }, bits))
}

/// Gives row `y` of a tile its values in one component, whose samples may each cover several pixels.
fn copy_row<'a>(
    plane: &[i32],
    component: &Component,
    tile: Area,
    y: usize,
    out: impl Iterator<Item = &'a mut i32>,
) {
    let own = tile.shrunk(component.steps);
    if own.is_empty() {
        return out.for_each(|out| *out = component.value(0));
    }
    let nearest = |axis: usize, at: usize| (at / component.steps[axis]).saturating_sub(own.start[axis]);
    let row = &plane[nearest(1, y) * own.width()..][..own.width()];
    if component.steps[0] == 1 {
        out.zip(row).for_each(|(out, &sample)| *out = component.value(sample));
    } else {
        out.zip(tile.along(0)).for_each(|(out, x)| *out = component.value(row[nearest(0, x)]));
    }
}

fn invalid() -> Problem {
    Problem::damaged("its JPEG 2000 data cannot be decoded")
}
