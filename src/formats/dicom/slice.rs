//! One frame of a DICOM file, with its place and its scale.

use std::path::Path;
use std::sync::Arc;

use dicom_core::Tag;
use dicom_dictionary_std::tags;

use super::attributes::invalid;
use super::elements::{Header, PixelData};
use super::pixels::Pixels;
use crate::formats::problem::{Parsed, name_of, refuse};
use crate::volume::Affine;

/// What orders the images of one position, most telling first.
const TIME_TAGS: [Tag; 6] = [
    tags::TEMPORAL_POSITION_INDEX,
    tags::TEMPORAL_POSITION_IDENTIFIER,
    tags::ECHO_NUMBERS,
    tags::ACQUISITION_NUMBER,
    tags::TRIGGER_TIME,
    tags::INSTANCE_NUMBER,
];

/// Positions and directions are in LPS millimetres.
pub(super) struct Slice {
    pub pixels: Arc<Pixels>,
    pub frame: usize,
    pub instance_uid: String,
    pub instance_number: Option<f64>,
    /// Unit steps along a row, down a column and along the normal, from the first pixel.
    pub place: Option<Affine>,
    /// Along a row, then down a column.
    pub pixel_size: Option<[f64; 2]>,
    pub thickness: Option<f64>,
    pub stated_gap: Option<f64>,
    pub slope: f64,
    pub intercept: f64,
    pub time: [f64; TIME_TAGS.len()],
    /// Whether the file's frames follow one another in time rather than in space.
    pub is_cine: bool,
}

impl Slice {
    pub fn all_in(path: &Path, header: &Header, data: &PixelData) -> Parsed<Vec<Self>> {
        let common = &header.common;
        if common.text(tags::IMAGE_TYPE).contains("MOSAIC") {
            refuse!(
                "is a Siemens mosaic, with many slices tiled in one image; convert the series with dcm2niix"
            );
        }
        if common.has(tags::MODALITY_LUT_TYPE) {
            refuse!("its values need a modality lookup table, which is not applied; convert it to NIfTI");
        }
        let pixels = Arc::new(Pixels::new(path.into(), common, data)?);
        let count = pixels.frame_count();
        let dose_offsets = common.numbers(tags::GRID_FRAME_OFFSET_VECTOR)?;
        if ![0, count].contains(&header.per_frame.len()) {
            return Err(invalid(tags::PER_FRAME_FUNCTIONAL_GROUPS_SEQUENCE));
        }
        let slice = |frame: usize| {
            let holder = |tag| header.per_frame.get(frame).filter(|own| own.has(tag)).unwrap_or(common);
            let number = |tag| holder(tag).number(tag);
            // Where the whole file has one position, that is the first frame's only.
            let offset = match header.per_frame.get(frame) {
                Some(own) if own.has(tags::IMAGE_POSITION_PATIENT) => Some(0.0),
                _ if dose_offsets.len() == count => Some(dose_offsets[frame] - dose_offsets[0]),
                _ => (count == 1).then_some(0.0),
            };
            let position = holder(tags::IMAGE_POSITION_PATIENT).array(tags::IMAGE_POSITION_PATIENT)?;
            let cosines = holder(tags::IMAGE_ORIENTATION_PATIENT).array(tags::IMAGE_ORIENTATION_PATIENT)?;
            let place = position
                .zip(cosines)
                .zip(offset)
                .map(|((position, cosines), offset)| place(position, cosines, offset));
            let slope = number(tags::RESCALE_SLOPE)?.or(number(tags::DOSE_GRID_SCALING)?).unwrap_or(1.0);
            if slope == 0.0 {
                return Err(invalid(tags::RESCALE_SLOPE));
            }
            Ok(Self {
                pixels: pixels.clone(),
                frame,
                instance_uid: common.text(tags::SOP_INSTANCE_UID).into(),
                instance_number: number(tags::INSTANCE_NUMBER).ok().flatten(),
                place: place.transpose()?,
                // The distance between rows comes first in the file.
                pixel_size: holder(tags::PIXEL_SPACING)
                    .array(tags::PIXEL_SPACING)?
                    .map(|[down, along]| [along, down]),
                thickness: number(tags::SLICE_THICKNESS).ok().flatten(),
                stated_gap: number(tags::SPACING_BETWEEN_SLICES)
                    .ok()
                    .flatten()
                    .map(f64::abs)
                    .filter(|&gap| gap > 0.0),
                slope,
                intercept: number(tags::RESCALE_INTERCEPT)?.unwrap_or(0.0),
                time: TIME_TAGS.map(|tag| number(tag).ok().flatten().unwrap_or(0.0)),
                is_cine: common.has(tags::FRAME_TIME) || common.has(tags::FRAME_TIME_VECTOR),
            })
        };
        (0..count).map(slice).collect()
    }

    /// For messages.
    pub fn name(&self) -> String {
        let file = name_of(&self.pixels.path);
        if self.pixels.frame_count() == 1 { file } else { format!("image {} of {file}", self.frame + 1) }
    }
}

fn place(position: [f64; 3], [a, b, c, d, e, f]: [f64; 6], offset: f64) -> Parsed<Affine> {
    let plane = |origin| Affine::from_plane([[a, b, c], [d, e, f]], 1.0, origin);
    let first = plane(position);
    if !first.step_lengths().into_iter().chain([first.determinant()]).all(|size| (size - 1.0).abs() < 0.02) {
        return Err(invalid(tags::IMAGE_ORIENTATION_PATIENT));
    }
    Ok(plane(first.apply([0.0, 0.0, offset])))
}
