//! Which intensities are shown as black and as white.

use super::canvas::WHITE;
use crate::volume::quantile;

#[derive(Clone, Copy)]
pub struct Contrast {
    black: f32,
    white: f32,
}

impl Contrast {
    /// Spans `all` but its outliers, and narrows toward the values `inside` a result, so that
    /// soft tissue is not lost between air and bone. Both are finite.
    pub fn new(mut all: Vec<f32>, mut inside: Vec<f32>) -> Self {
        let between = |values: &mut [f32], low, high| quantile(values, low).zip(quantile(values, high));
        let spread = |(low, high): &(f32, f32)| low < high;
        let (mut black, mut white) = between(&mut all, 0.005, 0.998)
            .filter(spread)
            .or_else(|| between(&mut all, 0.0, 1.0))
            .unwrap_or((0.0, 1.0));
        if let Some((low, high)) = between(&mut inside, 0.02, 0.98) {
            let margin = (3.0 * (high - low)).max((white - black) / 12.0);
            (black, white) = (black.max(low - margin).min(low), white.min(high + margin).max(high));
        }
        Self { black, white }
    }

    /// Voxels that are not a number come out black.
    pub fn greys(&self, values: &[f32]) -> Vec<u8> {
        let gain = f32::from(WHITE) / (self.white - self.black);
        // Adding 2^23 leaves the rounded number in the lowest bits, in a way that vectorises.
        let grey = |level: f32| {
            (if level > 0.0 { level.min(WHITE.into()) } else { 0.0 } + 8_388_608.0).to_bits() as u8
        };
        values.iter().map(|value| grey((value - self.black) * gain)).collect()
    }
}
