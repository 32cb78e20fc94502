//! A number for each block of a grid, coded as a quadtree of minima (B.10.2).

use super::area::Pair;
use super::bits::PlainBits;

#[derive(Clone, Copy, Default)]
struct Node {
    at_least: u16,
    is_exact: bool,
}

pub(super) struct TagTree {
    width: usize,
    /// From the leaves to the root, each row by row.
    levels: Vec<Vec<Node>>,
}

impl TagTree {
    pub fn new([width, height]: Pair) -> Self {
        let level =
            |level: u32| vec![Node::default(); width.div_ceil(1 << level) * height.div_ceil(1 << level)];
        Self { width, levels: (0..=width.max(height).next_power_of_two().ilog2()).map(level).collect() }
    }

    /// The number of block `index`, reading only the bits that this takes. If it is `limit` or more, the error
    /// is the next block that may be below, so that a few bits cannot cost a visit to every block.
    pub fn below(&mut self, limit: u16, index: usize, bits: &mut PlainBits) -> Result<u16, usize> {
        let (x, y) = (index % self.width, index / self.width);
        let mut least = 0;
        for (level, nodes) in self.levels.iter_mut().enumerate().rev() {
            let node = &mut nodes[(y >> level) * self.width.div_ceil(1 << level) + (x >> level)];
            node.at_least = node.at_least.max(least);
            while !node.is_exact && node.at_least < limit {
                node.is_exact = bits.bit();
                node.at_least += u16::from(!node.is_exact);
            }
            least = node.at_least;
            if least >= limit {
                let [right, bottom] = [x, y].map(|at| (at + 1).next_multiple_of(1 << level));
                let last_row = if 1 << level >= self.width { bottom - 1 } else { y };
                return Err(last_row * self.width + right.min(self.width));
            }
        }
        Ok(least)
    }
}
