//! `summary.csv`.

use std::io::{self, Write};

use super::{Record, Row};

/// The header, which also tells this file from a user's own.
pub const START: &str = "id,status,voxels,volume_ml,iterations,seconds,device,error,unsure,scan";

pub fn write(out: &mut impl Write, rows: &[Row], records: &[Record]) -> io::Result<()> {
    fn number(number: Option<impl ToString>) -> String {
        number.map(|number| number.to_string()).unwrap_or_default()
    }
    let mut table = csv::Writer::from_writer(out);
    table.write_record(START.split(','))?;
    for (row, record) in rows.iter().zip(records) {
        table.write_record([
            as_text(&row.id),
            as_text(&record.status),
            number(record.voxels),
            number(record.volume_ml.map(|ml| ml as f32)),
            number(record.iterations),
            number(record.seconds.map(|seconds| format!("{seconds:.3}"))),
            as_text(&record.device),
            as_text(&record.error),
            as_text(&record.unsure),
            as_text(&row.scan.to_string_lossy()),
        ])?;
    }
    table.flush()
}

/// Spreadsheets run a cell that starts like a formula, unless an apostrophe comes first.
fn as_text(text: &str) -> String {
    if text.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{text}") } else { text.into() }
}
