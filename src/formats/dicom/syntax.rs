//! Transfer syntaxes: how a file's elements and pixels are encoded.

use dicom_dictionary_std::uids;

use crate::formats::problem::{Parsed, refuse};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Elements {
    Implicit,
    Explicit,
    ExplicitBigEndian,
    Deflated,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Codec {
    None,
    Rle,
    /// Lossy, lossless or JPEG-LS: the stream itself says which.
    Jpeg,
    Jpeg2000,
}

/// Retired, yet still in archives.
const EXPLICIT_VR_BIG_ENDIAN: &str = "1.2.840.10008.1.2.2";

impl Elements {
    pub fn of(syntax: &str) -> Self {
        match syntax {
            uids::IMPLICIT_VR_LITTLE_ENDIAN => Self::Implicit,
            EXPLICIT_VR_BIG_ENDIAN => Self::ExplicitBigEndian,
            uids::DEFLATED_EXPLICIT_VR_LITTLE_ENDIAN => Self::Deflated,
            _ => Self::Explicit,
        }
    }
}

impl Codec {
    pub fn of(syntax: &str) -> Parsed<Self> {
        if syntax == uids::EXPLICIT_VR_LITTLE_ENDIAN || Elements::of(syntax) != Elements::Explicit {
            return Ok(Self::None);
        }
        let jpeg_family = syntax.strip_prefix("1.2.840.10008.1.2.4.");
        let name = match jpeg_family.and_then(|rest| rest.split('.').next()?.parse::<u16>().ok()) {
            _ if syntax == uids::RLE_LOSSLESS => return Ok(Self::Rle),
            Some(50 | 51 | 55 | 57 | 70 | 80 | 81) => return Ok(Self::Jpeg),
            Some(90 | 91) => return Ok(Self::Jpeg2000),
            Some(52..=66) => "a retired JPEG process",
            Some(92 | 93) => "multi-component JPEG 2000",
            Some(100..=108) => "MPEG video",
            Some(110..=112) => "JPEG XL",
            Some(201..=203) => "high-throughput JPEG 2000",
            _ => "an unknown method",
        };
        refuse!(
            "is compressed with {name} (transfer syntax {syntax:?}), which is not read; \
             decompress it first, as with gdcmconv --raw"
        )
    }

    /// The most bytes that one stored byte can become. A blank JPEG 2000 image has no such bound,
    /// so this allows one of 8192x8192 pixels in the 128 bytes that its headers take.
    pub fn greatest_ratio(self) -> u64 {
        match self {
            Self::None => 1,
            Self::Rle => 64,
            Self::Jpeg | Self::Jpeg2000 => 1 << 20,
        }
    }
}
