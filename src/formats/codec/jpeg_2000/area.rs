//! Rectangles. All grids of JPEG 2000 start at 0, wherever the image does (B.2 to B.7).

use std::array::from_fn;
use std::ops::Range;

/// Along x and y.
pub(super) type Pair = [usize; 2];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Area {
    pub start: Pair,
    pub end: Pair,
}

impl Area {
    pub fn along(self, axis: usize) -> Range<usize> {
        self.start[axis]..self.end[axis]
    }

    pub fn width(self) -> usize {
        self.along(0).len()
    }

    pub fn height(self) -> usize {
        self.along(1).len()
    }

    pub fn count(self) -> usize {
        self.width() * self.height()
    }

    pub fn is_empty(self) -> bool {
        self.count() == 0
    }

    /// Row by row.
    pub fn places(self) -> impl Iterator<Item = Pair> {
        self.along(1).flat_map(move |y| self.along(0).map(move |x| [x, y]))
    }

    pub fn mapped(self, map: impl Fn(usize, usize) -> usize) -> Self {
        let [start, end] = [self.start, self.end].map(|corner| from_fn(|axis| map(axis, corner[axis])));
        Self { start, end }
    }

    /// On a grid that keeps one place in every `steps`.
    pub fn shrunk(self, steps: Pair) -> Self {
        self.mapped(|axis, at| at.div_ceil(steps[axis]))
    }

    /// On the grid of the even (0) or odd (1) places along each axis.
    pub fn half(self, parity: Pair) -> Self {
        self.mapped(|axis, at| (at + 1 - parity[axis]) / 2)
    }

    /// The indices of the cells of `size` that this touches.
    pub fn cells(self, size: Pair) -> Self {
        let start = from_fn(|axis| self.start[axis] / size[axis]);
        Self { start, end: if self.is_empty() { start } else { self.shrunk(size).end } }
    }

    /// The part of this in one of those cells.
    pub fn in_cell(self, index: Pair, size: Pair) -> Self {
        self.mapped(|axis, at| at.clamp(index[axis] * size[axis], (index[axis] + 1) * size[axis]))
    }
}
