//! Writing one scalar: plain if that reads back the same, else in single or double quotes.

use minijinja::Value;
use minijinja::value::ValueKind;

use super::emit::{Emitter, Place};
use super::resolve::is_ambiguous;
use crate::python::{Result, print, unsupported};

pub(super) struct Scalar {
    letters: Vec<char>,
    /// It is a string that would read back as something else.
    is_ambiguous: bool,
}

fn is_break(letter: char) -> bool {
    matches!(letter, '\n' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

fn is_gap(letter: Option<&char>) -> bool {
    letter.is_none_or(|&letter| is_break(letter) || "\0 \t\r".contains(letter))
}

impl Scalar {
    pub fn of(value: &Value) -> Result<Self> {
        let text = match value.kind() {
            ValueKind::None => "null".to_owned(),
            ValueKind::Bool => value.is_true().to_string(),
            ValueKind::String if !value.is_safe() => value.to_string(),
            ValueKind::Number => match print::text(value)?
                .replace("inf", ".inf")
                .replace("nan", ".nan")
            {
                text if text.contains('.') => text,
                text => text.replace('e', ".0e"),
            },
            _ => {
                return unsupported(format_args!(
                    "writing a {} as YAML",
                    print::type_name(value)
                ));
            }
        };
        Ok(Self {
            is_ambiguous: value.as_str().is_some_and(is_ambiguous),
            letters: text.chars().collect(),
        })
    }

    fn is_multiline(&self) -> bool {
        self.letters.iter().copied().any(is_break)
    }

    pub fn is_simple_key(&self) -> bool {
        // The unwritten tag `!!str` counts towards the limit of 128.
        (1..123).contains(&self.letters.len()) && !self.is_multiline()
    }

    fn needs_escapes(&self, allows_unicode: bool) -> bool {
        let is_unicode = |letter| {
            matches!(letter, '\u{85}' | '\u{a0}'..='\u{fffd}' | '\u{10000}'..='\u{10fffe}')
                && letter != '\u{feff}'
        };
        let is_special = |&letter: &char| {
            !(matches!(letter, '\n' | ' '..='~') || (allows_unicode && is_unicode(letter)))
        };
        let has_space_at_break = |pair: &[char]| {
            (pair[0] == ' ' && is_break(pair[1])) || (is_break(pair[0]) && pair[1] == ' ')
        };
        self.letters.iter().any(is_special) || self.letters.windows(2).any(has_space_at_break)
    }

    fn can_be_plain(&self, is_in_flow: bool) -> bool {
        let letters = &self.letters;
        let is_indicator = |(index, &letter): (usize, &char)| match letter {
            ',' | '?' | '[' | ']' | '{' | '}' | ':' if is_in_flow => true,
            ':' => is_gap(letters.get(index + 1)),
            '?' | '-' => index == 0 && is_gap(letters.get(1)),
            '#' => index == 0 || is_gap(letters.get(index - 1)),
            _ => index == 0 && ",[]{}&*!|>'\"%@`".contains(letter),
        };
        let is_marker = letters.starts_with(&['-'; 3]) || letters.starts_with(&['.'; 3]);
        let is_padded = letters.first() == Some(&' ') || letters.last() == Some(&' ');
        !(self.is_ambiguous
            || is_marker
            || is_padded
            || self.is_multiline()
            || letters.iter().enumerate().any(is_indicator))
    }

    /// Whether it was written plain.
    pub fn write(&self, emitter: &mut Emitter, place: Place) -> bool {
        let folds = place != Place::SimpleKey;
        if self.needs_escapes(emitter.allows_unicode) {
            self.double_quoted(emitter, folds);
            return false;
        }
        let is_plain = self.can_be_plain(emitter.flow_depth > 0);
        let quote = if is_plain { "" } else { "'" };
        emitter.indicator(quote, true);
        let mut index = 0;
        for run in self.letters.chunk_by(|&left, &right| {
            (left == ' ', is_break(left)) == (right == ' ', is_break(right))
        }) {
            let is_inside = index > 0 && index + 1 < self.letters.len();
            index += run.len();
            if run == [' '] && folds && is_inside && emitter.column > emitter.width {
                emitter.new_line();
            } else if is_break(run[0]) {
                let doubled = (run[0] == '\n').then_some(&'\n');
                doubled
                    .into_iter()
                    .chain(run)
                    .for_each(|&letter| emitter.line_break(letter));
                emitter.new_line();
            } else {
                let text: String = run.iter().collect();
                emitter.write(&if is_plain {
                    text
                } else {
                    text.replace('\'', "''")
                });
            }
        }
        emitter.indicator(quote, false);
        is_plain
    }

    fn double_quoted(&self, emitter: &mut Emitter, folds: bool) {
        let letters = &self.letters;
        emitter.indicator("\"", true);
        let mut start = 0;
        for (index, &letter) in letters.iter().enumerate() {
            if let Some(escape) = escape(letter, emitter.allows_unicode) {
                emitter.write(&letters[start..index].iter().collect::<String>());
                emitter.write(&escape);
                start = index + 1;
            }
            let is_inside = index > 0 && index + 1 < letters.len();
            if folds
                && is_inside
                && (letter == ' ' || start >= index)
                && emitter.column + index > emitter.width.saturating_add(start)
            {
                emitter.write(&letters[start.min(index)..index].iter().collect::<String>());
                emitter.write("\\");
                start = start.max(index);
                emitter.new_line();
                (emitter.after_space, emitter.only_indented) = (false, false);
                emitter.write(if letters[start] == ' ' { "\\" } else { "" });
            }
        }
        emitter.write(&letters[start..].iter().collect::<String>());
        emitter.indicator("\"", false);
    }
}

fn escape(letter: char, allows_unicode: bool) -> Option<String> {
    const SHORT: &str = "\0\x07\x08\t\n\x0b\x0c\r\x1b\"\\\u{85}\u{a0}\u{2028}\u{2029}";
    let is_printable =
        matches!(letter, ' '..='~') || (allows_unicode && matches!(letter, '\u{a0}'..='\u{fffd}'));
    if is_printable && !"\"\\\u{2028}\u{2029}\u{feff}".contains(letter) {
        return None;
    }
    let short = SHORT
        .chars()
        .zip("0abtnvfre\"\\N_LP".chars())
        .find(|(known, _)| *known == letter);
    Some(match (short, u32::from(letter)) {
        (Some((_, name)), _) => format!("\\{name}"),
        (_, code @ ..0x100) => format!("\\x{code:02X}"),
        (_, code @ ..0x10000) => format!("\\u{code:04X}"),
        (_, code) => format!("\\U{code:08X}"),
    })
}
