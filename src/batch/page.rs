//! `index.html`: every overview on one page, troubled rows first.

use std::io::{self, Write};

use super::record::{FAILED, PENDING};
use super::{Record, Row};
use crate::output::describe_size;

/// Pictures further down are loaded as they are scrolled to.
const LOADED_AT_ONCE: usize = 300;

/// Tells this file from a user's own.
pub const START: &str = r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<title>isofront batch</title>
"#;

const HEAD: &str = r#"<meta name="viewport" content="width=device-width, initial-scale=1">
<style>
body { margin: 1.5rem; background: #16181c; color: #e4e6ea; font: 15px/1.4 system-ui, sans-serif }
main { display: grid; gap: 1rem; grid-template-columns: repeat(auto-fill, minmax(min(100%, 640px), 1fr)) }
article { padding: .6rem .8rem; background: #22252b; border-left: 5px solid #ffb020; overflow-wrap: anywhere }
article.ok { border-color: #3fb970 } article.failed { border-color: #ff5d5d } article.pending { border-color: #80868f }
h1 { font-size: 1.3rem } h2 { margin: 0; font-size: 1.1rem } p { margin: .25rem 0 }
a { color: #8ab9ff } img { display: block; max-width: 100%; margin-top: .4rem }
</style>
"#;

pub fn write(out: &mut impl Write, rows: &[Row], records: &[Record]) -> io::Result<()> {
    let mut cards: Vec<_> =
        rows.iter().zip(records).map(|(row, record)| (kind(record), row, record)).collect();
    cards.sort_by_key(|(kind, ..)| *kind);
    let tally = cards.chunk_by(|a, b| a.0 == b.0).map(|group| format!("{} {}", group.len(), group[0].0.1));
    let mut page = format!(
        "{START}{HEAD}<h1>{}</h1>\n<p><a href=\"summary.csv\">summary.csv</a></p>\n<main>\n",
        tally.collect::<Vec<_>>().join(", ")
    );
    for (index, ((_, class), row, record)) in cards.into_iter().enumerate() {
        let (id, folder) = (escape(&row.id), percent_encode(&row.id));
        page += &format!("<article class=\"{class}\">\n<h2>{id}</h2>\n<p><b>{}</b>", escape(&record.status));
        if let Some(voxels) = record.voxels {
            let size = describe_size(voxels, record.volume_ml.map(|ml| ml / voxels.max(1) as f64));
            page += &format!(" &middot; {size} &middot; <a href=\"{folder}/report.json\">report</a>");
        }
        page += &format!(" &middot; {}</p>\n", escape(&row.scan.to_string_lossy()));
        for remark in [&record.error, &record.unsure].into_iter().filter(|remark| !remark.is_empty()) {
            page += &format!("<p>{}</p>\n", escape(remark));
        }
        if record.has_overview {
            let loading = if index < LOADED_AT_ONCE { "eager" } else { "lazy" };
            page += &format!(
                "<a href=\"{folder}/overview.png\"><img src=\"{folder}/overview.png\" alt=\"Overview of {id}\" loading=\"{loading}\"></a>\n"
            );
        }
        page += "</article>\n";
    }
    writeln!(out, "{page}</main>")
}

/// A row's place in the order, and its class.
fn kind(record: &Record) -> (u8, &'static str) {
    match record.status.as_str() {
        FAILED => (0, FAILED),
        "ok" if record.unsure.is_empty() => (4, "ok"),
        "ok" => (2, "unsure"),
        PENDING => (3, PENDING),
        _ => (1, "troubled"),
    }
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

fn percent_encode(name: &str) -> String {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
    name.bytes()
        .map(|byte| if is_plain(byte) { char::from(byte).into() } else { format!("%{byte:02X}") })
        .collect()
}
