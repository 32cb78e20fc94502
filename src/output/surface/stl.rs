//! Binary STL.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use rayon::prelude::*;

use super::{area_vector, layers, length, triangles};
use crate::segment::Mask;
use crate::volume::Grid;

/// 3D Slicer looks for `SPACE=` in the header, and takes LPS where there is none.
const HEADER: &str = "isofront surface, millimetres, SPACE=LPS";
const HEADER_BYTES: usize = 80;
const TRIANGLE_BYTES: usize = 50;
/// What a thread gathers before it writes.
const BLOCK_BYTES: usize = 4096 * TRIANGLE_BYTES;

/// Writes the mask's surface in LPS millimetres. Viewers lay a scan with no orientation along LPS too.
pub fn write_stl(out: &File, mask: &Mask, grid: &Grid) -> io::Result<()> {
    let to_world = grid.affine.map_or(grid.placement(), |affine| affine.swap_lps_and_ras());
    let order = if to_world.determinant() < 0.0 { [0, 2, 1] } else { [0, 1, 2] };
    let count_in = |layer| {
        let mut count = 0_u64;
        triangles(mask, layer, |_, _| count += 1);
        count
    };
    // Counting first gives each layer its place in the file, so no layer has to be held whole.
    let counts: Vec<_> = layers(mask).into_par_iter().map(count_in).collect();
    let total = u32::try_from(counts.iter().sum::<u64>())
        .map_err(|_| io::Error::other("the surface has more triangles than STL can count"))?;
    let head = [format!("{HEADER:HEADER_BYTES$}").as_bytes(), &total.to_le_bytes()].concat();
    out.write_all_at(&head, 0)?;

    layers(mask).into_par_iter().enumerate().try_for_each(|(index, layer)| {
        let mut place = head.len() as u64 + counts[..index].iter().sum::<u64>() * TRIANGLE_BYTES as u64;
        let (mut block, mut written) = (Vec::with_capacity(BLOCK_BYTES), Ok(()));
        triangles(mask, layer, |_, triangle| {
            let [a, b, c] = order.map(|corner| to_world.apply(triangle[corner]));
            let outward = area_vector([a, b, c]);
            let normal = outward.map(|part| part / length(outward).max(f64::MIN_POSITIVE));
            let numbers = [normal, a, b, c].map(|point| point.map(|number| number as f32));
            block.extend_from_slice(bytemuck::bytes_of(&numbers));
            block.extend([0, 0]);
            if block.len() == BLOCK_BYTES {
                written =
                    std::mem::replace(&mut written, Ok(())).and_then(|()| out.write_all_at(&block, place));
                place += BLOCK_BYTES as u64;
                block.clear();
            }
        });
        written.and_then(|()| out.write_all_at(&block, place))
    })
}
