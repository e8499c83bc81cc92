//! The `javascript` rules.

/// As [`crate::lints`], for a pack whose `web/a.js` starts each case.
#[track_caller]
fn lints(cases: &[(&str, &str)]) {
    let files: Vec<_> = cases
        .iter()
        .map(|(files, _)| format!("WEB_DIRECTORY = './web'\n--- web/a.js\n{files}"))
        .collect();
    crate::lints(
        &files
            .iter()
            .zip(cases)
            .map(|(files, (_, wanted))| (files.as_str(), *wanted))
            .collect::<Vec<_>>(),
    );
}

#[test]
fn a_module_that_cannot_load_is_an_error() {
    lints(&[
        (
            "import { app } from '../../scripts/app.js'; import 'vue'; import 'https://example.com/x.js'",
            "",
        ),
        ("\nfunction ( {{{", "web/a.js:2 javascript-syntax!"),
        ("const a = 1;\nlet a = 2;", "web/a.js:2 javascript-syntax!"),
        (
            "function f() { var a; var a; function g() {} function g() {} }",
            "",
        ),
        (
            "import { gone } from './b.js'\n--- web/b.js\nexport const here = 1",
            "web/a.js:1 missing-export!",
        ),
        (
            "import b from './b.js'\n--- web/b.js\nexport const here = 1",
            "web/a.js:1 missing-export!",
        ),
        (
            "import d, { x, y, z } from './b.js?v=2'\n--- web/b.js\nexport * from './c%20d.mjs'; export { x as y } from './c d.mjs'; export * as z from './c d.mjs'; export default 1\n--- web/c d.mjs\nexport function x() {}",
            "",
        ),
        (
            "import './b.mjs'\n--- web/b.mjs\n)\n--- web/unused.mjs\n)",
            "web/b.mjs:1 javascript-syntax!",
        ),
        ("import './b'\n--- web/b.js", "web/a.js:1 missing-import!"),
        (
            "import './B.js'\n--- web/b.js",
            "web/a.js:1 missing-import!",
        ),
        (
            "import './built.js'\n--- .gitignore\nbuilt.js",
            "web/a.js:1 missing-import",
        ),
        (
            "--- web/js/b.js\nimport { app } from '../../scripts/app.js'",
            "web/js/b.js:1 missing-import!",
        ),
        (
            "import * as three from 'three'",
            "web/a.js:1 unresolvable-bare-import",
        ),
    ]);
}

#[test]
fn an_extension_has_one_name_with_the_packs_in_it() {
    let register = |name: &str| format!("app.registerExtension({{ name: '{name}' }})");
    lints(&[
        (
            &["Demo.w", "Comfy.Demo.x", "ComfyUI-demo:y", "DemoEditor"]
                .map(register)
                .join("\n"),
            "",
        ),
        (
            &["ColorOverlay", "demolition"].map(register).join("\n"),
            "web/a.js:1 unnamespaced-extension, web/a.js:2 unnamespaced-extension",
        ),
        (
            &format!(
                "{}\n--- comfy-test.toml\n[test.javascript]\nnamespaces = ['other']",
                register("other.x")
            ),
            "",
        ),
        (
            &format!("{0}\n--- web/b.js\n{0}", register("demo.w")),
            "web/b.js:1 duplicate-extension!",
        ),
        (
            &format!(
                "const name = 'demo.w'; app.registerExtension({{ name }})\n--- web/b.min.js\n{}",
                register("demo.w")
            ),
            "web/b.min.js:1 duplicate-extension!",
        ),
        (&format!("if (x) {0}; else {0}", register("demo.w")), ""),
    ]);
}

#[test]
fn hooks_keep_to_the_packs_nodes() {
    lints(&[
        (
            "if (nodeData.name === 'A' || node.comfyClass == 'Own') {}\nLiteGraph.registerNodeType('Own', X)",
            "",
        ),
        (
            "if (nodeData?.name !== 'Gone') {}",
            "web/a.js:1 foreign-node-hook",
        ),
        (
            "switch (nodeType.comfyClass) {\ncase 'A':\ncase 'KSampler': }",
            "web/a.js:3 foreign-node-hook",
        ),
        (
            "const IDS = ['A',\n'Gone']; IDS.includes(nodeData.name)",
            "web/a.js:2 foreign-node-hook",
        ),
        (
            "app.registerExtension({ nodeCreated(n) { n.widgets?.reverse() } })",
            "web/a.js:1 unscoped-node-hook",
        ),
        (
            "app.registerExtension({ nodeCreated(n) { if (n.comfyClass === 'A') n.widgets.reverse() } })",
            "",
        ),
    ]);
}

#[test]
fn changes_to_the_shared_page_are_warnings() {
    lints(&[
        (
            "window.x = 1; // comfy-test: allow global-write\nglobalThis['y'] = 1",
            "web/a.js:2 global-write",
        ),
        (
            "function f(parent) { const self = this; self.x = parent.y = 1 }",
            "",
        ),
        ("document.cookie = 'a'", "web/a.js:1 shared-document-write"),
        (
            "document.addEventListener('paste', f)",
            "web/a.js:1 document-level-listener",
        ),
        (
            "document.body.appendChild(e)",
            "web/a.js:1 shared-dom-injection",
        ),
        (
            "LGraphCanvas.prototype.draw = f\nObject.assign(api, {})\nnodeType.prototype.f = f",
            "web/a.js:1 shared-object-monkeypatch, web/a.js:2 shared-object-monkeypatch",
        ),
        (
            "window.addEventListener('message', e => f(e.data))\nwindow.addEventListener('message', e => e.source === w)",
            "web/a.js:1 unguarded-message-listener",
        ),
        (
            "customElements.define('x-y', C); customElements.define('demo-y', C)",
            "web/a.js:1 unnamespaced-custom-element",
        ),
        (
            "parent.postMessage({ type: 'ready' })",
            "web/a.js:1 unprefixed-message-type",
        ),
        (
            "localStorage.setItem('size', 1)",
            "web/a.js:1 unprefixed-storage-key",
        ),
        (
            "new BroadcastChannel('sync')",
            "web/a.js:1 unprefixed-broadcast-channel",
        ),
        (
            "const s = document.createElement('style')\ns.textContent = `.demo-a b { x: y } @keyframes k { from { x: y } }`\ns.textContent = '@media x { button { x: y } }'\ns.textContent = f()",
            "web/a.js:3 global-css, web/a.js:4 unscoped-css-injection",
        ),
        (
            "--- web/lib/x.js\nwindow.x = 1\n--- web/y.min.js\nwindow.y = 1",
            "",
        ),
    ]);
}

#[test]
fn a_web_folder_that_is_not_served_is_named() {
    crate::lints(&[
        ("WEB_DIRECTORY = './gone'", "__init__.py:2 web-folder"),
        (
            "--- web/a.js\n)",
            "__init__.py:1 web-folder, web/a.js:1 javascript-syntax",
        ),
    ]);
}

#[test]
fn an_extension_is_read_however_its_parts_are_named() {
    let page = |code: &str| format!("WEB_DIRECTORY = 'web'\n--- web/a.js\n{code}");
    crate::lints(&[
        (
            &page(
                "app.registerExtension({ name: 'demo.w' })\n--- web/b.js\nconst e = { name: 'demo.w' }\napp.registerExtension(e)",
            ),
            "web/b.js:1 duplicate-extension!",
        ),
        (
            &page(
                "const e = { name: 'demo.w' }\napp.registerExtension(e)\ne.name = f()\napp.registerExtension(e)",
            ),
            "",
        ),
        (
            &page("x = { beforeRegisterNodeDef(t, d) { d.name == 'Gone' } }\nd.name == 'Other'"),
            "web/a.js:1 foreign-node-hook",
        ),
    ]);
}

#[test]
fn errors_that_follow_parsing_are_found() {
    for code in [
        "export { gone }",
        "x.forEach(() => { continue })",
        "log('\\033[31m')",
        "function f(a, a) {}",
        "x = /(/",
        "class A { m() { this.#x } }",
    ] {
        let files = format!("WEB_DIRECTORY = 'web'\n--- web/a.js\n{code}");
        crate::lints(&[(&files, "web/a.js:1 javascript-syntax!")]);
    }
}
