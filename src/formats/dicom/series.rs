//! Sorting DICOM files into series, and choosing one.

use std::collections::BTreeMap;
use std::path::PathBuf;

use dicom_dictionary_std::tags;

use super::elements::Header;
use crate::formats::problem::{Parsed, listed, refuse};

pub(super) type Series = Vec<(PathBuf, Header)>;

/// The one series among `images`, or the one whose number or UID is `wanted`.
pub(super) fn choose(images: Series, wanted: Option<&str>) -> Parsed<Series> {
    let mut all: BTreeMap<(Option<i64>, String), Series> = BTreeMap::new();
    for (path, header) in images {
        let number = header.common.text(tags::SERIES_NUMBER).parse().ok();
        all.entry((number, header.common.text(tags::SERIES_INSTANCE_UID).into()))
            .or_default()
            .push((path, header));
    }
    // A series' description is left out: it is free text, and may name the patient.
    let choices = listed(all.iter().map(|((number, uid), series)| {
        let unique = number.filter(|_| all.keys().filter(|key| key.0 == *number).count() == 1);
        let [modality, width, height] =
            [tags::MODALITY, tags::COLUMNS, tags::ROWS].map(|tag| series[0].1.common.text(tag));
        let id = unique.map_or_else(|| uid.clone(), |number| number.to_string());
        format!("{id} ({modality}, {} files of {width}x{height})", series.len())
    }));
    let count = all.len();
    if let Some(wanted) = wanted {
        all.retain(|(number, uid), _| {
            uid == wanted || number.is_some_and(|number| wanted.parse() == Ok(number))
        });
    }
    match (all.pop_first(), wanted) {
        (Some((_, series)), _) if all.is_empty() => Ok(series),
        (_, None) => refuse!("holds {count} DICOM series; choose one with --series: {choices}"),
        (_, Some(wanted)) => refuse!("--series {wanted} does not name one of its series: {choices}"),
    }
}
