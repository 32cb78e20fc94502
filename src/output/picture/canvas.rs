//! A picture of one byte a pixel: greys for the scan, and a few colours for what is drawn over it.

use std::io::{self, Write};

use font8x8::legacy::BASIC_LEGACY;

/// Indices up to here run from black to white.
pub const WHITE: u8 = 235;
pub const DIM: u8 = 150;
pub const ACCENT: u8 = WHITE + 1;
const FIRST_LABEL: u8 = ACCENT + 1;
const ACCENT_COLOUR: u32 = 0xffd040;
pub const LABEL_COLOURS: [u32; 19] = [
    0xff3030, 0x30e030, 0x3090ff, 0xffe020, 0xff40ff, 0x20e8e8, 0xff9020, 0xa060ff, 0xb0ff40, 0xff90b0,
    0x00a080, 0xc07030, 0x90c8ff, 0xc00060, 0x909000, 0x80ffc0, 0x5050ff, 0xffc890, 0xd8a0ff,
];

pub const GLYPH: usize = 8;

/// The colour of the label that is this far down the list of labels.
pub fn label_colour(rank: usize) -> u8 {
    FIRST_LABEL + (rank % LABEL_COLOURS.len()) as u8
}

pub struct Canvas {
    pub width: usize,
    pub height: usize,
    pixels: Vec<u8>,
}

impl Canvas {
    pub fn new(width: usize, height: usize) -> Self {
        Self { width, height, pixels: vec![0; width * height] }
    }

    pub fn row(&mut self, y: usize) -> &mut [u8] {
        &mut self.pixels[y * self.width..][..self.width]
    }

    /// Whatever falls off the canvas is left out.
    pub fn rectangle(&mut self, [left, top]: [usize; 2], [width, height]: [usize; 2], colour: u8) {
        for y in top..(top + height).min(self.height) {
            self.row(y).iter_mut().skip(left).take(width).for_each(|pixel| *pixel = colour);
        }
    }

    pub fn text(&mut self, [left, top]: [usize; 2], text: &str, scale: usize, colour: u8) {
        for (index, letter) in text.bytes().enumerate() {
            for (y, bits) in BASIC_LEGACY[usize::from(letter & 0x7f)].into_iter().enumerate() {
                for x in (0..GLYPH).filter(|x| bits >> x & 1 == 1) {
                    self.rectangle([left + (index * GLYPH + x) * scale, top + y * scale], [scale; 2], colour);
                }
            }
        }
    }

    /// The parts from left to right, their tops level.
    pub fn beside(parts: &[Self]) -> Self {
        let height = parts.iter().map(|part| part.height).max().unwrap_or(0);
        let (mut whole, mut left) = (Self::new(parts.iter().map(|part| part.width).sum(), height), 0);
        for part in parts {
            whole.paste(part, [left, 0]);
            left += part.width;
        }
        whole
    }

    /// The parts from top to bottom.
    pub fn stacked(parts: &[Self]) -> Self {
        let width = parts.iter().map(|part| part.width).max().unwrap_or(0);
        let (mut whole, mut top) = (Self::new(width, parts.iter().map(|part| part.height).sum()), 0);
        for part in parts {
            whole.paste(part, [0, top]);
            top += part.height;
        }
        whole
    }

    /// One line of text.
    pub fn caption(text: &str, colour: u8) -> Self {
        let mut caption = Self::new((text.len() + 1) * 2 * GLYPH, 3 * GLYPH);
        caption.text([GLYPH, GLYPH / 2], text, 2, colour);
        caption
    }

    fn paste(&mut self, part: &Self, [left, top]: [usize; 2]) {
        for (y, row) in part.pixels.chunks_exact(part.width).enumerate() {
            self.row(top + y)[left..][..part.width].copy_from_slice(row);
        }
    }

    pub fn write_png(&self, out: &mut impl Write) -> io::Result<()> {
        let greys = (0..=WHITE).map(|grey| u32::from(grey) * 255 / u32::from(WHITE) * 0x010101);
        let colours = greys.chain([ACCENT_COLOUR]).chain(LABEL_COLOURS);
        let mut bytes = Vec::new();
        let mut encoder = png::Encoder::new(&mut bytes, self.width as u32, self.height as u32);
        encoder.set_color(png::ColorType::Indexed);
        encoder.set_palette(
            colours.flat_map(|colour| colour.to_be_bytes().into_iter().skip(1)).collect::<Vec<_>>(),
        );
        encoder.set_compression(png::Compression::Fast);
        encoder.set_filter(png::Filter::Up);
        let mut writer = encoder.write_header()?;
        writer.write_image_data(&self.pixels)?;
        writer.finish()?;
        out.write_all(&bytes)
    }
}
