//! The description that ImageJ writes: hyperstack sizes, spacing and units.

use std::array::from_fn;

use super::Calibration;
use super::file::TiffFile;
use super::hyperstack::Hyperstack;
use crate::formats::fields::{Fields, joined};
use crate::formats::problem::{Parsed, Problem};
use crate::formats::units::millimetres_in;
use crate::volume::{Affine, Grid};

/// ImageJ passes over these two keys, and drops them on saving, so they never outlive an edit.
const AFFINE_KEY: &str = "isofront_affine";
const DESCRIPTION_KEY: &str = "isofront_description";

pub(super) struct ImageJ(Fields);

impl ImageJ {
    pub fn of(file: &TiffFile) -> Option<Self> {
        let is_imagej = ["ImageJ=", "SCIFIO="].iter().any(|start| file.description.starts_with(start));
        is_imagej.then(|| Self(Fields::parse(file.description.lines(), "=")))
    }

    /// `None` where the description is that of a single image, as when tools join such files.
    pub fn hyperstack(&self, samples: usize) -> Parsed<Option<Hyperstack>> {
        let size = |name| Ok::<_, Problem>(self.0.number(name)?.unwrap_or(1));
        let (images, mut channels, frames) =
            (self.0.number::<usize>("images")?, size("channels")?, size("frames")?);
        let mut slices = size("slices")?;
        if channels == samples && images == slices.checked_mul(frames) {
            channels = 1;
        }
        if [channels, slices, frames] == [1; 3] {
            slices = images.unwrap_or(1);
        }
        let stack = Hyperstack::new(vec![('C', channels), ('Z', slices), ('T', frames)])?;
        if images.is_some_and(|images| images != stack.plane_count()) {
            return Err(Problem::damaged(
                "its ImageJ channels, slices and frames do not multiply to its images",
            ));
        }
        Ok((stack.plane_count() > 1).then_some(stack))
    }

    pub fn calibration(&self, file: &TiffFile) -> Parsed<Calibration> {
        let [width, height] = file.pixel_size();
        // ImageJ leaves the spacing out where it is 1.
        let steps = [width, height, self.0.number("spacing")?.unwrap_or(1.0)];
        let unit = self.0.text("unit").unwrap_or_default();
        let units = ["xunit", "yunit", "zunit"].map(|key| millimetres_in(self.0.text(key).unwrap_or(unit)));
        let mut calibration = Calibration {
            steps: from_fn(|axis| Some(steps[axis] * units[axis]?)),
            description: self.0.text(DESCRIPTION_KEY).unwrap_or_default().into(),
            ..Calibration::default()
        };
        if units.contains(&None) && steps.iter().any(|&step| step != width) {
            let steps = joined(&steps.map(|step| step as f32), ",");
            calibration.note =
                Some(format!("the file's spacing {steps} has no unit of length; give --spacing"));
        } else if units[2].is_some() && self.0.text("spacing").is_none() && self.0.text("slices").is_some() {
            calibration.note =
                Some(format!("the file gives no slice spacing, which ImageJ takes as 1 {unit}"));
        }
        let rows = self.0.numbers::<f64>(AFFINE_KEY, 12)?;
        calibration.affine = rows.map(|rows| Affine(from_fn(|row| from_fn(|column| rows[4 * row + column]))));
        Ok(calibration)
    }
}

/// The description for a stack on `grid`, and a pixel's width and height in its unit.
pub(super) fn describe(grid: &Grid, description: &str) -> (String, [f64; 2]) {
    let depth = grid.shape[2];
    let mut text = format!("ImageJ=1.11a\nimages={depth}\nslices={depth}\nloop=false\n");
    let mut pixel_size = [1.0; 2];
    if let Some(spacing) = grid.spacing {
        let is_microscopy = spacing.iter().all(|&step| step < 0.05);
        let (unit, per_mm) = if is_microscopy { ("micron", 1000.0) } else { ("mm", 1.0) };
        let [width, height, step] = spacing.map(|step| step * per_mm);
        text += &format!("unit={unit}\nspacing={step}\n");
        pixel_size = [width, height];
    }
    if let Some(affine) = grid.affine {
        text += &format!("{AFFINE_KEY}={}\n", joined(affine.0.as_flattened(), " "));
    }
    if !description.is_empty() {
        text += &format!("{DESCRIPTION_KEY}={description}\n");
    }
    (text, pixel_size)
}
