//! From a segmentation to files: volumes, pictures, a surface and the report.

mod destination;
mod measures;
mod picture;
mod report;
mod staged;
mod surface;

pub use destination::{Condition, Destination, REPORT, check_is_folder, is_among, is_own_name};
pub use measures::{Intensity, Measures, measure};
pub use picture::{Canvas, Pictures, describe_size, preview};
use rayon::prelude::*;
pub use report::{DeviceFacts, Memory, Report, ScanFacts, Seconds, Transfers};
pub use staged::{Staged, abandon_unfinished, write_whole};
pub use surface::write_stl;

use crate::Result;
use crate::formats::{self, Format};
use crate::segment::Segmentation;
use crate::volume::{Field, Grid};

/// In the header of a phi that can be taken up again as it is.
pub const PHI_DESCRIPTION: &str = "isofront phi";

/// Something that `--save` can ask for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Output {
    Mask,
    Phi,
    Speed,
    Slices,
    Overview,
    Surface,
}

/// Comes with the overview, where the window is found from the seed.
pub const CANDIDATES: &str = "candidates.png";
/// More labels' candidates than this make a picture too large to look at.
const MOST_CANDIDATE_ROWS: usize = 8;

impl Output {
    /// Its file or folder.
    pub fn name(self, format: Format) -> String {
        let volume = |stem| format!("{stem}.{}", format.extension());
        match self {
            Self::Mask => volume("mask"),
            Self::Phi => volume("phi"),
            Self::Speed => volume("speed"),
            Self::Slices => destination::SLICES.into(),
            Self::Overview => "overview.png".into(),
            Self::Surface => "surface.stl".into(),
        }
    }
}

/// Writes `outputs` side by side. The pictures are drawn over `backdrop`.
pub fn save(
    staged: &Staged,
    outputs: &[Output],
    format: Format,
    result: &Segmentation,
    backdrop: &dyn Field<f32>,
    grid: &Grid,
) -> Result<()> {
    let mask = &result.mask;
    let wants_pictures = outputs.contains(&Output::Slices) || outputs.contains(&Output::Overview);
    let pictures = wants_pictures.then(|| Pictures::new(backdrop, grid, mask));
    let write_png = |name: &str, picture: Canvas| staged.write(name, |file| picture.write_png(file));
    outputs.par_iter().try_for_each(|&output| {
        let name = output.name(format);
        match (output, &pictures) {
            (Output::Mask, _) => staged.write(&name, |file| match mask.labels.last() {
                None | Some(0..0x100) => formats::write::<u8>(file, format, grid, mask, "isofront mask"),
                Some(0x100..0x1_0000) => formats::write::<u16>(file, format, grid, mask, "isofront mask"),
                Some(_) => formats::write::<u32>(file, format, grid, mask, "isofront mask"),
            }),
            (Output::Phi, _) => {
                staged.write(&name, |file| formats::write(file, format, grid, &mask.phi, PHI_DESCRIPTION))
            }
            (Output::Speed, _) => staged
                .write(&name, |file| formats::write(file, format, grid, &*result.speed, "isofront speed")),
            (Output::Surface, _) => staged.write(&name, |file| write_stl(file, mask, grid)),
            (Output::Slices, Some(pictures)) => {
                let slices = pictures.touched_slices();
                slices
                    .into_par_iter()
                    .try_for_each(|z| write_png(&format!("{name}/z{z:04}.png"), pictures.slice(z)))
            }
            (Output::Overview, Some(pictures)) => {
                let rows: Vec<_> = result
                    .candidates
                    .iter()
                    .take(MOST_CANDIDATE_ROWS)
                    .map(|row| pictures.candidates(row))
                    .collect();
                if !rows.is_empty() {
                    write_png(CANDIDATES, Canvas::stacked(&rows))?;
                }
                write_png(
                    &name,
                    pictures.overview(&format!(
                        "{}; {} inside",
                        result.verdict.status,
                        describe_size(result.voxels, grid.voxel_ml())
                    )),
                )
            }
            (Output::Slices | Output::Overview, None) => Ok(()),
        }
    })
}
