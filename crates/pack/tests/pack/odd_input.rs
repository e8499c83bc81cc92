//! Files as people save them, and files that are out to exhaust a checker.

use jigworks_pack::Check;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::{Folder, lints};

#[test]
fn a_bom_crlf_or_coding_line_changes_nothing() {
    let text = "# one\nNODE_CLASS_MAPPINGS = {'Café': 1}\nint.cuda()\n";
    let latin: Vec<u8> = text
        .replace("one", "-*- coding: latin-1 -*-")
        .chars()
        .map(|letter| u8::try_from(letter).unwrap())
        .collect();
    for bytes in [
        format!("\u{feff}{text}").into_bytes(),
        text.replace('\n', "\r\n").into_bytes(),
        text.replace('\n', "\r").into_bytes(),
        latin,
        [&b"# caf\xe9"[..], &text.as_bytes()[5..]].concat(),
    ] {
        let folder = Folder::with("from .código.节点 import NODE_CLASS_MAPPINGS");
        folder.write("código/节点.py", bytes);
        assert_eq!(folder.pack().nodes().nodes[0].id, "Café");
        assert_eq!(folder.lint(), ["código/节点.py:3 hardcoded-cuda"]);
    }
}

#[test]
fn bytes_that_python_refuses_are_named() {
    for bytes in [&b"\nx = 'caf\xe9'"[..], b"\nx\0", b"\n# coding: ascii\xe9"] {
        let folder = Folder::with("");
        folder.write("code/x.py", bytes);
        assert!(folder.lint()[0].ends_with("source-encoding!"));
    }
}

#[cfg(unix)]
#[test]
fn links_that_loop_or_dangle_are_passed_over() {
    let folder = Folder::with("WEB_DIRECTORY = 'web'\n--- real/a.js\n)");
    for (link, target) in [
        ("code/up", ".."),
        ("code/self", "self"),
        ("code/gone.py", "nowhere"),
        ("web", "real"),
        ("real/code", "../code"),
        ("code/real", "../real"),
    ] {
        std::os::unix::fs::symlink(target, folder.path().join(link)).unwrap();
    }
    assert_eq!(folder.lint(), ["web/a.js:1 javascript-syntax!"]);
}

#[test]
fn huge_expressions_end_in_a_verdict() {
    let chain = |term: &str, count| vec![term; count].join("+");
    let script = |code: String| format!("WEB_DIRECTORY = 'web'\n--- web/a.js\n{code}");
    lints(&[
        (
            &format!("x = {}", chain("'a'", 100_000)),
            "__init__.py:2 python-syntax!",
        ),
        (&format!("x = {}", chain("1", 2_500)), ""),
        (&format!("x = [{}]", "1,".repeat(100_000)), ""),
        (
            &format!("x = {}1{}", "(".repeat(20_000), ",)".repeat(20_000)),
            "__init__.py:2 python-syntax!",
        ),
        (&script(format!("x = {}", chain("','", 100_000))), ""),
        (&script(format!("x = {}1", "a ? b : ".repeat(20_000))), ""),
        (
            &script(format!("x = {}", "[".repeat(100_000))),
            "web/a.js:1 javascript-limit",
        ),
    ]);
}

#[test]
fn code_that_would_never_finish_is_cut_short() {
    let bombs = [
        "x = 'ab'\nfor _ in range(200): x += x",
        "x = [1]\nfor _ in range(200): x = x + x",
        "x = []; x.append(x); y = []; y.append(y)\nimport os\nz = x if os.x() else y",
        "x = {}; x[1] = x; y = {}; y[1] = y\nimport os\nz = x if os.x() else y",
        "def f(n): return f(n + 1) + f(n + 1)\nf(0)",
    ];
    for bomb in bombs {
        assert_eq!(Folder::with(bomb).pack().nodes().nodes[0].id, "A");
    }
}

/// A statement that changes the table `T` under conditions, some of which are unknown.
fn statement() -> impl Strategy<Value = Vec<String>> {
    let simple = "T\\['[a-d]'\\] = 1|T\\.pop\\('[a-d]', 0\\)|T\\.update\\([a-d]=1\\)|T\\[n\\] = 1|n = '[a-d]'|return|break|continue".prop_map(|line| vec![line]);
    simple.prop_recursive(3, 16, 3, |inner| {
        let block = prop::collection::vec(inner, 1..3).prop_map(|lines| {
            lines
                .concat()
                .iter()
                .map(|line| format!(" {line}"))
                .collect::<Vec<_>>()
        });
        (
            "if U[01]:|if not U[01]:|if n == '[a-d]':|if '[a-d]' in T:|for n in '[a-d]{0,2}':",
            block.clone(),
            prop::option::of(block),
        )
            .prop_map(|(head, body, otherwise)| {
                let otherwise = otherwise.map(|lines| [vec!["else:".to_owned()], lines].concat());
                [vec![head], body, otherwise.unwrap_or_default()].concat()
            })
    })
}

proptest! {
    #![proptest_config(Config { cases: 96, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    /// Whatever the unknown conditions turn out to be, the certain nodes are there and no other
    /// node comes as a surprise.
    #[test]
    fn an_uncertain_result_covers_every_outcome(statements in prop::collection::vec(statement(), 1..4)) {
        let body = statements.concat().join("\n  ");
        let folder = Folder::with("");
        let nodes = |flags: &str| {
            folder.write("__init__.py", format!("import os\nU0, U1 = {flags}\nT = NODE_CLASS_MAPPINGS = {{}}\ndef f():\n for n in 'ab':\n  {body}\nf()\n"));
            folder.pack().nodes().clone()
        };
        let uncertain = nodes("os.x(), os.y()");
        for flags in ["0, 0", "0, 1", "1, 0", "1, 1"] {
            let real = nodes(flags);
            prop_assert!(real.is_exact());
            prop_assert!(uncertain.registered().all(|node| real.find(&node.id).is_some()), "{flags}\n  {body}");
            prop_assert!(!uncertain.gaps.is_empty() || real.nodes.iter().all(|node| uncertain.find(&node.id).is_some()), "{flags}\n  {body}");
        }
    }

    #[test]
    fn a_damaged_file_never_stops_the_checks(cut in 0..400usize, noise in "[ -~é\n]{0,6}") {
        let damaged = |text: &str| {
            let at = text.floor_char_boundary(cut % text.len());
            format!("{}{noise}{}", &text[..at], &text[at..])
        };
        let folder = Folder::with("WEB_DIRECTORY = 'web'");
        folder.write("code/classes.py", damaged(crate::CLASSES));
        folder.write("requirements.txt", damaged("torch==2.1 ; os_name == 'nt'\né @ git+https://example.com/x \\\n --hash=1"));
        folder.write("web/a.js", damaged("import { é } from './a.js'; app.registerExtension({ name: 'demo.é' })"));
        let findings = folder.pack().lint(&Check::LINT);
        prop_assert_eq!(&findings, &folder.pack().lint(&Check::LINT));
        prop_assert!(findings.iter().all(|(_, finding)| finding.plain().contains(&*finding.code)));
    }
}
