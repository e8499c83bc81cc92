//! Writing collections, byte for byte as `PyYAML` does.

use minijinja::value::ValueKind;
use minijinja::{State, Value};

use super::scalar::Scalar;
use crate::python::call::Call;
use crate::python::{Result, check_size, deeper, object, print};

/// The text so far, and where on its line it stands.
pub(super) struct Emitter {
    pub output: String,
    pub column: usize,
    /// `None` at the top of the document.
    pub indent: Option<usize>,
    pub after_space: bool,
    /// Whether the line holds only its indentation, which a dash counts as.
    pub only_indented: bool,
    pub flow_depth: usize,
    pub width: usize,
    pub allows_unicode: bool,
    step: usize,
    sorts_keys: bool,
    /// `None` writes only collections of scalars on one line.
    flows: Option<bool>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Place {
    Item,
    SimpleKey,
    /// A long key, or a value, of a mapping.
    Entry,
}

/// `to_yaml` and `to_nice_yaml`.
pub(crate) fn dump_filter(_: &mut State, value: &Value, call: &Call<'_>) -> Result {
    let names = [
        "indent",
        "width",
        "sort_keys",
        "default_flow_style",
        "allow_unicode",
        "explicit_start",
        "explicit_end",
    ];
    let [step, width, sort_keys, flows, unicode, start, end] = call.bind(names)?;
    let is_nice = call.name == "to_nice_yaml";
    let step = Some(step.size_or(if is_nice { 4 } else { 2 })?)
        .filter(|step| (2..10).contains(step))
        .unwrap_or(2);
    let width = match width.given().and_then(object::float) {
        Some(width) if width > 1e6 => usize::MAX,
        _ => Some(width.size_or(80)?)
            .filter(|width| *width > step * 2)
            .unwrap_or(80),
    };
    let mut emitter = Emitter {
        output: String::new(),
        column: 0,
        indent: None,
        after_space: true,
        only_indented: true,
        flow_depth: 0,
        width,
        allows_unicode: unicode.flag(true),
        step,
        sorts_keys: sort_keys.flag(true),
        flows: flows
            .given()
            .map(Value::is_true)
            .or(is_nice.then_some(false)),
    };
    if start.flag(false) {
        emitter.indicator("---", true);
    }
    let is_open_ended = emitter.node(value, Place::Item, 0)?;
    emitter.new_line();
    if is_open_ended || end.flag(false) {
        emitter.output.push_str("...\n");
    }
    Ok(emitter.output.into())
}

fn is_collection(value: &Value) -> bool {
    matches!(value.kind(), ValueKind::Seq | ValueKind::Map)
}

impl Emitter {
    pub fn write(&mut self, text: &str) {
        self.column += text.chars().count();
        self.output.push_str(text);
    }

    pub fn indicator(&mut self, text: &str, needs_space: bool) {
        self.write(if needs_space && !self.after_space {
            " "
        } else {
            ""
        });
        self.write(text);
        (self.after_space, self.only_indented) = (false, false);
    }

    /// A dash, or a mark of a long key, after which a collection may start on the same line.
    fn bullet(&mut self, text: &str) {
        self.new_line();
        self.indicator(text, true);
        self.only_indented = true;
    }

    pub fn line_break(&mut self, letter: char) {
        self.output.push(letter);
        (self.column, self.after_space, self.only_indented) = (0, true, true);
    }

    /// Goes to the current indentation, on a new line if this one is past it.
    pub fn new_line(&mut self) {
        let indent = self.indent.unwrap_or(0);
        if !self.only_indented
            || self.column > indent
            || (self.column == indent && !self.after_space)
        {
            self.line_break('\n');
        }
        if self.column < indent {
            self.after_space = true;
            self.write(&" ".repeat(indent - self.column));
        }
    }

    /// Whether it is a plain scalar, which needs a mark after it at the end of a document.
    fn node(&mut self, value: &Value, place: Place, depth: usize) -> Result<bool> {
        check_size(self.output.len())?;
        let outer = self.indent;
        let inner = Some(outer.unwrap_or(0) + self.step);
        let mut is_plain = false;
        if is_collection(value) {
            let members =
                print::members(value, self.sorts_keys).or_else(|_| print::members(value, false))?;
            let is_mapping = value.kind() == ValueKind::Map;
            if object::is_tuple(value) {
                self.indicator("!!python/tuple", true);
            }
            let is_flat = || !members.iter().any(|(_, item)| is_collection(item));
            if self.flow_depth > 0 || members.is_empty() || self.flows.unwrap_or_else(is_flat) {
                self.indent = inner;
                self.flow(&members, is_mapping, deeper(depth)?)?;
            } else {
                let stays = !is_mapping && place == Place::Entry && !self.only_indented;
                self.indent = if outer.is_none() {
                    Some(0)
                } else if stays {
                    outer
                } else {
                    inner
                };
                self.block(&members, deeper(depth)?)?;
            }
        } else {
            self.indent = inner;
            is_plain = Scalar::of(value)?.write(self, place);
        }
        self.indent = outer;
        Ok(is_plain)
    }

    fn block(&mut self, members: &[(Option<Value>, Value)], depth: usize) -> Result<()> {
        for (key, item) in members {
            match key {
                None => self.bullet("-"),
                Some(key) if is_simple_key(key) => {
                    self.new_line();
                    self.node(key, Place::SimpleKey, depth)?;
                    self.indicator(":", false);
                }
                Some(key) => {
                    self.bullet("?");
                    self.node(key, Place::Entry, depth)?;
                    self.bullet(":");
                }
            }
            self.node(
                item,
                if key.is_some() {
                    Place::Entry
                } else {
                    Place::Item
                },
                depth,
            )?;
        }
        Ok(())
    }

    fn flow(
        &mut self,
        members: &[(Option<Value>, Value)],
        is_mapping: bool,
        depth: usize,
    ) -> Result<()> {
        self.indicator(if is_mapping { "{" } else { "[" }, true);
        self.after_space = true;
        self.flow_depth += 1;
        for (index, (key, item)) in members.iter().enumerate() {
            if index > 0 {
                self.indicator(",", false);
            }
            if self.column > self.width {
                self.new_line();
            }
            match key {
                None => {}
                Some(key) if is_simple_key(key) => {
                    self.node(key, Place::SimpleKey, depth)?;
                    self.indicator(":", false);
                }
                Some(key) => {
                    self.indicator("?", true);
                    self.node(key, Place::Entry, depth)?;
                    if self.column > self.width {
                        self.new_line();
                    }
                    self.indicator(":", true);
                }
            }
            self.node(item, Place::Item, depth)?;
        }
        self.flow_depth -= 1;
        self.indicator(if is_mapping { "}" } else { "]" }, false);
        Ok(())
    }
}

fn is_simple_key(key: &Value) -> bool {
    Scalar::of(key).is_ok_and(|scalar| scalar.is_simple_key())
}
