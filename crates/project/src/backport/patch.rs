//! Writing the chosen edits as a mailbox for `git am`.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use jigworks_harness::{Diagnostic, Result};
use jigworks_template::{File, Kind};
use serde::Serialize;

use super::{Backport, Edited, Hunk, Unsubstituted, carry, hunks, trace};

const ROUND_TRIP: &str = "tpl::backport::round_trip";

#[derive(Debug, Default)]
pub struct Patch {
    /// A mailbox for `git am`. Empty if no file changes.
    pub text: String,
    pub files: Vec<Patched>,
    pub unsubstituted: Vec<Unsubstituted>,
}

#[derive(Debug, Serialize)]
pub struct Patched {
    pub rendered: String,
    pub source: String,
    pub insertions: usize,
    pub deletions: usize,
    pub added: bool,
}

impl Backport<'_> {
    /// Of the hunks named by their `spec`, or of all. `confirm` is asked about each line that has values.
    pub fn patch(
        &self,
        chosen: Option<&[String]>,
        confirm: &mut dyn FnMut(&Unsubstituted) -> Result<bool>,
    ) -> Result<Patch> {
        let specs = || {
            self.files
                .iter()
                .flat_map(|file| &file.hunks)
                .map(|hunk| &hunk.spec)
        };
        if let Some(unknown) = chosen
            .into_iter()
            .flatten()
            .find(|spec| !specs().any(|known| known == *spec))
        {
            return Err(Diagnostic::error(
                "tpl::backport::unknown_hunk",
                format!("there is no hunk `{unknown}`"),
            )
            .with_help("run --list-hunks again: ids change with every edit to the file"));
        }
        let prefix = self
            .made
            .context
            .template()
            .source()
            .repository
            .as_ref()
            .map_or("", |repository| &repository.prefix);
        let (mut patch, mut diffs, mut sources) =
            (Patch::default(), String::new(), BTreeSet::new());
        for file in &self.files {
            let picked: Vec<_> = file
                .hunks
                .iter()
                .filter(|hunk| chosen.is_none_or(|specs| specs.contains(&hunk.spec)))
                .collect();
            if chosen.is_some() && picked.is_empty() {
                continue;
            }
            if !sources.insert(&file.source) {
                let message = format!(
                    "`{}` renders to several files that were edited",
                    file.source
                );
                return Err(Diagnostic::error(ROUND_TRIP, message).with_help("name one of them"));
            }
            let hunks = self
                .carry(file, &picked, &mut patch.unsubstituted, confirm)
                .map_err(|cause| match chosen {
                    Some(_) => Diagnostic::error(
                        "tpl::backport::hunk_refused",
                        format!("a chosen hunk of `{}` cannot go back", file.rendered),
                    )
                    .caused_by(cause),
                    None => cause,
                })?;
            diffs += &hunks::patch(
                &format!("{prefix}{}", file.source),
                file.added.then(|| file.mode.octal()),
                &hunks,
            );
            patch.files.push(Patched {
                rendered: file.rendered.clone(),
                source: file.source.clone(),
                insertions: hunks.iter().map(|hunk| hunk.insertions).sum(),
                deletions: hunks.iter().map(|hunk| hunk.deletions).sum(),
                added: file.added,
            });
        }
        if !patch.files.is_empty() {
            patch.text = self.mailbox(&patch.files, &diffs)?;
        }
        Ok(patch)
    }

    /// The hunks of the source, checked by rendering it.
    fn carry(
        &self,
        edited: &Edited,
        picked: &[&Hunk],
        unsubstituted: &mut Vec<Unsubstituted>,
        confirm: &mut dyn FnMut(&Unsubstituted) -> Result<bool>,
    ) -> Result<Vec<Hunk>> {
        let context = &self.made.context;
        let [old, new] = edited.texts.as_ref().map_err(Clone::clone)?;
        let wanted = hunks::apply(old, new, picked);
        let (source, patched) = match self
            .made
            .rendering
            .get(&edited.rendered)
            .filter(|file| file.templated)
        {
            Some(file) => self.carry_through(file, &wanted, unsubstituted, confirm)?,
            None => (old.clone(), wanted.clone()),
        };
        let refuse = |problem: &str| {
            Diagnostic::error(
                ROUND_TRIP,
                format!("the edit to `{}` {problem}", edited.rendered),
            )
            .with_help(format!(
                "edit `{}` by hand; text that looks like Jinja needs a raw block",
                edited.source
            ))
        };
        let is_templated = self
            .made
            .rendering
            .get(&edited.rendered)
            .map_or(context.template().kind == Kind::Cookiecutter, |file| {
                file.templated
            });
        if is_templated
            && context
                .render_text(&edited.source, patched.as_bytes())
                .ok()
                .as_deref()
                != Some(wanted.as_bytes())
        {
            return Err(refuse("would not render back to the project's file"));
        } else if edited.added
            && (edited
                .rendered
                .rsplit_once('.')
                .is_some_and(|(_, end)| end == "jinja")
                || jigworks_template::jinja::has_tags(&edited.rendered))
        {
            return Err(refuse("adds a file whose name would be rendered"));
        }
        // The template's `eol=crlf` gives its checkout line ends that its commits lack.
        let committed = context.template().source().tree.read_path(&edited.source)?;
        let plain = |text: &str| text.replace("\r\n", "\n");
        let hunks = match committed {
            Some(bytes) if bytes != source.as_bytes() && bytes == plain(&source).as_bytes() => {
                hunks::hunks(&edited.source, &plain(&source), &plain(&patched))
            }
            _ => hunks::hunks(&edited.source, &source, &patched),
        };
        if hunks
            .iter()
            .flat_map(|hunk| &hunk.lines)
            .any(|line| line.starts_with('+') && context.masked(line) != *line)
        {
            return Err(Diagnostic::error(
                "tpl::backport::secret",
                format!("the edit to `{}` holds a secret answer", edited.rendered),
            )
            .with_help("put its expression in the template by hand"));
        }
        Ok(hunks)
    }

    /// A Jinja file's source, before and after.
    fn carry_through(
        &self,
        file: &File,
        wanted: &str,
        unsubstituted: &mut Vec<Unsubstituted>,
        confirm: &mut dyn FnMut(&Unsubstituted) -> Result<bool>,
    ) -> Result<(String, String)> {
        let context = &self.made.context;
        let source = self
            .source_of(file)
            .map_or_default(|source| String::from_utf8_lossy(&source.bytes));
        let rendered = String::from_utf8_lossy(&file.bytes);
        let mut carrier = carry::Carrier {
            path: &file.path,
            source_path: &file.source,
            source: trace::lines(&source),
            rendered: trace::lines(&rendered),
            traced: trace::trace(context, &file.source, &source, &rendered)?,
            inserted: BTreeMap::new(),
            replaced: BTreeMap::new(),
            unsubstituted: Vec::new(),
        };
        let patched = carrier.carry(wanted)?;
        for line in std::mem::take(&mut carrier.unsubstituted) {
            let line = Unsubstituted {
                rendered: context.masked(&line.rendered),
                project: context.masked(&line.project),
                ..line
            };
            if !confirm(&line)? {
                let help = format!("--unsubstitute sends it as `{}`", line.patched);
                return Err(carrier
                    .refusal(line.line - 1, "was changed beside a value")
                    .with_help(help));
            }
            unsubstituted.push(line);
        }
        Ok((source.to_string(), patched))
    }

    fn mailbox(&self, files: &[Patched], diffs: &str) -> Result<String> {
        let workspace = self.project.workspace;
        let location = self.project.location();
        let name = location
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .replace(char::is_control, " ");
        let date = jiff::Timestamp::now().strftime("%a, %-d %b %Y %H:%M:%S +0000");
        let mut text = format!(
            "From {} Mon Sep 17 00:00:00 2001\nFrom: {}\nDate: {date}\n",
            "0".repeat(40),
            workspace.repository.author()?
        );
        writeln!(text, "Subject: [PATCH] tpl: backport from {name}\n\nEdits made in {name} to its rendering of {}:\n", self.revision()).ok();
        for file in files {
            writeln!(text, "  {} <- {}", file.source, file.rendered).ok();
        }
        Ok(format!(
            "{text}\n{diffs}-- \ngit-tpl {}\n\n",
            env!("CARGO_PKG_VERSION")
        ))
    }
}
