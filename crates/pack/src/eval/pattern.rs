//! The `re` module, with which packs derive ids from the names of classes and files.

use fancy_regex::{Expander, Regex, RegexBuilder};

use super::value::{Shape, Value};
use super::{Arguments, Machine, Outcome};

pub(super) const COMPILED: &str = "re.Pattern";
pub(super) const MATCH: &str = "re.Match";

/// What compiling and running one pattern is charged.
pub(super) const COST: usize = 2_000;
/// Longer subjects are data, not names.
const MAX_SUBJECT: usize = 1_000;

impl Machine<'_> {
    /// A function of `re` with no flags; `arguments` starts with the pattern.
    pub(super) fn pattern_function(&mut self, function: &str, arguments: &Arguments) -> Outcome {
        let texts: Option<Vec<&str>> = arguments.positional.iter().map(Value::as_str).collect();
        let Some([pattern, rest @ ..]) = texts.as_deref().filter(|_| arguments.keywords.is_empty())
        else {
            return Ok(self.unknown());
        };
        if function == "compile" {
            return Ok(self.record(COMPILED, arguments));
        }
        if rest.iter().any(|text| text.len() > MAX_SUBJECT) {
            return Ok(self.unknown());
        }
        let source = match function {
            "match" => format!("^(?:{pattern})"),
            "fullmatch" => format!("^(?:{pattern})$"),
            _ => (*pattern).to_owned(),
        };
        if !self.patterns.contains_key(&source) {
            self.spend(COST)?;
        }
        let compile = |source: &String| {
            RegexBuilder::new(source)
                .backtrack_limit(10_000)
                .build()
                .ok()
        };
        let regex = self
            .patterns
            .entry(source)
            .or_insert_with_key(compile)
            .clone();
        self.spend(rest.iter().map(|text| text.len()).sum())?;
        let value = regex.and_then(|regex| self.run_pattern(&regex, function, rest));
        Ok(self.or_unknown(value))
    }

    /// A method of a match, which has these groups.
    pub(super) fn group(&mut self, groups: &[Value], method: &str, arguments: &Arguments) -> Value {
        let group = match (method, arguments.positional.as_slice()) {
            ("groups", []) => return self.sequence(Shape::Tuple, groups[1..].iter().cloned()),
            ("group", []) => groups.first(),
            ("group", [Value::Int(index)]) => usize::try_from(*index)
                .ok()
                .and_then(|index| groups.get(index)),
            _ => None,
        };
        self.or_unknown(group.cloned())
    }

    fn run_pattern(&mut self, regex: &Regex, function: &str, arguments: &[&str]) -> Option<Value> {
        let has_groups = regex.captures_len() > 1;
        let parts: Vec<&str> = match (function, arguments) {
            ("sub", [replacement, subject]) => {
                let (mut text, mut end) = (String::new(), 0);
                for captures in regex.captures_iter(*subject) {
                    let captures = captures.ok()?;
                    let found = captures.get(0)?;
                    text.push_str(&subject[end..found.start()]);
                    Expander::python().append_expansion(&mut text, replacement, &captures);
                    end = found.end();
                }
                return Some(Value::text(text + &subject[end..]));
            }
            ("match" | "fullmatch" | "search", [subject]) => {
                let Some(groups) = regex.captures(*subject).ok()? else {
                    return Some(Value::None);
                };
                let texts = groups
                    .iter()
                    .map(|group| group.map_or(Value::None, |group| Value::text(group.as_str())));
                return Some(self.record(MATCH, &Arguments::of(texts)));
            }
            ("findall", [subject]) if !has_groups => regex
                .find_iter(*subject)
                .map(|found| Some(found.ok()?.as_str()))
                .collect::<Option<_>>()?,
            ("split", [subject]) if !has_groups => {
                regex.split(subject).collect::<Result<_, _>>().ok()?
            }
            _ => return None,
        };
        Some(self.sequence(Shape::List, parts.into_iter().map(Value::text)))
    }
}
