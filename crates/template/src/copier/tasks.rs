//! Copier's tasks and migrations, as commands to run.

use jigworks_harness::{Diagnostic, Result};
use pep440_rs::Version;

use super::answers::is_true;
use super::context::{configure, operation, path};
use super::{Manifest, version};
use crate::Value;
use crate::foreign::{Action, Hook, Plan, Runner, Sight, to_python};

type Variables = Vec<(String, String)>;

impl Manifest {
    fn listed(&self, key: &str) -> Vec<Value> {
        self.document
            .setting(key)
            .as_ref()
            .and_then(Value::as_array)
            .unwrap_or_default()
            .to_vec()
    }

    pub fn has_tasks(&self, is_update: bool) -> bool {
        !self.listed("_tasks").is_empty() || (is_update && !self.listed("_migrations").is_empty())
    }

    pub fn plan(&self, sight: &Sight<'_>, runner: &mut Runner<'_>) -> Result<Plan> {
        // The original tool has run the tasks itself.
        let tasks = if sight.foreign.needs_original() {
            Vec::new()
        } else {
            self.listed("_tasks")
        };
        let is_update = sight.occasion().update_from.is_some();
        let written = Value::Array(
            [
                &tasks[..],
                &self.listed(if is_update { "_migrations" } else { "" }),
            ]
            .concat(),
        )
        .to_string();
        if written.contains("_copier_python") && sight.foreign.is_trusted {
            let python =
                runner.python(&(sight.foreign.shelf.scripts_named_in(&written)? + &written))?;
            sight.set("_copier_python", python.display().to_string());
        }
        configure(sight, "src_path", path(runner.scratch.template()));
        configure(sight, "dst_path", path(&runner.scratch.project));
        sight.set("_copier_phase", "tasks");
        let mut plan = Plan::default();
        for task in &tasks {
            let at = |operation: &str| {
                self.hook(
                    sight,
                    "_tasks",
                    task,
                    &variables(&[("stage", "task"), ("copier_operation", operation)]),
                )
            };
            let Some(mut hook) = at(operation(sight))? else {
                continue;
            };
            hook.runs_once = !is_update
                && at("update")
                    .ok()
                    .flatten()
                    .is_none_or(|later| later.label() != hook.label());
            plan.after.push(hook);
        }
        sight.set("_copier_phase", "migrate");
        plan.on_previous = self.migrations(sight, "before")?;
        plan.after.extend(self.migrations(sight, "after")?);
        Ok(plan)
    }

    fn migrations(&self, sight: &Sight<'_>, stage: &str) -> Result<Vec<Hook>> {
        let (source, all) = (sight.template().source(), self.listed("_migrations"));
        let old = source
            .repository
            .as_ref()
            .zip(sight.occasion().update_from.as_ref());
        let Some((repository, commit)) =
            old.filter(|(_, old)| !all.is_empty() && source.revision.commit.as_ref() != Some(old))
        else {
            return Ok(Vec::new());
        };
        let (from, to) = (
            version::describe(repository, commit)?,
            self.described.clone().unwrap_or_default(),
        );
        let [old, new] = [&from, &to].map(|described| version::of_description(described));
        let mut hooks = Vec::new();
        for migration in &all {
            let mut known = variables(&[
                ("stage", stage),
                ("copier_operation", "update"),
                ("version_from", &from),
                ("version_to", &to),
            ]);
            known.extend(variables(&[
                ("version_pep440_from", &old.to_string()),
                ("version_pep440_to", &new.to_string()),
            ]));
            if let Some(written) = migration.get("version").map(Value::to_string) {
                let invalid = |_| {
                    Diagnostic::error(
                        "tpl::migration::parse",
                        format!("`{written}` is not a version"),
                    )
                    .located(self.document.place("_migrations"))
                };
                let own: Version = written.parse().map_err(invalid)?;
                if own <= old || own > new {
                    continue;
                }
                known.extend(variables(&[
                    ("version_current", &written),
                    ("version_pep440_current", &own.to_string()),
                ]));
            }
            let is_staged = migration.get("before").or(migration.get("after")).is_some();
            let commands = match migration.get(stage).and_then(Value::as_array) {
                Some(commands) => commands,
                None if is_staged || (stage == "before" && migration.get("when").is_none()) => {
                    continue;
                }
                None => std::slice::from_ref(migration),
            };
            for command in commands {
                hooks.extend(
                    self.hook(sight, "_migrations", command, &known)?
                        .map(|hook| Hook {
                            runs_once: true,
                            ..hook
                        }),
                );
            }
        }
        Ok(hooks)
    }

    /// `None` if its condition is false or its command is blank.
    fn hook(
        &self,
        sight: &Sight<'_>,
        key: &str,
        task: &Value,
        known: &Variables,
    ) -> Result<Option<Hook>> {
        let place = self.document.place(key);
        let sight = sight.with(minijinja::Value::from_pairs(
            known
                .iter()
                .map(|(name, value)| (format!("_{name}"), value.clone())),
        ));
        let text = |value: &Value| {
            sight.text(
                &crate::python::print::text(&to_python(value)).unwrap_or_default(),
                &place,
            )
        };
        if let Some(when) = task.get("when")
            && !is_true(&sight.rendered(&to_python(when), &place)?)
        {
            return Ok(None);
        }
        let action = match task.get("command").unwrap_or(task) {
            Value::Array(words) if !words.is_empty() => {
                Action::Arguments(words.iter().map(text).collect::<Result<_>>()?)
            }
            line @ Value::String(_) => Action::Shell(text(line)?),
            _ => {
                let error = Diagnostic::error(
                    "tpl::manifest::parse",
                    format!("an item of `{key}` has no command"),
                );
                return Err(error
                    .located(place)
                    .with_help("give a string, a list of words, or a mapping with `command`"));
            }
        };
        let folder = task
            .get("working_directory")
            .map(text)
            .transpose()?
            .unwrap_or_default();
        let variables = known
            .iter()
            .map(|(name, value)| (name.to_uppercase(), value.clone()))
            .collect();
        Ok(Some(Hook {
            action,
            place: place.clone(),
            folder,
            variables,
            runs_once: false,
            is_in_place: false,
        })
        .filter(|hook| !hook.label().is_empty()))
    }
}

fn variables(pairs: &[(&str, &str)]) -> Variables {
    pairs
        .iter()
        .map(|(name, value)| ((*name).to_owned(), (*value).to_owned()))
        .collect()
}
