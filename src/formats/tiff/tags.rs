//! The numbers of TIFF 6.0's tags and value types, and of a few later ones.

macro_rules! tags {
    ($($name:ident = $number:literal,)*) => {
        $(pub const $name: u16 = $number;)*
        /// The values of all other tags stay unread.
        pub const READ: &[u16] = &[$($number),*];
    };
}

tags! {
    NEW_SUBFILE_TYPE = 254,
    IMAGE_WIDTH = 256,
    IMAGE_LENGTH = 257,
    BITS_PER_SAMPLE = 258,
    COMPRESSION = 259,
    PHOTOMETRIC = 262,
    FILL_ORDER = 266,
    IMAGE_DESCRIPTION = 270,
    STRIP_OFFSETS = 273,
    ORIENTATION = 274,
    SAMPLES_PER_PIXEL = 277,
    ROWS_PER_STRIP = 278,
    STRIP_BYTE_COUNTS = 279,
    X_RESOLUTION = 282,
    Y_RESOLUTION = 283,
    PLANAR_CONFIGURATION = 284,
    RESOLUTION_UNIT = 296,
    PREDICTOR = 317,
    TILE_WIDTH = 322,
    TILE_LENGTH = 323,
    TILE_OFFSETS = 324,
    TILE_BYTE_COUNTS = 325,
    EXTRA_SAMPLES = 338,
    SAMPLE_FORMAT = 339,
    JPEG_TABLES = 347,
    IMAGE_DEPTH = 32997,
    METAMORPH_PLANES = 33629,
    ZEISS_LSM_INFO = 34412,
}

pub const ASCII: u16 = 2;
pub const SHORT: u16 = 3;
pub const LONG: u16 = 4;
pub const RATIONAL: u16 = 5;
pub const LONG8: u16 = 16;
