//! Which estimate decodes a bit, by the coefficient's eight neighbours (D.3).
//!
//! Neighbours come as the low bits of a word with six bits to a column:
//!
//! ```text
//! 0   6  12
//! 1   7  13
//! 2   8  14
//! ```

use std::array::from_fn;
use std::sync::LazyLock;

use super::area::Pair;
use super::arithmetic::Estimate;

/// Contexts 0 to 8 are for significance.
const FIRST_SIGN: u8 = 9;
/// For a first refinement without and with a significant neighbour, then for later ones.
pub(super) const FIRST_REFINEMENT: usize = 14;
pub(super) const RUN: usize = 17;
pub(super) const UNIFORM: usize = 18;
/// More than the 19 in use, so that a mask can stand in for a bounds check.
pub(super) const COUNT: usize = 32;

const ACROSS: u64 = 1 << 1 | 1 << 13;
const DOWN: u64 = 1 << 6 | 1 << 8;
const DIAGONAL: u64 = 1 | 1 << 2 | 1 << 12 | 1 << 14;
pub(super) const NEIGHBOURS: u64 = ACROSS | DOWN | DIAGONAL;

/// Table D.7.
pub(super) fn first_estimates() -> [Estimate; COUNT] {
    from_fn(|context| {
        Estimate::in_state(match context {
            0 => 4,
            RUN => 3,
            UNIFORM => 46,
            _ => 0,
        })
    })
}

/// The contexts of one kind of band, by [`folded`] neighbours.
pub(super) struct Contexts {
    significance: [u8; 512],
    /// Twice the context, plus 1 if the decision is the sign's opposite.
    sign: [u8; 512],
}

/// Moves the third column into the gaps of the first two.
#[inline(always)]
fn folded(neighbours: u64) -> usize {
    (neighbours | neighbours >> 9) as usize % 512
}

/// The four nearest neighbours, each with its sign in the next bit.
#[inline(always)]
fn with_signs(significant: u64, negative: u64) -> u64 {
    significant & (ACROSS | DOWN) | (negative & (ACROSS | DOWN)) << 1
}

impl Contexts {
    /// For a band that is high-pass (1) or low-pass (0) along each axis.
    pub fn of(high_pass: Pair) -> &'static Self {
        static ALL: LazyLock<[[Contexts; 2]; 2]> =
            LazyLock::new(|| from_fn(|x| from_fn(|y| Contexts::new([x, y]))));
        &ALL[high_pass[0]][high_pass[1]]
    }

    fn new(high_pass: Pair) -> Self {
        let subsets =
            |set: u64| std::iter::successors(Some(set), move |last| Some(last.checked_sub(1)? & set));
        let mut contexts = Self { significance: [0; _], sign: [0; _] };
        for significant in subsets(NEIGHBOURS) {
            contexts.significance[folded(significant)] = significance_context(significant, high_pass);
            for negative in subsets(significant & !DIAGONAL) {
                contexts.sign[folded(with_signs(significant, negative))] =
                    sign_context(significant, negative);
            }
        }
        contexts
    }

    #[inline(always)]
    pub fn significance(&self, significant: u64) -> usize {
        self.significance[folded(significant & NEIGHBOURS)].into()
    }

    /// The context, and whether its decision is the sign's opposite.
    #[inline(always)]
    pub fn sign(&self, significant: u64, negative: u64) -> (usize, bool) {
        let entry = self.sign[folded(with_signs(significant, negative))];
        (usize::from(entry / 2), entry % 2 == 1)
    }
}

/// Table D.1.
fn significance_context(significant: u64, high_pass: Pair) -> u8 {
    let [across, down, diagonal] = [ACROSS, DOWN, DIAGONAL].map(|set| (significant & set).count_ones() as u8);
    let (along_edges, over_edges) = if high_pass == [1, 0] { (down, across) } else { (across, down) };
    match (high_pass, along_edges, over_edges, diagonal) {
        ([1, 1], _, _, 0 | 1) => 3 * diagonal + (across + down).min(2),
        ([1, 1], _, _, 2) => 6 + (across + down).min(1),
        ([1, 1], ..) | (_, 2, ..) => 8,
        (_, 1, 0, _) => 5 + diagonal.min(1),
        (_, 1, ..) => 7,
        (_, _, 0, _) => diagonal.min(2),
        _ => 2 + over_edges,
    }
}

/// Tables D.2 and D.3.
fn sign_context(significant: u64, negative: u64) -> u8 {
    let [across, down] = [ACROSS, DOWN]
        .map(|set| (significant & !negative & set).count_ones().cmp(&(negative & set).count_ones()) as i8);
    let lean = 3 * across + down;
    2 * (FIRST_SIGN + lean.unsigned_abs()) + u8::from(lean < 0)
}
