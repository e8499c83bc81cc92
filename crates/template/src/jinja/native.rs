//! The dialect of `template.toml`.
//!
//! Templates were written for MiniJinja 2, and their output must not change. MiniJinja 3 moved
//! towards Python in how it prints lists, orders maps, divides and capitalises; this moves it back.

use std::fmt::{self, Write};

use heck::{
    ToKebabCase, ToLowerCamelCase, ToShoutySnakeCase, ToSnakeCase, ToTitleCase, ToUpperCamelCase,
};
use minijinja::syntax::SyntaxConfig;
use minijinja::value::{Kwargs, Rest, StringInput, ValueKind, ValueOrKwargs};
use minijinja::{
    AutoEscape, Environment, Error, ErrorKind, State, UndefinedBehavior, Value, filters,
};

use super::Dialect;
use super::convert::DEEPEST;
use super::error::{LIMIT, failure};

const LONGEST_STRING: usize = 32 << 20;

pub fn syntax() -> SyntaxConfig {
    SyntaxConfig::builder()
        .keep_trailing_newline(true)
        .build()
        .unwrap_or_default()
}

pub fn dialect() -> Dialect {
    Dialect {
        syntax: syntax(),
        replacements: &[
            ("~", "__concat"),
            ("%", "__remainder"),
            ("//", "__quotient"),
            ("[]", "__list"),
            ("{}", "__map"),
        ],
        coercions: (
            "__text",
            &[
                "upper", "lower", "trim", "replace", "indent", "safe", "e", "escape", "format",
            ],
        ),
        has_tuples: false,
        is_pure: true,
        configure,
    }
}

fn configure(environment: &mut Environment<'static>) {
    environment.set_auto_escape_callback(|name| {
        match name.trim_end_matches(".jinja").rsplit_once('.') {
            Some((_, "html" | "htm" | "xml")) => AutoEscape::Html,
            _ => AutoEscape::None,
        }
    });
    environment.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
    restore_printing(environment);
    restore_arithmetic(environment);
    restore_order(environment);
    restore_letter_case(environment);
    environment.add_filter("slugify", |value: &Value| Ok(slugify(&string(value)?)));
    environment.add_filter("snake_case", |text: String| text.to_snake_case());
    environment.add_filter("kebab_case", |text: String| text.to_kebab_case());
    environment.add_filter("camel_case", |text: String| text.to_lower_camel_case());
    environment.add_filter("pascal_case", |text: String| text.to_upper_camel_case());
    environment.add_filter("constant_case", |text: String| text.to_shouty_snake_case());
    environment.add_filter("title_case", |text: String| text.to_title_case());
}

fn slugify(text: &str) -> String {
    let ascii = deunicode::deunicode_with_tofu(text, " ").to_ascii_lowercase();
    let words = ascii.split(|character: char| !character.is_ascii_alphanumeric());
    words
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join("-")
}

fn restore_printing(environment: &mut Environment<'static>) {
    environment.set_formatter(|output, state, value| match value.as_object() {
        Some(_) => minijinja::escape_formatter(output, state, &as_text(value.clone())?),
        None => minijinja::escape_formatter(output, state, value),
    });
    environment.add_filter("__text", as_text);
    environment.add_filter("string", |state: &State, value: Value| {
        filters::string(state, &as_text(value)?)
    });
    environment.add_filter("pprint", |value: &Value| {
        bounded(format_args!("{:#?}", Printed(value, 0)))
    });
    environment.add_filter("__concat", |state: &State, left: &Value, right: &Value| {
        let [left, right] =
            [left, right].map(|value| filters::string(state, &as_text(value.clone())?));
        bounded(format_args!("{}{}", left?, right?))
    });
    environment.add_filter("join", join);
}

fn join(
    state: &mut State,
    items: &Value,
    joiner: Option<StringInput<'_>>,
    options: Kwargs,
) -> Result<Value, Error> {
    let items = filters::list(
        state,
        if items.is_undefined() {
            Vec::<Value>::new().into()
        } else {
            items.clone()
        },
    )?;
    let items = if options.has("attribute") {
        items
    } else {
        items.try_iter()?.map(as_text).collect::<Result<_, _>>()?
    };
    filters::join(state, &items, joiner, None, options)
}

/// A list or map as its text, with double quotes; anything else as it is.
fn as_text(value: Value) -> Result<Value, Error> {
    if is_container(&value) {
        bounded(format_args!("{:?}", Printed(&value, 0))).map(Value::from)
    } else {
        Ok(value)
    }
}

fn string(value: &Value) -> Result<String, Error> {
    as_text(value.clone()).map(|text| text.to_string())
}

fn is_container(value: &Value) -> bool {
    /// Takes the first character and refuses the rest.
    struct First(Option<char>);
    impl Write for First {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            self.0 = text.chars().next();
            Err(fmt::Error)
        }
    }
    match value.kind() {
        ValueKind::Seq => true,
        ValueKind::Iterable => value.len().is_some(),
        // Loops, macros and modules are maps too, but print in their own ways.
        ValueKind::Map => {
            let mut first = First(None);
            write!(first, "{value}").is_err() && first.0 == Some('{')
        }
        _ => false,
    }
}

/// A value at some depth, printed as Rust prints it.
struct Printed<'a>(&'a Value, usize);

impl fmt::Debug for Printed<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(value, depth) = *self;
        if let Some(text) = value.as_str() {
            return text.fmt(formatter);
        } else if !is_container(value) {
            return value.fmt(formatter);
        } else if depth > DEEPEST {
            return Err(fmt::Error);
        }
        let items = value.try_iter().map_err(|_| fmt::Error)?;
        if value.kind() == ValueKind::Map {
            let mut keys: Vec<_> = items.collect();
            keys.sort();
            let mut map = formatter.debug_map();
            for key in keys {
                map.entry(
                    &Printed(&key, depth + 1),
                    &Printed(&value.get_item(&key).unwrap_or_default(), depth + 1),
                );
            }
            return map.finish();
        }
        let mut list = formatter.debug_list();
        for item in items.take(LONGEST_STRING) {
            list.entry(&Printed(&item, depth + 1));
        }
        list.finish()
    }
}

fn bounded(text: fmt::Arguments<'_>) -> Result<String, Error> {
    struct Bounded(String);
    impl Write for Bounded {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            if self.0.len() + text.len() > LONGEST_STRING {
                Err(fmt::Error)
            } else {
                self.0.write_str(text)
            }
        }
    }
    let mut output = Bounded(String::new());
    output.write_fmt(text).map_err(|_| too_large())?;
    Ok(output.0)
}

fn too_large() -> Error {
    let message = format!(
        "a value is over the limit of {} MiB or {DEEPEST} levels",
        LONGEST_STRING >> 20
    );
    failure(
        jigworks_harness::Diagnostic::error(LIMIT, message)
            .with_help("look for a value that grows without end"),
    )
}

fn restore_arithmetic(environment: &mut Environment<'static>) {
    fn divide(
        left: &Value,
        right: &Value,
        whole: fn(i128, i128) -> Option<i128>,
        real: fn(f64, f64) -> f64,
    ) -> Result<Value, Error> {
        let integer = |value: &Value| {
            i128::try_from(value.clone())
                .ok()
                .filter(|_| value.is_integer() || !value.is_number())
        };
        let float = |value: &Value| f64::try_from(value.clone()).ok();
        let result = match (integer(left), integer(right)) {
            (Some(left), Some(right)) => whole(left, right).map(Value::from),
            _ => float(left)
                .zip(float(right))
                .map(|(left, right)| real(left, right).into()),
        };
        let problem = || {
            format!(
                "cannot divide {} by {}",
                left.kind(),
                if right.is_true() {
                    right.kind().to_string()
                } else {
                    "zero".into()
                }
            )
        };
        result.ok_or_else(|| Error::new(ErrorKind::InvalidOperation, problem()))
    }
    environment.add_filter("__remainder", |left: &Value, right: &Value| {
        divide(left, right, i128::checked_rem_euclid, |left, right| {
            left % right
        })
    });
    environment.add_filter("__quotient", |left: &Value, right: &Value| {
        divide(left, right, i128::checked_div_euclid, f64::div_euclid)
    });
    environment.add_filter(
        "round",
        |value: Value, digits: Option<i32>, method: Option<&str>, options: Kwargs| {
            if method.is_some() || options.args().next().is_some() || !value.is_number() {
                return filters::round(value, digits, method, options);
            } else if value.is_integer() {
                return Ok(value);
            }
            let scale = 10f64.powi(digits.unwrap_or(0));
            Ok(Value::from((scale * f64::try_from(value)?).round() / scale))
        },
    );
    environment.add_test("number", |value: &Value| value.is_number());
    environment.add_test("sequence", |value: &Value| value.kind() == ValueKind::Seq);
}

fn restore_order(environment: &mut Environment<'static>) {
    environment.add_filter("__list", shallow);
    environment.add_filter("__map", sorted_map);
    environment.add_function("dict", |base: Option<Value>, entries: Kwargs| {
        sorted_map(minijinja::functions::dict(base, entries)?)
    });
    for (name, filter) in [
        ("min", Value::from_function(filters::min)),
        ("max", Value::from_function(filters::max)),
    ] {
        environment.add_filter(
            name,
            move |state: &mut State, arguments: Rest<ValueOrKwargs>| {
                let mut arguments = arguments.into_values();
                if arguments.len() == 1 {
                    arguments
                        .push(Kwargs::from_iter([("case_sensitive", Value::from(true))]).into());
                }
                filter.call(state, &arguments)
            },
        );
    }
    environment.add_filter("sort", |state: &State, items: Value, options: Kwargs| {
        if !options
            .peek::<Option<&str>>("attribute")?
            .is_some_and(|keys| keys.contains(','))
        {
            return filters::sort(state, items, options);
        }
        let given = options
            .args()
            .map(|name| (name, options.peek(name).unwrap_or_default()));
        filters::sort(
            state,
            items,
            given
                .chain([("case_sensitive", Value::from(true))])
                .collect(),
        )
    });
}

fn sorted_map(map: Value) -> Result<Value, Error> {
    let entries = map
        .try_iter()?
        .map(|key| Ok((key.clone(), map.get_item(&key)?)));
    let entries: std::collections::BTreeMap<Value, Value> =
        entries.collect::<Result<_, Error>>()?;
    drop(map);
    shallow(Value::from_pairs(entries))
}

/// Refuses a value that a loop keeps wrapping in another, long before dropping it would overflow the stack.
fn shallow(value: Value) -> Result<Value, Error> {
    fn is_too_deep(value: &Value, depth: usize, effort: &mut usize) -> bool {
        let Some(pairs) = value
            .as_object()
            .and_then(minijinja::value::DynObject::try_iter_pairs)
        else {
            return false;
        };
        depth > DEEPEST
            || pairs.take(*effort).any(|(_, item)| {
                *effort = effort.saturating_sub(1);
                is_too_deep(&item, depth + 1, effort)
            })
    }
    if is_too_deep(&value, 0, &mut (10 * DEEPEST)) {
        Err(too_large())
    } else {
        Ok(value)
    }
}

fn restore_letter_case(environment: &mut Environment<'static>) {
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
