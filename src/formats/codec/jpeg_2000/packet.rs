//! Packets, which hand each block of a precinct some more passes (B.9, B.10).

use super::area::{Area, Pair};
use super::bits::PlainBits;
use super::coding::{Coding, Style};
use super::tag_tree::TagTree;

/// SOP and its length. A count of two bytes follows.
const PACKET_START: [u8; 4] = [0xff, 0x91, 0, 4];
const HEADER_END: [u8; 2] = [0xff, 0x92];
/// Seven guard bits, the greatest exponent and the greatest shift of a region of interest.
const MOST_BLANK_PLANES: u16 = 7 + 31 + 255;

/// What is left of a tile's packets.
pub(super) struct Packets<'a> {
    pub bodies: &'a [u8],
    /// None if each comes before its body.
    pub headers: Option<&'a [u8]>,
}

impl<'a> Packets<'a> {
    pub fn next_headers(&mut self) -> &mut &'a [u8] {
        self.headers.as_mut().unwrap_or(&mut self.bodies)
    }

    /// Whether only padding is left.
    pub fn are_spent(&self) -> bool {
        self.bodies.iter().chain(self.headers.unwrap_or_default()).all(|&byte| byte == 0)
    }
}

pub(super) struct Block {
    /// In its band.
    pub area: Area,
    /// The band's top planes that hold only zeros here.
    pub blank_planes: usize,
    pub passes: usize,
    pub segments: Vec<Vec<u8>>,
    /// Lblock.
    length_bits: u32,
}

/// The part of a band in one precinct.
pub(super) struct Band {
    pub high_pass: Pair,
    pub blocks: Vec<Block>,
    first_layers: TagTree,
    blank_planes: TagTree,
}

pub(super) struct Precinct {
    pub component: usize,
    pub resolution: usize,
    /// In its resolution.
    pub area: Area,
    /// Its first pixel in the image.
    pub corner: Pair,
    pub layers_read: u16,
    /// Empty until a packet holds something.
    pub bands: Vec<Band>,
}

/// The part of a resolution's `area` in one of its bands. The lowest resolution is a band itself.
fn in_band(area: Area, high_pass: Pair) -> Area {
    if high_pass == [0, 0] { area } else { area.half(high_pass) }
}

impl Precinct {
    pub fn read_packet(&mut self, packets: &mut Packets, coding: &Coding) -> Option<()> {
        if let Some(rest) = packets.bodies.strip_prefix(&PACKET_START) {
            packets.bodies = rest.get(2..)?;
        }
        self.layers_read += 1;
        let mut bits = PlainBits::new(packets.next_headers());
        let lengths = if bits.bit() { self.read_header(&mut bits, coding)? } else { Vec::new() };
        let rest = bits.rest()?;
        *packets.next_headers() = rest.strip_prefix(&HEADER_END).unwrap_or(rest);
        for [band, block, segment, length] in lengths {
            self.bands[band].blocks[block].segments[segment].extend(packets.bodies.split_off(..length)?);
        }
        Some(())
    }

    /// The band, block, segment and length of each piece of the packet's body.
    fn read_header(&mut self, bits: &mut PlainBits, coding: &Coding) -> Option<Vec<[usize; 4]>> {
        if self.bands.is_empty() {
            let kinds: &[Pair] = if self.resolution == 0 { &[[0, 0]] } else { &[[1, 0], [0, 1], [1, 1]] };
            self.bands = kinds.iter().map(|&kind| Band::new(self.area, kind, coding.block_size)).collect();
        }
        let mut lengths = Vec::new();
        for (band_index, band) in self.bands.iter_mut().enumerate() {
            let mut index = 0;
            while let Some(block) = band.blocks.get_mut(index) {
                let is_new = block.passes == 0;
                if is_new {
                    if let Err(next) = band.first_layers.below(self.layers_read, index, bits) {
                        index = next;
                        continue;
                    }
                    block.blank_planes = band.blank_planes.below(MOST_BLANK_PLANES, index, bits).ok()?.into();
                }
                if is_new || bits.bit() {
                    let note = |segment, length| lengths.push([band_index, index, segment, length]);
                    block.add_passes(bits, coding.style, note)?;
                }
                index += 1;
            }
        }
        Some(lengths)
    }
}

impl Band {
    fn new(precinct: Area, high_pass: Pair, block_size: Pair) -> Self {
        let area = in_band(precinct, high_pass);
        let grid = area.cells(block_size);
        let block = |index| {
            let area = area.in_cell(index, block_size);
            Block { area, blank_planes: 0, passes: 0, segments: Vec::new(), length_bits: 3 }
        };
        let [first_layers, blank_planes] = [(); 2].map(|()| TagTree::new([grid.width(), grid.height()]));
        Self { high_pass, blocks: grid.places().map(block).collect(), first_layers, blank_planes }
    }
}

impl Block {
    /// B.10.7. Calls `note` with each segment that grows, and by how many bytes.
    fn add_passes(
        &mut self,
        bits: &mut PlainBits,
        style: Style,
        mut note: impl FnMut(usize, usize),
    ) -> Option<()> {
        // More than any plane count allows, which keeps a damaged header from piling up segments.
        const MOST_PASSES: usize = 164;
        let end = Some(self.passes + pass_count(bits)).filter(|&end| end <= MOST_PASSES)?;
        while bits.bit() {
            self.length_bits = Some(self.length_bits + 1).filter(|&count| count <= 32)?;
        }
        while self.passes < end {
            if style.starts_segment(self.passes) {
                self.segments.push(Vec::new());
            }
            let next = (self.passes + 1..end).find(|&pass| style.starts_segment(pass)).unwrap_or(end);
            note(self.segments.len() - 1, bits.number(self.length_bits + (next - self.passes).ilog2()));
            self.passes = next;
        }
        Some(())
    }
}

/// Table B.4: a field that is all ones is followed by the next.
fn pass_count(bits: &mut PlainBits) -> usize {
    let mut count = 1;
    for width in [1, 1, 2, 5, 7] {
        let field = bits.number(width);
        count += field;
        if field + 1 < 1 << width {
            break;
        }
    }
    count
}
