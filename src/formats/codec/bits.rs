//! The coded bits of a JPEG or JPEG-LS scan, high bit first.

use crate::formats::problem::{Parsed, Problem};

/// What follows a data byte of 0xff, so that it is not taken for a marker.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stuffing {
    ZeroByte,
    ZeroBit,
}

/// Past the next marker it gives zeros, and [`Bits::check`] then fails.
pub(super) struct Bits<'a> {
    bytes: &'a [u8],
    stuffing: Stuffing,
    /// The next bits, from the top down.
    window: u64,
    /// How many of them there are; negative once more were taken than the scan has.
    count: i64,
}

impl<'a> Bits<'a> {
    pub fn new(bytes: &'a [u8], stuffing: Stuffing) -> Self {
        Self { bytes, stuffing, window: 0, count: 0 }
    }

    /// The next 32 bits, which stay in place.
    #[inline]
    pub fn peek(&mut self) -> u32 {
        if self.count < 32 {
            self.refill();
        }
        (self.window >> 32) as u32
    }

    /// Drops up to 32 bits that were peeked at.
    #[inline]
    pub fn skip(&mut self, count: u32) {
        self.window <<= count;
        self.count -= i64::from(count);
    }

    /// Up to 32 bits as a number.
    #[inline]
    pub fn take(&mut self, count: u32) -> u32 {
        let value = u64::from(self.peek()) >> (32 - count);
        self.skip(count);
        value as u32
    }

    pub fn check(&self) -> Parsed<()> {
        if self.count < 0 {
            Err(Problem::damaged("its JPEG data ends before the image does"))
        } else {
            Ok(())
        }
    }

    /// Drops the padding, and goes on after the restart marker that must come next.
    pub fn restart(&mut self) -> Parsed<()> {
        self.refill();
        match &self.bytes[self.bytes.iter().take_while(|&&byte| byte == 0xff).count()..] {
            [0xd0..=0xd7, rest @ ..] if self.count < 16 => *self = Self::new(rest, self.stuffing),
            _ => return Err(Problem::damaged("a JPEG restart marker is missing")),
        }
        Ok(())
    }

    #[inline]
    fn refill(&mut self) {
        if let Some((&four, rest)) = self.bytes.split_first_chunk::<4>()
            && self.count < 32
            && four.iter().all(|&byte| byte != 0xff)
        {
            return self.append(u32::from_be_bytes(four), 32, rest);
        }
        while self.count < 32 {
            match (self.bytes, self.stuffing) {
                ([0xff, 0, rest @ ..], Stuffing::ZeroByte) => self.append(0xff, 8, rest),
                ([0xff, next @ ..0x80, rest @ ..], Stuffing::ZeroBit) => {
                    self.append(0xff << 7 | u32::from(*next), 15, rest);
                }
                ([] | [0xff, ..], _) => return,
                ([byte, rest @ ..], _) => self.append(u32::from(*byte), 8, rest),
            }
        }
    }

    #[inline]
    fn append(&mut self, bits: u32, count: i64, rest: &'a [u8]) {
        self.count += count;
        self.window |= u64::from(bits) << (64 - self.count);
        self.bytes = rest;
    }
}
