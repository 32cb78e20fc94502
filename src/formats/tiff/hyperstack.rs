//! How a run of planes is folded into slices, channels and frames.

use crate::formats::Selection;
use crate::formats::picture::PictureKind;
use crate::formats::problem::{Parsed, Problem, refuse};
use crate::formats::selection::Samples;
use crate::formats::source::byte_count;

/// The axes `Z`, `C` and `T` with their sizes, fastest first. One that is absent has size 1.
pub(super) struct Hyperstack(Vec<(char, usize)>);

impl Hyperstack {
    pub fn new(axes: Vec<(char, usize)>) -> Parsed<Self> {
        byte_count(&axes.iter().map(|axis| axis.1).collect::<Vec<_>>(), 1)?;
        Ok(Self(axes))
    }

    pub fn plane_count(&self) -> usize {
        self.0.iter().map(|axis| axis.1).product()
    }

    pub fn size(&self, name: char) -> usize {
        self.0.iter().find(|axis| axis.0 == name).map_or(1, |axis| axis.1)
    }

    /// The number of the plane at a slice, channel and frame.
    pub fn plane_at(&self, slice: usize, channel: usize, frame: usize) -> usize {
        self.0.iter().rev().fold(0, |plane, &(name, size)| {
            let index = match name {
                'Z' => slice,
                'C' => channel,
                _ => frame,
            };
            plane * size + index
        })
    }

    /// The planes of the selected volume, and the sample within their pixels.
    pub fn choose(
        &self,
        kind: PictureKind,
        selection: &Selection,
    ) -> Parsed<(impl Iterator<Item = usize>, Samples)> {
        let (channels, frames) = (self.size('C'), self.size('T'));
        // Stacks are often saved with their slices labelled as something else.
        let with_hint = |problem: Problem| match self.size('Z') {
            1 if self.plane_count() > 4 => {
                Problem(problem.0 + "; if they are slices, say so in Fiji's Image > Properties")
            }
            _ => problem,
        };
        let frame = selection.frame_among(frames).map_err(with_hint)?;
        let (channel, samples) = match (channels, kind.samples) {
            (1, _) => (0, selection.sample_among(kind.samples, kind.colours)?),
            (_, 1) => (selection.channel_among(channels).map_err(with_hint)?, Samples::ONE),
            _ => refuse!("has {channels} channels that are each in colour; save the one you want on its own"),
        };
        Ok(((0..self.size('Z')).map(move |slice| self.plane_at(slice, channel, frame)), samples))
    }
}
