use std::sync::Mutex;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;

fn values() -> minijinja::Value {
    let json = r#"{"a": 3, "b": 0, "s": "my_pkg", "l": ["b", "A"], "t": {"k": [1.5, "x"]}}"#;
    to_jinja(&serde_json::from_str(json).unwrap())
}

fn engine(dialect: Dialect, probes: Option<Arc<Probes>>) -> Engine {
    let partials: Partials = Arc::new(|name| {
        let text = "\n{% macro m(x) %}{{ 'yes' if x else x.no.no }}{% endmacro %}";
        (name == "p").then(|| Partial {
            path: "p.jinja".into(),
            text: Arc::new(text.into()),
        })
    });
    let declared = ["a", "b", "s", "l", "t", "skipped"]
        .map(String::from)
        .into();
    let names = Some(Arc::new(Names {
        declared,
        closed: Vec::new(),
    }));
    Engine::new(
        Arc::new(dialect),
        Settings {
            names,
            partials: Some(partials),
            probes,
            ..Settings::default()
        },
    )
}

fn run(engine: &Engine, text: &str, taken: &Mutex<Taken>) -> Result<String> {
    let program = engine.compile_file(&"f".into(), &Arc::new(text.into()))?;
    Evaluation::new(engine, values())
        .recording(taken)
        .reusing_results()
        .text(&program)
}

fn render(text: &str) -> Result<String> {
    run(&engine(native::dialect(), None), text, &Mutex::default())
}

#[test]
fn prints_and_computes_as_minijinja_2_did() {
    for (text, expected) in [
        (
            "{{ l }} {{ t ~ '' }} {{ [l] | join }} {{ (1, 'a') }}",
            r#"["b", "A"] {"k": [1.5, "x"]} ["b", "A"] [1, "a"]"#,
        ),
        (
            "{% for k in {'z': 1, 'y': 2} %}{{ k }}{% endfor %} {{ dict(z=1, y=2) | list | upper }}",
            r#"yz ["Y", "Z"]"#,
        ),
        (
            "{{ s | title }} {{ 2.5 | round }} {{ 7 % -2 }} {{ 7 // -2 }} {{ ['a', 'B'] | min }}",
            "My_Pkg 3.0 1 -3 B",
        ),
        (
            "{{ 'Größe 北京!' | slugify }} {{ s | pascal_case }} {{ s.upper() }}",
            "grosse-bei-jing MyPkg MY_PKG",
        ),
        ("{# gone #}echo", "echo"),
        ("echo ${#list[@]}", "echo ${#list[@]}"),
    ] {
        assert_eq!(render(text).unwrap(), expected);
    }
}

#[test]
fn an_undeclared_name_is_an_error_only_where_it_is_reached_unguarded() {
    let guarded = "{{ skipped }}{{ x | default(1) }}{% if x is defined and x %}{{ x }}{% endif %}{% if b %}{{ x }}{% endif %}";
    assert_eq!(render(guarded).unwrap(), "1");
    let error = render("{{ a }}\n{% if a %}\n  {{ 1 + skiped }}{% endif %}").unwrap_err();
    assert_eq!(
        error.to_string(),
        "f:3: the template never declares `skiped`"
    );
    assert_eq!(error.origin().unwrap().highlight, 9..15);
}

#[test]
fn an_error_in_a_partial_is_placed_there() {
    let error = render("{% from 'p' import m %}{{ m(a) }}\n\n{{ m(b) }}").unwrap_err();
    assert!(
        error.to_string().starts_with("p.jinja:2: undefined value"),
        "{error}"
    );
}

#[test]
fn probes_record_the_outcomes_taken() {
    let (probes, taken) = (Arc::new(Probes::default()), Mutex::default());
    let text = "{% import 'p' as p %}{% if b %}{% elif a %}{{ p.m(1) }}{% endif %}\n{% for x in l %}{% endfor %}{% for x in [1] %}{% endfor %}";
    run(
        &engine(native::dialect(), Some(probes.clone())),
        text,
        &taken,
    )
    .unwrap();
    let taken = taken.into_inner().unwrap();
    let shown = probes.sorted().into_iter().map(|(id, branch)| {
        format!(
            "{}:{} {}{}",
            branch.path,
            branch.line,
            branch.outcome,
            if taken.contains(id) { " *" } else { "" }
        )
    });
    let expected = [
        "f:1 if: true",
        "f:1 elif: true *",
        "f:1 elif: false",
        "f:2 for: not empty *",
        "f:2 for: empty",
        "p.jinja:2 inline if: true *",
        "p.jinja:2 inline if: false",
    ];
    assert_eq!(shown.collect::<Vec<_>>(), expected);
}

fn expression() -> impl Strategy<Value = String> {
    let leaf = prop::sample::select(vec![
        "a",
        "b",
        "s",
        "l",
        "t.k",
        "2",
        "1.5",
        "'q\\'\\\\'",
        "none",
        "skipped",
    ]);
    leaf.prop_map(String::from)
        .prop_recursive(4, 16, 3, |inner| {
            let forms = vec![
                "(X)",
                "X + Y",
                "X - Y",
                "X * Y",
                "X ~ Y",
                "X % Y",
                "X ** 2",
                "X == Y",
                "X < Y <= Z",
                "X not in Y",
                "X and Y",
                "X or Y",
                "not X",
                "-X",
                "X if Y",
                "X if Y else Z",
                "[X, Y]",
                "(X,)",
                "{'k': X}.k",
                "X[Y]",
                "X[:Y]",
                "X | default(Y)",
                "X | string",
                "X is not odd",
                "X is eq(Y)",
            ];
            (
                prop::sample::select(forms),
                inner.clone(),
                inner.clone(),
                inner,
            )
                .prop_map(|(form, x, y, z)| form.replace('X', &x).replace('Y', &y).replace('Z', &z))
        })
}

fn template() -> impl Strategy<Value = String> {
    let texts = prop::sample::select(vec![
        "x",
        " \r\n",
        "{ ",
        "{% raw %}{{ \"{% endraw %}",
        "{% raw %}{{% endraw %}",
    ]);
    let leaf = prop_oneof![
        texts.prop_map(String::from),
        expression().prop_map(|value| format!("{{{{- {value} }}}}"))
    ];
    leaf.prop_recursive(3, 12, 2, |inner| {
        let forms = vec![
            "XY",
            "{% if E -%}X{% elif b %}{% else %}Y{% endif %}",
            "{% for a in l if E %}X{% else %}Y{% endfor %}",
            "{% set b = E %}X",
            "{% with s = E %}X{% endwith %}Y",
            "{% filter upper | trim %}X{% endfilter %}",
            "{% set s | upper %}X{% endset %}Y",
            "{% for a, b in t | items %}X{% endfor %}",
            "{% macro n(a, b=E) %}X{{ caller(1) }}{% endmacro %}{% call(s) n(2) %}Y{% endcall %}",
        ];
        (
            prop::sample::select(forms),
            expression(),
            inner.clone(),
            inner,
        )
            .prop_map(|(form, value, x, y)| {
                form.replace('E', &value).replace('X', &x).replace('Y', &y)
            })
    })
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), cases: 600, ..Config::default() })]

    #[test]
    fn lowering_cutting_and_probes_change_nothing(text in template(), is_probed: bool) {
        let plain = Dialect { replacements: &[], coercions: ("", &[]), has_tuples: true, configure: Arc::new(|_| {}), ..native::dialect() };
        let mut reference = minijinja::Environment::new();
        reference.set_syntax(native::syntax());
        // Keywords that the generator puts in the wrong place parse as names.
        let mut engine_settings = engine(native::dialect(), is_probed.then(Arc::default)).shared.settings.clone();
        engine_settings.names = None;
        let lowered = run(&Engine::new(Arc::new(plain), engine_settings), &text, &Mutex::default());
        prop_assert_eq!(lowered.ok(), reference.render_str(&text, values()).ok());
    }
}
