//! One plane with its outlines, rulers and sides.

use super::canvas::{ACCENT, Canvas, DIM, GLYPH, WHITE, label_colour};
use super::view::{Direction, View};
use crate::volume::Region;

const AXIS_NAMES: [&str; 3] = ["x", "y", "z"];
/// Room around the plane for the rulers and letters.
const LEFT: usize = 46;
const TOP: usize = 26;
const RIGHT: usize = 18;
const BOTTOM: usize = 32;
/// Pixels between numbered ticks, at least.
const TICK_GAP: usize = 44;
const LEAST_WIDTH: usize = 200;

/// A plane's voxels, x fastest.
pub struct Plane {
    pub region: Region,
    pub greys: Vec<u8>,
    /// The colour of each voxel's label; 0 outside.
    pub colours: Vec<u8>,
}

pub fn draw(view: &View, plane: &Plane) -> Canvas {
    let (width, height) = (view.horizontal.indices.len(), view.vertical.indices.len());
    let mut canvas = Canvas::new((LEFT + width + RIGHT).max(LEAST_WIDTH), TOP + height + BOTTOM);
    draw_voxels(&mut canvas, view, plane);

    let title = format!("{}={}", AXIS_NAMES[view.across], plane.region.start[view.across]);
    canvas.text([4, 4], &title, 2, WHITE);
    for (pixel, index) in ticks(&view.horizontal) {
        let number = index.to_string();
        canvas.rectangle([LEFT + pixel, TOP + height + 1], [1, 4], DIM);
        canvas.text([LEFT + pixel - number.len() * GLYPH / 2, TOP + height + 7], &number, 1, DIM);
    }
    for (pixel, index) in ticks(&view.vertical) {
        let number = index.to_string();
        canvas.rectangle([LEFT - 5, TOP + pixel], [4, 1], DIM);
        canvas.text([(LEFT - 6).saturating_sub(number.len() * GLYPH), TOP + pixel - 3], &number, 1, DIM);
    }
    canvas.text([LEFT + width + 5, TOP + height + 19], AXIS_NAMES[view.horizontal.axis], 1, WHITE);
    canvas.text([1, TOP], AXIS_NAMES[view.vertical.axis], 1, WHITE);
    if let (Some([left, right]), Some([top, bottom])) = (view.horizontal.sides, view.vertical.sides) {
        let (middle, level) =
            ((LEFT + width / 2 - 4).max(2 * GLYPH * title.len() + 8), TOP + (height / 2).max(2 * GLYPH) - 4);
        canvas.text([1, level], left, 1, ACCENT);
        canvas.text([LEFT + width + 5, level], right, 1, ACCENT);
        canvas.text([middle, TOP - 12], top, 1, ACCENT);
        canvas.text([middle, TOP + height + 19], bottom, 1, ACCENT);
    }
    canvas
}

/// Points at the voxel `at` from four sides, leaving it in sight.
pub fn mark(canvas: &mut Canvas, view: &View, at: [usize; 3]) {
    let middle = |direction: &Direction| middle_of(direction, at[direction.axis]);
    let (x, y) = (LEFT + middle(&view.horizontal), TOP + middle(&view.vertical));
    for (corner, size) in
        [([x - 16, y], [11, 1]), ([x + 6, y], [11, 1]), ([x, y - 16], [1, 11]), ([x, y + 6], [1, 11])]
    {
        canvas.rectangle(corner, size, label_colour(0));
    }
}

/// The scan in grey, and in colour each pixel of a label that borders on anything else.
fn draw_voxels(canvas: &mut Canvas, view: &View, plane: &Plane) {
    let [columns, rows] = [&view.horizontal, &view.vertical].map(|direction| {
        let stride: usize = plane.region.shape()[..direction.axis].iter().product();
        let offset = |index: &usize| (index - plane.region.start[direction.axis]) * stride;
        direction.indices.iter().map(offset).collect::<Vec<_>>()
    });
    let width = columns.len();
    let pixels_of = |voxels: &[u8], row: usize, out: &mut [u8]| {
        out.iter_mut().zip(&columns).for_each(|(out, column)| *out = voxels[row + column]);
    };
    // The rows above, here and below, each with a pixel of outside at both ends.
    let [mut above, mut here, mut below] = [(); 3].map(|()| vec![0; width + 2]);
    let mut greys = vec![0; width];
    pixels_of(&plane.colours, rows[0], &mut here[1..]);
    for (y, &row) in rows.iter().enumerate() {
        if y == 0 || rows[y - 1] != row {
            pixels_of(&plane.greys, row, &mut greys);
        }
        match rows.get(y + 1) {
            Some(&next) if next == row => below.copy_from_slice(&here),
            Some(&next) => pixels_of(&plane.colours, next, &mut below[1..]),
            None => below.fill(0),
        }
        outline_row([&above, &here, &below], &greys, view.is_bold, &mut canvas.row(TOP + y)[LEFT..][..width]);
        (above, here, below) = (here, below, above);
    }
}

// A function by itself, so that the compiler knows the rows apart and vectorises it.
#[inline(never)]
fn outline_row([above, here, below]: [&[u8]; 3], greys: &[u8], is_bold: bool, out: &mut [u8]) {
    let outer = if is_bold { u8::MAX } else { 0 };
    let width = out.len();
    let (up, down, greys) = (&above[1..][..width], &below[1..][..width], &greys[..width]);
    let (left, middle, right) = (&here[..width], &here[1..][..width], &here[2..][..width]);
    for x in 0..width {
        let (colour, grey) = (middle[x], greys[x]);
        let differences = (up[x] ^ colour) | (down[x] ^ colour) | (left[x] ^ colour) | (right[x] ^ colour);
        let colour = if colour == 0 { up[x].max(down[x]).max(left[x]).max(right[x]) & outer } else { colour };
        out[x] = if colour.min(differences) != 0 { colour } else { grey };
    }
}

/// Round indices, and the pixel at the middle of each.
fn ticks(direction: &Direction) -> impl Iterator<Item = (usize, usize)> {
    let (first, last) = (direction.indices[0], direction.indices[direction.indices.len() - 1]);
    let least = (TICK_GAP * (first.abs_diff(last) + 1)).div_ceil(direction.indices.len());
    let round_steps = (0..10).flat_map(|power| [1, 2, 5].map(|digit| digit * 10_usize.pow(power)));
    let step = round_steps.into_iter().find(|&step| step >= least).unwrap_or(least);
    (first.min(last).next_multiple_of(step)..=first.max(last))
        .step_by(step)
        .map(|index| (middle_of(direction, index), index))
}

fn middle_of(direction: &Direction, index: usize) -> usize {
    let pixels =
        || (0..direction.indices.len()).map(|pixel| (direction.indices[pixel].abs_diff(index), pixel));
    let first = pixels().min().map_or(0, |(_, pixel)| pixel);
    first
        + direction.indices[first..].iter().take_while(|&&shown| shown == direction.indices[first]).count()
            / 2
}
