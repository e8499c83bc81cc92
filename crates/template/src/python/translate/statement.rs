//! Jinja2's tags, and the scopes that MiniJinja draws differently.

use std::fmt::{Display, Write};

use super::lexer::Token;
use super::macros::signature;
use super::{Parsed, SyntaxError, Translator, literal};

fn line_ends(text: &str) -> usize {
    memchr::memchr_iter(b'\n', text.as_bytes()).count()
}

impl Translator<'_> {
    pub(super) fn tag(&mut self, content: impl Display) {
        let _ = write!(self.output, "{{% {content} %}}");
    }

    fn print(&mut self, code: impl Display) {
        let _ = write!(self.output, "{{{{ {code} }}}}");
    }

    /// Makes up for stripped lines in a comment, so that each tag stays on its line.
    fn catch_up(&mut self) {
        let offset = self.offset();
        let owed = self.owed_lines + line_ends(&self.source[self.counted..offset]);
        (self.counted, self.owed_lines) = (offset, 0);
        if owed > 0 {
            let _ = write!(self.output, "{{#{}#}}", "\n".repeat(owed));
        }
    }

    fn data(&mut self, text: &str) {
        let offset = self.offset();
        self.owed_lines += line_ends(&self.source[self.counted..offset]);
        self.counted = offset + text.len();
        let bytes = text.as_bytes();
        let opens = |index: usize| matches!(bytes.get(index + 1), None | Some(b'{' | b'%' | b'#'));
        if !memchr::memchr_iter(b'{', bytes).any(opens) {
            self.output.push_str(text);
        } else if text.contains("endraw") {
            self.owed_lines += line_ends(text);
            self.print(format_args!("{}|safe", literal(text)));
        } else {
            let _ = write!(self.output, "{{% raw %}}{text}{{% endraw %}}");
        }
    }

    fn end_tag(&mut self) -> Parsed<()> {
        if *self.peek() != Token::TagEnd {
            return Err(self.unexpected("the end of the tag"));
        }
        self.index += 1;
        Ok(())
    }

    /// Translates up to one of the closing words and returns it. `opened` is where the block began.
    pub(super) fn body(&mut self, closers: &[&'static str], opened: usize) -> Parsed<&'static str> {
        loop {
            match *self.peek() {
                Token::Data(text) => {
                    self.data(text);
                    self.index += 1;
                    continue;
                }
                Token::VariableStart => {
                    self.catch_up();
                    self.index += 1;
                    let code = self.tuple(true)?;
                    self.print(code);
                }
                Token::BlockStart => {
                    self.catch_up();
                    self.index += 1;
                    if let Some(closer) = self.eat_any(closers) {
                        return Ok(closer);
                    }
                    self.nested(Self::statement)?;
                }
                _ => {
                    let Some(closer) = closers.last() else {
                        return Ok("");
                    };
                    return Err(SyntaxError::new(
                        opened,
                        format!("this block has no `{closer}`"),
                    ));
                }
            }
            self.end_tag()?;
        }
    }

    /// Ends the current tag, then translates the block that it opens.
    pub(super) fn block(
        &mut self,
        closers: &[&'static str],
        opened: usize,
    ) -> Parsed<&'static str> {
        self.eat(":");
        self.end_tag()?;
        let is_scope = usize::from(!closers.contains(&"endif"));
        self.scopes += is_scope;
        let closer = self.body(closers, opened);
        self.scopes -= is_scope;
        closer
    }

    fn enclose(&mut self, head: impl Display, closer: &'static str, opened: usize) -> Parsed<()> {
        self.tag(head);
        self.block(&[closer], opened)?;
        self.tag(closer);
        Ok(())
    }

    /// As [`Self::enclose`], for a block whose assignments end with it.
    fn enclose_scope(
        &mut self,
        head: impl Display,
        (closer, written): (&'static str, &str),
        opened: usize,
    ) -> Parsed<()> {
        self.tag(head);
        self.tag("with");
        self.block(&[closer], opened)?;
        self.tag("endwith");
        self.tag(written);
        Ok(())
    }

    fn statement(&mut self) -> Parsed<()> {
        let (start, word) = (self.offset(), self.name()?);
        match word {
            "if" => self.condition(start)?,
            "for" => self.iteration(start)?,
            "set" => self.assignment(start)?,
            "with" => self.scope(start)?,
            "macro" => self.definition(start)?,
            "call" => {
                let parameters = if self.is("(") {
                    self.parameters()?
                } else {
                    Vec::new()
                };
                let head = format!("call({}) {}", signature(&parameters), self.expression()?);
                self.tag(head);
                self.closure("endcall", start)?;
            }
            "filter" => {
                let filters = self.filter_chain()?;
                self.enclose_scope(
                    format_args!("filter {filters}"),
                    ("endfilter", "endfilter"),
                    start,
                )?;
            }
            "autoescape" => {
                let head = format!("autoescape not not {}", self.expression()?.operand());
                self.enclose(head, "endautoescape", start)?;
            }
            "block" => {
                let mut head = format!("block {}", self.name()?);
                while let Some(word) = self.eat_any(&["scoped", "required"]) {
                    head = format!("{head} {word}");
                }
                self.enclose(head, "endblock", start)?;
                self.index += usize::from(matches!(self.peek(), Token::Name(_)));
            }
            "extends" => {
                let name = self.expression()?;
                self.tag(format_args!("extends {name}"));
            }
            "include" => self.include()?,
            "import" | "from" => self.import(word)?,
            "print" => loop {
                let code = self.expression()?;
                self.print(code);
                if !self.eat(",") {
                    break;
                }
            },
            _ => self.extension(word, start)?,
        }
        Ok(())
    }

    fn extension(&mut self, word: &str, start: usize) -> Parsed<()> {
        match word {
            _ if !self.syntax.tags.contains(&word) => {
                let message = match word {
                    "do" => "the tag `do` needs the extension jinja2.ext.do".to_owned(),
                    "break" | "continue" => {
                        format!("the tag `{word}` needs the extension jinja2.ext.loopcontrols")
                    }
                    "now" => "the tag `now` needs the extension jinja2_time.TimeExtension".into(),
                    _ => format!("unexpected tag `{word}`"),
                };
                return Err(SyntaxError::new(start, message));
            }
            "do" => {
                let code = self.tuple(true)?;
                self.print(code.filtered("__discard"));
            }
            "now" => self.now()?,
            "yield" => {
                let name = self.target()?;
                self.expect("from")?;
                let items = self
                    .expression()?
                    .filtered(format_args!("__yield({})", literal(&name)));
                self.tag(format_args!("for {name} in {items}"));
                self.block(&["endyield"], start)?;
                self.tag("endfor");
            }
            _ => {
                self.jumps += 1;
                self.tag(word);
            }
        }
        Ok(())
    }

    /// In `'utc' + 'days=2'` the operator is the tag's own, and means a shift.
    fn now(&mut self) -> Parsed<()> {
        let (zone, shift) = self.shifted()?;
        let format = if self.eat(",") {
            self.expression()?.to_string()
        } else {
            "none".to_owned()
        };
        self.print(zone.filtered(format_args!("__now({format}{shift})")));
        Ok(())
    }

    fn condition(&mut self, start: usize) -> Parsed<()> {
        let mut word = "if";
        while word != "endif" {
            word = if word == "else" {
                self.tag(word);
                self.block(&["endif"], start)?
            } else {
                let condition = self.tuple(false)?.operand();
                self.tag(format_args!("{word} {condition}"));
                self.block(&["elif", "else", "endif"], start)?
            };
        }
        self.tag(word);
        Ok(())
    }

    fn iteration(&mut self, start: usize) -> Parsed<()> {
        let target = self.target()?;
        self.expect("in")?;
        let mut head = format!(
            "for {target} in {}",
            self.tuple(false)?.filtered("__iterate")
        );
        if self.eat("if") {
            head = format!("{head} if {}", self.expression()?.operand());
        }
        if self.eat("recursive") {
            head.push_str(" recursive");
        }
        let (position, jumps) = (self.output.len(), self.jumps);
        self.tag(head);
        if self.block(&["else", "endfor"], start)? == "endfor" {
            self.tag("endfor");
            return Ok(());
        } else if self.jumps == jumps || self.is_for_reading {
            return self.enclose_scope("else", ("endfor", "endfor"), start);
        }
        // Jinja2 takes the `else` unless some round reached the end of the body.
        let rounds = format!("__rounds{start}");
        let opening = format!("{{% set {rounds} = __namespace(ended=false) %}}");
        self.output.insert_str(position, &opening);
        self.tag(format_args!("set {rounds}.ended = true"));
        self.tag("endfor");
        self.enclose_scope(
            format_args!("if not {rounds}.ended"),
            ("endfor", "endif"),
            start,
        )
    }

    /// The names on the left of an assignment.
    fn target(&mut self) -> Parsed<String> {
        let mut target = String::new();
        loop {
            if self.eat("(") {
                let _ = write!(target, "({})", self.nested(Self::target)?);
                self.expect(")")?;
            } else {
                let name = self.name()?;
                self.assigned.push(name);
                target.push_str(name);
                if self.eat(".") {
                    let _ = write!(target, ".{}", self.name()?);
                }
            }
            if !self.eat(",") {
                return Ok(target);
            }
            target.push(',');
            if self.is("in") || self.is(")") {
                return Ok(target);
            }
        }
    }

    fn filter_chain(&mut self) -> Parsed<String> {
        let mut chain = self.filter()?;
        while self.eat("|") {
            chain = format!("{chain}|{}", self.filter()?);
        }
        Ok(chain)
    }

    fn assignment(&mut self, start: usize) -> Parsed<()> {
        let mark = self.assigned.len();
        let mut target = self.target()?;
        let names = self.assigned[mark..].to_vec();
        if self.eat("=") {
            let value = self.tuple(true)?;
            self.tag(format_args!("set {target} = {value}"));
        } else {
            if self.eat("|") {
                target = format!("{target}|{}", self.filter_chain()?);
            }
            self.enclose_scope(format_args!("set {target}"), ("endset", "endset"), start)?;
        }
        // A name that the top level sets before it reads it is undefined until then, within blocks too.
        for name in names {
            let is_first = self.scopes == 0 && self.met.insert(name);
            if is_first && self.depth == 1 && !self.has_included && self.read.contains(&name) {
                self.hidden.push(name);
            }
        }
        Ok(())
    }

    /// All values are computed before any name is bound.
    fn scope(&mut self, start: usize) -> Parsed<()> {
        let (mut targets, mut values) = (String::new(), String::new());
        while *self.peek() != Token::TagEnd {
            if !targets.is_empty() {
                self.expect(",")?;
            }
            let _ = write!(targets, "({}),", self.target()?);
            self.expect("=")?;
            let _ = write!(values, "{},", self.expression()?);
        }
        self.enclose(
            format_args!("with ({targets}) = ({values})"),
            "endwith",
            start,
        )
    }
}
