//! The array shape that Python's tifffile records. Without it a 4D array would pass for one tall stack.

use serde::Deserialize;

use super::hyperstack::Hyperstack;
use crate::formats::fields::joined;
use crate::formats::picture::PictureKind;
use crate::formats::problem::{Parsed, refuse};

#[derive(Deserialize)]
struct Shaped {
    shape: Vec<usize>,
    #[serde(default)]
    axes: String,
}

/// `None` where the description is not tifffile's, or is that of one page.
pub(super) fn hyperstack(description: &str, page: PictureKind) -> Parsed<Option<Hyperstack>> {
    let as_json = match description.strip_prefix("shape=(") {
        Some(sizes) => format!("{{\"shape\": [{}]}}", sizes.trim_end_matches([')', ',', ' '])),
        None => description.into(),
    };
    let Ok(Shaped { shape, axes }) = serde_json::from_str(&as_json) else { return Ok(None) };
    let name = |index| axes.to_uppercase().chars().nth(index).unwrap_or('Q');
    let mut within_page = 1usize;
    let mut outer: Vec<(char, usize)> = Vec::new();
    for (index, &size) in shape.iter().enumerate().rev().take(64) {
        if within_page < page.width * page.height * page.samples {
            within_page = within_page.saturating_mul(size);
        } else if size != 1 {
            outer.push((name(index), size));
        }
    }
    // Tools that crop or resize copy the description unchanged.
    if outer.is_empty() || within_page != page.width * page.height * page.samples {
        return Ok(None);
    }
    if let [(name, _)] = outer.as_mut_slice()
        && !"CT".contains(*name)
    {
        *name = 'Z';
    }
    let named = "ZCT".chars().filter(|&name| outer.iter().any(|axis| axis.0 == name)).count();
    if named < outer.len() {
        refuse!(
            "holds a {} array and does not say which axis is z; save one volume, \
             or name the axes with tifffile's metadata={{\"axes\": \"TZYX\"}}",
            joined(&shape, "x")
        );
    }
    Hyperstack::new(outer).map(Some)
}
