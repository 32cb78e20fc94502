//! Binary STL.

use std::io::{self, Seek, SeekFrom, Write};

use rayon::prelude::*;

use super::{area_vector, layers, length, triangles};
use crate::segment::Mask;
use crate::volume::Grid;

/// 3D Slicer looks for `SPACE=` in the header, and takes LPS where there is none.
const HEADER: &str = "isofront surface, millimetres, SPACE=LPS";
const HEADER_BYTES: usize = 80;
const TRIANGLE_BYTES: usize = 50;
const LAYERS_AT_A_TIME: usize = 16;

/// Writes the mask's surface in LPS millimetres. Viewers lay a scan with no orientation along LPS too.
pub fn write_stl(out: &mut (impl Write + Seek), mask: &Mask, grid: &Grid) -> io::Result<()> {
    let to_world = grid.affine.map_or(grid.placement(), |affine| affine.swap_lps_and_ras());
    let order = if to_world.determinant() < 0.0 { [0, 2, 1] } else { [0, 1, 2] };
    let encode = |layer: &usize| {
        let mut bytes = Vec::new();
        triangles(mask, *layer, |_, triangle| {
            let [a, b, c] = order.map(|corner| to_world.apply(triangle[corner]));
            let outward = area_vector([a, b, c]);
            let normal = outward.map(|part| part / length(outward).max(f64::MIN_POSITIVE));
            bytes.extend(
                [normal, a, b, c].as_flattened().iter().flat_map(|&number| (number as f32).to_le_bytes()),
            );
            bytes.extend([0, 0]);
        });
        bytes
    };

    write!(out, "{HEADER:HEADER_BYTES$}\0\0\0\0")?;
    let mut count = 0;
    for some in Vec::from_iter(layers(mask)).chunks(LAYERS_AT_A_TIME) {
        for bytes in some.par_iter().map(encode).collect::<Vec<_>>() {
            count += bytes.len() / TRIANGLE_BYTES;
            out.write_all(&bytes)?;
        }
    }
    let count = u32::try_from(count)
        .map_err(|_| io::Error::other("the surface has more triangles than STL can count"))?;
    out.seek(SeekFrom::Start(HEADER_BYTES as u64))?;
    out.write_all(&count.to_le_bytes())
}
