//! Macros, and the tags that bring other files in.

use std::collections::BTreeSet;

use super::lexer::Token;
use super::{Parsed, Translator};
use crate::python::{GLOBALS, is_variable_name};

impl<'a> Translator<'a> {
    pub(super) fn parameters(&mut self) -> Parsed<Vec<Parameter<'a>>> {
        self.expect("(")?;
        let mut earlier = Vec::new();
        self.separated(")", |this| {
            let (name, mark) = (this.name()?, this.read.len());
            let default = this.eat("=").then(|| this.expression()).transpose()?;
            let reads_earlier = this.read[mark..].iter().any(|name| earlier.contains(name));
            earlier.push(name);
            Ok(Parameter {
                name,
                default: default.map(|code| code.to_string()),
                reads_earlier,
            })
        })
    }

    pub(super) fn definition(&mut self, start: usize) -> Parsed<()> {
        let (name, mut parameters) = (self.name()?, self.parameters()?);
        self.assigned.push(name);
        let (head, mark) = (self.output.len(), self.read.len());
        // MiniJinja puts the default in the place of an undefined argument, so those come boxed.
        let boxes = !self.is_for_reading && parameters.iter().any(|one| one.default.is_some());
        for parameter in &mut parameters {
            let name = parameter.name;
            if parameter.reads_earlier {
                let default = parameter.default.replace(UNDEFINED.to_owned());
                let default = default.unwrap_or_default();
                self.tag(format_args!("set {name} = {name}|default({default})"));
            }
            if boxes {
                self.tag(format_args!("set {name} = {name}|__unbox"));
            }
        }
        self.closure("endmacro", start)?;
        let count = parameters.len();
        let extras = ["varargs", "kwargs"].map(|extra| {
            let is_used = self.read[mark..].contains(&extra)
                && parameters.iter().all(|parameter| parameter.name != extra);
            parameters.extend(is_used.then(|| Parameter {
                name: extra,
                default: Some("none".to_owned()),
                reads_earlier: false,
            }));
            is_used
        });
        let opening = format!("{{% macro {name}({}) %}}", signature(&parameters));
        self.output.insert_str(head, &opening);
        let [varargs, kwargs] = extras;
        if boxes || varargs || kwargs {
            self.tag(format_args!(
                "set {name} = {name}|__macro({count}, {varargs}, {kwargs}, {boxes})"
            ));
        }
        Ok(())
    }

    /// A macro's body. MiniJinja overlooks some outer names, as in `set x = x`, so all are listed first.
    pub(super) fn closure(&mut self, closer: &'static str, start: usize) -> Parsed<()> {
        let (position, mark) = (self.output.len(), self.read.len());
        self.block(&[closer], start)?;
        self.tag(closer);
        if !self.is_for_reading {
            let names = variables(self.read[mark..].iter().chain(&self.assigned).copied());
            let listing = format!("{{% set __outer = [{}] %}}", names.join(", "));
            self.output.insert_str(position, &listing);
        }
        Ok(())
    }

    fn has_context(&mut self) -> Option<bool> {
        (*self.look(1) == Token::Name("context")).then_some(())?;
        let word = self.eat_any(&["with", "without"])?;
        self.index += 1;
        Some(word == "with")
    }

    /// A scope in which the context and this template's own names are undefined.
    fn blind_scope(&self) -> String {
        let context = self.syntax.context_names.iter().map(String::as_str);
        let mut names = variables(context.chain(self.assigned.iter().copied()));
        names.retain(|name| !GLOBALS.contains(name));
        let bindings: Vec<_> = names
            .iter()
            .map(|name| format!("{name} = {UNDEFINED}"))
            .collect();
        format!("with {}", bindings.join(", "))
    }

    pub(super) fn include(&mut self) -> Parsed<()> {
        let name = self.expression()?;
        self.has_included = true;
        let mut options = "";
        if self.eat("ignore") {
            self.expect("missing")?;
            options = " ignore missing";
        }
        if self.has_context() == Some(false) && !self.is_for_reading {
            self.tag(format_args!("with __name = {name}"));
            self.tag(self.blind_scope());
            self.tag(format_args!("include __name{options}"));
            self.tag("endwith");
        } else {
            self.tag("with");
            self.tag(format_args!("include {name}{options}"));
        }
        self.tag("endwith");
        Ok(())
    }

    pub(super) fn import(&mut self, word: &str) -> Parsed<()> {
        let template = self.expression()?;
        self.expect(if word == "import" { "as" } else { "import" })?;
        let mut names = Vec::new();
        let mut has_context = None;
        while has_context.is_none() {
            let name = self.name()?;
            names.push((name, if self.eat("as") { self.name()? } else { name }));
            let has_more = self.eat(",");
            has_context = self.has_context().or((!has_more).then_some(false));
        }
        if has_context == Some(true) || self.is_for_reading {
            self.tag(format_args!("import {template} as __module"));
        } else {
            self.tag(format_args!("set __import = __namespace(name={template})"));
            self.tag(self.blind_scope());
            self.tag("import __import.name as __module");
            self.tag("set __import.module = __module");
            self.tag("endwith");
            self.tag("set __module = __import.module");
        }
        for (name, alias) in names {
            self.assigned.push(alias);
            match word {
                "import" => self.tag(format_args!("set {alias} = __module")),
                _ => self.tag(format_args!("set {alias} = __module.{name}")),
            }
        }
        Ok(())
    }
}

/// Each name that can be a variable, once.
fn variables<'a>(names: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let names: BTreeSet<_> = names.filter(|name| is_variable_name(name)).collect();
    names.into_iter().collect()
}

/// An expression whose value is undefined.
pub(super) const UNDEFINED: &str = "()[0]";

pub(super) struct Parameter<'a> {
    name: &'a str,
    default: Option<String>,
    reads_earlier: bool,
}

pub(super) fn signature(parameters: &[Parameter<'_>]) -> String {
    let written = parameters.iter().map(|parameter| match &parameter.default {
        Some(default) => format!("{}={default}", parameter.name),
        None => parameter.name.to_owned(),
    });
    written.collect::<Vec<_>>().join(", ")
}
