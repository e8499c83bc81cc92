//! The dialect of `template.toml`.

use heck::{
    ToKebabCase, ToLowerCamelCase, ToShoutySnakeCase, ToSnakeCase, ToTitleCase, ToUpperCamelCase,
};
use minijinja::syntax::SyntaxConfig;
use minijinja::{AutoEscape, Environment, Value};

use super::{Dialect, version2};
use crate::python;

pub fn syntax() -> SyntaxConfig {
    SyntaxConfig::builder()
        .keep_trailing_newline(true)
        .build()
        .unwrap_or_default()
}

pub fn dialect() -> Dialect {
    Dialect {
        syntax: syntax(),
        python: None,
        replacements: &[
            ("~", "__concat"),
            ("%", "__remainder"),
            ("//", "__quotient"),
            ("(+)", "__short"),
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
        configure: std::sync::Arc::new(configure),
    }
}

fn configure(environment: &mut Environment<'static>) {
    environment.set_auto_escape_callback(|name| {
        match name.trim_end_matches(".jinja").rsplit_once('.') {
            Some((_, "html" | "htm" | "xml")) => AutoEscape::Html,
            _ => AutoEscape::None,
        }
    });
    environment.set_unknown_method_callback(|state, value, name, arguments| match value.as_str() {
        Some(text) => python::string_method(text, name, arguments),
        None => minijinja_contrib::pycompat::unknown_method_callback(state, value, name, arguments),
    });

    python::add_filters_named(
        environment,
        &[
            "truncate",
            "wordwrap",
            "center",
            "regex_replace",
            "regex_search",
            "to_yaml",
            "to_nice_yaml",
        ],
    );
    version2::restore(environment);
    environment.add_filter("slugify", |value: &Value| {
        Ok(slugify(&version2::string(value)?))
    });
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
