//! What Cookiecutter's own extensions add.

use minijinja::{Environment, State, Value};

use super::{add, text};
use crate::python::call::Call;
use crate::python::functions::add_function;
use crate::python::regex::Pattern;
use crate::python::{Draws, Result, json, object, unsupported};

const LETTERS: &str = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
const PUNCTUATION: &str = r##"!"#$%&'()*+,-./:;<=>?@[\]^_`{|}~"##;

pub(crate) fn add_cookiecutter_extensions(environment: &mut Environment<'static>) {
    add(
        environment,
        &[("jsonify", |_, value, call| {
            json::Style::new(call.one("indent")?, Some(4), true)?
                .dump(value)
                .map(Value::from)
        })],
    );
    add(environment, &[("slugify", slugify)]);
    add_function(environment, "random_ascii_string", |state, call| {
        let [length, punctuation] = call.bind(["length", "punctuation"])?;
        let alphabet = [
            LETTERS,
            if punctuation.flag(false) {
                PUNCTUATION
            } else {
                ""
            },
        ]
        .concat();
        Ok(Draws::of(state)?.letters(length.size()?, &alphabet).into())
    });
    add_function(environment, "uuid4", |state, _| {
        let draws = Draws::of(state)?;
        let digits = |count| draws.letters(count, "0123456789abcdef");
        Ok(format!(
            "{}-{}-4{}-{}{}-{}",
            digits(8),
            digits(4),
            digits(3),
            draws.letters(1, "89ab"),
            digits(3),
            digits(12)
        )
        .into())
    });
}

/// As python-slugify does it.
fn slugify(_: &mut State, value: &Value, call: &Call<'_>) -> Result {
    let names = [
        "max_length",
        "word_boundary",
        "separator",
        "save_order",
        "stopwords",
        "regex_pattern",
        "lowercase",
        "replacements",
        "allow_unicode",
    ];
    let [
        length,
        whole_words,
        separator,
        keeps_order,
        stopwords,
        pattern,
        lowercase,
        replacements,
        allows_unicode,
    ] = call.bind(names)?;
    let Some(original) = value.as_str() else {
        return unsupported("`slugify` of anything but a string");
    };
    let replacements = replacements.given().map_or(Ok(Vec::new()), object::items)?;
    let replace = |text: String| {
        replacements
            .iter()
            .try_fold(text, |text, pair| -> Result<_> {
                Ok(text.replace(
                    &pair.get_item_by_index(0)?.to_string(),
                    &pair.get_item_by_index(1)?.to_string(),
                ))
            })
    };
    let mut slug = text::unescape_html(&replace(original.to_owned())?.replace('\'', "-"))?;
    if !allows_unicode.flag(false) {
        // That library's table ends with the basic plane, and so has no emoji.
        let is_known = |&letter: &char| {
            letter <= '\u{ffff}'
                && !matches!(letter, '\u{2600}'..='\u{27bf}' | '\u{2b00}'..='\u{2bff}')
        };
        let spelt = |letter| deunicode::deunicode_char(letter).unwrap_or_default();
        slug = slug.chars().filter(is_known).map(spelt).collect();
    }
    let fold = |text: String| {
        if lowercase.flag(true) {
            text.to_lowercase()
        } else {
            text
        }
    };
    let slug = fold(slug).replace('\'', "");
    let is_digit = |text: &str| text.starts_with(|letter: char| letter.is_ascii_digit());
    let joins_digits = |index: usize| {
        index > 0 && slug.get(index - 1..).is_some_and(is_digit) && is_digit(&slug[index + 1..])
    };
    let slug: String = slug
        .char_indices()
        .filter(|&(index, letter)| letter != ',' || !joins_digits(index))
        .map(|(_, letter)| letter)
        .collect();
    let unwanted = pattern.string_or(if allows_unicode.flag(false) {
        r"[\W_]+"
    } else {
        "[^-a-zA-Z0-9]+"
    })?;
    let slug = Pattern::new(unwanted, &slug)?.substitute(&slug, "-")?;
    let stopwords: Vec<_> = stopwords
        .given()
        .map_or(Ok(Vec::new()), object::items)?
        .iter()
        .map(|word| fold(word.to_string()))
        .collect();
    let words: Vec<_> = slug
        .split('-')
        .filter(|word| !word.is_empty() && !stopwords.iter().any(|stop| stop == word))
        .collect();
    let slug = shorten(
        &replace(words.join("-"))?,
        length.size_or(0)?,
        whole_words.flag(false),
        keeps_order.flag(false),
    );
    Ok(slug.replace('-', separator.string_or("-")?).into())
}

fn shorten(slug: &str, length: usize, keeps_words: bool, keeps_order: bool) -> String {
    if length == 0 {
        return slug.to_owned();
    }
    let (mut words, mut used) = (Vec::new(), 0);
    for word in slug.split('-').filter(|_| keeps_words) {
        if used + word.chars().count() <= length {
            used += word.chars().count() + 1;
            words.push(word);
        } else if keeps_order {
            break;
        }
    }
    let kept = if words.is_empty() {
        slug.chars().take(length).collect()
    } else {
        words.join("-")
    };
    kept.trim_matches('-').to_owned()
}
