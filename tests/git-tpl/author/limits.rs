use super::*;

fn grown(start: &str, step: &str, times: usize) -> String {
    format!(
        "{{% set n = namespace(v={start}) %}}{{% for _ in range({times}) %}}{{% set n.v = {step} %}}{{% endfor %}}{{{{ n.v }}}}"
    )
}

#[test]
fn whatever_runs_away_gets_a_diagnostic() {
    let block = "x".repeat(10_000);
    for body in [
        "{% for a in range(100000) %}{% for b in range(100000) %}{% endfor %}{% endfor %}"
            .to_owned(),
        format!("{{% for a in range(100000) %}}{block}{{% endfor %}}"),
        format!(
            "{{% set kept %}}{{% for a in range(100000) %}}{block}{{% endfor %}}{{% endset %}}"
        ),
        "{{ 'x' * 50000000 }}".repeat(50),
        "{{ [1] | tojson(2000000000) }}".to_owned(),
        "{{ range(100000) | list | tojson(indent=100000) }}".to_owned(),
        grown("'x'", "n.v ~ n.v", 40),
        grown("'x'", "n.v + n.v", 40),
        grown("[1]", "n.v + n.v", 40),
        grown("[]", "[n.v]", 100_000),
        format!(
            "{{% if false %}}{}{{% endif %}}",
            "{% elif false %}".repeat(20_000)
        ),
        format!("{{{{ 1{} }}}}", " + 1".repeat(100_000)),
        format!("{{{{ {}1 }}}}", "not ".repeat(100_000)),
    ] {
        assert_eq!(
            codes(render(&template("", &body), "")),
            "render::content eval::limit",
            "{body:.80}"
        );
    }
}

#[test]
fn recursion_and_brackets_are_bounded_too() {
    for body in [
        "{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}".to_owned(),
        format!("{{{{ {}1 }}}}", "(".repeat(100_000)),
    ] {
        assert_eq!(
            codes(render(&template("", &body), "")),
            "render::content eval::expression"
        );
    }
}

#[test]
fn a_long_chain_below_the_limit_works() {
    let body = format!(
        "{{% if false %}}{}{{% else %}}{{{{ n{} }}}}{{% endif %}}",
        "{% elif false %}".repeat(500),
        " + n".repeat(499)
    );
    let sandbox = template("computed.n = 1", &body);
    assert_eq!(rendered(&sandbox, ""), "500");
    sandbox.tpl("t", "lint").success();
    sandbox
        .write(
            "t/template/a.jinja",
            format!("{{{{ 1{} }}}}", " + 1".repeat(100_000)),
        )
        .tpl("t", "lint")
        .exits(1)
        .says("limit");
}
