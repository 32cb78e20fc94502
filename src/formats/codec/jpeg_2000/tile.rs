//! Decoding a tile: packets into blocks, blocks into bands, bands into samples, and those into colours.

use super::area::Area;
use super::block::BlockDecoder;
use super::codestream::{CODING, CodedTile, Component, Header};
use super::coding::{Coding, find};
use super::packet::{Band, Packets, Precinct};
use super::progression::Progression;
use super::wavelet::{self, Coefficient};

struct Tile<'a> {
    area: Area,
    components: &'a [Component],
    codings: Vec<Coding<'a>>,
    /// By component, then by resolution.
    precincts: Vec<Precinct>,
}

/// The samples of each component, around 0.
pub(super) fn decode(
    area: Area,
    components: &[Component],
    main_header: &Header,
    coded: &CodedTile,
    has_end: bool,
) -> Option<Vec<Vec<i32>>> {
    let headers = [&coded.header, main_header];
    // Greater values belong to extensions.
    let &[0..8, order, high, low, mixes_colours @ ..=1] =
        find(headers, &[(CODING, None)])?.1.first_chunk()?
    else {
        return None;
    };
    let layers = u16::from_be_bytes([high, low]);
    let codings = (0..components.len()).map(|index| Coding::of(index, headers)).collect::<Option<_>>()?;
    let mut tile = Tile { area, components, codings, precincts: Vec::new() };
    let mut packets = Packets { bodies: &coded.packets, headers: coded.packet_headers.as_deref() };
    tile.list_precincts(packets.next_headers().len())?;
    for progression in Progression::all(headers, order, layers)? {
        progression.read(&mut tile.precincts, &tile.codings, &mut packets)?;
    }
    // Packets do not name their precinct, so one too many or too few puts the rest in wrong places. A lossy
    // stream may drop layers, but only EOC tells that from a cut.
    let least_layers = if has_end { 1 } else { layers.max(1) };
    if !packets.are_spent() || tile.precincts.iter().any(|precinct| precinct.layers_read < least_layers) {
        return None;
    }
    let mut planes =
        if mixes_colours != 0 && components.len() >= 3 { tile.colours()?.into() } else { vec![] };
    for index in planes.len()..components.len() {
        let is_reversible = tile.codings[index].is_reversible;
        planes.push(if is_reversible { tile.samples(index)? } else { rounded(tile.samples(index)?) });
    }
    Some(planes)
}

impl Tile<'_> {
    /// How many pixels lie between the samples of a resolution.
    fn steps(&self, component: usize, resolution: usize) -> [usize; 2] {
        self.components[component].steps.map(|step| step << (self.codings[component].levels - resolution))
    }

    /// Each precinct has a packet of at least one byte, so `header_bytes` bounds what a header may claim.
    fn list_precincts(&mut self, header_bytes: usize) -> Option<()> {
        for (component, coding) in self.codings.iter().enumerate() {
            for resolution in 0..=coding.levels {
                let (steps, size) = (self.steps(component, resolution), coding.precinct_size(resolution)?);
                let area = self.area.shrunk(steps);
                if self.precincts.len() + area.cells(size).count() > header_bytes {
                    return None;
                }
                self.precincts.extend(
                    area.cells(size).places().map(|index| Precinct {
                        component,
                        resolution,
                        area: area.in_cell(index, size),
                        corner: [0, 1]
                            .map(|axis| (index[axis] * size[axis] * steps[axis]).max(self.area.start[axis])),
                        layers_read: 0,
                        bands: Vec::new(),
                    }),
                );
            }
        }
        Some(())
    }

    fn samples<T: Coefficient>(&self, component: usize) -> Option<Vec<T>> {
        let mut decoder = BlockDecoder::default();
        let mut samples = Vec::new();
        let key = |precinct: &Precinct| (precinct.component, precinct.resolution);
        // Empty resolutions have no precincts, and nothing to pass on.
        for precincts in self.precincts.chunk_by(|one, next| key(one) == key(next)) {
            let resolution = precincts[0].resolution;
            if precincts[0].component != component {
                continue;
            }
            let area = self.area.shrunk(self.steps(component, resolution));
            let coarser = std::mem::replace(&mut samples, vec![T::default(); area.count()]);
            for band in precincts.iter().flat_map(|precinct| &precinct.bands) {
                self.decode_band(band, component, resolution, &mut decoder, &mut samples)?;
            }
            if resolution > 0 {
                let low = area.half([0, 0]);
                for (y, row) in low.along(1).zip(coarser.chunks_exact(low.width().max(1))) {
                    samples[wavelet::index_of([low.start[0], y], [0, 0], area)..][..row.len()]
                        .copy_from_slice(row);
                }
                wavelet::synthesise(&mut samples, area);
            }
        }
        samples.resize(self.area.shrunk(self.components[component].steps).count(), T::default());
        Some(samples)
    }

    fn decode_band<T: Coefficient>(
        &self,
        &Band { high_pass, ref blocks, .. }: &Band,
        component: usize,
        resolution: usize,
        decoder: &mut BlockDecoder,
        samples: &mut [T],
    ) -> Option<()> {
        let (coding, area) = (&self.codings[component], self.area.shrunk(self.steps(component, resolution)));
        let quantisation = coding.quantisation(resolution, high_pass)?;
        let step =
            quantisation.step * (1 << (self.components[component].bits + high_pass[0] + high_pass[1])) as f32;
        // H.1: only coefficients in the region of interest outlast its shift.
        let shift = coding.region_shift.min(31);
        let lowered = |twice: u32| if twice >> shift > 1 { twice >> shift } else { twice };
        for block in blocks.iter().filter(|block| block.passes > 0) {
            decoder.decode(block, quantisation.planes, high_pass, coding.style)?;
            let x = block.area.start[0];
            for (row, y) in block.area.along(1).enumerate() {
                let first = match resolution {
                    0 => (y - area.start[1]) * area.width() + x - area.start[0],
                    _ => wavelet::index_of([x, y], high_pass, area),
                };
                let out = &mut samples[first..][..block.area.width()];
                decoder.copy_row(row, out, |twice, is_negative| {
                    T::dequantised(lowered(twice), is_negative, step)
                });
            }
        }
        Some(())
    }

    /// G.2 and G.3: red, green and blue from the first three components.
    fn colours(&self) -> Option<[Vec<i32>; 3]> {
        let kind = |index: usize| (self.components[index].steps, self.codings[index].is_reversible);
        if kind(1) != kind(0) || kind(2) != kind(0) {
            return None;
        }
        if self.codings[0].is_reversible {
            return self.unmixed(|[luma, blue, red]: [i32; 3]| {
                let green = luma.wrapping_sub(blue.wrapping_add(red) >> 2);
                [red.wrapping_add(green), green, blue.wrapping_add(green)]
            });
        }
        let planes = self.unmixed(|[luma, blue, red]: [f32; 3]| {
            [luma + 1.402 * red, luma - 0.34413 * blue - 0.71414 * red, luma + 1.772 * blue]
        });
        Some(planes?.map(rounded))
    }

    fn unmixed<T: Coefficient>(&self, unmix: impl Fn([T; 3]) -> [T; 3]) -> Option<[Vec<T>; 3]> {
        let mut planes = [self.samples(0)?, self.samples(1)?, self.samples(2)?];
        let [first, second, third] = &mut planes;
        for ((first, second), third) in first.iter_mut().zip(second).zip(third) {
            [*first, *second, *third] = unmix([*first, *second, *third]);
        }
        Some(planes)
    }
}

fn rounded(samples: Vec<f32>) -> Vec<i32> {
    samples.into_iter().map(|sample| (sample + 0.5_f32.copysign(sample)) as i32).collect()
}
