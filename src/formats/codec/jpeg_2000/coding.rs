//! How a component of a tile is coded (A.6).

use super::area::Pair;
use super::codestream::{
    CODING, COMPONENT_CODING, COMPONENT_QUANTISATION, Header, QUANTISATION, REGION_OF_INTEREST, take,
};

/// A tile's header, then the main one, which it overrides.
pub(super) type Headers<'a> = [&'a Header<'a>; 2];

/// The marker and body of the first segment that is found of `keys`.
pub(super) fn find<'a>(headers: Headers<'a>, keys: &[(u8, Option<usize>)]) -> Option<(u8, &'a [u8])> {
    headers.iter().find_map(|header| keys.iter().find_map(|key| Some((key.0, *header.segments.get(key)?))))
}

pub(super) struct Coding<'a> {
    /// How often the wavelet was applied. There is one resolution more.
    pub levels: usize,
    pub is_reversible: bool,
    pub block_size: Pair,
    pub style: Style,
    /// The planes by which a region of interest was raised above the rest.
    pub region_shift: usize,
    precinct_exponents: Option<&'a [u8]>,
    quantisation: &'a [u8],
}

/// What E.1 gives for one band.
pub(super) struct Quantisation {
    pub planes: usize,
    /// As a share of the band's range.
    pub step: f32,
}

impl<'a> Coding<'a> {
    pub fn of(component: usize, headers: Headers<'a>) -> Option<Self> {
        let own = Some(component);
        let (marker, body) = find(headers, &[(COMPONENT_CODING, own), (CODING, None)])?;
        let (&[levels @ ..=32, width @ ..=8, height @ ..=8, style @ ..0x40, wavelet @ ..=1], precincts) =
            body.get(if marker == CODING { 5 } else { 1 }..)?.split_first_chunk()?
        else {
            return None;
        };
        let region = find(headers, &[(REGION_OF_INTEREST, own)]);
        (width + height <= 8).then_some(Self {
            levels: levels.into(),
            is_reversible: wavelet == 1,
            block_size: [4 << width, 4 << height],
            style: Style(style),
            region_shift: region.map_or(Some(&0), |(_, body)| body.get(1)).copied()?.into(),
            precinct_exponents: (body[0] & 1 == 1).then_some(precincts),
            quantisation: find(headers, &[(COMPONENT_QUANTISATION, own), (QUANTISATION, None)])?.1,
        })
    }

    pub fn precinct_size(&self, resolution: usize) -> Option<Pair> {
        let exponents = self.precinct_exponents.map_or(Some(&0xff), |all| all.get(resolution))?;
        let size = [1 << (exponents & 15), 1 << (exponents >> 4)];
        (resolution == 0 || !size.contains(&1)).then_some(size)
    }

    pub fn quantisation(&self, resolution: usize, high_pass: Pair) -> Option<Quantisation> {
        let (&kind, steps) = self.quantisation.split_first()?;
        let finer_levels = resolution.saturating_sub(1);
        let band = 3 * finer_levels + high_pass[0] + 2 * high_pass[1];
        // An exponent of 5 bits above a mantissa of 11.
        let step = match kind & 31 {
            0 => usize::from(steps.get(band)? >> 3) << 11,
            1 => take(&mut &*steps, 2)?.checked_sub(finer_levels << 11)?,
            2 => take(&mut steps.get(2 * band..)?, 2)?,
            _ => return None,
        };
        let (guard_bits, exponent, mantissa) = (usize::from(kind >> 5), step >> 11, step % 2048);
        Some(Quantisation {
            planes: (guard_bits + exponent + self.region_shift).saturating_sub(1),
            step: (1.0 + mantissa as f32 / 2048.0) / (1_u64 << exponent) as f32,
        })
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Pass {
    Propagation,
    Refinement,
    Cleanup,
}

impl Pass {
    /// A block's first plane has only a cleanup pass.
    pub fn at(index: usize) -> Self {
        [Self::Cleanup, Self::Propagation, Self::Refinement][index % 3]
    }
}

/// Table A.19: the options of the block coder.
#[derive(Clone, Copy)]
pub(super) struct Style(u8);

impl Style {
    /// Whether a pass is in plain bits (D.6).
    pub fn bypasses(self, pass: usize) -> bool {
        self.0 & 1 != 0 && pass >= 10 && Pass::at(pass) != Pass::Cleanup
    }

    pub fn resets_estimates(self) -> bool {
        self.0 & 2 != 0
    }

    /// Whether the coder starts afresh at a pass, on bytes whose length is given apart.
    pub fn starts_segment(self, pass: usize) -> bool {
        pass == 0 || self.0 & 4 != 0 || self.bypasses(pass) != self.bypasses(pass - 1)
    }

    pub fn is_causal(self) -> bool {
        self.0 & 8 != 0
    }

    pub fn has_check_symbols(self) -> bool {
        self.0 & 32 != 0
    }
}
