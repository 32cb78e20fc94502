//! What the run loop asks of an engine.

use super::{Costs, Weights};
use crate::Result;
use crate::volume::{Field, Patch};

/// One evolution's input.
pub(super) struct Problem<'a> {
    /// Within the band, on a background of `BAND`.
    pub phi: Patch<f32>,
    pub speed: &'a dyn Field<f32>,
    pub weights: Weights,
    pub edge: bool,
}

/// What happened in a round. Steps count from 1 within it; 0 means never.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Round {
    pub last_change: u32,
    /// When a voxel last changed side for its first, second or third time.
    pub last_fresh_flip: u32,
    /// Voxels that came inside, less those that left.
    pub gained: i64,
    /// Voxel updates computed.
    pub visited: u64,
}

/// phi and D, loaded on an engine.
pub(super) trait Front {
    fn advance(&mut self, steps: u32) -> Result<Round>;

    fn finish(self: Box<Self>, costs: &mut Costs) -> Result<Patch<f32>>;
}
