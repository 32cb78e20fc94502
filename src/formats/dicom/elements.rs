//! Walking a DICOM file up to its pixels. dicom-rs decodes each element's header; values are read only
//! where they are wanted, so a length that lies costs no memory.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;

use dicom_core::{DataElementHeader, Tag, VR};
use dicom_dictionary_std::{tags, uids};
use dicom_encoding::decode::Decode;
use dicom_encoding::decode::explicit_be::ExplicitVRBigEndianDecoder;
use dicom_encoding::decode::explicit_le::ExplicitVRLittleEndianDecoder;
use dicom_encoding::decode::implicit_le::ImplicitVRLittleEndianDecoder;

use super::attributes::{self, Attributes, invalid};
use super::syntax::Elements;
use crate::formats::bytes::ByteOrder;
use crate::formats::problem::{Parsed, Problem};
use crate::formats::stream::{Encoding, length_of, read_bytes, skip};

const PREAMBLE: usize = 128;
const ITEM: Tag = Tag(0xfffe, 0xe000);
const ITEM_END: Tag = Tag(0xfffe, 0xe00d);
const SEQUENCE_END: Tag = Tag(0xfffe, 0xe0dd);
const DEEPEST_SEQUENCE: usize = 64;
const LONGEST_VALUE: u64 = 1 << 16;

/// What a file says before its pixels.
#[derive(Default)]
pub(super) struct Header {
    /// With those of the shared functional groups.
    pub common: Attributes,
    pub per_frame: Vec<Attributes>,
    pub pixels: Option<PixelData>,
}

pub(super) struct PixelData {
    pub element: DataElementHeader,
    pub order: ByteOrder,
    /// Where deflating starts, if the file is deflated. Offsets then count inflated bytes from there.
    pub deflated_from: Option<u64>,
    /// The whole value, or the fragments of an encapsulated one.
    pub fragments: Vec<Fragment>,
}

#[derive(Clone, Copy)]
pub(super) struct Fragment {
    pub offset: u64,
    pub length: u64,
    /// Its first bytes, if it is encapsulated.
    pub start: [u8; 4],
}

pub(in crate::formats) fn is_dicom(start: &[u8]) -> bool {
    first_element(start).is_some()
}

/// Old archives have no preamble, and start with a small element of group 2 or 8.
fn first_element(start: &[u8]) -> Option<usize> {
    match start {
        _ if start.get(PREAMBLE..PREAMBLE + 4) == Some(b"DICM") => Some(PREAMBLE + 4),
        [2 | 8, 0, ..0x20, 0, _, 0, 0, 0, ..] | [2 | 8, 0, ..0x20, 0, b'A'..=b'Z', b'A'..=b'Z', _, 0, ..] => {
            Some(0)
        }
        _ => None,
    }
}

/// `None` if the file is not DICOM.
pub(super) fn read_header(path: &Path) -> Parsed<Option<Header>> {
    let mut input = Input {
        length: length_of(path)?,
        bytes: Bytes::File(BufReader::new(File::open(path)?)),
        position: 0,
    };
    let Some(first) = first_element(&input.peek(PREAMBLE + 4)?) else { return Ok(None) };
    input.skip(first as u64)?;
    let mut header = Header::default();
    while input.peek(2)? == [2, 0] {
        let element = input.element(Elements::Explicit)?;
        input.value(element, Elements::Explicit, Some(&mut header.common), 0)?;
    }
    if !header.common.has(tags::TRANSFER_SYNTAX_UID) {
        let is_explicit = matches!(input.peek(6)?[..], [.., b'A'..=b'Z', b'A'..=b'Z']);
        let syntax =
            if is_explicit { uids::EXPLICIT_VR_LITTLE_ENDIAN } else { uids::IMPLICIT_VR_LITTLE_ENDIAN };
        header.common.set(tags::TRANSFER_SYNTAX_UID, syntax);
    }
    let elements = Elements::of(header.common.text(tags::TRANSFER_SYNTAX_UID));
    let deflated_from = (elements == Elements::Deflated).then_some(input.position);
    if let Some(start) = deflated_from {
        let length = input.length * Encoding::Deflate.greatest_ratio();
        input = Input {
            bytes: Bytes::Inflated(BufReader::new(Encoding::Deflate.stream(path, start)?)),
            position: 0,
            length,
        };
    }
    while !input.is_at_end()? {
        let element = input.element(elements)?;
        match element.tag {
            tags::PIXEL_DATA | tags::FLOAT_PIXEL_DATA | tags::DOUBLE_FLOAT_PIXEL_DATA => {
                let fragments = input.fragments(element)?;
                header.pixels =
                    Some(PixelData { element, order: order_of(elements), deflated_from, fragments });
                break;
            }
            tags::PER_FRAME_FUNCTIONAL_GROUPS_SEQUENCE => {
                input.items(element, elements, |input, item, elements| {
                    input.item(item, elements, Some(header.per_frame.push_mut(Attributes::default())), 1)
                })?
            }
            _ => input.value(element, elements, Some(&mut header.common), 0)?,
        }
    }
    Ok(Some(header))
}

fn order_of(elements: Elements) -> ByteOrder {
    if elements == Elements::ExplicitBigEndian { ByteOrder::Big } else { ByteOrder::Little }
}

enum Bytes {
    File(BufReader<File>),
    Inflated(BufReader<Box<dyn Read>>),
}

struct Input {
    bytes: Bytes,
    position: u64,
    /// Exact for a plain file, and an upper bound for a deflated one.
    length: u64,
}

impl Read for Input {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let count = match &mut self.bytes {
            Bytes::File(file) => file.read(out)?,
            Bytes::Inflated(stream) => stream.read(out)?,
        };
        self.position += count as u64;
        Ok(count)
    }
}

impl Input {
    fn is_at_end(&mut self) -> io::Result<bool> {
        match &mut self.bytes {
            Bytes::File(_) => Ok(self.position >= self.length),
            Bytes::Inflated(stream) => Ok(io::BufRead::fill_buf(stream)?.is_empty()),
        }
    }

    /// Up to `count` bytes of a plain file, which are not consumed.
    fn peek(&mut self, count: usize) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        if let Bytes::File(file) = &mut self.bytes {
            let count = file.take(count as u64).read_to_end(&mut bytes)?;
            file.seek_relative(-(count as i64))?;
        }
        Ok(bytes)
    }

    fn skip(&mut self, count: u64) -> Parsed<()> {
        self.position += count;
        match &mut self.bytes {
            _ if self.position > self.length => Err(Problem::cut_short()),
            Bytes::File(file) => Ok(file.seek_relative(count as i64)?),
            Bytes::Inflated(stream) => Ok(skip(stream, count)?),
        }
    }

    fn element(&mut self, elements: Elements) -> Parsed<DataElementHeader> {
        let decoded = match elements {
            Elements::Implicit => ImplicitVRLittleEndianDecoder::new().decode_header(self),
            Elements::ExplicitBigEndian => ExplicitVRBigEndianDecoder::default().decode_header(self),
            _ => ExplicitVRLittleEndianDecoder::default().decode_header(self),
        };
        decoded.map(|(element, _)| element).map_err(|_| Problem::cut_short())
    }

    /// Puts a wanted value into `kept`, and passes over any other.
    fn value(
        &mut self,
        element: DataElementHeader,
        elements: Elements,
        kept: Option<&mut Attributes>,
        depth: usize,
    ) -> Parsed<()> {
        let tag = element.tag;
        let is_binary = attributes::BINARY.contains(&tag);
        let is_sequence = attributes::SEQUENCES.contains(&tag);
        let kept = kept.filter(|_| is_binary || is_sequence || attributes::TEXT.contains(&tag));
        match (element.len.get().map(u64::from), kept) {
            (Some(length), None) => self.skip(length),
            (Some(length), Some(_)) if !is_sequence && length > if is_binary { 4 } else { LONGEST_VALUE } => {
                Err(invalid(tag))
            }
            (Some(length), Some(kept)) if !is_sequence => {
                let mut bytes = Vec::new();
                read_bytes(self, length, &mut bytes)?;
                if is_binary && length > 0 {
                    bytes = order_of(elements).unsigned(&bytes).to_string().into();
                }
                kept.set(tag, &String::from_utf8_lossy(&bytes));
                Ok(())
            }
            _ if depth > DEEPEST_SEQUENCE => Err(Problem::damaged("its sequences nest without end")),
            (_, mut kept) => self.items(element, elements, |input, item, elements| {
                input.item(item, elements, kept.as_deref_mut(), depth + 1)
            }),
        }
    }

    /// Calls `visit` at the start of each item of a sequence.
    fn items(
        &mut self,
        sequence: DataElementHeader,
        elements: Elements,
        mut visit: impl FnMut(&mut Self, DataElementHeader, Elements) -> Parsed<()>,
    ) -> Parsed<()> {
        // PS3.5, 6.2.2: a sequence of unknown type is implicit inside.
        let elements = if sequence.vr == VR::UN { Elements::Implicit } else { elements };
        self.children(sequence, SEQUENCE_END, elements, |input, item| match item.tag {
            ITEM => visit(input, item, elements),
            _ => Err(invalid(sequence.tag)),
        })
    }

    fn item(
        &mut self,
        item: DataElementHeader,
        elements: Elements,
        mut kept: Option<&mut Attributes>,
        depth: usize,
    ) -> Parsed<()> {
        match item.len.get() {
            Some(length) if kept.is_none() => self.skip(length.into()),
            _ => self.children(item, ITEM_END, elements, |input, element| {
                input.value(element, elements, kept.as_deref_mut(), depth)
            }),
        }
    }

    /// Calls `visit` after each header within `parent`, which ends at its length or at `delimiter`.
    fn children(
        &mut self,
        parent: DataElementHeader,
        delimiter: Tag,
        elements: Elements,
        mut visit: impl FnMut(&mut Self, DataElementHeader) -> Parsed<()>,
    ) -> Parsed<()> {
        let end = parent.len.get().map_or(u64::MAX, |length| self.position + u64::from(length));
        while self.position < end {
            match self.element(elements)? {
                child if child.tag == delimiter => break,
                child => visit(self, child)?,
            }
        }
        Ok(())
    }

    fn fragments(&mut self, pixels: DataElementHeader) -> Parsed<Vec<Fragment>> {
        let mut fragments = Vec::new();
        let mut add = |input: &mut Self, element: DataElementHeader| {
            let length = u64::from(element.len.get().ok_or_else(|| invalid(pixels.tag))?);
            let start = if element.tag == ITEM { input.peek(4)? } else { Vec::new() };
            fragments.push(Fragment {
                offset: input.position,
                length,
                start: start.try_into().unwrap_or_default(),
            });
            input.skip(length)
        };
        if pixels.len.is_defined() {
            add(self, pixels)?;
            return Ok(fragments);
        }
        self.children(pixels, SEQUENCE_END, Elements::Explicit, add)?;
        // The first item is a table of offsets, and often empty.
        Ok(fragments.into_iter().skip(1).collect())
    }
}
