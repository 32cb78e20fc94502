//! Boxes of voxel indices.

use std::array::from_fn;

/// The voxels from `start` up to, but not including, `end`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Region {
    pub start: [usize; 3],
    pub end: [usize; 3],
}

impl Region {
    pub const EMPTY: Self = Self { start: [0; 3], end: [0; 3] };

    pub fn whole(shape: [usize; 3]) -> Self {
        Self { start: [0; 3], end: shape }
    }

    pub fn voxel(at: [usize; 3]) -> Self {
        Self { start: at, end: at.map(|index| index + 1) }
    }

    #[inline]
    pub fn shape(&self) -> [usize; 3] {
        from_fn(|axis| self.end[axis] - self.start[axis])
    }

    pub fn len(&self) -> usize {
        self.shape().iter().product()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn contains(&self, at: [usize; 3]) -> bool {
        (0..3).all(|axis| (self.start[axis]..self.end[axis]).contains(&at[axis]))
    }

    /// Where `at` lies among this region's values, x fastest.
    #[inline]
    pub fn offset_of(&self, at: [usize; 3]) -> usize {
        let [width, height, _] = self.shape();
        ((at[2] - self.start[2]) * height + at[1] - self.start[1]) * width + at[0] - self.start[0]
    }

    /// The inverse of [`Region::offset_of`].
    pub fn position_of(&self, offset: usize) -> [usize; 3] {
        let [width, height, _] = self.shape();
        let within = [offset % width, offset / width % height, offset / (width * height)];
        from_fn(|axis| self.start[axis] + within[axis])
    }

    pub fn intersection(&self, other: Self) -> Self {
        let start = from_fn(|axis| self.start[axis].max(other.start[axis]));
        let end = from_fn(|axis| self.end[axis].min(other.end[axis]));
        if (0..3).all(|axis| start[axis] < end[axis]) { Self { start, end } } else { Self::EMPTY }
    }

    /// The least box that holds both.
    pub fn union(&self, other: Self) -> Self {
        match (self.is_empty(), other.is_empty()) {
            (true, _) => other,
            (_, true) => *self,
            _ => Self {
                start: from_fn(|axis| self.start[axis].min(other.start[axis])),
                end: from_fn(|axis| self.end[axis].max(other.end[axis])),
            },
        }
    }

    /// Wider by `margin` on each side, as far as a volume of `shape` allows.
    pub fn grown(&self, margin: [usize; 3], shape: [usize; 3]) -> Self {
        if self.is_empty() {
            return Self::EMPTY;
        }
        Self {
            start: from_fn(|axis| self.start[axis].saturating_sub(margin[axis])),
            end: from_fn(|axis| self.end[axis].saturating_add(margin[axis]).min(shape[axis])),
        }
    }

    /// The same voxels, counted in a volume in which this region's own volume starts at `origin`.
    pub fn shifted(&self, origin: [usize; 3]) -> Self {
        Self {
            start: from_fn(|axis| self.start[axis] + origin[axis]),
            end: from_fn(|axis| self.end[axis] + origin[axis]),
        }
    }

    /// The first and the last index along each axis, as users give boxes.
    pub fn inclusive(&self) -> [[usize; 2]; 3] {
        from_fn(|axis| [self.start[axis], self.end[axis].saturating_sub(1)])
    }

    /// The part whose index along `axis` is in `range`.
    pub fn cut(&self, axis: usize, range: std::ops::Range<usize>) -> Self {
        let mut part = *self;
        (part.start[axis], part.end[axis]) = (range.start, range.end);
        self.intersection(part)
    }

    /// Boxes of at most `most` voxels that make up this region, each one contiguous in its memory order.
    pub fn pieces(self, most: usize) -> impl Iterator<Item = Self> {
        let shape = self.shape().map(|size| size.max(1));
        let slice = shape[0] * shape[1];
        let size = [shape[0].min(most), (most / shape[0]).clamp(1, shape[1]), (most / slice).max(1)];
        let counts = from_fn(|axis| self.shape()[axis].div_ceil(size[axis]));
        Self::whole(counts).voxels().map(move |at| {
            let start: [usize; 3] = from_fn(|axis| self.start[axis] + at[axis] * size[axis]);
            Self { start, end: from_fn(|axis| (start[axis] + size[axis]).min(self.end[axis])) }
        })
    }

    /// The face neighbours of `at` that lie in this region, each with its offset.
    #[inline]
    pub fn neighbours(&self, at: [usize; 3]) -> impl Iterator<Item = ([usize; 3], usize)> + use<> {
        let ([x, y, z], offset, [width, height, _]) = (at, self.offset_of(at), self.shape());
        [
            (x > self.start[0]).then(|| ([x - 1, y, z], offset - 1)),
            (x + 1 < self.end[0]).then(|| ([x + 1, y, z], offset + 1)),
            (y > self.start[1]).then(|| ([x, y - 1, z], offset - width)),
            (y + 1 < self.end[1]).then(|| ([x, y + 1, z], offset + width)),
            (z > self.start[2]).then(|| ([x, y, z - 1], offset - width * height)),
            (z + 1 < self.end[2]).then(|| ([x, y, z + 1], offset + width * height)),
        ]
        .into_iter()
        .flatten()
    }

    /// The layers that bound this region. An axis only one voxel long has none.
    pub fn faces(self) -> impl Iterator<Item = Self> {
        (0..3).filter(move |&axis| self.shape()[axis] > 1).flat_map(move |axis| {
            [self.start[axis], self.end[axis] - 1].map(|index| self.cut(axis, index..index + 1))
        })
    }

    /// The first voxel of each row, in memory order.
    pub fn rows(self) -> impl Iterator<Item = [usize; 3]> {
        let Self { start, end } = if self.is_empty() { Self::EMPTY } else { self };
        (start[2]..end[2]).flat_map(move |z| (start[1]..end[1]).map(move |y| [start[0], y, z]))
    }

    /// Every voxel, in memory order.
    pub fn voxels(self) -> impl Iterator<Item = [usize; 3]> {
        self.rows().flat_map(move |[first, y, z]| (first..self.end[0]).map(move |x| [x, y, z]))
    }
}
