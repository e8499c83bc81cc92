use std::collections::BTreeSet;
use std::fmt::Write;

use crate::support::Sandbox;
use crate::{files, pages, top};

/// Every code such as `tpl::a::b` that stands between two of `quote`.
fn codes(text: &str, quote: char) -> impl Iterator<Item = &str> {
    let starts = ["tpl::", "comfy::", "run::"]
        .into_iter()
        .flat_map(move |family| text.match_indices(family));
    starts.filter_map(move |(start, _)| {
        let code = text[start..]
            .split(quote)
            .next()
            .filter(|_| text[..start].ends_with(quote))?;
        (code
            .bytes()
            .all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_' | b':'))
            && !code.ends_with(':'))
        .then_some(code)
    })
}

#[test]
fn the_documented_codes_are_exactly_those_in_the_source() {
    let (sources, pages) = (files(&["src", "crates"], ".rs"), pages());
    let used: BTreeSet<_> = sources
        .iter()
        .flat_map(|(_, text)| codes(text, '"'))
        .collect();
    let documented: BTreeSet<_> = pages
        .iter()
        .flat_map(|(_, text)| codes(text, '`'))
        .collect();
    assert!(used.len() > 100);
    assert_eq!(
        used.difference(&documented).collect::<Vec<_>>(),
        [&""; 0],
        "not documented"
    );
    assert_eq!(
        documented.difference(&used).collect::<Vec<_>>(),
        [&""; 0],
        "not in the source"
    );
}

#[test]
fn links_resolve() {
    for (path, page) in pages() {
        let prose: String = page.split('`').step_by(2).collect();
        let targets = prose
            .split("](")
            .skip(1)
            .filter_map(|rest| rest.split([')', '#']).next());
        for target in targets.filter(|target| !target.contains("://")) {
            assert!(
                path.with_file_name("").join(target).exists(),
                "{}: no {target}",
                path.display()
            );
        }
    }
}

fn reference(sandbox: &Sandbox, program: &str, words: &[&str], page: &mut String) {
    let output = sandbox
        .command("", program)
        .args(words)
        .arg("--help")
        .env("COLUMNS", "100")
        .output()
        .unwrap();
    let help = String::from_utf8(output.stdout)
        .unwrap()
        .replace(".exe", "");
    let shown = help
        .split("\nGlobal options:")
        .next()
        .filter(|_| !words.is_empty())
        .unwrap_or(&help);
    let shown: Vec<_> = shown.trim_end().lines().map(str::trim_end).collect();
    let title = [&[program], words]
        .concat()
        .join(" ")
        .replace("git-tpl", "git tpl");
    write!(
        page,
        "\n## `{title}`\n\n```text\n{}\n```\n",
        shown.join("\n")
    )
    .unwrap();
    let listed = help
        .lines()
        .skip_while(|line| *line != "Commands:")
        .skip(1)
        .take_while(|line| !line.is_empty());
    for name in listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next()) {
        if !matches!(name, "" | "help") {
            reference(sandbox, program, &[words, &[name]].concat(), page);
        }
    }
}

#[test]
fn the_command_references_are_the_help() {
    for program in ["git-tpl", "comfy-test"] {
        let mut page = "# Command reference\n\nThis page is generated from `--help`.\n".to_owned();
        reference(&Sandbox::new(), program, &[], &mut page);
        let path = top().join("docs").join(program).join("cli.md");
        if std::env::var_os("UPDATE_DOCS").is_some() {
            std::fs::write(&path, &page).unwrap();
        }
        assert!(
            crate::with_text(path).1 == page,
            "{program}'s is stale: run `UPDATE_DOCS=1 cargo test --test docs`"
        );
    }
}
