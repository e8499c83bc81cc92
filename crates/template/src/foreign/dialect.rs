//! From a manifest's Jinja options and extensions to a dialect.

use std::sync::Arc;

use jigworks_harness::{Diagnostic, Location, Result};
use minijinja::{Environment, UndefinedBehavior};

use crate::jinja::{self, Dialect};
use crate::python::{self, Syntax};
use crate::{Kind, Value};

#[derive(Clone, Debug)]
pub(crate) struct Options {
    pub syntax: Syntax,
    pub undefined: UndefinedBehavior,
    /// What every line of a rendered file ends in, whatever its source has.
    pub line_end: Option<String>,
    pub extensions: Vec<String>,
    /// Those that we do not have ourselves.
    pub python_extensions: Vec<String>,
    additions: Vec<fn(&mut Environment<'static>)>,
}

impl Options {
    pub fn new(kind: Kind, extensions: &[String], context_names: Vec<String>) -> Self {
        let mut options = Self {
            syntax: Syntax {
                context_names,
                ..Syntax::default()
            },
            undefined: UndefinedBehavior::Lenient,
            line_end: None,
            extensions: extensions.to_vec(),
            python_extensions: Vec::new(),
            additions: Vec::new(),
        };
        if kind == Kind::Copier {
            options.syntax.tags.push("yield");
            options
                .additions
                .extend([python::add_ansible_filters, python::add_copier_functions]);
        } else {
            options.syntax.tags.push("now");
            options.additions.push(python::add_cookiecutter_extensions);
            options.undefined = UndefinedBehavior::Strict;
        }
        for name in extensions {
            options.extend(name);
        }
        options
    }

    fn extend(&mut self, name: &str) {
        let (module, class) = name.rsplit_once(['.', ':']).unwrap_or((name, ""));
        match (module, class) {
            ("jinja2.ext", "do" | "ExprStmtExtension") => self.syntax.tags.push("do"),
            ("jinja2.ext", "loopcontrols" | "LoopControlExtension") => {
                self.syntax.tags.extend(["break", "continue"]);
            }
            ("jinja2_time" | "cookiecutter.extensions", "TimeExtension") => {
                self.syntax.tags.push("now");
            }
            ("cookiecutter.extensions", _) => {
                self.additions.push(python::add_cookiecutter_extensions);
            }
            ("jinja2_ansible_filters", _) => self.additions.push(python::add_ansible_filters),
            // The loader does nothing until another extension is named by its file.
            ("jinja2.ext", "with_" | "autoescape") | (_, "TemplateExtensionLoader") => {}
            _ => self.python_extensions.push(name.to_owned()),
        }
    }

    /// Takes the keyword arguments of Jinja2's `Environment`.
    pub fn configure(&mut self, settings: Option<&Value>, place: &Location) -> Result<()> {
        let Some(Value::Table(settings)) = settings else {
            return Ok(());
        };
        for (key, value) in settings {
            let text = value
                .as_str()
                .filter(|text| !text.is_empty())
                .map(str::to_owned);
            let syntax = &mut self.syntax;
            match (key.as_str(), text) {
                ("block_start_string", Some(text)) => syntax.block.0 = text,
                ("block_end_string", Some(text)) => syntax.block.1 = text,
                ("variable_start_string", Some(text)) => syntax.variable.0 = text,
                ("variable_end_string", Some(text)) => syntax.variable.1 = text,
                ("comment_start_string", Some(text)) => syntax.comment.0 = text,
                ("comment_end_string", Some(text)) => syntax.comment.1 = text,
                ("line_statement_prefix", text) => syntax.line_statement = text,
                ("line_comment_prefix", text) => syntax.line_comment = text,
                ("trim_blocks", _) => syntax.trim_blocks = value.is_true(),
                ("lstrip_blocks", _) => syntax.lstrip_blocks = value.is_true(),
                ("keep_trailing_newline", _) => syntax.keep_trailing_newline = value.is_true(),
                ("autoescape", _) => syntax.autoescape = value.is_true(),
                ("newline_sequence", text) => self.line_end = text,
                ("undefined", Some(class)) if class == "jinja2.StrictUndefined" => {
                    self.undefined = UndefinedBehavior::Strict;
                }
                ("undefined", Some(class)) if class == "jinja2.Undefined" => {}
                ("optimized" | "cache_size" | "auto_reload", _) => {}
                _ => {
                    let error = Diagnostic::error(
                        "tpl::manifest::unsupported",
                        format!("the Jinja option `{key}: {value}` is not supported"),
                    );
                    return Err(error
                        .located(place.clone())
                        .with_help("remove it, or correct its name or value"));
                }
            }
        }
        Ok(())
    }

    pub fn dialect(&self) -> Dialect {
        let additions = self.additions.clone();
        Dialect {
            syntax: jinja::native::syntax(),
            python: Some(self.syntax.clone()),
            replacements: &[],
            coercions: ("", &[]),
            has_tuples: true,
            is_pure: false,
            configure: Arc::new(move |environment| {
                *environment = Environment::empty();
                python::configure(environment);
                for add in &additions {
                    add(environment);
                }
            }),
        }
    }
}
