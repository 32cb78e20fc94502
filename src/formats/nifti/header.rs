//! The headers of NIfTI-1, NIfTI-2 and Analyze 7.5, as nifti1.h and nifti2.h lay them out.
//!
//! The nifti crate parses only the first, and one table of fields serves all three, for writing too.

use std::array::from_fn;

use crate::formats::bytes::{ByteOrder, text_of};
use crate::formats::problem::{Parsed, Problem};
use crate::volume::{Affine, NiftiForms};

pub(super) const LONGEST: usize = 540;

/// A field's offset and type. Further entries of an array follow the first.
#[derive(Clone, Copy)]
enum Slot {
    U8(usize),
    I16(usize),
    I32(usize),
    I64(usize),
    F32(usize),
    F64(usize),
}

use Slot::{F32, F64, I16, I32, I64, U8};

impl Slot {
    fn get(self, bytes: &[u8], order: ByteOrder, index: usize) -> f64 {
        match self {
            U8(at) => bytes[at + index].into(),
            I16(at) => order.number::<i16>(&bytes[at + 2 * index..]).into(),
            I32(at) => order.number::<i32>(&bytes[at + 4 * index..]).into(),
            I64(at) => order.number::<i64>(&bytes[at + 8 * index..]) as f64,
            F32(at) => order.number::<f32>(&bytes[at + 4 * index..]).into(),
            F64(at) => order.number(&bytes[at + 8 * index..]),
        }
    }

    fn put(self, bytes: &mut [u8], values: &[f64]) {
        for (index, &value) in values.iter().enumerate() {
            let mut put = |at: usize, word: &[u8]| {
                bytes[at + index * word.len()..][..word.len()].copy_from_slice(word);
            };
            match self {
                U8(at) => put(at, &[value as u8]),
                I16(at) => put(at, &(value as i16).to_le_bytes()),
                I32(at) => put(at, &(value as i32).to_le_bytes()),
                I64(at) => put(at, &(value as i64).to_le_bytes()),
                F32(at) => put(at, &(value as f32).to_le_bytes()),
                F64(at) => put(at, &value.to_le_bytes()),
            }
        }
    }
}

/// Where one version of the format keeps its fields.
pub(super) struct Layout {
    pub name: &'static str,
    size: usize,
    magic: usize,
    single_file_magic: &'static [u8],
    descrip: usize,
    dim: Slot,
    /// With bitpix after it.
    datatype: Slot,
    pixdim: Slot,
    vox_offset: Slot,
    /// With scl_inter after it.
    scl_slope: Slot,
    xyzt_units: Slot,
    /// With sform_code after it.
    qform_code: Slot,
    /// With the rest of the quaternion, the qform's origin and the sform's rows after it.
    quatern_b: Slot,
}

pub(super) const NIFTI_1: Layout = Layout {
    name: "NIfTI-1",
    size: 348,
    magic: 344,
    single_file_magic: b"n+1\0",
    descrip: 148,
    dim: I16(40),
    datatype: I16(70),
    pixdim: F32(76),
    vox_offset: F32(108),
    scl_slope: F32(112),
    xyzt_units: U8(123),
    qform_code: I16(252),
    quatern_b: F32(256),
};

pub(super) const NIFTI_2: Layout = Layout {
    name: "NIfTI-2",
    size: LONGEST,
    magic: 4,
    single_file_magic: b"n+2\0\r\n\x1a\n",
    descrip: 240,
    dim: I64(16),
    datatype: I16(12),
    pixdim: F64(104),
    vox_offset: I64(168),
    scl_slope: F64(176),
    xyzt_units: I32(500),
    qform_code: I32(344),
    quatern_b: F64(352),
};

/// NIfTI-1 kept Analyze's fields in place, and SPM's scale factor with them.
const ANALYZE: Layout = Layout { name: "Analyze", ..NIFTI_1 };

impl Layout {
    /// The version and byte order that a header's first field gives.
    pub fn of(bytes: &[u8]) -> Option<(&'static Self, ByteOrder)> {
        let size = bytes.get(..4)?;
        [&NIFTI_1, &NIFTI_2]
            .into_iter()
            .flat_map(|layout| [(layout, ByteOrder::Little), (layout, ByteOrder::Big)])
            .find(|(layout, order)| order.number::<u32>(size) as usize == layout.size)
    }

    /// The first place for voxels in a single file: after the four bytes that announce extensions.
    pub fn least_offset(&self) -> usize {
        self.size + 4
    }
}

pub(super) struct Header {
    pub layout: &'static Layout,
    pub order: ByteOrder,
    /// Whether the voxels follow in the same file.
    pub single_file: bool,
    pub dim: [i64; 8],
    pub datatype: i16,
    pub bitpix: i16,
    pub vox_offset: f64,
    pub slope: f64,
    pub intercept: f64,
    pub description: String,
    pub forms: NiftiForms,
}

impl Header {
    pub fn parse(bytes: &[u8]) -> Parsed<Self> {
        let (mut layout, order) = Layout::of(bytes).ok_or_else(|| Problem::damaged("no NIfTI header"))?;
        let bytes = bytes.get(..layout.size).ok_or_else(Problem::cut_short)?;
        let get = |slot: Slot, index| slot.get(bytes, order, index);
        let mut forms = NiftiForms {
            pixdim: from_fn(|index| get(layout.pixdim, index)),
            units: get(layout.xyzt_units, 0) as i32,
            qform_code: get(layout.qform_code, 0) as i32,
            sform_code: get(layout.qform_code, 1) as i32,
            quaternion: from_fn(|index| get(layout.quatern_b, index)),
            qform_origin: from_fn(|index| get(layout.quatern_b, 3 + index)),
            sform: Affine(from_fn(|row| from_fn(|column| get(layout.quatern_b, 6 + 4 * row + column)))),
        };
        let magic = &bytes[layout.magic..][..4];
        if !matches!(magic, [b'n', b'+' | b'i', b'1' | b'2', 0]) {
            if layout.size != ANALYZE.size {
                return Err(Problem::damaged("its NIfTI-2 signature is missing"));
            }
            layout = &ANALYZE;
            // Analyze has other things where NIfTI has its orientation.
            let unplaced = NiftiForms::describing(&crate::volume::Grid::new([1; 3]));
            forms = NiftiForms { pixdim: forms.pixdim, ..unplaced };
            forms.pixdim[0] = 1.0;
        }
        Ok(Self {
            layout,
            order,
            single_file: magic.starts_with(b"n+") && layout.name != ANALYZE.name,
            dim: from_fn(|index| get(layout.dim, index) as i64),
            datatype: get(layout.datatype, 0) as i16,
            bitpix: get(layout.datatype, 1) as i16,
            vox_offset: get(layout.vox_offset, 0),
            slope: get(layout.scl_slope, 0),
            intercept: get(layout.scl_slope, 1),
            description: text_of(&bytes[layout.descrip..][..80]),
            forms,
        })
    }

    /// Everything before the voxels of a little-endian single file.
    pub fn to_bytes(&self) -> Vec<u8> {
        let Self { layout, forms, .. } = self;
        let mut bytes = vec![0; layout.least_offset()];
        let place = [&forms.quaternion, &forms.qform_origin, forms.sform.0.as_flattened()].concat();
        let fields: [(Slot, &[f64]); _] = [
            (I32(0), &[layout.size as f64]),
            (layout.dim, &self.dim.map(|size| size as f64)),
            (layout.datatype, &[self.datatype.into(), self.bitpix.into()]),
            (layout.pixdim, &forms.pixdim),
            (layout.vox_offset, &[self.vox_offset]),
            (layout.scl_slope, &[self.slope, self.intercept]),
            (layout.xyzt_units, &[forms.units.into()]),
            (layout.qform_code, &[forms.qform_code.into(), forms.sform_code.into()]),
            (layout.quatern_b, &place),
        ];
        fields.into_iter().for_each(|(slot, values)| slot.put(&mut bytes, values));
        for (at, text) in
            [(layout.magic, layout.single_file_magic), (layout.descrip, self.description.as_bytes())]
        {
            bytes[at..][..text.len()].copy_from_slice(text);
        }
        bytes
    }
}
