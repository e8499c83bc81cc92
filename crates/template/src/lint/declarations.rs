//! Findings in the manifest and the migrations.

use jigworks_harness::{Diagnostic, Result};

use super::recoded;
use super::texts::Checker;
use crate::native::TOP_LEVEL_KEYS;
use crate::{Choices, Kind, Message, Migration, Question, Template, Value};

pub fn check(template: &Template) -> Result<Vec<Diagnostic>> {
    let model = &template.model;
    let mut findings = if template.kind == Kind::Native {
        migrations(template)?
    } else {
        Vec::new()
    };
    findings.extend(
        template
            .warnings
            .iter()
            .filter_map(|warning| match &*warning.code {
                "tpl::render::submodule" => Some(recoded(warning.clone(), "tpl::lint::submodule")),
                "tpl::manifest::invalid_question" => {
                    Some(recoded(warning.clone(), "tpl::lint::literal_when"))
                }
                _ => None,
            }),
    );
    findings.extend(missing_file(
        template,
        model.note.as_ref(),
        "tpl::lint::missing_note_file",
    ));
    findings.extend(model.questions.iter().filter_map(invalid_default));

    let checker = Checker::new(template);
    let of_questions = model
        .questions
        .iter()
        .flat_map(|question| [&question.default, &question.when])
        .flatten();
    findings.extend(
        of_questions
            .chain(model.computed.values())
            .chain(model.remotes.values())
            .flat_map(|formula| checker.formula(formula)),
    );

    for data in &model.data {
        let path = data
            .source
            .literal()
            .filter(|_| data.is_fixed() && data.layer == 0)
            .map(|path| path.trim_start_matches("./"));
        let missing = path
            .filter(|path| template.source().tree.get(path).is_none())
            .map(|path| template.no_such_file("", path, &data.source));
        findings.extend(
            data.check_settings()
                .err()
                .or(missing)
                .map(|error| recoded(error, "tpl::lint::invalid_data")),
        );
    }
    let questions = model
        .questions
        .iter()
        .map(|question| (&question.name, &question.place));
    for (name, place) in questions.chain(
        model
            .computed
            .iter()
            .map(|(name, formula)| (name, &formula.place)),
    ) {
        let is_taken = match template.kind {
            Kind::Native => {
                ["range", "dict", "namespace", "debug"].contains(&name.as_str())
                    || template.names.closed.contains(&name.as_str())
            }
            Kind::Copier => ["range", "dict"].contains(&name.as_str()),
            Kind::Cookiecutter => false,
        };
        if is_taken {
            let finding = Diagnostic::warning(
                "tpl::lint::shadowed_builtin",
                format!("templates already have a `{name}`"),
            );
            findings.push(
                finding
                    .located(place.clone())
                    .with_help("choose another name"),
            );
        }
    }
    for (name, formula) in model.computed.iter().chain(&model.remotes) {
        if TOP_LEVEL_KEYS.contains(&name.as_str()) && !matches!(formula.written, Value::Table(_)) {
            let finding = Diagnostic::warning(
                "tpl::lint::absorbed_key",
                format!("this `{name}` belongs to the table above it"),
            );
            findings.push(
                finding.located(formula.place.clone()).with_help(
                    "if it is meant for the template, move it above the first `[table]`",
                ),
            );
        }
    }
    Ok(findings)
}

/// A literal default that its own question would refuse.
fn invalid_default(question: &Question) -> Option<Diagnostic> {
    let default = question
        .default
        .as_ref()
        .filter(|default| !default.is_expression() && question.type_name().is_none())?;
    let result = match &question.choices {
        Choices::Listed(choices) => question.check(&default.written, choices),
        Choices::None | Choices::From(_) => question.check_type(&default.written),
    };
    let finding =
        recoded(result.err()?, "tpl::lint::invalid_default").located(default.place.clone());
    Some(finding.with_severity(jigworks_harness::Severity::Warning))
}

fn migrations(template: &Template) -> Result<Vec<Diagnostic>> {
    let tree = &template.source().tree;
    let entries: Vec<_> = Migration::entries(tree).collect();
    let findings = entries
        .iter()
        .zip(tree.read(&entries)?)
        .filter_map(
            |(entry, bytes)| match template.migration(&entry.path, &bytes) {
                Ok(migration) => missing_file(
                    template,
                    migration.message.as_ref(),
                    "tpl::lint::missing_migration_file",
                ),
                Err(error) => Some(recoded(error, "tpl::lint::invalid_migration")),
            },
        );
    Ok(findings.collect())
}

fn missing_file(
    template: &Template,
    message: Option<&Message>,
    code: &'static str,
) -> Option<Diagnostic> {
    let Some(Message::File(formula)) = message else {
        return None;
    };
    let path = formula.literal()?.trim().trim_start_matches("./");
    (!path.is_empty() && template.source().tree.get(path).is_none())
        .then(|| template.no_such_file(code, path, formula))
}
