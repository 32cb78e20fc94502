//! The coding passes of a block (annex D).
//!
//! A pass goes through stripes of four rows, column by column. One word holds a flag for each coefficient in a
//! cell, eight columns of a stripe, and for those around it. So a pass finds all that it must visit with a few
//! bit operations, and takes them from the lowest bit up:
//!
//! ```text
//! 0    6  12  ..  48   54
//!    +---------------+
//! 1  | 7  13  ..  49 | 55
//! :  | :   :       : |  :
//! 4  |10  16  ..  52 | 58
//!    +---------------+
//! 5   11  17  ..  53   59
//! ```

use fearless_simd::{Level, dispatch};

use super::area::Pair;
use super::arithmetic::{Arithmetic, Estimate};
use super::bits::PlainBits;
use super::coding::{Pass, Style};
use super::contexts::{self, Contexts, FIRST_REFINEMENT, NEIGHBOURS, RUN, UNIFORM};
use super::packet::Block;

const CELL_WIDTH: usize = 8;
const CELL_HEIGHT: usize = 4;
const COLUMN_BITS: usize = CELL_HEIGHT + 2;
/// The bit of a cell's first coefficient, and how far any coefficient is from its first neighbour.
const FIRST: usize = COLUMN_BITS + 1;
/// The top row of a cell itself.
const TOP_ROW: u64 = 0x0410_4104_1041 << FIRST;
/// The neighbours that a pass comes to after a coefficient.
const LATER_NEIGHBOURS: u64 = NEIGHBOURS >> FIRST << FIRST;
/// A magnitude must fit an `i32`, with one bit after the point.
const MOST_PLANES: usize = 30;

#[derive(Clone, Copy, Default)]
struct Cell {
    /// Coefficients of this cell that lie in the block.
    inside: u64,
    /// Those known not to be 0, here and around.
    significant: u64,
    /// Here and around.
    negative: u64,
    /// Those that this plane's propagation pass has seen.
    visited: u64,
    refined: u64,
}

/// Twice the middle of the range that each magnitude is known to lie in, by its bit in the cell.
type Magnitudes = [u32; 64];

/// Its buffers serve one block after another.
#[derive(Default)]
pub(super) struct BlockDecoder {
    /// Row by row, with a spare cell on every side.
    cells: Vec<Cell>,
    magnitudes: Vec<Magnitudes>,
    cells_across: usize,
    /// Whether a stripe is coded without a look at the next.
    is_causal: bool,
}

impl BlockDecoder {
    pub fn decode(&mut self, block: &Block, band_planes: usize, high_pass: Pair, style: Style) -> Option<()> {
        let planes = band_planes.checked_sub(block.blank_planes)?;
        if planes > MOST_PLANES || block.passes + 2 > 3 * planes {
            return None;
        }
        self.clear(block.area.width(), block.area.height());
        self.is_causal = style.is_causal();
        // Not for vectors, but for the bit instructions that come with them.
        dispatch!(Level::new(), _ => self.run_passes(block, planes, Contexts::of(high_pass), style))
    }

    /// Gives `out` one row of the block, each from twice its magnitude and whether it is negative.
    #[inline]
    pub fn copy_row<T>(&self, y: usize, out: &mut [T], convert: impl Fn(u32, bool) -> T) {
        for (index, out) in (self.first_cell(y)..).zip(out.chunks_mut(CELL_WIDTH)) {
            let (negative, magnitudes) = (self.cells[index].negative, &self.magnitudes[index]);
            for (column, out) in out.iter_mut().enumerate() {
                let bit = FIRST + column * COLUMN_BITS + y % CELL_HEIGHT;
                *out = convert(magnitudes[bit % 64], negative >> bit & 1 == 1);
            }
        }
    }

    fn first_cell(&self, y: usize) -> usize {
        (y / CELL_HEIGHT + 1) * self.cells_across + 1
    }

    fn clear(&mut self, width: usize, height: usize) {
        self.cells_across = width.div_ceil(CELL_WIDTH) + 2;
        let count = self.cells_across * (height.div_ceil(CELL_HEIGHT) + 2);
        self.cells.clear();
        self.cells.resize(count, Cell::default());
        self.magnitudes.clear();
        self.magnitudes.resize(count, [0; _]);
        for y in 0..height {
            for (index, x) in (self.first_cell(y)..).zip((0..width).step_by(CELL_WIDTH)) {
                let columns_beyond = (x + CELL_WIDTH).saturating_sub(width);
                let top_row = TOP_ROW & TOP_ROW >> (columns_beyond * COLUMN_BITS);
                self.cells[index].inside |= top_row << (y % CELL_HEIGHT);
            }
        }
    }

    #[inline(always)]
    fn run_passes(&mut self, block: &Block, planes: usize, contexts: &Contexts, style: Style) -> Option<()> {
        let mut estimates = contexts::first_estimates();
        let mut segments = block.segments.iter();
        let (mut arithmetic, mut plain) = (Arithmetic::new(&[]), PlainBits::new(&[]));
        for pass in 0..block.passes {
            if style.starts_segment(pass) {
                let bytes = segments.next()?;
                (arithmetic, plain) = (Arithmetic::new(bytes), PlainBits::new(bytes));
            }
            let half = 1 << (planes - 1 - pass.div_ceil(3));
            let mut coded = Coded { arithmetic, estimates: &mut estimates, contexts };
            match (Pass::at(pass), style.bypasses(pass)) {
                (Pass::Propagation, false) => self.propagate(&mut coded, half),
                (Pass::Propagation, true) => self.propagate(&mut plain, half),
                (Pass::Refinement, false) => self.refine(&mut coded, half),
                (Pass::Refinement, true) => self.refine(&mut plain, half),
                (Pass::Cleanup, _) => {
                    self.clean_up(&mut coded, half);
                    if style.has_check_symbols() && coded.number(4) != 0b1010 {
                        return None;
                    }
                }
            }
            arithmetic = coded.arithmetic;
            if style.resets_estimates() {
                estimates = contexts::first_estimates();
            }
        }
        Some(())
    }

    /// D.3.1: coefficients beside a significant one. `half` is half this plane's bit, as magnitudes count.
    #[inline(always)]
    fn propagate(&mut self, source: &mut impl Source, half: u32) {
        for index in 0..self.cells.len() {
            let mut cell = self.cells[index];
            let magnitudes = &mut self.magnitudes[index];
            let open = cell.inside & !cell.significant;
            let mut waiting = open & beside(cell.significant);
            while waiting != 0 {
                let bit = take_lowest(&mut waiting);
                cell.visited |= 1 << bit;
                if source.is_significant(cell.significant >> (bit - FIRST)) {
                    waiting |= open & LATER_NEIGHBOURS << (bit - FIRST);
                    cell.turn_significant(bit, source);
                    magnitudes[bit] = 3 * half;
                }
            }
            self.publish(index, cell);
        }
    }

    /// D.3.3: one more bit of those that were significant before this plane.
    #[inline(always)]
    fn refine(&mut self, source: &mut impl Source, half: u32) {
        for (cell, magnitudes) in self.cells.iter_mut().zip(&mut self.magnitudes) {
            let due = cell.inside & cell.significant & !cell.visited;
            let (again, first_in_company) = (cell.refined, beside(cell.significant) & !cell.refined);
            let mut waiting = due;
            while waiting != 0 {
                let bit = take_lowest(&mut waiting);
                let kind = 2 * (again >> bit & 1) + (first_in_company >> bit & 1);
                let is_upper = source.decide(FIRST_REFINEMENT + kind as usize);
                magnitudes[bit] = magnitudes[bit] - half + 2 * half * u32::from(is_upper);
            }
            cell.refined = due;
        }
    }

    /// D.3.4: all the rest. A whole column with nothing significant around it takes one decision.
    #[inline(always)]
    fn clean_up(&mut self, source: &mut Coded, half: u32) {
        const COLUMN: u64 = (1 << CELL_HEIGHT) - 1;
        const AROUND_COLUMN: u64 = (1 << (3 * COLUMN_BITS)) - 1;
        for index in 0..self.cells.len() {
            let mut cell = self.cells[index];
            let magnitudes = &mut self.magnitudes[index];
            let mut waiting = cell.inside & !cell.significant & !cell.visited;
            while waiting != 0 {
                let mut bit = waiting.trailing_zeros() as usize;
                let around = cell.significant >> (bit - FIRST);
                if (around & AROUND_COLUMN) | (!waiting >> bit & COLUMN) == 0 {
                    if !source.decide(RUN) {
                        waiting ^= COLUMN << bit;
                        continue;
                    }
                    bit += source.number(2);
                    waiting &= !1 << bit;
                } else {
                    waiting &= waiting - 1;
                    if !source.is_significant(around) {
                        continue;
                    }
                }
                cell.turn_significant(bit, source);
                magnitudes[bit % 64] = 3 * half;
            }
            cell.visited = 0;
            self.publish(index, cell);
        }
    }

    /// Stores a cell, and copies its edges to the cells around it.
    #[inline(always)]
    fn publish(&mut self, index: usize, cell: Cell) {
        const WIDTH_BITS: usize = CELL_WIDTH * COLUMN_BITS;
        if std::mem::replace(&mut self.cells[index], cell).significant == cell.significant {
            return;
        }
        let own = [cell.significant & cell.inside, cell.negative & cell.inside];
        let top_row = if self.is_causal { 0 } else { TOP_ROW };
        let rows = [
            (index - self.cells_across, own.map(|flags| (flags & top_row) << CELL_HEIGHT)),
            (index, own),
            (index + self.cells_across, own.map(|flags| flags >> CELL_HEIGHT & TOP_ROW >> 1)),
        ];
        for (middle, [significant, negative]) in rows {
            let shifts = [(WIDTH_BITS, 0), (0, 0), (0, WIDTH_BITS)];
            for (other, (up, down)) in self.cells[middle - 1..][..3].iter_mut().zip(shifts) {
                other.significant |= significant << up >> down;
                other.negative |= negative << up >> down;
            }
        }
    }
}

impl Cell {
    #[inline(always)]
    fn turn_significant(&mut self, bit: usize, source: &mut impl Source) {
        let is_negative =
            source.is_negative(self.significant >> (bit - FIRST), self.negative >> (bit - FIRST));
        self.significant |= 1 << bit;
        self.negative |= u64::from(is_negative) << bit;
    }
}

/// The coefficients that have one of `flags` among their eight neighbours.
#[inline(always)]
fn beside(flags: u64) -> u64 {
    let above_or_below = flags << 1 | flags >> 1;
    let column = flags | above_or_below;
    above_or_below | column << COLUMN_BITS | column >> COLUMN_BITS
}

#[inline(always)]
fn take_lowest(flags: &mut u64) -> usize {
    let bit = flags.trailing_zeros();
    *flags &= *flags - 1;
    bit as usize
}

/// Where a pass gets its bits. Flags start at the coefficient's first neighbour.
trait Source {
    fn decide(&mut self, context: usize) -> bool;
    fn is_significant(&mut self, significant: u64) -> bool;
    fn is_negative(&mut self, significant: u64, negative: u64) -> bool;
}

struct Coded<'a, 'b> {
    arithmetic: Arithmetic<'a>,
    estimates: &'b mut [Estimate; contexts::COUNT],
    contexts: &'b Contexts,
}

impl Coded<'_, '_> {
    #[inline(always)]
    fn number(&mut self, bits: u32) -> usize {
        let mut number = 0;
        for _ in 0..bits {
            number = number << 1 | usize::from(self.decide(UNIFORM));
        }
        number
    }
}

impl Source for Coded<'_, '_> {
    #[inline(always)]
    fn decide(&mut self, context: usize) -> bool {
        self.arithmetic.decide(&mut self.estimates[context % contexts::COUNT])
    }

    #[inline(always)]
    fn is_significant(&mut self, significant: u64) -> bool {
        self.decide(self.contexts.significance(significant))
    }

    #[inline(always)]
    fn is_negative(&mut self, significant: u64, negative: u64) -> bool {
        let (context, is_opposite) = self.contexts.sign(significant, negative);
        self.decide(context) != is_opposite
    }
}

impl Source for PlainBits<'_> {
    fn decide(&mut self, _: usize) -> bool {
        self.bit()
    }

    fn is_significant(&mut self, _: u64) -> bool {
        self.bit()
    }

    fn is_negative(&mut self, _: u64, _: u64) -> bool {
        self.bit()
    }
}
