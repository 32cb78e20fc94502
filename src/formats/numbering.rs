//! Finding the series of slices among a folder's file names, and its order.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::problem::{Parsed, listed, refuse};

/// Stands for the slice's number in a series' pattern.
const NUMBER: &str = "{z}";
/// Stands for a number that does not count, such as a time stamp.
const ANY_NUMBER: &str = "*";
/// So many evenly spaced numbers are an export of every nth slice rather than chance gaps.
const LEAST_FOR_A_STEP: usize = 4;

/// Each slice's number, and its index among the names.
type Series = Vec<(u128, usize)>;

/// The slices' indices among `names`, in order, and notes for the user.
pub(super) fn order_slices(names: &[String], pattern: Option<&str>) -> Parsed<(Vec<usize>, Vec<String>)> {
    let mut found = find_series(names);
    let choices = listed(found.iter().map(|(pattern, series)| {
        format!("{pattern} ({} files, such as {})", series.len(), names[series[0].1])
    }));
    let mut notes = Vec::new();
    let mut series = match pattern {
        Some(pattern) => found.remove(pattern).unwrap_or_else(|| matching(names, pattern)),
        None if names.len() == 1 => vec![(0, 0)],
        None if found.len() > 1 => {
            refuse!(
                "holds {} series of slices; choose one with --series, in which {NUMBER} is the slice's number \
                 and {ANY_NUMBER} any other number: {choices}",
                found.len()
            )
        }
        None => {
            let Some((_, series)) = found.pop_first() else {
                refuse!("its pictures are not numbered as slices are: {}", listed(names.iter()));
            };
            let members: BTreeSet<usize> = series.iter().map(|slice| slice.1).collect();
            let strays = (0..names.len()).filter(|index| !members.contains(index)).map(|index| &names[index]);
            if members.len() < names.len() {
                notes.push(format!("not numbered as the slices are, and passed over: {}", listed(strays)));
            }
            series
        }
    };
    if series.is_empty() {
        refuse!(
            "no slice matches --series, a file name with {NUMBER} for the number; the folder has {choices}"
        );
    }
    series.sort_unstable();
    let step = check_steps(&series, names)?;
    if step > 1 {
        notes.push(format!("the slices' numbers rise in steps of {step}"));
    }
    Ok((series.into_iter().map(|slice| slice.1).collect(), notes))
}

/// The patterns of the names that differ from some other name only in their numbers.
fn find_series(names: &[String]) -> BTreeMap<String, Series> {
    let parts: Vec<Vec<&str>> = names.iter().map(|name| text_and_numbers(name)).collect();
    let mut alike: BTreeMap<Vec<String>, Vec<usize>> = BTreeMap::new();
    for (index, parts) in parts.iter().enumerate() {
        alike
            .entry(parts.iter().step_by(2).map(|text| text.to_lowercase()).collect())
            .or_default()
            .push(index);
    }
    let mut found: BTreeMap<String, Series> = BTreeMap::new();
    for members in alike.values().filter(|members| members.len() > 1) {
        let model = &parts[members[0]];
        let values: Vec<BTreeSet<&str>> = (0..model.len())
            .map(|place| members.iter().map(|&index| parts[index][place]).collect())
            .collect();
        // The number that varies most, and then in the least range, counts the slices. Others, such as a
        // channel's, tell series apart, unless they too differ in every name, as a time stamp does.
        let merit = |&place: &usize| {
            let numbers = || values[place].iter().filter_map(|digits| digits.parse::<u128>().ok());
            (values[place].len(), Reverse(numbers().max().unwrap_or(0) - numbers().min().unwrap_or(0)))
        };
        let Some(counter) = (1..model.len()).step_by(2).max_by_key(merit) else { continue };
        for &index in members {
            let pattern = (0..model.len()).map(|place| match values[place].len() {
                _ if place == counter => NUMBER,
                _ if place % 2 == 0 => model[place],
                count if count == members.len() => ANY_NUMBER,
                _ => parts[index][place],
            });
            if let Ok(number) = parts[index][counter].parse() {
                found.entry(pattern.collect()).or_default().push((number, index));
            }
        }
    }
    found
}

/// Text, digits, text and so on, starting and ending with text that may be empty.
fn text_and_numbers(mut name: &str) -> Vec<&str> {
    let mut parts = Vec::new();
    while !name.is_empty() || parts.len() % 2 == 0 {
        let in_digits = parts.len() % 2 == 1;
        let end = name.find(|letter: char| letter.is_ascii_digit() != in_digits).unwrap_or(name.len());
        parts.push(&name[..end]);
        name = &name[end..];
    }
    parts
}

fn matching(names: &[String], pattern: &str) -> Series {
    let number_in = |name: &str| {
        let (before, after) = pattern.split_once(NUMBER)?;
        let (digits, rest) = split_digits(strip_pattern(name, before)?);
        digits.parse().ok().filter(|_| strip_pattern(rest, after) == Some(""))
    };
    names.iter().enumerate().filter_map(|(index, name)| Some((number_in(name)?, index))).collect()
}

/// What follows the part of `name` that matches `pattern`.
fn strip_pattern<'a>(name: &'a str, pattern: &str) -> Option<&'a str> {
    let mut texts = pattern.split(ANY_NUMBER);
    let start = name.strip_prefix(texts.next()?)?;
    texts.try_fold(start, |rest, text| split_digits(rest).1.strip_prefix(text))
}

fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
}

/// The one step by which the sorted numbers rise.
fn check_steps(series: &Series, names: &[String]) -> Parsed<u128> {
    let steps =
        || series.windows(2).map(|pair| (pair[1].0 - pair[0].0, &names[pair[0].1], &names[pair[1].1]));
    let least = steps().map(|step| step.0).min().unwrap_or(1).max(1);
    let expected = if series.len() >= LEAST_FOR_A_STEP { least } else { 1 };
    match steps().find(|step| step.0 != expected) {
        Some((0, one, other)) => refuse!("{one} and {other} have the same number; remove one"),
        Some((_, one, other)) => {
            refuse!("there is a gap in the numbering between {one} and {other}; add the missing slices")
        }
        None => Ok(expected),
    }
}
