//! Where a DICOM file's frames lie, and decoding one.

use std::io::Read;
use std::path::PathBuf;

use dicom_core::VR;
use dicom_dictionary_std::tags;

use super::attributes::{Attributes, invalid};
use super::elements::{Fragment, PixelData};
use super::syntax::Codec;
use crate::formats::bytes::ByteOrder;
use crate::formats::codec::{jpeg, jpeg_2000, packbits};
use crate::formats::picture::PictureKind;
use crate::formats::problem::{Parsed, Problem, refuse};
use crate::formats::selection::Samples;
use crate::formats::source::{byte_count, require_room};
use crate::formats::stream::{Encoding, open_at, read_bytes, resize, skip};
use crate::volume::VoxelType;

/// The frames of one file.
pub(super) struct Pixels {
    pub path: PathBuf,
    pub kind: PictureKind,
    codec: Codec,
    order: ByteOrder,
    deflated_from: Option<u64>,
    planar: bool,
    is_ycbcr: bool,
    /// The bits above and below the value in each sample, which may hold an overlay.
    unused_bits: [usize; 2],
    frames: Vec<Vec<Fragment>>,
}

impl Pixels {
    pub fn new(path: PathBuf, attributes: &Attributes, data: &PixelData) -> Parsed<Self> {
        let codec = Codec::of(attributes.text(tags::TRANSFER_SYNTAX_UID))?;
        let required =
            |tag| attributes.count(tag)?.filter(|&count| count <= 0xffff).ok_or_else(|| invalid(tag));
        let bits = required(tags::BITS_ALLOCATED)?;
        let stored = match (data.element.tag, bits) {
            (tags::FLOAT_PIXEL_DATA, 32) => VoxelType::F32,
            (tags::DOUBLE_FLOAT_PIXEL_DATA, 64) => VoxelType::F64,
            (tags::PIXEL_DATA, 8 | 16 | 32 | 64) => {
                VoxelType::integer(bits, attributes.count(tags::PIXEL_REPRESENTATION)? == Some(1))
            }
            _ => refuse!(
                "its pixels of {bits} bits, as in a DICOM segmentation, are not read; convert it to NIfTI"
            ),
        };
        let photometric = attributes.text(tags::PHOTOMETRIC_INTERPRETATION);
        let is_ycbcr = photometric.starts_with("YBR_FULL") || photometric.starts_with("YBR_PARTIAL");
        if is_ycbcr && codec != Codec::Jpeg {
            refuse!("its YCbCr colour is not read; convert it to RGB or grey");
        }
        if data.order == ByteOrder::Big && data.element.vr == VR::OW && bits != 16 {
            refuse!("its {bits}-bit pixels in big-endian words are not read; convert it with gdcmconv --raw");
        }
        if (codec == Codec::None) != data.element.len.is_defined() {
            return Err(Problem::damaged("its pixels are not encoded as its transfer syntax says"));
        }
        let samples = attributes.count(tags::SAMPLES_PER_PIXEL)?.unwrap_or(1);
        let (width, height) = (required(tags::COLUMNS)?, required(tags::ROWS)?);
        let frame_bytes = byte_count(&[width, height, samples], stored.bytes())?;
        let frame_count = attributes.count(tags::NUMBER_OF_FRAMES)?.unwrap_or(1);
        if data.deflated_from.is_some() && frame_count > 1 {
            refuse!("deflated files of several frames are not read; convert it with gdcmconv --raw");
        }
        let room: u64 = data.fragments.iter().map(|fragment| fragment.length).sum();
        require_room(
            byte_count(&[frame_count], frame_bytes as usize)?,
            room.saturating_mul(codec.greatest_ratio()),
        )?;
        Ok(Self {
            path,
            kind: PictureKind { width, height, stored, samples, colours: if samples == 3 { 3 } else { 0 } },
            codec,
            order: data.order,
            deflated_from: data.deflated_from,
            planar: samples > 1 && attributes.count(tags::PLANAR_CONFIGURATION)? == Some(1),
            is_ycbcr,
            unused_bits: if stored.is_float() { [0; 2] } else { unused_bits(attributes, bits, codec)? },
            frames: split_into_frames(&data.fragments, codec, frame_count, frame_bytes)?,
        })
    }

    pub fn frame_count(&self) -> usize {
        self.frames.len()
    }

    /// An upper bound of what one thread needs to decode a frame.
    pub fn scratch_bytes(&self) -> u64 {
        let copies = if self.codec == Codec::Jpeg2000 { 32 } else { 5 };
        copies * self.kind.bytes() * self.kind.samples as u64
    }

    /// A compressed frame's length says little of its size, so its own header is asked before memory is planned.
    pub fn check_size(&self) -> Parsed<()> {
        let (found, bits) = match self.codec {
            Codec::None | Codec::Rle => return Ok(()),
            Codec::Jpeg => jpeg::inspect(self.joined(0)?.as_slice())?,
            Codec::Jpeg2000 => jpeg_2000::inspect(&self.joined(0)?)?,
        };
        self.kind.extent().require(found, bits, self.kind.stored.bytes())
    }

    /// Fills `out` with the chosen sample of each pixel, not rescaled.
    pub fn decode(&self, frame: usize, samples: Samples, out: &mut [u8]) -> Parsed<()> {
        let (extent, stored) = (self.kind.extent(), self.kind.stored);
        samples.take_from(stored.bytes(), out, |pixels| match self.codec {
            Codec::None => self.read_native(self.frames[frame][0].offset, pixels),
            Codec::Rle => packbits::decode_dicom_rle(&self.joined(frame)?, extent, pixels),
            Codec::Jpeg => jpeg::decode(&self.joined(frame)?, extent, self.is_ycbcr, pixels),
            Codec::Jpeg2000 => jpeg_2000::decode(&self.joined(frame)?, extent, pixels),
        })?;
        clear_unused_bits(out, stored, self.unused_bits);
        Ok(())
    }

    fn read_native(&self, offset: u64, pixels: &mut [u8]) -> Parsed<()> {
        if let Some(start) = self.deflated_from {
            let mut stream = Encoding::Deflate.stream(&self.path, start)?;
            skip(&mut stream, offset)?;
            stream.read_exact(pixels)?;
        } else {
            open_at(&self.path, offset)?.read_exact(pixels)?;
        }
        let size = self.kind.stored.bytes();
        self.order.make_native(pixels, size);
        if self.planar {
            let mut planes = Vec::new();
            resize(&mut planes, pixels.len())?;
            planes.copy_from_slice(pixels);
            for (sample, plane) in planes.chunks_exact(self.kind.bytes() as usize).enumerate() {
                let places = pixels.chunks_exact_mut(size).skip(sample).step_by(self.kind.samples);
                places.zip(plane.chunks_exact(size)).for_each(|(place, value)| place.copy_from_slice(value));
            }
        }
        Ok(())
    }

    fn joined(&self, frame: usize) -> Parsed<Vec<u8>> {
        let (mut whole, mut part) = (Vec::new(), Vec::new());
        for fragment in &self.frames[frame] {
            read_bytes(&mut open_at(&self.path, fragment.offset)?, fragment.length, &mut part)?;
            whole.extend_from_slice(&part);
        }
        Ok(whole)
    }
}

fn unused_bits(attributes: &Attributes, allocated: usize, codec: Codec) -> Parsed<[usize; 2]> {
    let used = attributes.count(tags::BITS_STORED)?.unwrap_or(allocated);
    if !(1..=allocated).contains(&used) {
        return Err(invalid(tags::BITS_STORED));
    }
    // A JPEG stream holds the value alone, wherever it lay before.
    let high_bit = attributes.count(tags::HIGH_BIT)?.filter(|_| matches!(codec, Codec::None | Codec::Rle));
    match high_bit.unwrap_or(used - 1) {
        high if (used - 1..allocated).contains(&high) => Ok([allocated - 1 - high, high + 1 - used]),
        _ => Err(invalid(tags::HIGH_BIT)),
    }
}

/// Shifts each value down to bit 0, extending its sign if it has one.
fn clear_unused_bits(bytes: &mut [u8], stored: VoxelType, [above, below]: [usize; 2]) {
    macro_rules! shift {
        ($type:ty) => {
            for word in bytes.as_chunks_mut().0 {
                *word = (<$type>::from_le_bytes(*word) << above >> (above + below)).to_le_bytes();
            }
        };
    }
    match stored {
        _ if above + below == 0 => {}
        VoxelType::U8 => shift!(u8),
        VoxelType::I8 => shift!(i8),
        VoxelType::U16 => shift!(u16),
        VoxelType::I16 => shift!(i16),
        VoxelType::U32 => shift!(u32),
        VoxelType::I32 => shift!(i32),
        VoxelType::U64 => shift!(u64),
        _ => shift!(i64),
    }
}

fn split_into_frames(
    fragments: &[Fragment],
    codec: Codec,
    count: usize,
    frame_bytes: u64,
) -> Parsed<Vec<Vec<Fragment>>> {
    if codec == Codec::None {
        let whole = fragments[0];
        // Left-over frames would mean that the sizes are wrong; one byte may be padding.
        if whole.length > (count as u64 + 1) * frame_bytes && whole.length > count as u64 * frame_bytes + 1 {
            return Err(Problem::damaged("it holds more pixels than its rows, columns and frames give"));
        }
        let frame = |index| {
            vec![Fragment { offset: whole.offset + index * frame_bytes, length: frame_bytes, ..whole }]
        };
        return Ok((0..count as u64).map(frame).collect());
    }
    let starts_frame = |fragment: &Fragment| match fragment.start {
        _ if count == 1 || count == fragments.len() => count > 1,
        [0xff, 0xd8, 0xff, _] => true,
        start => start == jpeg_2000::CODESTREAM_START,
    };
    let frames: Vec<_> = fragments.chunk_by(|_, next| !starts_frame(next)).map(<[_]>::to_vec).collect();
    if frames.len() != count {
        return Err(Problem::damaged(format_args!("it claims {count} frames and holds {}", frames.len())));
    }
    Ok(frames)
}
