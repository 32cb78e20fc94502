//! Numbers in either byte order.

use bytemuck::Pod;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ByteOrder {
    Little,
    Big,
}

impl ByteOrder {
    /// The number at the start of `bytes`, which must be long enough.
    pub fn number<T: Pod>(self, bytes: &[u8]) -> T {
        let mut number: T = bytemuck::pod_read_unaligned(&bytes[..size_of::<T>()]);
        self.make_native(bytemuck::bytes_of_mut(&mut number), size_of::<T>());
        number
    }

    /// The unsigned number that fills `bytes`, of which there are at most eight.
    pub fn unsigned(self, bytes: &[u8]) -> u64 {
        let append = |number: u64, &byte: &u8| number << 8 | u64::from(byte);
        match self {
            Self::Little => bytes.iter().rfold(0, append),
            Self::Big => bytes.iter().fold(0, append),
        }
    }

    /// Puts numbers of `size` bytes into this machine's order.
    pub fn make_native(self, bytes: &mut [u8], size: usize) {
        match (self, size) {
            (Self::Big, 2) => swap(bytes, |word| u16::from_be_bytes(word).to_le_bytes()),
            (Self::Big, 4) => swap(bytes, |word| u32::from_be_bytes(word).to_le_bytes()),
            (Self::Big, 8) => swap(bytes, |word| u64::from_be_bytes(word).to_le_bytes()),
            (Self::Big, 3..) => bytes.chunks_exact_mut(size).for_each(<[u8]>::reverse),
            _ => {}
        }
    }
}

fn swap<const N: usize>(bytes: &mut [u8], swapped: impl Fn([u8; N]) -> [u8; N]) {
    bytes.as_chunks_mut().0.iter_mut().for_each(|word| *word = swapped(*word));
}

/// The text up to the first NUL.
pub(super) fn text_of(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).into_owned()
}
