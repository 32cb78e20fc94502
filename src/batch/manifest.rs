//! The rows of a study, from a manifest or a list of scans, all checked before any is run.

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};

use super::flags::{Flags, Parser};
use super::{PAGE, SUMMARY};
use crate::formats::table;
use crate::job::{SegmentOptions, digest};
use crate::{Error, Result};

/// Leaves room for an ending within a file name's 255 bytes.
const LONGEST_ID: usize = 240;
const ENDINGS: [&str; 15] = [
    "gz", "nii", "hdr", "img", "tif", "tiff", "ome", "nrrd", "nhdr", "mha", "mhd", "dcm", "png", "jpg", "bmp",
];

/// One scan and how to segment it.
pub struct Row {
    /// The name of its folder.
    pub id: String,
    pub scan: PathBuf,
    pub options: SegmentOptions,
    /// Tells this row from an earlier one of the same id, without opening any file.
    pub(super) signature: String,
}

impl Row {
    pub(super) fn inputs(&self) -> impl Iterator<Item = &PathBuf> {
        let (starting, limiting) = (&self.options.starting, &self.options.limiting);
        [&starting.seeds, &starting.init, &starting.init_labels, &limiting.exclude]
            .into_iter()
            .flatten()
            .chain([&self.scan])
    }
}

/// Reads a manifest. `defaults` hold wherever a row's cell is empty.
pub fn read_manifest(path: &Path, defaults: &Flags) -> Result<Vec<Row>> {
    let mut parser = Parser::new();
    let is_known = |column: &str| ["id", "scan"].contains(&column) || parser.option(column).is_some();
    let table = table::read(path, is_known)?;
    let refuse = |problem: String| Error::input(path, problem);
    for (index, column) in table.columns.iter().enumerate().filter(|(_, column)| !is_known(column)) {
        if !column.is_empty() {
            let names = parser.names().join(", ");
            return Err(refuse(format!(
                "the header row has the unknown column {column:?}; columns are id, scan, {names}"
            )));
        } else if let Some(row) = table.rows.iter().find(|row| !row.cells[index].is_empty()) {
            return Err(refuse(format!(
                "line {}: column {} has no name in the header row; name or remove it",
                row.line,
                index + 1
            )));
        }
    }
    let column = |name| {
        table
            .column(name)
            .ok_or_else(|| refuse(format!("the header row has no column named {name}; add one")))
    };
    let (id, scan, folder) = (column("id")?, column("scan")?, path.parent().unwrap_or(Path::new("")));
    if table.rows.is_empty() {
        return Err(refuse("there is no row below the header".into()));
    }

    let mut ids = Ids::default();
    let read_row = |table::Row { line, cells }: &table::Row| {
        let mut checked = || {
            ids.admit(&cells[id], format!("line {line}"))?;
            if cells[scan].is_empty() {
                return Err("the scan is missing".to_owned());
            }
            let own = parser.flags_in(&table, cells, folder)?;
            parser.parse(&own, defaults)
        };
        let options =
            checked().map_err(|problem| refuse(format!("line {line} (id {:?}): {problem}", cells[id])))?;
        let filled: Vec<_> = table.columns.iter().zip(cells).filter(|(_, cell)| !cell.is_empty()).collect();
        Ok(Row {
            id: cells[id].clone(),
            scan: folder.join(&cells[scan]),
            options,
            signature: signature(&filled, defaults),
        })
    };
    table.rows.iter().map(read_row).collect()
}

/// A row for each scan, all with the same flags. Its id is its name, and as many of its folders as tell it apart.
pub fn rows_of_scans(scans: &[PathBuf], flags: &Flags) -> Result<Vec<Row>> {
    let options = Parser::new().parse(&Flags::default(), flags).map_err(Error::Usage)?;
    let parts: Vec<_> = scans.iter().map(|scan| name_parts(scan)).collect();
    let id = |parts: &[String], depth: usize| parts[parts.len().saturating_sub(depth)..].join("_");
    let are_distinct = |depth: &usize| {
        let mut ids = Ids::default();
        parts.iter().all(|parts| ids.admit(&id(parts, *depth), String::new()).is_ok())
    };
    let depth = (1..=parts.iter().map(Vec::len).max().unwrap_or(1)).find(are_distinct).unwrap_or(1);
    let mut ids = Ids::default();
    let row = |(scan, parts): (&PathBuf, &Vec<String>)| {
        let id = id(parts, depth);
        ids.admit(&id, scan.display().to_string())
            .map_err(|problem| Error::input(scan, format!("{problem}; name the scans in a manifest")))?;
        Ok(Row { signature: signature(scan, flags), id, scan: scan.clone(), options: options.clone() })
    };
    scans.iter().zip(&parts).map(row).collect()
}

fn signature(row: &impl std::fmt::Debug, defaults: &Flags) -> String {
    digest(format!("{row:?} {:?}", defaults.that_decide_results()).as_bytes())
}

/// A scan's folders, and its name without the format's endings.
fn name_parts(scan: &Path) -> Vec<String> {
    let mut scan = std::path::absolute(scan).unwrap_or_else(|_| scan.into());
    while scan
        .extension()
        .is_some_and(|ending| ENDINGS.iter().any(|known| ending.eq_ignore_ascii_case(known)))
    {
        scan.set_extension("");
    }
    let names = scan.components().filter(|part| matches!(part, Component::Normal(_)));
    names.map(|part| part.as_os_str().to_string_lossy().into()).collect()
}

/// The ids so far, in lower case as some file systems compare them, and where each was given.
#[derive(Default)]
struct Ids(HashMap<String, String>);

impl Ids {
    fn admit(&mut self, id: &str, place: String) -> std::result::Result<(), String> {
        let lower = id.to_lowercase();
        if id.is_empty() {
            Err("the id is missing".into())
        } else if id.starts_with('.')
            || id.contains(['/', '\\'])
            || id.contains(char::is_control)
            || id.len() > LONGEST_ID
        {
            Err(format!(
                "an id names one folder inside the output folder, so it has no slash, no dot at its start, and at most {LONGEST_ID} bytes"
            ))
        } else if [SUMMARY, PAGE].contains(&lower.as_str()) {
            Err("the batch itself writes a file of that name; choose another id".into())
        } else {
            self.0
                .insert(lower, place)
                .map_or(Ok(()), |first| Err(format!("the id {id:?} is repeated from {first}")))
        }
    }
}
