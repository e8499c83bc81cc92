//! Which cases run, and what a name or a shard leaves out.

use jigworks_harness::run::LeftOut;
use jigworks_harness::{Diagnostic, Result, text};
use jigworks_template::Template;
use serde::Serialize;

use crate::case::{Case, Discovered, Found};
use crate::durations::{self, Durations};
use crate::{Options, Shard, Target};

#[derive(Debug, Default)]
pub(crate) struct Selection {
    pub cases: Vec<Case>,
    pub left_out: Vec<LeftOut>,
    pub shard: Option<ShardReport>,
}

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ShardReport {
    index: usize,
    total: usize,
    cases_total: usize,
    balanced: bool,
}

impl Selection {
    /// Only the cases that run are parsed, so that a malformed one is in no other's way.
    pub fn new(
        template: &Template,
        target: &Target,
        discovered: &Discovered,
        options: &Options,
    ) -> Result<Self> {
        let all = &discovered.cases;
        if all.is_empty() && !template.test_settings.explore {
            return Err(no_tests(target, discovered));
        }
        let names = || all.iter().map(|found| &found.name);
        if let Some(name) = options
            .cases
            .iter()
            .find(|name| !names().any(|known| known == *name))
        {
            let message = format!("there is no case `{name}` in `{}`", target.tests());
            return Err(Diagnostic::error("tpl::testing::no_such_case", message)
                .with_help(format!("choose from {}", text::quoted(names())))
                .suggesting(name, names()));
        }
        let mut selection = Self::default();
        let (mut chosen, others): (Vec<_>, Vec<_>) = (all.iter())
            .partition(|found| options.cases.is_empty() || options.cases.contains(&found.name));
        for found in others {
            selection.leave_out(&found.name, "not named");
        }
        if let Some(shard) = options.shard {
            let durations = recorded_durations(template, target, shard)?;
            chosen = selection.keep_shard(chosen, shard, &durations)?;
        }
        selection.cases = chosen.into_iter().map(Case::parse).collect::<Result<_>>()?;
        Ok(selection)
    }

    pub fn leave_out(&mut self, name: &str, reason: &str) {
        self.left_out.push(LeftOut {
            name: name.to_owned(),
            reason: reason.to_owned(),
        });
    }

    fn keep_shard<'a>(
        &mut self,
        chosen: Vec<&'a Found>,
        shard: Shard,
        durations: &Durations,
    ) -> Result<Vec<&'a Found>> {
        let Shard { index, total } = shard;
        let names: Vec<_> = chosen.iter().map(|found| &*found.name).collect();
        let members = shard.members(&names, durations);
        if !members.contains(&true) {
            let cases = text::count(names.len(), "case");
            let message = format!("shard {index}/{total} of {cases} is empty");
            return Err(Diagnostic::error("tpl::testing::empty_shard", message)
                .with_help("use no more shards than there are cases"));
        }
        self.shard = Some(ShardReport {
            index,
            total,
            cases_total: names.len(),
            balanced: shard.is_balanced(durations),
        });
        let mut kept = Vec::new();
        for (found, is_member) in chosen.into_iter().zip(members) {
            if is_member {
                kept.push(found);
            } else {
                self.leave_out(&found.name, "in another shard");
            }
        }
        Ok(kept)
    }
}

fn recorded_durations(template: &Template, target: &Target, shard: Shard) -> Result<Durations> {
    let path = format!("{}/{}", target.tests(), durations::FILE);
    if shard.total == 1 {
        Ok(Durations::default())
    } else if template.source().revision.dirty {
        Durations::read(&target.folder().join(path))
    } else {
        Durations::parse(
            &path,
            &template.source().tree.read_path(&path)?.unwrap_or_default(),
        )
    }
}

fn no_tests(target: &Target, discovered: &Discovered) -> Diagnostic {
    let tests = target.tests();
    let help = match discovered.strays.first() {
        Some(stray) => format!("cases are regular files directly in that folder, unlike `{stray}`"),
        None => format!(
            "add `{tests}/defaults.toml` (an empty case asserts that the defaults render), \
             or let `git tpl explore --write` make cases"
        ),
    };
    Diagnostic::error(
        "tpl::testing::no_tests",
        format!("there are no cases in `{tests}`"),
    )
    .with_help(help)
}
