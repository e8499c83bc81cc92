//! Reading the lists of workflows, rules and input values.

use super::file::{self, At, Names, Test};
use super::read::{Reader, written};
use super::{InputValues, Policy, Selection, Workflows};
use crate::rules::Rule;
use jigworks_harness::{Location, Result};

impl Reader {
    pub(super) fn selection(&mut self, names: Option<&At<Names>>) -> Result<Selection> {
        let names = match names.map(|names| &**names) {
            Some(Names::One(all)) if all == "all" => {
                return Ok(Selection {
                    names: Vec::new(),
                    inverted: true,
                });
            }
            Some(Names::Except(except)) => {
                return Ok(Selection {
                    names: except.exclude.iter().map(written).collect(),
                    inverted: true,
                });
            }
            _ => self.strings(names)?,
        };
        let (mut excluded, plain): (Vec<_>, Vec<_>) = names
            .into_iter()
            .partition(|name| name.text.starts_with('!'));
        if excluded.is_empty() {
            return Ok(Selection {
                names: plain,
                inverted: false,
            });
        }
        for name in plain {
            self.no_effect(
                name.span,
                &format!("`{}`", name.text),
                "remove it: a list with a `!` entry means all workflows but those",
            );
        }
        for name in &mut excluded {
            name.text.remove(0);
        }
        Ok(Selection {
            names: excluded,
            inverted: true,
        })
    }

    pub(super) fn workflows(&mut self, table: &file::Workflows) -> Result<Workflows> {
        if let (Some(tolerance), None) = (&table.tolerance, &table.snapshot) {
            self.no_effect(
                tolerance.span(),
                "`tolerance`",
                "set `snapshot` too: without it no image is compared",
            );
        }
        if let (Some(_), Some(gpu)) = (&table.cuda, &table.gpu) {
            self.no_effect(
                gpu.span(),
                "`gpu`",
                "remove it: `cuda` is set, and `gpu` is its older name",
            );
        }
        Ok(Workflows {
            cpu: self.selection(table.cpu.as_ref())?,
            cuda: self.selection(table.cuda.as_ref().or(table.gpu.as_ref()))?,
            snapshot: self.selection(table.snapshot.as_ref())?,
            run: self.selection(table.run.as_ref())?,
            files: self.strings(table.files.as_ref())?,
        })
    }

    pub(super) fn rules(&self, names: Option<&Vec<At<String>>>) -> Result<Vec<String>> {
        let check = |name: &At<String>| {
            Rule::find(name)
                .map(|rule| rule.name().to_owned())
                .ok_or_else(|| {
                    let error = self.invalid(
                        name.span(),
                        format!("unknown rule `{}`", **name),
                        "`comfy-test lint --rules` lists the rules",
                    );
                    error.suggesting(name, Rule::ALL.iter().map(|rule| rule.name()))
                })
        };
        names.into_iter().flatten().map(check).collect()
    }

    pub(super) fn policy(&self, test: &Test) -> Result<Policy> {
        let denied = test.lint.as_ref().and_then(|lint| lint.deny.as_ref());
        let mut policy = Policy {
            allow: self.rules(test.lint.as_ref().and_then(|lint| lint.allow.as_ref()))?,
            deny: self.rules(denied)?,
            namespaces: test
                .javascript
                .as_ref()
                .and_then(|table| table.namespaces.clone())
                .unwrap_or_default(),
            ..Policy::default()
        };
        if let Some(both) = denied
            .into_iter()
            .flatten()
            .find(|rule| policy.allow.contains(rule))
        {
            return Err(self.invalid(
                both.span(),
                format!("`{}` is both allowed and denied", **both),
                "keep it in one list",
            ));
        }
        for (node, inputs) in test
            .coverage
            .iter()
            .flat_map(|coverage| coverage.inputs.iter().flatten())
        {
            for (input, values) in inputs {
                if values.is_empty() {
                    return Err(self.invalid(
                        values.span(),
                        format!("no value is listed for `{node}.{input}`"),
                        "list a value, or remove the input",
                    ));
                }
                let place = Location::new(&self.origin.name, &self.origin.text, values.span());
                policy.input_values.push(InputValues {
                    node: node.clone(),
                    input: input.clone(),
                    values: values.to_vec(),
                    place,
                });
            }
        }
        Ok(policy)
    }
}
