//! The named fields of a text header: NRRD's, MetaImage's and ImageJ's.

use std::collections::HashMap;
use std::io::BufRead;
use std::str::FromStr;

use super::problem::{Parsed, Problem};

/// Far above the few kilobytes of real headers, and a bound on reading voxels as text.
const LONGEST_HEADER: u64 = 16 << 20;

/// Names match in any letter case and with or without spaces.
#[derive(Default)]
pub(super) struct Fields(HashMap<String, String>);

impl Fields {
    /// From lines of `name`, `separator`, `value`. Other lines are passed over.
    pub fn parse<'a>(lines: impl Iterator<Item = &'a str>, separator: &str) -> Self {
        let pairs = lines.filter_map(|line| line.split_once(separator));
        Self(pairs.map(|(name, value)| (key(name), value.trim().into())).collect())
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.0.get(&key(name)).map(String::as_str)
    }

    pub fn required(&self, name: &str) -> Parsed<&str> {
        self.text(name).ok_or_else(|| Problem::damaged(format_args!("its header has no \"{name}\"")))
    }

    pub fn number<T: FromStr>(&self, name: &str) -> Parsed<Option<T>> {
        Ok(self.numbers(name, 1)?.and_then(|mut numbers| numbers.pop()))
    }

    /// Exactly `count` numbers separated by spaces.
    pub fn numbers<T: FromStr>(&self, name: &str, count: usize) -> Parsed<Option<Vec<T>>> {
        self.list(name, count, |text| text.split_whitespace().map(|word| word.parse().ok()).collect())
    }

    /// Exactly `count` items, as `split` finds them.
    pub fn list<'a, T>(
        &'a self,
        name: &str,
        count: usize,
        split: impl Fn(&'a str) -> Option<Vec<T>>,
    ) -> Parsed<Option<Vec<T>>> {
        let items = |text| split(text).filter(|items| items.len() == count).ok_or_else(|| self.invalid(name));
        self.text(name).map(items).transpose()
    }

    /// The sizes of the axes, each at least 1, from the fields that give their count and their list.
    pub fn sizes(&self, count_name: &str, sizes_name: &str) -> Parsed<Vec<usize>> {
        let count = self.required(count_name)?.parse().map_err(|_| self.invalid(count_name))?;
        self.required(sizes_name)?;
        let sizes = self.numbers(sizes_name, count)?.filter(|sizes| count > 0 && !sizes.contains(&0));
        sizes.ok_or_else(|| self.invalid(sizes_name))
    }

    pub fn invalid(&self, name: &str) -> Problem {
        let value: String = self.text(name).unwrap_or_default().chars().take(100).collect();
        Problem::damaged(format_args!("its header's \"{name}\" cannot be {value:?}"))
    }
}

fn key(name: &str) -> String {
    name.trim().to_lowercase().replace(' ', "")
}

/// The lines up to the one that `is_last`, or to the end of the file, and how many bytes they take.
pub(super) fn read_header(
    file: impl BufRead,
    mut is_last: impl FnMut(&str) -> bool,
) -> Parsed<(Vec<String>, u64)> {
    let mut file = file.take(LONGEST_HEADER);
    let (mut lines, mut bytes) = (Vec::new(), Vec::new());
    while file.read_until(b'\n', &mut bytes)? > 0 {
        let line = String::from_utf8_lossy(&bytes).trim_end_matches(['\r', '\n']).to_owned();
        let last = is_last(&line);
        lines.push(line);
        bytes.clear();
        if last {
            break;
        }
    }
    if file.limit() == 0 {
        return Err(Problem::damaged("its header does not end within 16 MiB"));
    }
    Ok((lines, LONGEST_HEADER - file.limit()))
}

/// Numbers with all their digits, for writing.
pub(super) fn joined(numbers: &[impl ToString], separator: &str) -> String {
    numbers.iter().map(ToString::to_string).collect::<Vec<_>>().join(separator)
}
