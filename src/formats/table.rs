//! Tables as spreadsheets save them.

use std::path::Path;

use super::problem::{Parsed, Problem, about, refuse};
use crate::Result;

const DELIMITERS: [u8; 4] = [b',', b';', b'\t', b'|'];
/// How many rows from the top may be titles.
const HEADER_SEARCH_ROWS: usize = 20;

pub(crate) struct Table {
    /// Lower case, with `_` between words: `X (mm)` is `x_mm` and `--max-volume` is `max_volume`.
    /// An unnamed column's name is empty.
    pub columns: Vec<String>,
    /// The rows below the header that are not blank.
    pub rows: Vec<Row>,
    /// Whether a comma inside a number is a decimal mark: the cells are separated by semicolons,
    /// or some cell, such as `1,5`, can be read no other way.
    pub decimal_commas: bool,
}

pub(crate) struct Row {
    /// Counted from 1, as editors do.
    pub line: usize,
    /// Trimmed, and one for each column.
    pub cells: Vec<String>,
}

/// Reads the table under the row that names the most columns for which `is_known_column` holds.
pub(crate) fn read(path: &Path, is_known_column: impl Fn(&str) -> bool) -> Result<Table> {
    about(path, || Table::parse(&read_text(path)?, is_known_column))
}

/// A text file's contents, without a byte-order mark.
pub(super) fn read_text(path: &Path) -> Parsed<String> {
    let text = String::from_utf8(std::fs::read(path)?)
        .map_err(|_| Problem("is not UTF-8 text; save it as \"CSV UTF-8\"".into()))?;
    Ok(text.trim_start_matches('\u{feff}').into())
}

impl Table {
    fn parse(text: &str, is_known_column: impl Fn(&str) -> bool) -> Parsed<Self> {
        // A `sep=;` line is passed over like any title: the header shows the delimiter anyway.
        let known = |row: &Row| row.cells.iter().filter(|cell| is_known_column(&column_name(cell))).count();
        let candidates = DELIMITERS.into_iter().flat_map(|delimiter| {
            let top = split(text, delimiter).take(HEADER_SEARCH_ROWS).enumerate();
            top.map(move |(index, row)| (known(&row), row.cells.len(), index, delimiter))
        });
        let best = candidates
            .min_by_key(|&(known, cells, index, _)| (usize::MAX - known, index, usize::MAX - cells));
        let (header_index, delimiter) = match best {
            None => refuse!("the file is empty"),
            Some((0, ..)) => refuse!("no line names the columns; add a header line at the top"),
            Some((_, _, index, delimiter)) => (index, delimiter),
        };
        let mut rows: Vec<Row> = split(text, delimiter).skip(header_index).collect();
        let header = rows.remove(0);
        let mut columns: Vec<String> = header.cells.iter().map(|cell| column_name(cell)).collect();
        columns.truncate(columns.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1));
        for (index, name) in columns.iter().enumerate() {
            if is_known_column(name) && columns[..index].contains(name) {
                refuse!("line {}: the column {name} is there twice; remove one", header.line);
            }
        }
        for row in &mut rows {
            if let Some(extra) = row.cells.iter().skip(columns.len()).find(|cell| !cell.is_empty()) {
                refuse!(
                    "line {}: {extra:?} lies past the last named column; \
                     write decimals with a dot, and quote cells that hold {:?}",
                    row.line,
                    char::from(delimiter)
                );
            }
            row.cells.resize(columns.len(), String::new());
        }
        let decimal_commas = delimiter == b';' || has_decimal_comma(&rows);
        Ok(Self { columns, rows, decimal_commas })
    }

    pub fn column(&self, name: &str) -> Option<usize> {
        self.columns.iter().position(|column| column == name)
    }

    /// The finite number in a cell, or a message that names the value and the fix.
    pub fn number(&self, cell: &str) -> std::result::Result<f64, String> {
        let mark = if cell.contains(',') { ',' } else { '.' };
        let ambiguous = may_be_thousands(cell, mark)
            && if mark == ',' { !self.decimal_commas } else { has_decimal_comma(&self.rows) };
        if ambiguous {
            return Err(format!(
                "the {mark:?} in {cell} could mark decimals or thousands; \
                 write all decimals with a dot, and thousands with no mark"
            ));
        }
        parse_number(cell).ok_or_else(|| format!("{cell:?} is not a number"))
    }
}

/// The rows that are not blank.
pub(super) fn split(text: &str, delimiter: u8) -> impl Iterator<Item = Row> {
    let mut reader = csv::ReaderBuilder::new();
    reader.has_headers(false).flexible(true).delimiter(delimiter);
    let (mut line, mut counted) = (1, 0);
    // Reading valid text from memory with no fixed row length cannot fail.
    let rows = reader.from_reader(text.as_bytes()).into_records().flatten().map(move |record| {
        // csv's own position is that of the line ends before a record, and it does not count a lone \r.
        let bytes = text.as_bytes();
        let after_previous = record.position().map_or(0, |position| position.byte() as usize);
        let start =
            after_previous + bytes[after_previous..].iter().take_while(|byte| b"\r\n".contains(byte)).count();
        let ends_line =
            |&at: &usize| bytes[at] == b'\n' || bytes[at] == b'\r' && bytes.get(at + 1) != Some(&b'\n');
        line += (counted..start).filter(ends_line).count();
        counted = start;
        Row { line, cells: record.iter().map(|cell| unquoted(cell.trim()).into()).collect() }
    });
    rows.filter(|row| row.cells.iter().any(|cell| !cell.is_empty()))
}

/// csv leaves the quotes on a cell that starts with a space.
fn unquoted(cell: &str) -> &str {
    cell.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(cell)
}

fn column_name(cell: &str) -> String {
    let words = cell.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("_").to_lowercase()
}

fn parse_number(cell: &str) -> Option<f64> {
    cell.replace(',', ".").replace('\u{2212}', "-").parse().ok().filter(|number: &f64| number.is_finite())
}

fn has_decimal_comma(rows: &[Row]) -> bool {
    let mut cells = rows.iter().flat_map(|row| &row.cells);
    cells.any(|cell| cell.contains(',') && !may_be_thousands(cell, ',') && parse_number(cell).is_some())
}

fn may_be_thousands(cell: &str, mark: char) -> bool {
    cell.trim_start_matches(['-', '+', '\u{2212}']).split_once(mark).is_some_and(|(before, after)| {
        let digits = before.bytes().chain(after.bytes()).all(|byte| byte.is_ascii_digit());
        digits && (1..=3).contains(&before.len()) && !before.starts_with('0') && after.len() == 3
    })
}
