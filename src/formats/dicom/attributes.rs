//! The attributes that place and decode an image. No others are ever read, so no patient's details
//! can reach an output.

use dicom_core::Tag;
use dicom_dictionary_std::tags;

use crate::formats::problem::{Parsed, Problem};

/// Those of type US or UL.
pub(super) const BINARY: [Tag; 9] = [
    tags::SAMPLES_PER_PIXEL,
    tags::PLANAR_CONFIGURATION,
    tags::ROWS,
    tags::COLUMNS,
    tags::BITS_ALLOCATED,
    tags::BITS_STORED,
    tags::HIGH_BIT,
    tags::PIXEL_REPRESENTATION,
    tags::TEMPORAL_POSITION_INDEX,
];

pub(super) const TEXT: [Tag; 26] = [
    tags::MEDIA_STORAGE_SOP_CLASS_UID,
    tags::TRANSFER_SYNTAX_UID,
    tags::IMAGE_TYPE,
    tags::SOP_INSTANCE_UID,
    tags::MODALITY,
    tags::SLICE_THICKNESS,
    tags::ECHO_NUMBERS,
    tags::SPACING_BETWEEN_SLICES,
    tags::TRIGGER_TIME,
    tags::FRAME_TIME,
    tags::SERIES_INSTANCE_UID,
    tags::SERIES_NUMBER,
    tags::ACQUISITION_NUMBER,
    tags::INSTANCE_NUMBER,
    tags::IMAGE_POSITION_PATIENT,
    tags::IMAGE_ORIENTATION_PATIENT,
    tags::TEMPORAL_POSITION_IDENTIFIER,
    tags::PHOTOMETRIC_INTERPRETATION,
    tags::NUMBER_OF_FRAMES,
    tags::PIXEL_SPACING,
    tags::RESCALE_INTERCEPT,
    tags::RESCALE_SLOPE,
    tags::MODALITY_LUT_TYPE,
    tags::GRID_FRAME_OFFSET_VECTOR,
    tags::DOSE_GRID_SCALING,
    tags::FRAME_TIME_VECTOR,
];

/// The sequences whose attributes count as those of the image or frame that holds them.
pub(super) const SEQUENCES: [Tag; 7] = [
    tags::SHARED_FUNCTIONAL_GROUPS_SEQUENCE,
    tags::FRAME_CONTENT_SEQUENCE,
    tags::PLANE_POSITION_SEQUENCE,
    tags::PLANE_ORIENTATION_SEQUENCE,
    tags::PIXEL_MEASURES_SEQUENCE,
    tags::PIXEL_VALUE_TRANSFORMATION_SEQUENCE,
    tags::MODALITY_LUT_SEQUENCE,
];

/// Values as text, binary ones too. None is empty.
#[derive(Default)]
pub(super) struct Attributes(Vec<(Tag, String)>);

impl Attributes {
    pub fn set(&mut self, tag: Tag, value: &str) {
        let value = value.trim_matches([' ', '\0']);
        if !value.is_empty() {
            self.0.retain(|entry| entry.0 != tag);
            self.0.push((tag, value.into()));
        }
    }

    /// Empty where the attribute is absent.
    pub fn text(&self, tag: Tag) -> &str {
        self.0.iter().find(|entry| entry.0 == tag).map_or("", |entry| &entry.1)
    }

    pub fn has(&self, tag: Tag) -> bool {
        !self.text(tag).is_empty()
    }

    pub fn numbers(&self, tag: Tag) -> Parsed<Vec<f64>> {
        let number = |word: &str| word.trim().parse().ok().filter(|number: &f64| number.is_finite());
        self.text(tag).split_terminator('\\').map(|word| number(word).ok_or_else(|| invalid(tag))).collect()
    }

    pub fn array<const N: usize>(&self, tag: Tag) -> Parsed<Option<[f64; N]>> {
        self.has(tag).then(|| self.numbers(tag)?.try_into().map_err(|_| invalid(tag))).transpose()
    }

    pub fn number(&self, tag: Tag) -> Parsed<Option<f64>> {
        Ok(self.array(tag)?.map(|[number]| number))
    }

    pub fn count(&self, tag: Tag) -> Parsed<Option<usize>> {
        self.has(tag).then(|| self.text(tag).parse().map_err(|_| invalid(tag))).transpose()
    }
}

/// The value is left out: in a damaged file it could be part of any other attribute.
pub(super) fn invalid(tag: Tag) -> Problem {
    Problem::damaged(format_args!("its attribute {tag} is missing or not valid"))
}
