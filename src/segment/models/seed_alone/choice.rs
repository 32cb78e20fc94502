//! Which of a ladder's regions is the structure, and which others are worth offering.

use super::ladder::Reached;

/// Under this many voxels, a region may be a fleck in the structure's texture.
const SPECK: u64 = 150;
/// Under this many, one that has not settled says little of the structure's size.
const PATCH: u64 = 1000;
/// The structure around a fleck is sought up to this many voxels, so that a fleck never costs a whole scan.
pub const AROUND_SPECK: u64 = 1_000_000;
/// A region that a wider window changes by less than this factor has met a boundary.
const SETTLED: f64 = 1.3;
/// A region that grew by more than this may be a small part of its structure.
const SLOWING: f64 = 1.4;
/// From this growth on, the user is told that the volume is uncertain.
const SHIFTING: f64 = 1.2;
/// A real boundary has this share of its median contrast along three quarters of its area.
const ENCLOSED: f32 = 0.2;
/// With this share it is so even that even a speck is an object, if it has this many voxels.
const CRISP: (f32, u64) = (0.75, 20);
/// A window with this share of the contrast as its half-width reaches the middle of a blurred edge.
const FULL_WIDTH: f64 = 0.8;
/// Candidates differ in volume by this factor at least.
const DISTINCT: f64 = 1.1;
/// How many are offered on each side of the best.
pub const EACH_SIDE: usize = 2;

/// What the choice knows of a region.
#[derive(Clone, Copy, Debug, Default)]
pub struct Merit {
    pub voxels: u64,
    /// These three are as in [`super::survey::Survey`].
    pub contrast: f32,
    pub weakest: f32,
    pub steepness: f32,
    /// Whether the contrast is far above the noise.
    pub is_clear: bool,
    /// Of its window.
    pub half_width: f32,
    /// The factor between its volume and that of the rung before.
    pub growth: f64,
    /// It was stopped while it still spread, or it flooded the scan.
    pub leaked: bool,
}

/// The larger of two volumes over the smaller.
pub fn factor(a: u64, b: u64) -> f64 {
    a.max(b) as f64 / a.min(b).max(1) as f64
}

impl Merit {
    /// High for a sharp boundary that a wider window hardly moved. A window much narrower than the
    /// contrast stops at the foot of a blurred edge, and counts for less.
    fn score(&self) -> f64 {
        let [contrast, steepness, half_width] =
            [self.contrast, self.steepness, self.half_width].map(f64::from);
        let reached = (half_width / contrast).min(FULL_WIDTH);
        let sharpness = (contrast + steepness.min(contrast)) * reached.sqrt();
        sharpness / self.growth.powi(3) * if self.is_speck() { 0.5 } else { 1.0 }
    }

    pub fn beats(&self, other: &Self) -> bool {
        let rank = |merit: &Self| (merit.voxels > 0, !merit.leaked, merit.score());
        rank(self) > rank(other)
    }

    pub fn is_speck(&self) -> bool {
        self.voxels < if self.weakest > CRISP.0 * self.contrast { CRISP.1 } else { SPECK }
    }

    fn is_enclosed(&self) -> bool {
        !self.leaked && self.weakest > ENCLOSED * self.contrast
    }

    /// Whether a clear edge runs round most of it.
    pub fn is_solid(&self) -> bool {
        self.is_enclosed() && self.is_clear
    }

    /// Whether this is likely to be the answer.
    pub fn is_convincing(&self) -> bool {
        self.is_enclosed() && !self.is_speck() && self.growth < SETTLED
    }

    /// The volume past which a region is no longer the same structure. Without this limit every
    /// ladder would end at the sharpest boundary of all, such as the skin.
    pub fn horizon(&self) -> u64 {
        match (self.is_convincing(), self.is_solid(), self.is_speck()) {
            (true, ..) => 4 * self.voxels.max(SPECK),
            (false, true, false) => (if self.growth < SLOWING { 10 } else { 30 }) * self.voxels.max(PATCH),
            (false, true, true) => AROUND_SPECK,
            (false, false, _) => u64::MAX,
        }
    }
}

/// The best region so far, and the few others that may come to be offered.
#[derive(Default)]
pub struct Shelf {
    kept: Vec<Reached>,
    best: usize,
}

impl Shelf {
    /// The most that it holds at once.
    pub const CAPACITY: usize = 2 * EACH_SIDE + 1 + Self::RECENT + 1;
    /// The latest are kept, as the tighter neighbours of a best that is still to come.
    const RECENT: usize = 3;

    pub fn add(&mut self, reached: Reached) {
        if self.best().is_none_or(|best| reached.merit.beats(&best)) {
            self.best = self.kept.len();
        }
        self.kept.push(reached);
        let offered = self.offered();
        let is_spare = |index: &usize| offered.iter().all(|offer| offer.1 != *index);
        if let Some(spare) = (0..self.kept.len().saturating_sub(Self::RECENT)).find(is_spare)
            && self.kept.len() == Self::CAPACITY
        {
            self.kept.remove(spare);
            self.best -= usize::from(spare < self.best);
        }
    }

    pub fn best(&self) -> Option<Merit> {
        self.kept.get(self.best).map(|best| best.merit)
    }

    /// The candidates from tight to loose, each with its `--pick`.
    pub fn candidates(&self) -> Vec<(i32, &Reached)> {
        self.offered().into_iter().map(|(pick, index)| (pick, &self.kept[index])).collect()
    }

    fn offered(&self) -> Vec<(i32, usize)> {
        let voxels = |index: usize| self.kept[index].merit.voxels;
        let mut offered = vec![(0, self.best)];
        for side in [-1, 1] {
            let mut last = voxels(self.best);
            for pick in (1..=EACH_SIDE as i32).map(|step| step * side) {
                let beyond = |&index: &usize| {
                    let own = voxels(index);
                    own > 0 && (own > last) == (side > 0) && factor(own, last) >= DISTINCT
                };
                let nearest =
                    (0..self.kept.len()).filter(beyond).min_by_key(|&index| voxels(index).abs_diff(last));
                let Some(index) = nearest else { break };
                offered.push((pick, index));
                last = voxels(index);
            }
        }
        offered.sort_unstable();
        offered
    }

    /// Why the best may not be what was meant. `noise` is the typical difference between neighbours.
    pub fn doubt(&self, noise: f32, scan_voxels: u64) -> Option<String> {
        let best = self.best()?;
        let is_rival = |(_, other): &(i32, &Reached)| {
            let other = other.merit;
            !other.leaked && factor(other.voxels, best.voxels) > 1.5 && other.score() > 0.85 * best.score()
        };
        let why = if best.leaked || best.voxels == 0 {
            return None;
        } else if best.voxels > scan_voxels / 3 {
            "the region fills much of the scan, and may be all that surrounds the structure".into()
        } else if best.is_speck() {
            "the region is hardly larger than a seed".into()
        } else if best.contrast <= 2.0 * noise || !best.is_enclosed() {
            "much of the region's boundary hardly stands out from the noise".into()
        } else if best.growth >= SHIFTING {
            "the volume depends strongly on the window".into()
        } else {
            format!("--pick {} fits about as well", self.candidates().into_iter().find(is_rival)?.0)
        };
        Some(format!("{why}; compare the candidates, and give --pick, or --lower and --upper"))
    }
}
