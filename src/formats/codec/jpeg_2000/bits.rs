//! The plain bits of packet headers and of passes that bypass the arithmetic coder (B.10.1, D.6).

/// High bit first; a byte after 0xff holds seven. Past the end it gives ones.
pub(super) struct PlainBits<'a> {
    bytes: &'a [u8],
    bytes_read: usize,
    byte: u8,
    bits_left: u32,
}

impl<'a> PlainBits<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, bytes_read: 0, byte: 0, bits_left: 0 }
    }

    pub fn bit(&mut self) -> bool {
        if self.bits_left == 0 {
            self.bits_left = if self.byte == 0xff { 7 } else { 8 };
            self.byte = self.bytes.get(self.bytes_read).copied().unwrap_or(0xff);
            self.bytes_read += 1;
        }
        self.bits_left -= 1;
        self.byte >> self.bits_left & 1 == 1
    }

    pub fn number(&mut self, bits: u32) -> usize {
        (0..bits).fold(0, |number, _| number << 1 | usize::from(self.bit()))
    }

    /// The bytes after a header, which never ends with 0xff. None if it ran past the end.
    pub fn rest(self) -> Option<&'a [u8]> {
        self.bytes.get(self.bytes_read + usize::from(self.byte == 0xff)..)
    }
}
