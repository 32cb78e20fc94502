//! Which of the volumes in an input to read.

use super::problem::{Parsed, refuse};
use super::stream::resize;

/// The user's choices. One that the input needs and that is missing is an error listing the options.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// A time point, from 0.
    pub frame: Option<usize>,
    /// A channel or colour, from 0.
    pub channel: Option<usize>,
    /// A DICOM series' number or UID, an OME image's index, or the pattern of a series of slices.
    pub series: Option<String>,
    /// Millimetres along x, y and z, in place of the file's.
    pub spacing: Option<[f64; 3]>,
}

impl Selection {
    pub(super) fn frame_among(&self, count: usize) -> Parsed<usize> {
        choose(["frame", "frames"], self.frame, count)
    }

    pub(super) fn channel_among(&self, count: usize) -> Parsed<usize> {
        choose(["channel", "channels"], self.channel, count)
    }

    /// Picks among the `count` samples of a pixel. The first `colours` of them may turn out to be
    /// one grey, and any after those are then alpha. With no `colours`, all are channels.
    pub(super) fn sample_among(&self, count: usize, colours: usize) -> Parsed<Samples> {
        Ok(match self.channel {
            None if colours > 0 && count > 0 => Samples { count, chosen: 0, equal: colours.min(count) },
            _ => Samples { count, chosen: self.channel_among(count)?, equal: 1 },
        })
    }

    pub(super) fn refuse_series(&self) -> Parsed<()> {
        match &self.series {
            Some(series) => refuse!("holds no series to choose from; leave out --series {series}"),
            None => Ok(()),
        }
    }
}

/// One of `count` things, which the flag `--what` picks by index.
pub(super) fn choose([what, plural]: [&str; 2], choice: Option<usize>, count: usize) -> Parsed<usize> {
    let last = count.saturating_sub(1);
    match choice {
        None if count == 1 => Ok(0),
        None => refuse!("holds {count} {plural}; choose one with --{what}, from 0 to {last}"),
        Some(index) if index < count => Ok(index),
        Some(index) if count == 1 => refuse!("holds one {what} only; leave out --{what} {index}"),
        Some(index) => refuse!("has no {what} {index}; choose --{what} from 0 to {last}"),
    }
}

/// The one to keep of the samples that are stored together for each pixel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Samples {
    pub count: usize,
    pub chosen: usize,
    /// How many samples, from the chosen one on, must be equal in every pixel.
    pub equal: usize,
}

impl Samples {
    pub const ONE: Self = Self { count: 1, chosen: 0, equal: 1 };

    /// Copies the chosen sample, of `size` bytes, of each of `pixels` to `out`.
    pub fn take(self, pixels: &[u8], size: usize, out: &mut [u8]) -> Parsed<()> {
        let grey = match size {
            _ if self.count == 1 => {
                out.copy_from_slice(&pixels[..out.len()]);
                true
            }
            1 => self.take_sized::<1>(pixels, out),
            2 => self.take_sized::<2>(pixels, out),
            4 => self.take_sized::<4>(pixels, out),
            _ => self.take_sized::<8>(pixels, out),
        };
        self.require_grey(grey)
    }

    /// Like [`Samples::take`] on the pixels that `decode` gives. A lone sample is decoded straight into `out`.
    pub fn take_from(
        self,
        size: usize,
        out: &mut [u8],
        decode: impl FnOnce(&mut [u8]) -> Parsed<()>,
    ) -> Parsed<()> {
        if self.count == 1 {
            return decode(out);
        }
        let mut pixels = Vec::new();
        resize(&mut pixels, out.len() * self.count)?;
        decode(&mut pixels)?;
        self.take(&pixels, size, out)
    }

    pub fn require_grey(self, grey: bool) -> Parsed<()> {
        if !grey {
            refuse!(
                "is in colour, with {} channels; choose one with --channel: 0 is red, 1 green and 2 blue",
                self.count
            );
        }
        Ok(())
    }

    fn take_sized<const N: usize>(self, pixels: &[u8], out: &mut [u8]) -> bool {
        let mut grey = true;
        for (pixel, out) in pixels.as_chunks::<N>().0.chunks_exact(self.count).zip(out.as_chunks_mut().0) {
            *out = pixel[self.chosen];
            grey &= pixel[self.chosen..][1..self.equal].iter().all(|sample| sample == out);
        }
        grey
    }
}
