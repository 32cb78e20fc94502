//! Writing gzipped NRRD in LPS, as ITK and 3D Slicer do.

use std::fs::File;
use std::io::{self, Write};

use super::TYPES;
use crate::formats::compress::write_gzip;
use crate::formats::fields::joined;
use crate::volume::{Field, Grid, Voxel};

pub(in crate::formats) fn write<T: Voxel>(
    out: &mut File,
    grid: &Grid,
    values: &dyn Field<T>,
    description: &str,
) -> io::Result<()> {
    let (_, spellings) = TYPES.iter().find(|entry| entry.0 == T::TYPE).expect("all types are listed");
    let mut header = format!(
        "NRRD0004\ntype: {}\ndimension: 3\nsizes: {}\nkinds: domain domain domain\n\
         endian: little\nencoding: gzip\n",
        spellings[0],
        joined(&grid.shape, " ")
    );
    if let Some(affine) = grid.affine {
        let lps = affine.swap_lps_and_ras();
        let [x, y, z, origin] = [0, 1, 2, 3].map(|axis| joined(&lps.column(axis), ","));
        header += &format!(
            "space: left-posterior-superior\nspace directions: ({x}) ({y}) ({z})\n\
             space origin: ({origin})\nspace units: \"mm\" \"mm\" \"mm\"\n"
        );
    } else if let Some(spacing) = grid.spacing {
        header += &format!("spacings: {}\nunits: \"mm\" \"mm\" \"mm\"\n", joined(&spacing, " "));
    }
    if !description.is_empty() {
        header += &format!("content: {description}\n");
    }
    out.write_all((header + "\n").as_bytes())?;
    write_gzip(out, &[], values)
}
