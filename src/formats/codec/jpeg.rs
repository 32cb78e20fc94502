//! JPEG streams: the lossy 8-bit kind, lossless JPEG and JPEG-LS.

use std::io::{BufRead, Cursor};

use zune_jpeg::JpegDecoder;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;

use super::markers::{Headers, LOSSLESS_FRAME, LS_FRAME};
use super::{Extent, jpeg_lossless, jpeg_ls};
use crate::formats::problem::{Parsed, Problem, refuse};

/// The image's size, and the bits in each sample.
pub(in crate::formats) fn inspect(mut stream: impl BufRead) -> Parsed<(Extent, usize)> {
    Headers::read(&mut stream).map(|headers| (headers.extent, headers.bits))
}

/// Lossy colour becomes RGB if it `is_ycbcr`, and otherwise stays as it was coded.
pub(in crate::formats) fn decode(
    stored: &[u8],
    extent: Extent,
    is_ycbcr: bool,
    out: &mut [u8],
) -> Parsed<()> {
    let mut scan = stored;
    let headers = Headers::read(&mut scan)?;
    extent.require(headers.extent, headers.bits, extent.sample_bytes(out))?;
    let unread = match headers.process {
        LOSSLESS_FRAME | LS_FRAME if is_ycbcr && extent.samples > 1 => "lossless JPEG in YCbCr colour",
        LOSSLESS_FRAME => return jpeg_lossless::decode(&headers, scan, out),
        LS_FRAME => return jpeg_ls::decode(&headers, scan, out),
        0xc0..=0xc2 if headers.bits != 8 || extent.sample_bytes(out) != 1 => "lossy JPEG of more than 8 bits",
        0xc0..=0xc2 if matches!(extent.samples, 2 | 4) => "JPEG with two or four channels",
        0xc0..=0xc2 => return decode_lossy(stored, extent, is_ycbcr, out),
        _ => "arithmetic or hierarchical JPEG",
    };
    refuse!("{unread} is not read; save it uncompressed")
}

fn decode_lossy(stored: &[u8], extent: Extent, is_ycbcr: bool, out: &mut [u8]) -> Parsed<()> {
    // Unless it is strict, the decoder paints a damaged file's missing part grey.
    let options = DecoderOptions::default()
        .set_strict_mode(true)
        .set_max_width(extent.width)
        .set_max_height(extent.height);
    let mut decoder = JpegDecoder::new_with_options(Cursor::new(stored), options);
    decoder.decode_headers().map_err(Problem::damaged)?;
    let colours = match decoder.input_colorspace() {
        _ if extent.samples == 1 => ColorSpace::Luma,
        Some(coded) if !is_ycbcr => coded,
        _ => ColorSpace::RGB,
    };
    let mut decoder =
        JpegDecoder::new_with_options(Cursor::new(stored), options.jpeg_set_out_colorspace(colours));
    decoder.decode_into(out).map_err(Problem::damaged)
}
