//! A row's options as flags, so that they go through the parser of `segment`.

use std::any::TypeId;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Args, Command, FromArgMatches};

use crate::formats::table::Table;
use crate::job::SegmentOptions;

/// A row that says where to start says all of it.
const STARTS: [&str; 5] = ["seed", "seed-mm", "seeds", "init", "init-labels"];

/// Options of `segment` by their long names. A switch that is on has one empty value.
#[derive(Clone, Debug, Default)]
pub struct Flags(BTreeMap<String, Vec<OsString>>);

pub(super) struct Parser(Command);

impl Flags {
    /// The options of `segment` that were typed on a command line that takes them.
    pub fn typed_in(matches: &ArgMatches) -> Self {
        let typed = |arg: &Arg| {
            let id = arg.get_id().as_str();
            (matches.value_source(id)? == ValueSource::CommandLine).then_some(())?;
            let values = matches
                .get_raw(id)?
                .map(|value| if arg.get_action().takes_values() { value.into() } else { OsString::new() });
            Some((arg.get_long()?.into(), values.collect()))
        };
        Self(Parser::new().0.get_arguments().filter_map(typed).collect())
    }

    pub(super) fn that_decide_results(&self) -> Vec<(&String, &Vec<OsString>)> {
        self.0
            .iter()
            .filter(|(flag, _)| !["device", "threads", "overwrite"].contains(&flag.as_str()))
            .collect()
    }
}

impl Parser {
    pub fn new() -> Self {
        let mut command =
            SegmentOptions::augment_args(Command::new("row").no_binary_name(true).disable_help_flag(true));
        command.build();
        Self(command)
    }

    /// The option that a column stands for.
    pub fn option(&self, column: &str) -> Option<&Arg> {
        self.0.get_arguments().find(|arg| arg.get_long() == Some(&column.replace('_', "-")))
    }

    pub fn names(&self) -> Vec<&str> {
        self.0.get_arguments().filter_map(Arg::get_long).collect()
    }

    /// The options among a row's `cells`. Paths are taken from `folder`.
    pub fn flags_in(&self, table: &Table, cells: &[String], folder: &Path) -> Result<Flags, String> {
        let mut flags = Flags::default();
        for (column, cell) in table.columns.iter().zip(cells).filter(|(_, cell)| !cell.is_empty()) {
            let Some((arg, long)) = self.option(column).and_then(|arg| Some((arg, arg.get_long()?))) else {
                continue;
            };
            let kind = arg.get_value_parser().type_id();
            let numbers = [TypeId::of::<f64>(), TypeId::of::<u64>(), TypeId::of::<usize>()];
            let values = if !arg.get_action().takes_values() {
                match cell.to_lowercase().as_str() {
                    "true" | "yes" | "y" | "1" | "x" => vec![OsString::new()],
                    "false" | "no" | "n" | "0" => vec![],
                    _ => return Err(format!("{column} is {cell:?}; write yes or no")),
                }
            } else if kind == TypeId::of::<PathBuf>() {
                vec![folder.join(cell).into()]
            } else if numbers.iter().any(|number| kind == *number) {
                vec![table.number(cell).map_err(|problem| format!("{column}: {problem}"))?.to_string().into()]
            } else if matches!(arg.get_action(), clap::ArgAction::Append) {
                let tight = cell.split(',').map(str::trim).collect::<Vec<_>>().join(",");
                tight.split_whitespace().map(OsString::from).collect()
            } else {
                vec![cell.into()]
            };
            flags.0.insert(long.into(), values);
        }
        Ok(flags)
    }

    /// A row's own flags replace the defaults of the same name, and those that they contradict.
    pub fn parse(&mut self, own: &Flags, defaults: &Flags) -> Result<SegmentOptions, String> {
        let rules_out = |a: &str, b: &str| {
            let conflicts = self.option(a).map(|arg| self.0.get_arg_conflicts_with(arg)).unwrap_or_default();
            conflicts.iter().any(|arg| arg.get_long() == Some(b))
        };
        let replaces = |a: &str, b: &str| {
            a == b || STARTS.contains(&a) && STARTS.contains(&b) || rules_out(a, b) || rules_out(b, a)
        };
        let kept = defaults.0.iter().filter(|(default, _)| !own.0.keys().any(|flag| replaces(flag, default)));
        let word = |flag: &str, value: &OsString| {
            let parts =
                [format!("--{flag}{}", if value.is_empty() { "" } else { "=" }).into(), value.clone()];
            OsString::from_iter(parts)
        };
        let words: Vec<_> = kept
            .chain(&own.0)
            .flat_map(|(flag, values)| values.iter().map(|value| word(flag, value)))
            .collect();
        let options = self
            .0
            .try_get_matches_from_mut(words)
            .and_then(|matches| SegmentOptions::from_arg_matches(&matches));
        let options = options.map_err(|error| {
            let text = error.to_string();
            let cause = text.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default();
            cause.split_whitespace().collect::<Vec<_>>().join(" ")
        })?;
        options.settings().map_err(|error| error.to_string())?;
        Ok(options)
    }
}
