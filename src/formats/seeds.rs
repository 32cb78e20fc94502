//! Seed points from a CSV table or from 3D Slicer's markups.

use std::path::Path;

use super::problem::{Parsed, about, refuse};
use super::slicer;
use super::table::{self, Row, Table};
use crate::Result;

const INDEX_COLUMNS: [&str; 3] = ["x", "y", "z"];
const MM_COLUMNS: [&str; 3] = ["x_mm", "y_mm", "z_mm"];

/// One row or point of a seed file.
#[derive(Clone, Debug, PartialEq)]
pub struct SeedPoint {
    pub position: [f64; 3],
    /// Whether `position` is in RAS millimetres, and `radius` in millimetres. If not, it is a voxel index.
    pub in_mm: bool,
    pub radius: Option<f64>,
    /// At least 1.
    pub label: Option<u32>,
}

/// Reads `.mrk.json` and `.fcsv` files as 3D Slicer markups, and any other as CSV. There is at least one seed.
pub fn read_seeds(path: &Path) -> Result<Vec<SeedPoint>> {
    let ending = path.extension().unwrap_or_default().to_ascii_lowercase();
    let seeds = match ending.to_str() {
        Some("json") => about(path, || slicer::parse_markups(&table::read_text(path)?))?,
        Some("fcsv") => about(path, || slicer::parse_fcsv(&table::read_text(path)?))?,
        _ => {
            let table = table::read(path, is_seed_column)?;
            about(path, || seeds_in(&table))?
        }
    };
    about(path, || if seeds.is_empty() { refuse!("holds no seed points") } else { Ok(seeds) })
}

fn is_seed_column(name: &str) -> bool {
    [INDEX_COLUMNS, MM_COLUMNS, ["radius", "radius_mm", "label"]].as_flattened().contains(&name)
}

fn seeds_in(table: &Table) -> Parsed<Vec<SeedPoint>> {
    let find = |[x, y, z]: [&str; 3]| Some([table.column(x)?, table.column(y)?, table.column(z)?]);
    let (position, in_mm) = match (find(INDEX_COLUMNS), find(MM_COLUMNS)) {
        (Some(columns), None) => (columns, false),
        (None, Some(columns)) => (columns, true),
        (Some(_), Some(_)) => refuse!("has both x,y,z and x_mm,y_mm,z_mm; keep one set of columns"),
        (None, None) => {
            refuse!("needs the columns x,y,z or x_mm,y_mm,z_mm, and has {}", table.columns.join(","))
        }
    };
    let radius = table.column("radius").or(table.column("radius_mm").filter(|_| in_mm));
    let label = table.column("label");
    // Other columns are the user's notes, but passing over these would change the result unnoticed.
    for (index, name) in table.columns.iter().enumerate() {
        if (name.starts_with("radi") && radius != Some(index))
            || (name.starts_with("label") && label.is_none())
        {
            refuse!(
                "the column {name} would go unused; name it radius (in the unit of x) or label, or remove it"
            );
        }
    }
    let seed_in = |row: &Row| {
        let [x, y, z] = position.map(|column| number_in(table, row, Some(column), "a number", |_| true));
        let (Some(x), Some(y), Some(z)) = (x?, y?, z?) else {
            refuse!("line {}: a seed needs all three coordinates", row.line);
        };
        let is_label = |label: f64| label >= 1.0 && f64::from(label as u32) == label;
        Ok(SeedPoint {
            position: [x, y, z],
            in_mm,
            radius: number_in(table, row, radius, "0 or more", |radius| radius >= 0.0)?,
            label: number_in(table, row, label, "a whole number from 1", is_label)?.map(|label| label as u32),
        })
    };
    table.rows.iter().map(seed_in).collect()
}

/// A cell's number, unless the cell is empty or its column absent.
fn number_in(
    table: &Table,
    row: &Row,
    column: Option<usize>,
    wanted: &str,
    is_wanted: impl Fn(f64) -> bool,
) -> Parsed<Option<f64>> {
    let Some(column) = column.filter(|&column| !row.cells[column].is_empty()) else { return Ok(None) };
    let (line, name) = (row.line, &table.columns[column]);
    match table.number(&row.cells[column]) {
        Ok(number) if is_wanted(number) => Ok(Some(number)),
        Ok(number) => refuse!("line {line}: {name} is {number}, and must be {wanted}"),
        Err(problem) => refuse!("line {line}, column {name}: {problem}"),
    }
}
