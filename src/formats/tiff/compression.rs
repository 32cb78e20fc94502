//! The compressions of a TIFF's strips and tiles.

use std::io::{self, Read};

use sirocco::{Format, inflate};
use weezl::{BitOrder, LzwStatus};

use crate::formats::codec::{Extent, jpeg, packbits};
use crate::formats::problem::{Parsed, Problem, refuse};
use crate::formats::stream::Encoding;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Compression {
    None,
    Lzw,
    Deflate,
    PackBits,
    Zstd,
    /// `tables` holds what all chunks share, as a JPEG stream without an image.
    Jpeg {
        tables: Vec<u8>,
        is_ycbcr: bool,
    },
}

/// Decoders that are kept from chunk to chunk, since strips are often only a few kilobytes.
#[derive(Default)]
pub(super) struct Decoders {
    lzw: Option<weezl::decode::Decoder>,
    deflate: Option<Box<inflate::Decoder>>,
    zstd: Option<zstd::bulk::Decompressor<'static>>,
}

impl Compression {
    pub fn from_code(code: usize, jpeg_tables: &[u8], is_ycbcr: bool) -> Parsed<Self> {
        let name = match code {
            7 => return Ok(Self::Jpeg { tables: jpeg_tables.into(), is_ycbcr }),
            _ if is_ycbcr => refuse!("its YCbCr colour is not read; save it as grey or RGB"),
            1 => return Ok(Self::None),
            5 => return Ok(Self::Lzw),
            8 | 32946 => return Ok(Self::Deflate),
            32773 => return Ok(Self::PackBits),
            50000 | 34926 => return Ok(Self::Zstd),
            2..=4 => "CCITT fax",
            6 => "old-style JPEG",
            33003..=33005 | 34712 => "JPEG 2000",
            34887 => "LERC",
            34925 => "LZMA",
            50001 => "WebP",
            50002 | 52546 => "JPEG XL",
            _ => "unknown",
        };
        refuse!(
            "its {name} compression (code {code}) is not read; save it uncompressed, or with LZW or Deflate"
        )
    }

    /// The most bytes that one stored byte can become.
    pub fn greatest_ratio(&self) -> u64 {
        match self {
            Self::None => 1,
            Self::PackBits => 64,
            Self::Deflate => Encoding::Zlib.greatest_ratio(),
            Self::Lzw | Self::Jpeg { .. } => 4096,
            Self::Zstd => 32768,
        }
    }

    /// Fills `out`, which has room for a whole chunk of `extent`, and says how much of it was filled.
    pub fn decode(
        &self,
        stored: &[u8],
        extent: Extent,
        decoders: &mut Decoders,
        out: &mut [u8],
    ) -> Parsed<usize> {
        match self {
            Self::None => Ok((&*stored).read(out)?),
            Self::PackBits => Ok(packbits::decode(stored, out)),
            Self::Lzw => decode_lzw(stored, decoders, out),
            Self::Deflate => decode_deflate(stored, decoders, out),
            Self::Zstd => decoders
                .zstd
                .get_or_insert_default()
                .decompress_to_buffer(stored, out)
                .map_err(Problem::damaged),
            Self::Jpeg { tables, is_ycbcr } => {
                // Without the tables' end marker and the chunk's start marker, the two are one stream.
                let whole = match tables.split_last_chunk::<2>().zip(stored.get(2..)) {
                    Some(((tables, _), image)) => &[tables, image].concat(),
                    None => stored,
                };
                jpeg::decode(whole, extent, *is_ycbcr, out)?;
                Ok(out.len())
            }
        }
    }
}

fn decode_deflate(stored: &[u8], decoders: &mut Decoders, out: &mut [u8]) -> Parsed<usize> {
    let decoder = decoders.deflate.get_or_insert_with(|| Box::new(inflate::Decoder::new(Format::Zlib)));
    decoder.reset();
    let progress = decoder.decompress(stored, out, true).map_err(Problem::damaged)?;
    // More than the chunk holds is either padding or damage, and only the checksum at the end tells which.
    if !progress.done {
        io::copy(&mut inflate::Reader::new(Format::Zlib, stored), &mut io::sink())?;
    }
    Ok(progress.output.len())
}

fn decode_lzw(mut stored: &[u8], decoders: &mut Decoders, out: &mut [u8]) -> Parsed<usize> {
    // Not all writers end a strip with the end code, so decoding stops once `out` is full.
    let new = || {
        weezl::decode::Configuration::with_tiff_size_switch(BitOrder::Msb, 8)
            .with_yield_on_full_buffer(true)
            .build()
    };
    let decoder = decoders.lzw.get_or_insert_with(new);
    decoder.reset();
    let mut filled = 0;
    while filled < out.len() {
        let step = decoder.decode_bytes(stored, &mut out[filled..]);
        stored = &stored[step.consumed_in..];
        filled += step.consumed_out;
        let status = step.status.map_err(Problem::damaged)?;
        if matches!(status, LzwStatus::Done) || step.consumed_in + step.consumed_out == 0 {
            break;
        }
    }
    Ok(filled)
}
