//! What is wrong with an input, before it is known which file to name.

use std::io;
use std::path::Path;

use crate::{Error, Result};

/// A message that follows a file's name.
#[derive(Debug)]
pub(super) struct Problem(pub String);

pub(super) type Parsed<T> = std::result::Result<T, Problem>;

/// Returns a [`Problem`] with a formatted message.
macro_rules! refuse {
    ($($message:tt)*) => {
        return Err($crate::formats::problem::Problem(format!($($message)*)))
    };
}

pub(super) use refuse;

impl Problem {
    pub fn cut_short() -> Self {
        Self("the file is cut short; copy or download it again".into())
    }

    pub fn damaged(cause: impl std::fmt::Display) -> Self {
        Self(format!("the file is damaged ({cause}); copy or export it again"))
    }

    /// For a problem in one of the several files of an input.
    pub fn in_file(self, path: &Path) -> Self {
        Self(format!("{}: {}", name_of(path), self.0))
    }

    /// Like [`Problem::in_file`], unless that is the file that the user named and the message starts with.
    pub fn unless_named(self, path: &Path, named_path: &Path) -> Self {
        if path == named_path { self } else { self.in_file(path) }
    }
}

impl From<io::Error> for Problem {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            _ if error.raw_os_error().is_some() => Self(error.to_string()),
            io::ErrorKind::UnexpectedEof => Self::cut_short(),
            _ => Self::damaged(error),
        }
    }
}

/// Runs `work`, and blames `path` for its problem.
pub(super) fn about<T>(path: &Path, work: impl FnOnce() -> Parsed<T>) -> Result<T> {
    work().map_err(|problem| Error::input(path, problem.0))
}

/// A path's last part.
pub(super) fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or(path.as_os_str()).to_string_lossy().into_owned()
}

/// Items for a message. A long list is cut off.
pub(super) fn listed(items: impl Iterator<Item = impl ToString>) -> String {
    const MOST: usize = 40;
    let mut items: Vec<String> = items.map(|item| item.to_string()).collect();
    if items.len() > MOST {
        let rest = items.split_off(MOST).len();
        items.push(format!("and {rest} more"));
    }
    items.join(", ")
}
