//! The order of a tile's packets (B.12).

use std::ops::Range;

use super::coding::{Coding, Headers};
use super::packet::{Packets, Precinct};

/// Each one sorts the precincts, so their number bounds the time that a damaged header takes.
const MOST_PROGRESSIONS: usize = 256;

/// A run of packets in one order.
pub(super) struct Progression {
    /// Table A.16.
    order: u8,
    layers: u16,
    resolutions: Range<usize>,
    components: Range<usize>,
}

impl Progression {
    /// Those of A.6.6, or else one in `order` through all packets.
    pub fn all(headers: Headers, order: u8, layers: u16) -> Option<Vec<Self>> {
        let Some(header) = headers.iter().find(|header| !header.progression_changes.is_empty()) else {
            return Some(vec![Self { order, layers, resolutions: 0..usize::MAX, components: 0..usize::MAX }]);
        };
        let change =
            |&[resolution, component, high, low, resolution_end, component_end, order]: &[u8; 7]| Self {
                order,
                layers: layers.min(u16::from_be_bytes([high, low])),
                resolutions: resolution.into()..resolution_end.into(),
                components: component.into()..if component_end == 0 { 256 } else { component_end.into() },
            };
        let (changes, []) = header.progression_changes.as_chunks() else { return None };
        (changes.len() <= MOST_PROGRESSIONS).then(|| changes.iter().map(change).collect())
    }

    /// An encoder may leave out the last layers, so this stops where they end.
    pub fn read(&self, precincts: &mut [Precinct], codings: &[Coding], packets: &mut Packets) -> Option<()> {
        // How many parts of the sort key change more slowly than the layer.
        let slower = *[0, 1, 4, 4, 4].get(usize::from(self.order))?;
        let mut chosen: Vec<_> = precincts
            .iter_mut()
            .filter(|one| {
                self.resolutions.contains(&one.resolution) && self.components.contains(&one.component)
            })
            .collect();
        chosen.sort_by_key(|precinct| self.key(precinct));
        for group in chosen.chunk_by_mut(|one, next| self.key(one)[..slower] == self.key(next)[..slower]) {
            for layer in 0..self.layers {
                for precinct in group.iter_mut().filter(|precinct| precinct.layers_read == layer) {
                    if packets.next_headers().is_empty() {
                        return Some(());
                    }
                    precinct.read_packet(packets, &codings[precinct.component])?;
                }
            }
        }
        Some(())
    }

    fn key(&self, &Precinct { component, resolution, corner: [x, y], .. }: &Precinct) -> [usize; 4] {
        match self.order {
            0 | 1 => [resolution, component, y, x],
            2 => [resolution, y, x, component],
            3 => [y, x, component, resolution],
            _ => [component, y, x, resolution],
        }
    }
}
