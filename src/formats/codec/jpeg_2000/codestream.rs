//! The markers of a codestream (annex A): the image's size, and each tile's headers and data.

use std::collections::BTreeMap;

use super::CODESTREAM_START;
use super::area::{Area, Pair};
use crate::formats::bytes::ByteOrder;

pub(super) const CODING: u8 = 0x52;
pub(super) const COMPONENT_CODING: u8 = 0x53;
pub(super) const QUANTISATION: u8 = 0x5c;
pub(super) const COMPONENT_QUANTISATION: u8 = 0x5d;
pub(super) const REGION_OF_INTEREST: u8 = 0x5e;
const PROGRESSION_CHANGES: u8 = 0x5f;
const MAIN_PACKET_HEADERS: u8 = 0x60;
const TILE_PACKET_HEADERS: u8 = 0x61;
/// TLM, PRF, PLM, PLT, CRG and COM: lengths, the profile, display offsets and comments.
const HINTS: [u8; 6] = [0x55, 0x56, 0x57, 0x58, 0x63, 0x64];
const TILE_PART_START: [u8; 2] = [0xff, 0x90];
const DATA_START: [u8; 2] = [0xff, 0x93];
const END: [u8; 2] = [0xff, 0xd9];
/// With more, markers name a component in two bytes.
const MOST_COMPONENTS: usize = 256;

/// Takes a number of `size` bytes off the front.
pub(super) fn take(bytes: &mut &[u8], size: usize) -> Option<usize> {
    Some(ByteOrder::Big.unsigned(bytes.split_off(..size)?) as usize)
}

/// Takes a marker segment's body off the front. Its length counts itself.
fn take_body<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = take(bytes, 2)?.checked_sub(2)?;
    bytes.split_off(..length)
}

pub(super) struct Component {
    pub bits: usize,
    is_signed: bool,
    /// The pixels from one sample to the next.
    pub steps: Pair,
}

impl Component {
    /// G.1.2: unsigned samples are coded around 0 too.
    #[inline]
    pub fn value(&self, decoded: i32) -> i32 {
        let half = 1 << (self.bits - 1);
        decoded.max(-half).min(half - 1) + if self.is_signed { 0 } else { half }
    }
}

pub(super) struct Image {
    pub area: Area,
    pub components: Vec<Component>,
    tile_size: Pair,
    tile_origin: Pair,
}

impl Image {
    /// A.5.1, and the bytes after it. Some writers wrap the codestream in a JP2 file, though DICOM forbids it.
    pub fn parse(stored: &[u8]) -> Option<(Self, &[u8])> {
        let start = stored.array_windows().position(|bytes| *bytes == CODESTREAM_START)?;
        let mut rest = &stored[start + CODESTREAM_START.len()..];
        let body = &mut take_body(&mut rest)?.get(2..)?;
        let mut pair = || Some([take(body, 4)?, take(body, 4)?]);
        let (end, start, tile_size, tile_origin) = (pair()?, pair()?, pair()?, pair()?);
        let count = take(body, 2).filter(|&count| count <= MOST_COMPONENTS)?;
        let component = |&[depth, x, y]: &[u8; 3]| {
            let (bits, steps) = (usize::from(depth & 0x7f) + 1, [x, y].map(usize::from));
            (x > 0 && y > 0).then_some(Component { bits, is_signed: depth >= 0x80, steps })
        };
        let components = body.as_chunks().0.get(..count)?.iter().map(component).collect::<Option<_>>()?;
        let starts_in_first_tile =
            |axis: usize| (tile_origin[axis]..tile_origin[axis] + tile_size[axis]).contains(&start[axis]);
        let image = Self { area: Area { start, end }, components, tile_size, tile_origin };
        (0..2).all(starts_in_first_tile).then_some((image, rest))
    }

    pub fn tiles(&self) -> impl Iterator<Item = Area> {
        let area = self.area.mapped(|axis, at| at - self.tile_origin[axis]);
        let tile =
            move |index| area.in_cell(index, self.tile_size).mapped(|axis, at| at + self.tile_origin[axis]);
        area.cells(self.tile_size).places().map(tile)
    }
}

/// The main header, or all headers of one tile.
#[derive(Default)]
pub(super) struct Header<'a> {
    /// By their marker, and their component if they are for one.
    pub segments: BTreeMap<(u8, Option<usize>), &'a [u8]>,
    pub progression_changes: Vec<u8>,
}

impl<'a> Header<'a> {
    /// Reads up to the marker `until`, and returns the packet headers that it met, if any.
    fn read(&mut self, bytes: &mut &'a [u8], until: [u8; 2]) -> Option<Option<Vec<u8>>> {
        let mut packet_headers = Vec::new();
        while !bytes.starts_with(&until) {
            let &[0xff, marker] = bytes.split_off(..2)? else { return None };
            // These have no body.
            if (0x30..0x40).contains(&marker) {
                continue;
            }
            let mut body = take_body(bytes)?;
            match marker {
                MAIN_PACKET_HEADERS | TILE_PACKET_HEADERS => packet_headers.push((take(&mut body, 1)?, body)),
                PROGRESSION_CHANGES => self.progression_changes.extend(body),
                COMPONENT_CODING | COMPONENT_QUANTISATION | REGION_OF_INTEREST => {
                    self.segments.insert((marker, Some(take(&mut body, 1)?)), body);
                }
                CODING | QUANTISATION => _ = self.segments.insert((marker, None), body),
                _ if HINTS.contains(&marker) => {}
                // An extension, which may change what the data means.
                _ => return None,
            }
        }
        packet_headers.sort_by_key(|&(index, _)| index);
        let joined = packet_headers.iter().flat_map(|&(_, body)| body).copied().collect();
        Some((!packet_headers.is_empty()).then_some(joined))
    }
}

/// A tile's parts, joined.
#[derive(Default)]
pub(super) struct CodedTile<'a> {
    pub header: Header<'a>,
    pub packets: Vec<u8>,
    /// If they are kept apart from the packets' bodies.
    pub packet_headers: Option<Vec<u8>>,
}

pub(super) struct Codestream<'a> {
    pub image: Image,
    pub main_header: Header<'a>,
    /// One for each of the image's tiles.
    pub tiles: Vec<CodedTile<'a>>,
    /// Some writers leave out EOC.
    pub has_end: bool,
}

impl<'a> Codestream<'a> {
    pub fn parse(stored: &'a [u8]) -> Option<Self> {
        let (image, mut rest) = Image::parse(stored)?;
        let mut main_header = Header::default();
        let packet_headers = main_header.read(&mut rest, TILE_PART_START)?;
        let mut packet_headers = packet_headers.as_deref();
        let mut tiles = BTreeMap::<usize, CodedTile>::new();
        // One byte may be padding. More would be an EOC that was overwritten, perhaps with data before it.
        while rest.len() >= END.len() && !rest.starts_with(&END) {
            let (index, mut part) = take_tile_part(&mut rest)?;
            let tile = tiles.entry(index).or_default();
            if let Some(own) = tile.header.read(&mut part, DATA_START)? {
                tile.packet_headers.get_or_insert_default().extend(own);
            } else if let Some(shared) = &mut packet_headers {
                let length = take(shared, 4)?;
                tile.packet_headers.get_or_insert_default().extend(shared.split_off(..length)?);
            }
            tile.packets.extend(&part[DATA_START.len()..]);
        }
        let is_complete = tiles.keys().copied().eq(image.tiles().enumerate().map(|(index, _)| index));
        let (tiles, has_end) = (tiles.into_values().collect(), rest.starts_with(&END));
        is_complete.then_some(Self { image, main_header, tiles, has_end })
    }
}

/// A.4.2: the tile's index, and the part's header and data. Writers miscount parts, so their numbers are ignored.
fn take_tile_part<'a>(bytes: &mut &'a [u8]) -> Option<(usize, &'a [u8])> {
    let mut rest = bytes.strip_prefix(&TILE_PART_START)?;
    let mut body = take_body(&mut rest)?;
    let index = take(&mut body, 2)?;
    let length = match take(&mut body, 4)? {
        0 => bytes.array_windows().rposition(|pair| *pair == END)?,
        length => length,
    };
    let marker_length = bytes.len() - rest.len();
    Some((index, bytes.split_off(..length)?.get(marker_length..)?))
}
