//! Runs each marked page as one shell session. CONTRIBUTING.md gives the conventions.

#![cfg(unix)]

use std::fmt::Write;

use crate::support::{Ran, Sandbox};

const SEPARATOR: &str = "\u{1e}";

struct Step<'a> {
    command: &'a str,
    expected: Vec<&'a str>,
}

/// The page as a script, and the steps whose status and output it prints.
fn script(page: &str) -> (String, Vec<Step<'_>>) {
    let (mut script, mut steps) = ("exec 2>&1\n".to_owned(), Vec::<Step<'_>>::new());
    for fence in page.split("\n```").skip(1).step_by(2) {
        let (info, body) = fence.split_once('\n').unwrap_or((fence, ""));
        if let Some((_, path)) = info.split_once(" file=") {
            let (path, body) = (
                shlex::try_quote(path).unwrap(),
                shlex::try_quote(body).unwrap(),
            );
            writeln!(
                script,
                "mkdir -p \"$(dirname {path})\"; printf '%s\\n' {body} > {path}"
            )
            .unwrap();
        }
        for line in body.lines().filter(|_| info == "console") {
            if let Some(command) = line.strip_prefix("$ ") {
                writeln!(script, "{command}\nprintf '{SEPARATOR}%s{SEPARATOR}' $?").unwrap();
                steps.push(Step {
                    command,
                    expected: Vec::new(),
                });
            } else {
                steps.last_mut().unwrap().expected.push(line.trim());
            }
        }
    }
    (script, steps)
}

fn matches(line: &str, pattern: &str) -> bool {
    pattern
        .split('…')
        .try_fold(line, |rest, piece| Some(rest.split_once(piece.trim())?.1))
        .is_some()
}

fn run_pages(marker: &str, prepare: impl Fn(&mut std::process::Command)) {
    let pages: Vec<_> = crate::pages()
        .into_iter()
        .filter(|(_, page)| page.lines().next() == Some(marker))
        .collect();
    assert!(!pages.is_empty(), "no page starts with {marker}");
    for (path, page) in pages {
        let (script, steps) = script(&page);
        assert!(!steps.is_empty(), "{} has no command", path.display());
        let sandbox = Sandbox::new();
        std::fs::create_dir(sandbox.write("page.sh", script).path("work")).unwrap();
        let mut command = sandbox.command("work", "bash");
        prepare(command.arg("../page.sh").env("JIGWORKS", crate::top()));
        let printed = Ran::of(&mut command).stdout;
        let mut printed = printed.split(SEPARATOR);
        for Step { command, expected } in steps {
            let output = printed.next().unwrap();
            let context = format!("{}:\n$ {command}\n{output}", path.display());
            assert_eq!(
                printed.next().map(|status| status != "0"),
                Some(command.ends_with("# fails")),
                "{context}"
            );
            let mut lines = output.lines();
            for pattern in expected
                .into_iter()
                .filter(|pattern| !matches!(*pattern, "" | "…"))
            {
                assert!(
                    lines.any(|line| matches(line, pattern)),
                    "no line {pattern:?} in {context}"
                );
            }
        }
    }
}

#[test]
fn the_examples_run() {
    run_pages("<!-- tested -->", |_| {});
}

#[test]
#[ignore = "needs ComfyUI and Chromium"]
fn the_live_examples_run() {
    run_pages("<!-- tested: live -->", |command| {
        // The user's own home holds the machine settings and the cache of environments.
        command.envs(std::env::vars_os().filter(|(name, _)| name != "PATH"));
    });
}
