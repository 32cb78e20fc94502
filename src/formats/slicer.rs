//! 3D Slicer's point lists: markups JSON and the older fiducial CSV.

use serde::Deserialize;
use serde_json::Value;

use super::problem::{Parsed, Problem, refuse};
use super::{SeedPoint, table};

#[derive(Deserialize)]
struct Document {
    markups: Vec<Markup>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Markup {
    #[serde(rename = "type")]
    kind: String,
    coordinate_system: Option<String>,
    /// A unit's name, or a DICOM code triple that starts with it.
    coordinate_units: Option<Value>,
    #[serde(default)]
    control_points: Vec<ControlPoint>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ControlPoint {
    /// An empty string where the point is not placed.
    #[serde(default)]
    position: Value,
    position_status: Option<String>,
}

pub(super) fn parse_markups(text: &str) -> Parsed<Vec<SeedPoint>> {
    let document: Document = serde_json::from_str(text)
        .map_err(|error| Problem(format!("is not a 3D Slicer markups file ({error})")))?;
    let mut seeds = Vec::new();
    for markup in document.markups {
        if !["Fiducial", "Line", "Curve", "ClosedCurve"].contains(&markup.kind.as_str()) {
            refuse!("holds a markup of type {}, whose points are no seeds; save a point list", markup.kind);
        }
        // The schema's defaults are LPS and mm.
        let system = markup.coordinate_system.as_deref().unwrap_or("LPS");
        let units = markup.coordinate_units.unwrap_or_else(|| "mm".into());
        let unit_mm = match units.get(0).unwrap_or(&units).as_str() {
            Some("mm") => 1.0,
            Some("um") => 0.001,
            _ => refuse!("its coordinateUnits are {units}; save the points in mm"),
        };
        for (index, point) in markup.control_points.into_iter().enumerate() {
            if point.position_status.is_none_or(|status| status == "defined") {
                let position: [f64; 3] = serde_json::from_value(point.position).map_err(|_| {
                    Problem(format!("the position of point {} is not three numbers", index + 1))
                })?;
                seeds.push(seed_at(position.map(|part| part * unit_mm), system)?);
            }
        }
    }
    Ok(seeds)
}

pub(super) fn parse_fcsv(text: &str) -> Parsed<Vec<SeedPoint>> {
    let mut system = None;
    let mut seeds = Vec::new();
    for row in table::split(text, b',') {
        if let Some(comment) = row.cells[0].strip_prefix('#') {
            match comment.split_once('=').map(|(key, value)| (key.trim(), value.trim())) {
                Some((key, value)) if key.eq_ignore_ascii_case("CoordinateSystem") => {
                    system = Some(value.to_owned())
                }
                _ => {}
            }
            continue;
        }
        let Some(system) = &system else {
            refuse!(
                "does not say whether it is in LPS or RAS; add a line such as \"# CoordinateSystem = LPS\""
            );
        };
        // Slicer always writes a name and then x, y and z, which are empty for a point not yet placed.
        let number = |cell: &String| cell.parse().ok().filter(|number: &f64| number.is_finite());
        match row.cells.get(1..4).map(|cells| (cells, [0, 1, 2].map(|axis| number(&cells[axis])))) {
            Some((_, [Some(x), Some(y), Some(z)])) => seeds.push(seed_at([x, y, z], system)?),
            Some((cells, _)) if cells.iter().all(String::is_empty) => {}
            _ => refuse!("line {}: a name and then x, y and z were expected, separated by commas", row.line),
        }
    }
    Ok(seeds)
}

fn seed_at([x, y, z]: [f64; 3], system: &str) -> Parsed<SeedPoint> {
    let position = match system {
        "RAS" | "0" => [x, y, z],
        "LPS" | "1" => [-x, -y, z],
        _ => refuse!("its coordinate system is {system}; save the points in LPS or RAS"),
    };
    Ok(SeedPoint { position, in_mm: true, radius: None, label: None })
}
