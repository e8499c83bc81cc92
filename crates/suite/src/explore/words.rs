//! The names and literals in a piece of Jinja, whatever its dialect and delimiters.

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Word<'a> {
    Name(&'a str),
    Text(&'a str),
    Number(&'a str),
}

impl<'a> Word<'a> {
    pub fn name(self) -> Option<&'a str> {
        match self {
            Self::Name(name) => Some(name),
            Self::Text(_) | Self::Number(_) => None,
        }
    }
}

pub(super) fn is_in_name(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

pub(super) fn words(mut rest: &str) -> impl Iterator<Item = Word<'_>> {
    std::iter::from_fn(move || {
        loop {
            rest =
                &rest[rest.find(|letter| is_in_name(letter) || matches!(letter, '"' | '\''))?..];
            let first = rest.chars().next()?;
            if !is_in_name(first) {
                rest = &rest[1..];
                let Some((text, after)) = rest.split_once(first) else {
                    continue;
                };
                rest = after;
                return Some(Word::Text(text));
            }
            let is_number = first.is_ascii_digit();
            let ends = |letter| !(is_in_name(letter) || is_number && letter == '.');
            let (word, after) = rest.split_at(rest.find(ends).unwrap_or(rest.len()));
            rest = after;
            return Some(if is_number {
                Word::Number(word)
            } else {
                Word::Name(word)
            });
        }
    })
}
