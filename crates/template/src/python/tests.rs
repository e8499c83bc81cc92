use std::sync::Arc;

use jigworks_harness::{Location, Result};
use minijinja::Value;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::{Syntax, object, translate, yaml};
use crate::Kind;
use crate::foreign::Options;
use crate::jinja::{Engine, Evaluation, Partial, Settings};

const PARTIALS: [(&str, &str); 5] = [
    ("sets", "{% set v = 2 %}{{ v }}"),
    (
        "macros",
        "{% set top = 't' %}{% macro show() %}[{{ v }}{{ name }}]{% endmacro %}",
    ),
    ("reads", "<{{ name }}>"),
    ("base", "A{% block b %}B{% endblock %}{{ t }}"),
    ("loops", "{{ i }}"),
];

fn render(text: &str, name: Value, adjust: fn(&mut Syntax)) -> Result<String> {
    let extensions = [
        "jinja2.ext.do",
        "jinja2.ext.loopcontrols",
        "cookiecutter.extensions.SlugifyExtension",
    ];
    let mut options = Options::new(
        Kind::Copier,
        &extensions.map(String::from),
        vec!["name".into()],
    );
    adjust(&mut options.syntax);
    let find = |name: &str| {
        let (path, text) = PARTIALS.into_iter().find(|(path, _)| *path == name)?;
        Some(Partial {
            path: path.into(),
            text: Arc::new(text.into()),
        })
    };
    let engine = Engine::new(
        Arc::new(options.dialect()),
        Settings {
            partials: Some(Arc::new(find)),
            ..Settings::default()
        },
    );
    let program = engine.compile_text(text, &Location::default())?;
    Evaluation::new(&engine, object::dict([("name", name)])).text(&program)
}

/// Each case is a source with what Jinja2 3.1.6 makes of it, or null if it fails there.
#[test]
fn gives_what_jinja2_gives() {
    let cases: Vec<(String, Option<String>)> =
        serde_json::from_str(include_str!("cases.json")).unwrap();
    for (source, expected) in cases {
        let result = render(&source, "demo".into(), |_| {});
        assert_eq!(result.clone().ok(), expected, "{source}\n{result:?}");
    }
}

#[test]
fn options_trim_as_in_jinja2() {
    let source = "  {% if 1 %}\n  {% raw %}\n{{ a }}\n  {% endraw %}\n  {# c #}\n  {%+ endif +%}\n# for i in [1]:\n{{ i }} ## note\n## whole\n# endfor\nend\n";
    let rendered = render(source, ().into(), |syntax| {
        (
            syntax.trim_blocks,
            syntax.lstrip_blocks,
            syntax.keep_trailing_newline,
        ) = (true, true, false);
        (syntax.line_statement, syntax.line_comment) = (Some("#".into()), Some("##".into()));
    });
    assert_eq!(rendered.unwrap(), "\n{{ a }}\n  \n1\n\nend");
}

#[test]
fn what_is_not_supported_is_named() {
    for (source, name) in [
        ("{{ 'a'|urlize }}", "urlize"),
        ("{{ lipsum() }}", "lipsum"),
        ("{{ ''.__class__ }}", "__class__"),
        ("{{ 'a'.maketrans('a', 'b') }}", "maketrans"),
        ("{{ [1]|select }}", "generator"),
        ("{{ 2 ** 200 }}", "127 bits"),
        ("{{ '$HOME'|expandvars }}", "expandvars"),
        ("{% set l = [] %}{% do l.append([l]) %}", "holds itself"),
    ] {
        let error = render(source, ().into(), |_| {}).unwrap_err().to_string();
        assert!(
            error.contains(name) && error.contains("not supported"),
            "{error}"
        );
    }
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), ..Config::default() })]

    #[test]
    fn yaml_reads_back_what_was_written(texts in prop::collection::vec("([a1é:#'\"\\\\., \n\t-]|no|word word ){0,30}", 1..4), is_nice: bool) {
        let value = object::dict(texts.iter().map(|text| (text.as_str(), object::list(&texts))));
        let written = render(if is_nice { "{{ name|to_nice_yaml }}" } else { "{{ name|to_yaml }}" }, value.clone(), |_| {}).unwrap();
        prop_assert_eq!(yaml::load_one(&written).ok(), Some(value), "{}", written);
    }

    #[test]
    fn a_translation_keeps_each_tag_on_its_line(before in r#"(a|\{ | |\n|\{#-\n-#\}|\{\{- "\n"\n-\}\}|\{% raw -%\}\n\{\{\n\{% endraw %\}){0,12}"#) {
        let translated = translate(&format!("{before}{{{{ last }}}}"), &Syntax::default(), false).unwrap();
        prop_assert_eq!(translated[..translated.find("last").unwrap()].matches('\n').count(), before.matches('\n').count());
    }

    #[test]
    fn no_source_panics(source in r#"(\{\{|\}\}|\{%|%\}|\{#|#\}|[-+é1e._,:|()\[\]'"\\ \r\n]|if |raw|for |in |is |macro |set |0x){0,16}"#) {
        render(&source, ().into(), |_| {}).ok();
    }
}
