//! Any punctuation starts a word, as in `My_Pkg`.

use minijinja::{Environment, Error, State, UndefinedBehavior, Value, filters};

use super::printing::string;

pub fn restore(environment: &mut Environment<'static>) {
    fn text_of(state: &State, value: &Value) -> Result<String, Error> {
        if value.is_undefined() && state.undefined_behavior() == UndefinedBehavior::Strict {
            filters::string(state, value)?;
        }
        string(value)
    }
    environment.add_filter("title", |state: &State, value: &Value| {
        let text = text_of(state, value)?;
        let words = text.split_inclusive(|character: char| {
            character.is_ascii_punctuation() || character.is_whitespace()
        });
        let capitalized = words.flat_map(|word| {
            let mut letters = word.chars();
            letters
                .next()
                .into_iter()
                .flat_map(char::to_uppercase)
                .chain(letters.flat_map(char::to_lowercase))
        });
        Ok(capitalized.collect::<String>())
    });
    environment.add_filter("capitalize", |state: &State, value: &Value| {
        let text = text_of(state, value)?;
        let (first, rest) = text.split_at(text.ceil_char_boundary(1));
        let text = first.to_uppercase() + &rest.to_lowercase();
        Ok(if value.is_safe() {
            Value::from_safe_string(text)
        } else {
            text.into()
        })
    });
    environment.add_test("lower", |text: &str| text.chars().all(char::is_lowercase));
    environment.add_test("upper", |text: &str| text.chars().all(char::is_uppercase));
}
