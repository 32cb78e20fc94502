//! Which of a NRRD's axes are space, and where they lie.

use std::array::from_fn;
use std::ops::Range;

use crate::formats::Selection;
use crate::formats::fields::Fields;
use crate::formats::problem::{Parsed, Problem, refuse};
use crate::formats::selection::Samples;
use crate::formats::units::millimetres_in;
use crate::volume::{Affine, Grid};

/// The axes of space lie together, with at most one other before them and one after.
pub(super) struct Axes {
    axes: Vec<Axis>,
    space: Range<usize>,
}

#[derive(Clone)]
struct Axis {
    size: usize,
    kind: String,
    /// Empty where the header says `none` or nothing.
    direction: Vec<f64>,
    spacing: Option<f64>,
}

impl Axis {
    /// 3D Slicer's sequences are lists.
    fn holds_frames(&self) -> bool {
        ["time", "list", "domain", ""].contains(&self.kind.as_str())
    }
}

impl Axes {
    pub fn parse(fields: &Fields) -> Parsed<Self> {
        let sizes = fields.sizes("dimension", "sizes")?;
        let count = sizes.len();
        let kinds: Option<Vec<&str>> =
            fields.list("kinds", count, |text| Some(text.split_whitespace().collect()))?;
        let directions = fields.list("space directions", count, vectors)?;
        let spacings = fields.numbers::<f64>("spacings", count)?;
        let axis = |(index, size): (usize, usize)| Axis {
            size,
            kind: kinds
                .as_ref()
                .map(|all| all[index])
                .filter(|&kind| kind != "???" && kind != "none")
                .unwrap_or_default()
                .to_lowercase(),
            direction: directions.as_ref().map(|all| all[index].clone()).unwrap_or_default(),
            spacing: spacings.as_ref().map(|all| all[index]).filter(|step| !step.is_nan()),
        };
        let axes: Vec<Axis> = sizes.into_iter().enumerate().map(axis).collect();
        let is_space = |axis: &Axis| match axis.kind.as_str() {
            "time" => false,
            _ if directions.is_some() => !axis.direction.is_empty(),
            "" => count <= 3 || axis.spacing.is_some(),
            kind => kind == "domain" || kind == "space",
        };
        let first = axes.iter().position(is_space).unwrap_or(count);
        // ITK saves a time series as four domain axes.
        let space = first..first + axes[first..].iter().take(3).take_while(|axis| is_space(axis)).count();
        let is_plain = |axis: &Axis| axis.size == 1 || !is_space(axis) || space.len() == 3;
        if space.is_empty() || first > 1 || count - space.end > 1 || !axes[space.end..].iter().all(is_plain) {
            refuse!(
                "its {count} axes are not x, y and z with at most one other before and one after; \
                 check \"kinds\" in its header, or save the volume you want on its own"
            );
        }
        if axes.iter().any(|axis| axis.kind == "complex") {
            refuse!("holds complex numbers; save their magnitude as a real volume");
        }
        Ok(Self { axes, space })
    }

    pub fn volumes(&self) -> usize {
        self.axes.get(self.space.end).map_or(1, |axis| axis.size)
    }

    /// The sample within each voxel, and the volume.
    pub fn choose(&self, selection: &Selection) -> Parsed<(Samples, usize)> {
        let several = |axis: &&Axis| axis.size > 1;
        let before = self.axes[..self.space.start].first().filter(several);
        let after = self.axes.get(self.space.end).filter(several);
        let frames_first =
            before.is_some_and(|axis| axis.holds_frames() && !after.is_some_and(Axis::holds_frames));
        let frames_last = !frames_first && (before.is_some() || after.is_none_or(Axis::holds_frames));
        let count = before.map_or(1, |axis| axis.size);
        if frames_last {
            let colours = if before.is_some_and(|axis| axis.kind.starts_with("rgb")) { 3 } else { 0 };
            return Ok((selection.sample_among(count, colours)?, selection.frame_among(self.volumes())?));
        }
        let samples = Samples { count, chosen: selection.frame_among(count)?, equal: 1 };
        Ok((samples, selection.channel_among(self.volumes())?))
    }

    /// The grid, and a note if part of the header's geometry could not be used.
    pub fn grid(&self, fields: &Fields) -> Parsed<(Grid, Option<String>)> {
        let axes = &self.axes[self.space.clone()];
        let shape = from_fn(|axis| axes.get(axis).map_or(1, |axis| axis.size));
        if axes[0].direction.is_empty() {
            let units = units(fields, "units", self.space.start)?;
            let steps: [_; 3] =
                from_fn(|at| axes.get(at).map_or(Some(1.0), |axis| Some(axis.spacing? * units[at])));
            let [Some(x), Some(y), Some(z)] = steps else {
                let partial = axes.iter().any(|axis| axis.spacing.is_some());
                return Ok((
                    Grid::new(shape),
                    partial.then(|| "the file's spacing lacks an axis; give --spacing".into()),
                ));
            };
            return Ok((Grid { spacing: Some([x, y, z]), ..Grid::new(shape) }, None));
        }
        let space = fields.text("space").unwrap_or_default().to_lowercase();
        let signs_to_ras = match space.trim_end_matches("-time") {
            "right-anterior-superior" | "ras" | "rast" => Some([1.0, 1.0, 1.0]),
            "left-anterior-superior" | "las" | "last" => Some([-1.0, 1.0, 1.0]),
            "left-posterior-superior" | "lps" | "lpst" => Some([-1.0, -1.0, 1.0]),
            _ => None,
        };
        let units = units(fields, "space units", 0)?;
        // Adding 0 avoids negative zeros.
        let in_ras = |vector: &[f64]| -> [f64; 3] {
            let sign = |part: usize| signs_to_ras.map_or(1.0, |signs: [f64; 3]| signs[part]);
            from_fn(|part| vector.get(part).map_or(0.0, |value| value * units[part] * sign(part) + 0.0))
        };
        let origin = fields.list("space origin", 1, vectors)?.map_or([0.0; 3], |origin| in_ras(&origin[0]));
        let affine = match *axes.iter().map(|axis| in_ras(&axis.direction)).collect::<Vec<_>>() {
            [x, y, z] => Affine::from_columns([x, y, z], origin),
            [x, y] => Affine::from_plane([x, y], 1.0, origin),
            _ => refuse!("has one axis in space, so it is no image"),
        };
        let grid = Grid::placed(shape, affine);
        if signs_to_ras.is_some() {
            return Ok((grid, None));
        }
        let note = "the file's space is not RAS, LAS or LPS, so only its spacing was used";
        Ok((Grid { affine: None, ..grid }, Some(note.into())))
    }
}

/// `(1,0,0) none (0, 1, 0)`, with an empty vector for `none`.
fn vectors(text: &str) -> Option<Vec<Vec<f64>>> {
    let vector = |item: &str| match item.trim().strip_prefix('(')? {
        "" => Some(Vec::new()),
        parts => parts.split(',').map(|part| part.trim().parse().ok()).collect(),
    };
    text.replace("none", "()").split_terminator(')').map(vector).collect()
}

/// Millimetres in each of three quoted units, from the `first` on. With no unit, ITK takes millimetres.
fn units(fields: &Fields, name: &str, first: usize) -> Parsed<[f64; 3]> {
    let mut factors = [1.0; 3];
    let quoted = fields.text(name).unwrap_or_default().split('"').skip(1).step_by(2);
    for (factor, unit) in factors.iter_mut().zip(quoted.skip(first)).filter(|(_, unit)| !unit.is_empty()) {
        *factor = millimetres_in(unit).ok_or_else(|| {
            Problem(format!("its unit {unit:?} is no known length; correct \"{name}\" in its header"))
        })?;
    }
    Ok(factors)
}
