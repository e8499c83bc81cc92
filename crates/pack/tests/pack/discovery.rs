//! The idioms by which packs register nodes.

use crate::Folder;

/// Sorted ids: `(id)` is not counted, `id?` is counted on an assumption, `...` is a gap.
fn found(files: &str) -> String {
    let folder = Folder::with(files);
    let pack = folder.pack();
    let nodes = pack.nodes();
    let mut ids: Vec<_> = (nodes.nodes.iter())
        .map(|node| match (node.registered, &node.condition) {
            (true, None) => node.id.clone(),
            (true, Some(_)) => format!("{}?", node.id),
            (false, _) => format!("({})", node.id),
        })
        .collect();
    ids.sort();
    ids.extend(nodes.gaps.first().map(|_| "...".to_owned()));
    assert_eq!(
        nodes.is_exact(),
        !ids.concat().contains(['?', '(']) && nodes.gaps.is_empty()
    );
    ids.join(" ")
}

#[track_caller]
fn finds(cases: &[(&str, &str)]) {
    let differs = |(files, wanted): &(&str, &str)| {
        let found = found(&files.replace("TABLE", "NODE_CLASS_MAPPINGS"));
        (found != *wanted).then(|| format!("{files}\n  wanted: {wanted}\n   found: {found}\n"))
    };
    let failures: Vec<_> = cases.iter().filter_map(differs).collect();
    assert!(failures.is_empty(), "\n{}", failures.join("\n"));
}

#[test]
fn tables_are_followed_through_imports_and_merges() {
    finds(&[
        (
            "try:\n from .x import TABLE\nexcept ImportError:\n from x import TABLE\n--- x.py\nTABLE = {'X': 1}",
            "X",
        ),
        (
            "from . import x\nfrom .y import MORE as m\nTABLE.update(x.TABLE)\nTABLE = {**TABLE, **m}\n--- x.py\nTABLE = {'X': 1}\n--- y.py\nMORE = dict(Y=1)",
            "A X Y",
        ),
        (
            "TABLE |= {'B': B}\nTABLE = TABLE | dict([('C', B)])\ndel TABLE['A']",
            "B C",
        ),
        ("from .x import *\n--- x.py\nTABLE = {'X': 1}", "X"),
        (
            "from .x import *\n--- x.py\n__all__ = []\nTABLE = {'X': 1}",
            "A",
        ),
        ("--- dead.py\nTABLE = {'Dead': 1}", "A"),
        ("if __name__ == '__main__':\n TABLE['B'] = B", "A"),
        ("import nodes\nnodes.TABLE['B'] = B", "A B"),
        ("TABLE = dict.fromkeys(sum([['X'], ['Y']], []), A)", "X Y"),
        (
            "--- __init__.py\ndef __getattr__(name):\n if name == 'TABLE': return {'X': 1}\n raise AttributeError(name)",
            "X",
        ),
    ]);
}

#[test]
fn ids_are_computed() {
    finds(&[
        (
            "from .x import X\nTABLE = {X.NAME: X}\n--- x.py\ndef name(n): return '{} (demo)'.format(n).replace('(demo)', 'd')\nclass X:\n NAME = name('X')",
            "X d",
        ),
        ("TABLE = {c.__name__: c for c in [A, B]}", "A B"),
        (
            "def split(t):\n a = {}\n for k, v in t.items(): a[k] = v['class']\n return a, {}\nTABLE, _ = split({'K': {'class': A}})",
            "K",
        ),
        (
            "for n in range(2):\n TABLE[f'N{n + 1:02d}'] = type('N%d' % n, (Node,), {})",
            "A N01 N02",
        ),
        (
            "import re\nTABLE = {re.sub(r'(?<!^)([A-Z])', r'_\\1', 'MyNode').lower(): A}",
            "my_node",
        ),
        (
            "import json, pathlib\nfor n in json.loads((pathlib.Path(__file__).parent / 'n.json').read_text()): TABLE[n] = A\n--- n.json\n[\"J\"]",
            "A J",
        ),
        (
            "def ids():\n yield 'X'\n yield from ['Y']\nTABLE = dict(zip(ids(), [A, B]))",
            "X Y",
        ),
        (
            "import enum\nclass Id(enum.Enum):\n X = 'x'\nTABLE = {Id.X.value: A, Id.X.name: B}",
            "X x",
        ),
        (
            "import enum\nclass Id(str, enum.Enum):\n X = 'x'\n Y = 'y'\nTABLE = {member.value: A for member in Id}",
            "x y",
        ),
    ]);
}

#[test]
fn classes_collect_themselves() {
    finds(&[
        (
            "def node(id):\n def add(c):\n  TABLE[id] = c\n  return c\n return add\n@node('X')\nclass X(Node): pass",
            "A X",
        ),
        (
            "made = []\nfor n in 'XY':\n class C(Node): pass\n C.__name__ = f'To{n}'\n made.append(C)\nTABLE = {c.__name__: c for c in made}",
            "ToX ToY",
        ),
        (
            "class Base(Node):\n def __init_subclass__(cls, **k):\n  super().__init_subclass__(**k)\n  TABLE[cls.__name__] = cls\nclass X(Base): pass",
            "A X",
        ),
        (
            "class Meta(type):\n def __new__(m, name, bases, d):\n  c = super().__new__(m, name, bases, d)\n  if bases: TABLE[name] = c\n  return c\nclass Base(metaclass=Meta): pass\nclass X(Base): pass",
            "A X",
        ),
        (
            "TABLE = {c.__name__: c for c in Node.__subclasses__()}",
            "A B",
        ),
        (
            "import abc, inspect\nclass Base(abc.ABC):\n @abc.abstractmethod\n def run(self): pass\nclass X(Base):\n def run(self): pass\nTABLE = {c.__name__: c for c in (Base, X) if not inspect.isabstract(c)}",
            "X",
        ),
        (
            "import os\nTABLE = {n: c for n, c in globals().items() if isinstance(c, type) and issubclass(c, Node) and c is not Node}",
            "A B",
        ),
        (
            "import inspect\nfrom . import x\nTABLE = {n: c for n, c in inspect.getmembers(x, inspect.isclass) if hasattr(c, 'INPUT_TYPES')}\n--- x.py\nimport torch\nfrom PIL import Image\nfrom .code.classes import B\nSCALE = 0.5\nclass Helper: pass",
            "B",
        ),
        (
            "from . import x\nfor n in dir(x):\n c = getattr(x, n)\n if hasattr(c, 'NODE_ID'): TABLE[c.NODE_ID] = c\n--- x.py\nimport numpy as np\nimport logging\nlog = logging.getLogger()\nclass X:\n NODE_ID = 'X'",
            "A X",
        ),
    ]);
}

#[test]
fn modules_are_loaded_by_name_and_by_listing() {
    let modules =
        "\n--- py/x.py\nTABLE = {'X': 1}\n--- py/y.py\nTABLE = {'Y': 1}\n--- py/notes.txt";
    let loaders = [
        "import importlib\nfor n in ['x', 'y']:\n TABLE.update(importlib.import_module('.py.' + n, __name__).TABLE)",
        "import importlib, os\nfor f in sorted(os.listdir(os.path.join(os.path.dirname(__file__), 'py'))):\n if not f.endswith('.py'): continue\n TABLE.update(importlib.import_module(f'.py.{f[:-3]}', package=__package__).TABLE)",
        "import glob, os, importlib.util as u\nfor f in glob.glob(os.path.dirname(__file__) + '/py/*.py'):\n s = u.spec_from_file_location(f, f)\n m = u.module_from_spec(s)\n s.loader.exec_module(m)\n TABLE.update(getattr(m, 'TABLE', {}))",
        "import pkgutil, importlib\nfrom . import py\nfor _, n, _ in pkgutil.iter_modules(py.__path__):\n TABLE.update(importlib.import_module(f'{py.__name__}.{n}').TABLE)",
        "import pkgutil, importlib\nfrom . import py\nfor m in pkgutil.iter_modules(py.__path__):\n if not m.ispkg: TABLE.update(importlib.import_module(f'{py.__name__}.{m.name}').TABLE)",
        "import sys\nfrom pathlib import Path\nhere = Path(__file__).parent / 'py'\nsys.path.insert(0, str(here))\nfor f in here.glob('*.py'):\n TABLE.update(__import__(f.stem).TABLE)",
        "import os, importlib\nfor root, dirs, files in os.walk(os.path.dirname(__file__)):\n dirs[:] = [d for d in dirs if d != 'code']\n for f in files:\n  if f.endswith('.py') and root.endswith('py'): TABLE.update(importlib.import_module('.py.' + f[:-3], __name__).TABLE)",
    ];
    finds(&[(
        "import os\nfor root, dirs, files in os.walk(os.path.dirname(__file__) + '/py'):\n dirs[:] = [d for d in dirs if d != 'old']\n for f in files: TABLE[f] = A\n--- py/new/x\n--- py/old/deep/y",
        "A x",
    )]);
    let cases: Vec<_> = loaders
        .iter()
        .map(|loader| format!("{loader}{modules}"))
        .collect();
    finds(
        &cases
            .iter()
            .map(|case| (case.as_str(), "A X Y"))
            .collect::<Vec<_>>(),
    );
}

#[test]
fn comfy_env_takes_the_tables_under_nodes() {
    let entry = "from comfy_env import register_nodes\nTABLE, NAMES = register_nodes()";
    let inner = "\n--- nodes/one/__init__.py\nTABLE = {'One': 1}\n--- nodes/_off/__init__.py\nTABLE = {'Off': 1}";
    finds(&[
        (
            &format!("{entry}\n--- nodes/__init__.py\nTABLE = {{'Top': 1}}{inner}"),
            "Top",
        ),
        (&format!("{entry}\n--- nodes/__init__.py{inner}"), "One"),
    ]);
}

#[test]
fn version_3_registers_what_the_extension_lists() {
    let classes = "\n--- v3.py
from comfy_api.latest import io, ComfyExtension
class Base(io.ComfyNode):
    @classmethod
    def define_schema(cls): return io.Schema(node_id='demo.' + cls.__name__)
class X(Base): pass
class Y(Base): pass
class Unlisted(Base): pass
class Extension(ComfyExtension):
    async def get_node_list(self):
        listed = [X]
        listed.append(Y)
        return listed
async def comfy_entrypoint(): return Extension()";
    finds(&[
        (
            &format!("--- __init__.py\nfrom .v3 import comfy_entrypoint{classes}"),
            "demo.X demo.Y",
        ),
        (
            &format!(
                "--- __init__.py\nfrom .v3 import *\ndef comfy_entrypoint():\n class E(ComfyExtension):\n  async def get_node_list(self): return [*[Y]]\n return E(){classes}"
            ),
            "demo.Y",
        ),
        (
            &format!(
                "from .v3 import X\nTABLE = {{X.GET_SCHEMA().node_id: X, 'Other': X}}{classes}"
            ),
            "Other demo.X",
        ),
        // With both, ComfyUI takes the table.
        (&format!("from .v3 import comfy_entrypoint{classes}"), "A"),
    ]);
}

#[test]
fn what_depends_on_the_machine_is_never_called_exact() {
    finds(&[
        (
            "import torch\nif torch.cuda.is_available():\n TABLE['B'] = B",
            "(B) A",
        ),
        (
            "import torch\nif torch.cuda.is_available():\n TABLE['B'] = B\nelse:\n TABLE['B'] = A",
            "A B",
        ),
        (
            "import torch\nif torch.x():\n TABLE = {'A': A, 'B': B}\nelse:\n TABLE = {'A': A, 'C': B}",
            "(B) (C) A",
        ),
        (
            "import torch\ndef add():\n if torch.x(): return\n TABLE['B'] = B\nadd()\nTABLE['C'] = B",
            "(B) A C",
        ),
        (
            "import torch\nfor n in 'BC':\n if n == 'B' and torch.x(): continue\n TABLE[n] = B",
            "(B) A C",
        ),
        (
            "import torch\nfor n in 'BC':\n TABLE[n] = B\n if torch.x(): break",
            "(C) A B",
        ),
        (
            "import torch\nif torch.x(): raise RuntimeError\nTABLE['B'] = B",
            "A B",
        ),
        (
            "import os\nif os.environ.get('MORE'):\n TABLE['B'] = B",
            "(B) A",
        ),
        (
            "import os\nif not os.getenv('LESS'):\n TABLE['B'] = B",
            "A B?",
        ),
        (
            "try:\n import triton\n HAS = True\nexcept ImportError:\n HAS = False\nif HAS: TABLE['B'] = B",
            "A B?",
        ),
        (
            "try:\n import triton\nexcept ImportError:\n triton = None\nif triton: TABLE['B'] = B\n--- requirements.txt\ntriton",
            "A B",
        ),
        (
            "try:\n from . import x\n TABLE['B'] = B\nexcept Exception: pass\n--- x.py\nimport torch\nif not torch.cuda.is_available(): raise ImportError",
            "A B?",
        ),
        (
            "try:\n from .absent import C\n TABLE['C'] = C\nexcept ImportError: pass",
            "A",
        ),
        (
            "import sys\nif sys.version_info >= (3, 9): TABLE['B'] = B",
            "A B",
        ),
        (
            "import plugins\nfor n in plugins.names():\n TABLE[n] = B",
            "A ...",
        ),
        ("import plugins\nTABLE = plugins.load()", "..."),
        ("--- __init__.py\nfrom plugins import *", "..."),
        (
            "import sys\nif 'pytest' not in sys.modules: TABLE['B'] = B",
            "A B",
        ),
        (
            "try:\n import comfy.ldm.future\n TABLE['B'] = B\nexcept ImportError: pass",
            "A B?",
        ),
        (
            "try:\n import comfy.ldm.flux.model\n TABLE['B'] = B\nexcept ImportError: pass",
            "A B",
        ),
        ("import plugins\nTABLE = {}\nplugins.fill(TABLE)", "..."),
        ("exec(\"TABLE['B'] = B\")", "A ..."),
        (
            "def forever(): forever()\nforever()\nTABLE['B'] = B",
            "A B ...",
        ),
        ("while True: pass\nTABLE['B'] = B", "A B ..."),
    ]);
}

#[test]
fn ordinary_python_under_a_guarded_import_hides_no_node() {
    let guarded = |code: &str| {
        format!(
            "try:\n from .x import TABLE\nexcept ImportError: pass\n--- x.py\nclass X:\n{code}\nTABLE = {{'X': X}}"
        )
    };
    finds(&[
        (&guarded(" 'Doc'\n DESCRIPTION = __doc__"), "X"),
        (
            &guarded(" @property\n def a(self): pass\n @a.setter\n def a(self, a): pass"),
            "X",
        ),
        (&guarded(" a = unbound"), "X ..."),
    ]);
}

#[test]
fn ids_follow_the_order_and_identity_that_python_keeps() {
    finds(&[
        (
            "t = dict.fromkeys('abc')\ndel t['a']\nTABLE = {f'{k}{i}': A for i, k in enumerate(t)}",
            "b0 c1",
        ),
        (
            "l = ['c', 'b']\nl.sort()\nl.insert(0, 'z')\nl.reverse()\nTABLE = {''.join(l): A}",
            "cbz",
        ),
        (
            "TABLE = {sorted(['bb', 'a', 'ccc'], key=len, reverse=True)[0]: A}",
            "ccc",
        ),
        (
            "l = list('aba')\nl.remove('a')\nTABLE = {l.pop(0) + l.pop(): A}",
            "ba",
        ),
        (
            "s = t = {'a'}\nt |= {'b'}\ns.update({'c'}, {'d'})\nTABLE = dict.fromkeys(s, A)",
            "a b c d",
        ),
        ("i = iter('ab')\nnext(i)\nTABLE = dict.fromkeys(i, A)", "b"),
        (
            "TABLE = {str(i).zfill(2): A for i in range(5, 0, -2)}",
            "01 03 05",
        ),
        (
            "import copy\nt = {'t': TABLE}\ncopy.deepcopy(t)['t']['B'] = B",
            "A",
        ),
        (
            "import itertools\nTABLE = {a + b: A for a, b in itertools.product('ab', 'c')}",
            "ac bc",
        ),
        (
            "import re\nTABLE[re.match(r'n_(\\w+)', 'n_b.py').group(1)] = B",
            "A b",
        ),
        (
            "import fnmatch\nTABLE = dict.fromkeys(fnmatch.filter(['a.py', 'b'], '*.py'), A)",
            "a.py",
        ),
        (
            "for l in open(__file__[:-11] + 'ids'): TABLE[l.strip()] = B\n--- ids\nx\ny",
            "A x y",
        ),
        (
            "try:\n assert not TABLE\n TABLE['B'] = B\nexcept AssertionError: pass",
            "A",
        ),
    ]);
}

#[test]
fn registries_are_followed_however_they_are_shared() {
    finds(&[
        (
            "import functools\ndef add(c, p): TABLE[p + c.__name__] = c\n@functools.partial(add, p='p')\nclass C(Node): pass",
            "A pC",
        ),
        (
            "import functools\n@functools.lru_cache(maxsize=1)\ndef t(): return {}\nt()['B'] = B\nTABLE = t()",
            "B",
        ),
        (
            "import functools\nTABLE = functools.reduce(lambda a, b: a | b, [TABLE, {'B': B}])",
            "A B",
        ),
        (
            "class One(type):\n made = {}\n def __call__(c):\n  if c not in c.made: c.made[c] = super().__call__()\n  return c.made[c]\nclass R(metaclass=One):\n def __init__(self): self.t = {}\nR().t['B'] = B\nTABLE = R().t",
            "B",
        ),
        (
            "from dataclasses import *\n@dataclass\nclass R:\n id: str\n@dataclass\nclass S(R):\n t: dict = field(default_factory=dict)\n def __post_init__(self): self.t[self.id] = B\nS('X')\nTABLE = S('Y').t",
            "Y",
        ),
        (
            "class R:\n def __enter__(self): return TABLE\nwith R() as t: t['B'] = B",
            "A B",
        ),
    ]);
}

#[test]
fn what_code_out_of_sight_may_register_is_not_exact() {
    finds(&[
        ("import plugins\nplugins.fill(TABLE)", "A ..."),
        ("import plugins\nplugins.register(B)", "A ..."),
        ("import plugins\nplugins.describe(A)", "A"),
        (
            "import logging\nlogging.getLogger('x').info('%s', TABLE)",
            "A",
        ),
        (
            "import sys\nsys._getframe().f_globals['TABLE']['B'] = B",
            "A ...",
        ),
        (
            "import threading\ndef go(): TABLE['B'] = B\nthreading.Thread(target=go).start()",
            "(B) A",
        ),
        (
            "import torch\ndef go(): TABLE['B'] = B\ntorch.ready() and go()",
            "(B) A",
        ),
        (
            "import torch\ndef go(): TABLE['B'] = B\n(go if torch.ready() else print)()",
            "A ...",
        ),
        (
            "import plugins\n__import__(plugins.name())\n--- x.py\nclass X:\n def INPUT_TYPES(): pass",
            "A ...",
        ),
        ("import plugins\n__import__(plugins.name())", "A"),
        ("eval('TABLE.update(B=B)')", "A ..."),
        (
            "q = ['a']\nfor k in q:\n if k == 'a': q.append('b')\n TABLE[k] = B",
            "A a ...",
        ),
        (
            "try:\n import triton\n TABLE['B'] = B\nexcept ImportError: pass\n--- pyproject.toml\n[project.optional-dependencies]\nfast = ['triton']",
            "A B?",
        ),
    ]);
}

#[test]
fn settings_that_the_pack_writes_on_first_start_are_its_defaults() {
    let read = "if json.load(open(path))['on']: TABLE['B'] = B\n--- default.json\n{\"on\": true}";
    let start =
        "import json, os, shutil\npath = __file__[:-11] + 'own.json'\nif not os.path.exists(path):";
    finds(&[
        (
            &format!("{start} json.dump({{'on': True}}, open(path, 'w'))\n{read}"),
            "A B?",
        ),
        (
            &format!("{start} shutil.copy(__file__[:-11] + 'default.json', path)\n{read}"),
            "A B?",
        ),
    ]);
}

#[test]
fn a_search_through_modules_passes_over_what_libraries_brought() {
    let module = "--- x.py\nfrom PIL import Image\nfrom collections.abc import Mapping\nfrom comfy_api.latest import io\nclass Lazy(Mapping): pass\nclass X(io.ComfyNode):\n def execute(cls): pass";
    let search = |test: &str| {
        format!(
            "import inspect\nfrom . import x\nTABLE = {{n: c for n, c in inspect.getmembers(x, inspect.isclass) if {test}}}\n{module}"
        )
    };
    finds(&[
        (&search("issubclass(c, x.io.ComfyNode)"), "X"),
        (&search("hasattr(c, 'INPUT_TYPES')"), "X"),
    ]);
}

#[test]
fn an_extension_may_list_classes_that_were_given_a_schema() {
    finds(&[(
        "from types import SimpleNamespace\ndel TABLE\nif not hasattr(B, 'GET_SCHEMA'): B.GET_SCHEMA = lambda: SimpleNamespace(node_id='X')\nclass E:\n async def get_node_list(self): return [B]\ncomfy_entrypoint = E",
        "X",
    )]);
}

#[test]
fn an_unknown_set_says_where_and_why() {
    let folder =
        Folder::with("import plugins\nmore = plugins.load()\nNODE_CLASS_MAPPINGS.update(more)");
    let pack = folder.pack();
    let gap = &pack.nodes().gaps[0];
    assert_eq!(
        (&*gap.file, gap.line, &*gap.reason),
        ("__init__.py", 3, "this value is known only at run time")
    );
}

#[test]
fn web_folders_are_found_however_they_are_named() {
    let spellings = [
        "WEB_DIRECTORY = './page/v2/'",
        "import os\nWEB_DIRECTORY = os.path.join(os.path.dirname(os.path.realpath(__file__)), 'page', 'v2')",
        "version = 'v2'\nWEB_DIRECTORY = f'page/{version}'",
        "import nodes, pathlib\nnodes.EXTENSION_WEB_DIRS['demo'] = str(pathlib.Path(__file__).parent / 'page/v2')",
        "--- pyproject.toml\n[tool.comfy]\nweb = 'page/v2'",
    ];
    for spelling in spellings {
        let folder = Folder::with(&format!("{spelling}\n--- page/v2/a.js"));
        let pack = folder.pack();
        assert_eq!(pack.javascript_report()["web_dir"], "page/v2", "{spelling}");
    }
}
