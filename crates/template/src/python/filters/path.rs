//! Copier's filters on paths, which follow Python's `posixpath` and `ntpath`.

use minijinja::Value;

use super::Table;
use crate::python::object::tuple;
use crate::python::print::text;
use crate::python::{Result, unsupported};

pub(super) const FILTERS: Table = &[
    ("basename", |_, value, _| {
        Ok(split(&text(value)?, &['/']).1.into())
    }),
    ("dirname", |_, value, _| {
        Ok(split(&text(value)?, &['/']).0.into())
    }),
    ("win_basename", |_, value, _| {
        Ok(split(drive(&text(value)?).1, WINDOWS).1.into())
    }),
    ("win_dirname", |_, value, _| {
        let path = text(value)?;
        let (drive, rest) = drive(&path);
        Ok([drive, split(rest, WINDOWS).0].concat().into())
    }),
    ("win_splitdrive", |_, value, _| {
        Ok(tuple(<[&str; 2]>::from(drive(&text(value)?))))
    }),
    ("splitext", |_, value, _| {
        let path = text(value)?;
        let name = split(&path, &['/']).1.trim_start_matches('.');
        let extension = name.rfind('.').map_or(0, |dot| name.len() - dot);
        Ok(tuple(<[&str; 2]>::from(
            path.split_at(path.len() - extension),
        )))
    }),
    ("realpath", |_, value, _| {
        let path = text(value)?;
        let real = jigworks_harness::platform::canonical(path.as_ref().as_ref());
        Ok(real
            .map_or_else(
                |_| format!("/{}", absolute(&path).join("/")),
                |real| real.display().to_string(),
            )
            .into())
    }),
    ("relpath", |_, value, call| {
        let start = call.one("start")?;
        let (path, start) = (
            absolute(&text(value)?),
            absolute(&start.given().map_or(Ok(".".into()), text)?),
        );
        let shared = path
            .iter()
            .zip(&start)
            .take_while(|(left, right)| left == right)
            .count();
        let steps = [
            vec!["..".to_owned(); start.len() - shared],
            path[shared..].to_vec(),
        ]
        .concat();
        Ok(if steps.is_empty() {
            ".".into()
        } else {
            steps.join("/").into()
        })
    }),
    ("expanduser", |_, value, _| {
        let path = text(value)?;
        match (path.strip_prefix('~'), std::env::home_dir()) {
            (Some(rest), Some(home)) if rest.is_empty() || rest.starts_with('/') => {
                Ok(format!("{}{rest}", home.display()).into())
            }
            _ => Ok(path.into()),
        }
    }),
    // These two would let a template that nobody has trusted copy secrets into a project.
    ("expandvars", |_, value, _| match text(value)? {
        plain if !plain.contains('$') => Ok(plain.into()),
        _ => reads_the_machine("expandvars"),
    }),
    ("fileglob", |_, _, _| reads_the_machine("fileglob")),
];

const WINDOWS: &[char] = &['/', '\\'];

fn reads_the_machine(name: &str) -> Result<Value> {
    unsupported(format_args!(
        "the filter `{name}`, which reads this machine's files or environment,"
    ))
}

fn split<'a>(path: &'a str, separators: &[char]) -> (&'a str, &'a str) {
    let (head, name) = path.split_at(path.rfind(separators).map_or(0, |index| index + 1));
    let folder = head.trim_end_matches(separators);
    (if folder.is_empty() { head } else { folder }, name)
}

fn drive(path: &str) -> (&str, &str) {
    let is_share = path
        .chars()
        .take(2)
        .filter(|letter| WINDOWS.contains(letter))
        .count()
        == 2;
    path.split_at(match path.match_indices(WINDOWS).nth(3) {
        end if is_share => end.map_or(path.len(), |(index, _)| index),
        _ if path.get(1..2) == Some(":") => 2,
        _ => 0,
    })
}

fn absolute(path: &str) -> Vec<String> {
    let whole = jigworks_harness::platform::slashed(
        &std::env::current_dir().unwrap_or_default().join(path),
    );
    whole.split('/').fold(Vec::new(), |mut names, name| {
        match name {
            "" | "." => {}
            ".." => drop(names.pop()),
            _ => names.push(name.to_owned()),
        }
        names
    })
}
