//! The `syntax`, `accel` and `install` rules, and the policy on all rules.

use jigworks_pack::Rule;

use crate::{Folder, brief, lints};

/// A pack whose one node has these lines in its class, from line 3 on.
fn node(members: &str) -> String {
    format!(
        "class N(Node):\n {}\nNODE_CLASS_MAPPINGS = {{'N': N}}",
        members.replace('\n', "\n ")
    )
}

#[test]
fn every_rule_is_documented() {
    let page = include_str!("../../../../docs/comfy-test/rules.md");
    let missing: Vec<_> = Rule::ALL
        .iter()
        .filter(|rule| !page.contains(&format!("| `{}` |", rule.name())))
        .collect();
    assert!(missing.is_empty(), "{missing:?}");
}

#[test]
fn python_is_really_parsed() {
    lints(&[
        ("# a → b, and x.cuda() in a comment\nNAME = '✅ .cuda('", ""),
        ("def f(:\n pass", "__init__.py:2 python-syntax!"),
        ("return 1", "__init__.py:2 python-syntax!"),
        (
            "def f(a, a): await a",
            "__init__.py:2 python-syntax!, __init__.py:2 python-syntax!",
        ),
        ("--- code/new.py\nprint 'x'", "code/new.py:1 python-syntax!"),
        (
            "--- tests/fixture.py\nprint 'x'",
            "tests/fixture.py:1 python-syntax",
        ),
        ("type X = int", "__init__.py:2 python-version"),
        (
            "type X = int\n--- comfy-test.toml\n[test]\npython_version = ['3.12', '3.11']",
            "__init__.py:2 python-syntax!",
        ),
        ("x = t'a'", "__init__.py:2 python-syntax!"),
    ]);
}

#[test]
fn declarations_of_outer_names_are_checked_as_the_compiler_does() {
    lints(&[
        (
            "def f():\n x = 1\n global x",
            "__init__.py:4 python-syntax!",
        ),
        ("def f(x):\n global x", "__init__.py:3 python-syntax!"),
        ("def f():\n nonlocal x", "__init__.py:3 python-syntax!"),
        ("def f():\n [x for x in 'a']\n global x\n global x", ""),
        ("def f():\n def g():\n  nonlocal x\n x = 1", ""),
        ("def f():\n def g():\n  nonlocal x\n del x", ""),
    ]);
}

#[test]
fn what_stops_the_import_is_an_error() {
    lints(&[
        (
            "from .code import classes\nclasses.C",
            "__init__.py:3 missing-name!",
        ),
        (
            "from .code import x\n--- code/x.py\nfrom .y import b\na = 1\n--- code/y.py\nfrom .x import a\nb = 1",
            "code/y.py:1 missing-name!",
        ),
        (
            "from .code import x\n--- code/x.py\na = 1\nfrom .y import b\n--- code/y.py\nfrom .x import a\nb = 1",
            "",
        ),
        ("x = C\nclass C: pass", "__init__.py:2 undefined-name!"),
        (
            "def f(a: Optional[int]): pass",
            "__init__.py:2 undefined-name!",
        ),
        (
            "from .code import x\n--- code/x.py\nfrom __future__ import annotations\ndef f(a: Optional[int]): pass",
            "",
        ),
        ("NODE_CLASS_MAPPINGS = {'A', A}", "__init__.py:2 no-nodes!"),
        (
            "NODE_CLASS_MAPPINGS = {'A': 'A'}",
            "__init__.py:2 node-attribute!",
        ),
        ("import imghdr", "__init__.py:2 undeclared-import!"),
        (
            "import imghdr\n--- comfy-test.toml\n[test]\npython_version = '3.12'",
            "",
        ),
        (
            "from utils import f\n--- utils/__init__.py\ndef f(): pass",
            "__init__.py:2 global-module-name",
        ),
    ]);
}

#[test]
fn what_python_can_import_is_no_error() {
    let errors = |files: &str| {
        let mut findings = Folder::with(&format!(
            "import os, sys, types\nhere = os.path.dirname(__file__)\n{files}"
        ))
        .lint();
        findings.retain(|finding| finding.ends_with('!'));
        findings
    };
    for files in [
        "sys.path += [here, here + '/p']\nfrom p.m import a\n--- p/p/__init__.py\n--- p/p/m.py\na = 1",
        "sys.path += [here + '/a', here + '/b']\nimport p.m, p.n\n--- a/p/m.py\n--- b/p/n.py",
        "sys.path.append(here)\nfrom diffusers import X\n--- diffusers/a.json\n--- requirements.txt\ndiffusers",
        "sys.path = [here] + sys.path\nimport m\n--- m.py",
        "sys.path[:0] = [here]\nimport m\n--- m.py",
        "__path__.append(here + '/src')\nfrom .m import a\n--- src/m.py\na = 1",
        "sys.modules['shim'] = types.ModuleType('shim')\nimport shim",
        "open(here + '/made.py', 'w').write('a = 1')\nfrom .made import a",
        "from . import m\nm.a = 1\nfrom .m import a, __spec__\n--- m.py",
        "from .m import pi\n--- m.py\nfrom math import *",
        "import builtins\nbuiltins.a = 1\nfrom . import m\n--- m.py\nprint(a)",
        "x = os.times() and unbound",
    ] {
        assert_eq!(errors(files), [""; 0], "{files}");
    }
}

#[test]
fn a_node_that_may_work_is_no_error() {
    lints(&[
        (
            &node("def run(self):\n if self: return (1,)\n import triton"),
            "__init__.py:5 undeclared-import",
        ),
        (
            &node("FUNCTION = 'go'\ndef __init__(self): self.go=self.run"),
            "",
        ),
        (
            &node("FUNCTION = 'go'\ndef __init__(self): self.FUNCTION = 'run'"),
            "",
        ),
        (
            &node("RETURN_TYPES = ()\ndef run(self, a): pass"),
            "__init__.py:4 node-parameters",
        ),
        (
            &node("def run(self, a=1): return (a)"),
            "__init__.py:3 node-outputs",
        ),
        (&node("def run(self, a=1):\n a = (a,)\n return a"), ""),
    ]);
}

#[test]
fn imports_lead_somewhere() {
    lints(&[
        ("from .gone import x", "__init__.py:2 missing-module!"),
        (
            "from .Code.classes import A",
            "__init__.py:2 missing-module!",
        ),
        (
            "from .code.classes import (\n C)",
            "__init__.py:3 missing-name!",
        ),
        ("from . import gone", "__init__.py:2 missing-name!"),
        ("from .code import classes", ""),
        (
            "NODE_CLASS_MAPPINGS['C'] = Forgotten",
            "__init__.py:2 undefined-name!",
        ),
        ("from torch import *\nx = zeros", ""),
        (
            "from .code.all import A\n--- code/all.py\nfrom .classes import *",
            "",
        ),
        (
            "from .code.lazy import x\n--- code/lazy.py\ndef __getattr__(name): pass",
            "",
        ),
        (
            "from .code.fast import x\n--- code/fast.cp313-win_amd64.pyd",
            "",
        ),
        (
            "try:\n from .code import x\nexcept ImportError: pass\n--- code/x.py\nfrom .gone import y",
            "",
        ),
        (
            "def later():\n from .gone import x",
            "__init__.py:3 missing-module",
        ),
        (
            &node("def run(self):\n from .gone import x"),
            "__init__.py:4 missing-module!",
        ),
        (
            "from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n from .gone import x",
            "",
        ),
        ("import watchdog", "__init__.py:2 undeclared-import!"),
        (
            "import watchdog\n--- requirements.txt\nlibrosa",
            "__init__.py:2 undeclared-import",
        ),
        (
            "import cv2, yaml, skimage, os\n--- requirements.txt\nopencv-python-headless\nscikit_image>=1 # why",
            "",
        ),
        (
            "import cv2\n--- nodes/comfy-env.toml\n[pypi-dependencies]\nopencv-python = '*'",
            "",
        ),
        (
            "from src.util import x\n--- src/util.py\nx = 1",
            "__init__.py:2 missing-module!",
        ),
        (
            "import os, sys\nsys.path.append(os.path.dirname(__file__))\nfrom src.util import x\n--- src/util.py\nx = 1",
            "__init__.py:4 global-module-name, __init__.py:3 sys-path",
        ),
    ]);
}

#[test]
fn text_survives_other_locales() {
    let read = "import json, os\njson.load(open(os.path.join(os.path.dirname(__file__), 's.json')))\n--- s.json\n";
    lints(&[
        (
            &format!("{read}\"\u{201d}\""),
            "__init__.py:3 open-encoding!",
        ),
        (&format!("{read}\"plain\""), "__init__.py:3 open-encoding"),
        (
            "def f(p, mode):\n open(p, 'rb'); open(p, encoding='utf-8'); open(p, mode); p.open()",
            "",
        ),
        ("def f(p):\n p.read_text()", "__init__.py:3 open-encoding"),
        ("def f(open):\n open('x')", ""),
        (
            "print('\\u2705 loaded')\nprint(f'© {A}')",
            "__init__.py:2 console-encoding, __init__.py:3 console-encoding",
        ),
        (
            "import logging\nlogging.getLogger().info('→')",
            "__init__.py:3 console-encoding",
        ),
    ]);
}

#[test]
fn torch_habits_are_warnings() {
    lints(&[(
        "import torch\nfrom torch import nn\ndef f(x, ops):\n x.cuda()\n x.to(torch.device('cuda:0'))\n torch.autocast('cuda')\n nn.Linear(1, 1)\n ops.Linear(1, 1)\n torch.load(x)\n torch.cuda.empty_cache()",
        "__init__.py:5 hardcoded-cuda, __init__.py:6 hardcoded-cuda, __init__.py:7 autocast, __init__.py:8 raw-layer, __init__.py:10 torch-load, __init__.py:11 empty-cache, __init__.py:10 unmanaged-model",
    )]);
}

#[test]
fn nodes_are_registered_once() {
    let finished = "class C:\n INPUT_TYPES = RETURN_TYPES = FUNCTION = 1";
    lints(&[
        (
            "NODE_CLASS_MAPPINGS = {'X': A,\n 'X': B}",
            "__init__.py:3 duplicate-node-id!",
        ),
        (
            "NODE_CLASS_MAPPINGS.update({'A': B})",
            "__init__.py:2 duplicate-node-id!",
        ),
        ("NODE_CLASS_MAPPINGS.update({'A': A})", ""),
        (
            "NODE_CLASS_MAPPINGS = {'ImageScale': A}",
            "__init__.py:2 core-node-id!",
        ),
        (finished, "__init__.py:2 unregistered-node"),
        (&format!("{finished}\nclass D(C): pass"), ""),
        (
            "--- __init__.py\n--- code/x.py\nNODE_CLASS_MAPPINGS = {'X': 1}",
            "__init__.py:1 no-nodes!",
        ),
        (
            "NODE_CLASS_MAPPINGS = {}\nWEB_DIRECTORY = 'web'\n--- web/a.js",
            "",
        ),
        (
            "NODE_CLASS_MAPPINGS = {}\ndef comfy_entrypoint(): pass",
            "__init__.py:3 no-nodes!",
        ),
    ]);
}

#[test]
fn a_node_agrees_with_itself() {
    let inputs = |section: &str, kind: &str| {
        format!("INPUT_TYPES = classmethod(lambda c: {{'{section}': {{'x': {kind}}}}})")
    };
    lints(&[
        (&node("FUNCTION = 'rnu'"), "__init__.py:3 node-function!"),
        (
            &node("FUNCTION = 'late'\ndef __init__(self): self.late = print"),
            "",
        ),
        (
            &node("def INPUT_TYPES(self): return {}"),
            "__init__.py:3 node-attribute!",
        ),
        (
            "class N: pass\nNODE_CLASS_MAPPINGS['N'] = N",
            "__init__.py:2 node-attribute!, __init__.py:2 node-attribute!, __init__.py:2 node-attribute!",
        ),
        (
            &node("RETURN_TYPES = ('IMAGE')"),
            "__init__.py:3 node-outputs!",
        ),
        (
            &node("RETURN_NAMES = ('a', 'b')"),
            "__init__.py:3 node-outputs",
        ),
        (
            &node("def run(self): return {'ui': {}, 'result': (1, 2)}"),
            "__init__.py:3 node-outputs",
        ),
        (
            &node("def run(self, y): pass"),
            "__init__.py:3 node-parameters!",
        ),
        (
            &node(&inputs("required", "('INT',)")),
            "code/classes.py:7 node-parameters!",
        ),
        (
            &node(&inputs("optional", "('MASK',)")),
            "code/classes.py:7 node-parameters",
        ),
        (
            &node(&inputs("hidden", "'UNIQUE_ID'")),
            "code/classes.py:7 node-parameters!",
        ),
        (&node(&inputs("hidden", "('OWN',)")), ""),
        (
            &node(&format!(
                "{}\ndef run(self, x): pass",
                inputs("optional", "('MASK',)")
            )),
            "__init__.py:4 node-parameters",
        ),
        (
            &node(&format!(
                "{}\ndef run(self, **all): pass",
                inputs("required", "('INT',)")
            )),
            "",
        ),
        (
            "from comfy_api.latest import io\nclass N(io.ComfyNode):\n @classmethod\n def define_schema(c): return io.Schema('N', inputs=[io.Int.Input('x')], outputs=[io.Int.Output()])\n @classmethod\n def execute(c, y=1):\n  return io.NodeOutput(1, 2)\nNODE_CLASS_MAPPINGS['N'] = N",
            "__init__.py:7 node-parameters!, __init__.py:8 node-outputs",
        ),
    ]);
}

#[test]
fn the_project_files_are_sound() {
    lints(&[
        (
            "--- requirements.txt\n# pins\ntorch==2.1.0\nNumPy<2\npillow>=9\nrembg==2.0\n-r more.txt\ngit+https://example.com/a/b.git",
            "requirements.txt:2 core-pin, requirements.txt:3 core-pin",
        ),
        (
            "--- requirements.txt\nrembg = 2",
            "requirements.txt:1 requirement-syntax!",
        ),
        (
            "--- pyproject.toml\n[project]\nname = 'demo'\nversion = '1.0.0'",
            "pyproject.toml:1 registry-metadata",
        ),
        (
            "--- pyproject.toml\n[project]\nname = demo",
            "pyproject.toml:2 project-file!",
        ),
    ]);
}

#[test]
fn cuda_packages_are_not_imported_at_load() {
    let pack = |code: &str| {
        format!(
            "from .code import gpu\n--- code/comfy-env.toml\n[cuda]\npackages = ['torch', 'fast-attn']\n--- code/gpu.py\n{code}"
        )
    };
    lints(&[
        (
            &pack("import torch, fast_attn"),
            "code/gpu.py:1 accel-import!",
        ),
        (
            &pack("try:\n import fast_attn\nexcept ImportError: pass"),
            "code/gpu.py:2 accel-import",
        ),
        (
            &pack("import torch\ndef f():\n import fast_attn\n torch.cuda.synchronize()"),
            "code/gpu.py:4 accel-undeclared",
        ),
        (&pack(""), "code/comfy-env.toml:2 accel-guessed-name"),
    ]);
}

#[test]
fn policy_comes_from_the_config_and_from_comments() {
    let config = |list: &str| {
        format!("A.cuda()\n--- comfy-test.toml\n[test.lint]\n{list} = ['hardcoded-cuda']")
    };
    lints(&[
        (&config("allow"), ""),
        (&config("deny"), "__init__.py:2 hardcoded-cuda!"),
        (
            "A.cuda()  # comfy-test: allow raw-layer, hardcoded-cuda\nA.cuda()  # comfy-test: allow raw-layer",
            "__init__.py:3 hardcoded-cuda",
        ),
        (
            "from .vendor import x\nfrom .model import y\n--- vendor/x.py\nint.cuda()\n--- model/LICENSE\n--- model/y.py\nint.cuda()",
            "",
        ),
        (
            "from .vendor import x\n--- vendor/x.py\nx x",
            "vendor/x.py:1 python-syntax!",
        ),
    ]);
}

#[test]
fn uses_of_comfyui_are_checked_against_the_one_under_test() {
    let comfyui = Folder::with(
        "--- comfy/utils.py\nfrom comfy.base import LIMIT\ndef upscale(a, b, c, mask=None): pass\nclass Bar:\n def update(self, n): pass\n--- comfy/base.py\nLIMIT = 1",
    );
    let cases = [
        (
            "import comfy.utils\nfrom comfy.utils import LIMIT, Bar\ncomfy.utils.upscale.__name__",
            "",
        ),
        (
            "from comfy.utils import gone",
            "__init__.py:2 comfy-missing-name!",
        ),
        ("import comfy.ldm.wan", "__init__.py:2 comfy-missing-name!"),
        (
            &node("def run(self):\n import comfy.utils as u\n u.gone()"),
            "__init__.py:5 comfy-missing-name!",
        ),
        (
            "def helper():\n from comfy.utils import gone",
            "__init__.py:3 comfy-missing-name",
        ),
        (
            "try:\n from comfy.utils import gone\nexcept ImportError: pass",
            "__init__.py:3 comfy-missing-name",
        ),
        (
            "import comfy.utils\nif hasattr(comfy.utils, 'new'): comfy.utils.new()",
            "",
        ),
        ("def f(comfy): comfy.gone", ""),
        (
            "try:\n from .code.new import N\n NODE_CLASS_MAPPINGS['N'] = N\nexcept ImportError: pass\n--- code/new.py\nimport comfy.new\nfrom .classes import Node\nclass N(Node):\n def run(self): import comfy.newer",
            "code/new.py:1 comfy-missing-name, code/new.py:4 comfy-missing-name",
        ),
        (
            "import comfy.utils\norig_f = comfy.utils.upscale\ndef f(a, b): pass\ncomfy.utils.upscale = f",
            "__init__.py:5 comfy-patch-signature!",
        ),
        (
            "import comfy.utils\ndef f(a, b, c): pass\ncomfy.utils.upscale = f",
            "__init__.py:4 comfy-patch-signature",
        ),
        (
            "import comfy.utils\ndef f(a, *more, **named): pass\ncomfy.utils.upscale = f",
            "",
        ),
        (
            "from comfy.utils import Bar\nBar.update = lambda self: 1",
            "__init__.py:3 comfy-patch-signature!",
        ),
    ];
    for (files, wanted) in cases {
        let folder = Folder::with(files);
        let found: Vec<_> = folder
            .pack()
            .check_internals(&comfyui.path())
            .iter()
            .map(brief)
            .collect();
        assert_eq!(found.join(", "), wanted, "{files}");
        assert!(
            !folder.lint().concat().contains("comfy-"),
            "lint must not depend on a ComfyUI"
        );
    }
}
