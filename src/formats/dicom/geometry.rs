//! Ordering a series' slices, and finding the one grid they lie on.

use std::array::from_fn;

use super::slice::Slice;
use crate::formats::Selection;
use crate::formats::problem::{Parsed, refuse};
use crate::volume::{Affine, Grid};

/// Direction cosines and pixel sizes are decimal strings, rounded differently from slice to slice.
const ROUNDING: f64 = 1e-3;
/// Slices this close, in pixels, lie at the same position.
const SAME_POSITION: f64 = 0.005;
/// How far a slice may lie from its place on the grid: in pixels within its plane, and in gaps across it.
/// That is more than rounding to 0.1 mm does, and less than one missing slice does.
const LEEWAY: [f64; 3] = [0.5, 0.5, 0.15];

/// The slices of the selected frame in order, and their grid.
pub(super) fn arrange(
    slices: Vec<Slice>,
    selection: &Selection,
    notes: &mut Vec<String>,
) -> Parsed<(Vec<Slice>, Grid)> {
    require_alike(&slices)?;
    let kind = slices[0].pixels.kind;
    let Some(place) = slices[0].place else {
        let slices = order_unplaced(slices, selection)?;
        notes.push("the DICOM images have no positions, so they are in stored order".into());
        let gap = if slices.len() == 1 { Some(lone_thickness(&slices[0])) } else { slices[0].stated_gap };
        let spacing = slices[0].pixel_size.zip(gap).map(|([x, y], z)| [x, y, z]);
        let grid = Grid { spacing, ..Grid::new([kind.width, kind.height, slices.len()]) };
        return Ok((slices, grid));
    };
    let to_local = place.inverse().expect("the directions were checked to be square to one another");
    let local = |slice: &Slice| to_local.apply(slice.place.unwrap_or(place).column(3));
    let pixel_size = slices[0].pixel_size;
    let [x, y] = pixel_size.filter(|size| size.iter().all(|&step| step > 0.0)).unwrap_or([1.0; 2]);
    let slices = order_placed(slices, |slice| local(slice)[2], SAME_POSITION * x.min(y), selection)?;

    let shape = [kind.width, kind.height, slices.len()];
    let (first, last) = (local(&slices[0]), local(&slices[slices.len() - 1]));
    let step = match slices.len() {
        1 => [0.0, 0.0, lone_thickness(&slices[0])],
        count => from_fn(|axis| (last[axis] - first[axis]) / (count - 1) as f64),
    };
    let positions: Vec<[f64; 3]> = slices.iter().map(local).collect();
    require_even(&slices, &positions, step, [x, y, step[2]])?;
    let tilt = step[0].hypot(step[1]).atan2(step[2]).to_degrees();
    if tilt > 0.5 {
        notes.push(format!("the slices are tilted by {tilt:.1} degrees; the shear is kept in the affine"));
    }
    let Some([x, y]) = pixel_size else { return Ok((slices, Grid::new(shape))) };
    let origin = place.apply(first);
    let next = place.apply(from_fn(|axis| first[axis] + step[axis] / step[2]));
    let unit_steps = [place.column(0), place.column(1), from_fn(|axis| next[axis] - origin[axis])];
    let grid =
        Grid::spaced(shape, [x, y, step[2]], Affine::from_columns(unit_steps, origin).swap_lps_and_ras());
    Ok((slices, grid))
}

fn lone_thickness(slice: &Slice) -> f64 {
    slice.thickness.filter(|&thickness| thickness > 0.0).or(slice.stated_gap).unwrap_or(1.0)
}

fn require_alike(slices: &[Slice]) -> Parsed<()> {
    let first = &slices[0];
    let directions = |slice: &Slice| slice.place.map(|place| [place.column(0), place.column(1)].concat());
    let differ = |ours: &[f64], theirs: &[f64], scale: f64| {
        ours.iter().zip(theirs).any(|(ours, theirs)| (ours - theirs).abs() > ROUNDING * scale.abs())
    };
    let size = first.pixel_size.unwrap_or_default();
    for other in slices {
        let (ours, theirs) = (first.pixels.kind, other.pixels.kind);
        let difference = match (directions(first), directions(other)) {
            (Some(ours), Some(theirs)) if differ(&ours, &theirs, 1.0) => "orientation",
            (Some(_), None) | (None, Some(_)) => "whether they have a position",
            _ if (ours.width, ours.height, ours.samples) != (theirs.width, theirs.height, theirs.samples) => {
                "size"
            }
            _ if differ(&size, &other.pixel_size.unwrap_or_default(), size[0]) => "pixel spacing",
            _ => continue,
        };
        refuse!(
            "its slices differ in {difference} ({} and {}); put the slices of one volume in a folder of their own",
            first.name(),
            other.name()
        );
    }
    Ok(())
}

/// By `height` along the normal. Where every position repeats equally often, the repeats are frames.
fn order_placed(
    mut slices: Vec<Slice>,
    height: impl Fn(&Slice) -> f64,
    same_within: f64,
    selection: &Selection,
) -> Parsed<Vec<Slice>> {
    slices.sort_by(|a, b| height(a).total_cmp(&height(b)));
    let mut positions: Vec<&mut [Slice]> =
        slices.chunk_by_mut(|a, b| height(b) - height(a) < same_within).collect();
    for repeats in &mut positions {
        repeats.sort_by(|a, b| (a.time, a.frame).partial_cmp(&(b.time, b.frame)).expect("times are finite"));
        let is_copy =
            |a: &Slice, b: &Slice| (&a.instance_uid, a.time, a.frame) == (&b.instance_uid, b.time, b.frame);
        if let Some([a, b]) = repeats.array_windows().find(|[a, b]| is_copy(a, b)) {
            refuse!("{} and {} are copies of one image; remove one", a.name(), b.name());
        }
    }
    let frames = positions[0].len();
    if let Some(odd) = positions.iter().find(|repeats| repeats.len() != frames) {
        refuse!(
            "its positions repeat unevenly: {frames} at that of {} and {} at that of {}; \
             put the slices of one volume in a folder of their own",
            positions[0][frames - 1].name(),
            odd.len(),
            odd[odd.len() - 1].name()
        );
    }
    Ok(slices.into_iter().skip(selection.frame_among(frames)?).step_by(frames).collect())
}

fn order_unplaced(mut slices: Vec<Slice>, selection: &Selection) -> Parsed<Vec<Slice>> {
    slices.sort_by(|a, b| a.instance_number.partial_cmp(&b.instance_number).expect("numbers are finite"));
    for [a, b] in slices.array_windows().filter(|[a, b]| a.pixels.path != b.pixels.path) {
        let follows = a.instance_number.zip(b.instance_number).is_some_and(|(a, b)| b == a + 1.0);
        if !follows || a.frame > 0 || b.pixels.frame_count() > 1 {
            refuse!(
                "{} and {} have no positions and are not consecutively numbered slices, so their order is unknown; \
                 name one file, or convert the series to NIfTI",
                a.name(),
                b.name()
            );
        }
    }
    let frames = if slices[0].is_cine { slices.len() } else { 1 };
    Ok(slices.into_iter().skip(selection.frame_among(frames)?).step_by(frames).collect())
}

/// `positions` and `step` are in millimetres along a row, down a column and along the normal.
fn require_even(slices: &[Slice], positions: &[[f64; 3]], step: [f64; 3], spacing: [f64; 3]) -> Parsed<()> {
    let stray_along = |axis: usize| {
        let error = |at: usize| positions[at][axis] - positions[0][axis] - at as f64 * step[axis];
        (0..slices.len()).find(|&at| error(at).abs() > LEEWAY[axis] * spacing[axis])
    };
    if stray_along(2).is_some() {
        let gap = |at: usize| positions[at][2] - positions[at - 1][2];
        let mut by_gap: Vec<usize> = (1..slices.len()).collect();
        by_gap.sort_by(|&a, &b| gap(a).total_cmp(&gap(b)));
        let [least, most] = [by_gap[0], by_gap[by_gap.len() - 1]].map(|at| {
            format!("{:.3} mm between {} and {}", gap(at), slices[at - 1].name(), slices[at].name())
        });
        refuse!(
            "its slices have uneven gaps: {least}, and {most}; add any missing files, or resample it with dcm2niix"
        );
    }
    if let Some(at) = stray_along(0).or(stray_along(1)) {
        refuse!(
            "its slices do not lie on one line: {} is shifted within its plane; resample the series",
            slices[at].name()
        );
    }
    Ok(())
}
