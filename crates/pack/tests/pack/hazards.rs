//! The `warnings` and `hazards` rules.

use crate::lints;

#[test]
fn layout_and_baggage() {
    let long = "x = 1\n".repeat(101);
    lints(&[
        ("--- helpers.py\n--- install.py", "helpers.py:1 layout"),
        (
            "--- models/a.safetensors\n--- cache/b.pt\n--- .gitignore\ncache/",
            "models/a.safetensors:1 weights",
        ),
        (
            "'''See /home/ada.'''\nP = '/home/ada/x'\nQ = r'C:\\models'\nU = 'x://y'",
            "__init__.py:3 abs-paths, __init__.py:4 abs-paths",
        ),
        (
            &format!("--- code/a.py\n{long}\n--- code/b.py\n{long}"),
            "code/b.py:1 duplicates",
        ),
    ]);
}

#[test]
fn devices_and_memory() {
    lints(&[
        (
            "import torch\ndef f():\n d = 'cuda' if torch.cuda.is_available() else 'cpu'\n torch.cuda.memory_allocated(d)",
            "__init__.py:5 cpu-into-cuda",
        ),
        (
            "import torch\ntorch.cuda.current_device()\nif torch.cuda.is_available(): torch.cuda.current_device()",
            "__init__.py:3 cuda-at-import",
        ),
        ("def f():\n device = 'cuda:0'", "__init__.py:3 cuda-literal"),
        (
            "import torch\ndef f(x): x.to(torch.float16)",
            "__init__.py:3 hardcoded-precision",
        ),
        (
            "import gc\ndef f(xs):\n for x in xs: gc.collect()\n gc.collect()",
            "__init__.py:4 cache-clear-in-loop",
        ),
        (
            "def f(M, d): M.from_pretrained('x').to(d)",
            "__init__.py:2 unmanaged-model",
        ),
    ]);
}

#[test]
fn the_shared_process_and_environment() {
    let latent = |body: &str| {
        format!(
            "class N(Node):\n INPUT_TYPES = classmethod(lambda c: {{'required': {{'x': ('LATENT',)}}}})\n def run(self, x):\n  {body}\nNODE_CLASS_MAPPINGS['N'] = N"
        )
    };
    lints(&[
        (&latent("x['samples'] = 1"), "__init__.py:5 input-mutation"),
        (&latent("x = x.copy(); x['samples'] = 1"), ""),
        (
            "--- requirements.txt\nopencv-python\nopencv-python-headless",
            "requirements.txt:2 dist-conflict",
        ),
        (
            "import cv2\ndef f(): cv2.ximgproc.x()\n--- requirements.txt\nopencv-python",
            "__init__.py:3 cv2-contrib",
        ),
        (
            "import subprocess\ndef f(): subprocess.run(['pip', 'install', 'x'])",
            "__init__.py:3 bare-pip",
        ),
        (
            "import requests\nrequests.get('https://example.com')",
            "__init__.py:3 import-network",
        ),
        ("import logging\nlogging.warning('run pip install x')", ""),
        (
            "import comfy.utils\ncomfy.utils.f = print\nold_g = comfy.utils.g\ncomfy.utils.g = print",
            "__init__.py:3 unrestored-patch",
        ),
        (
            "try:\n NODE_CLASS_MAPPINGS['B'] = B\nexcept Exception: pass",
            "__init__.py:4 swallowed-registration",
        ),
        (
            "import logging, os\nlogging.basicConfig()\nos.environ['X'] = '1'",
            "__init__.py:3 import-global-mutation, __init__.py:4 import-global-mutation",
        ),
        (
            "from tqdm import tqdm\nclass N(Node):\n def run(self):\n  for _ in tqdm([]): pass\nNODE_CLASS_MAPPINGS['N'] = N",
            "__init__.py:5 uncancellable-loop",
        ),
        (
            "import comfy.utils\ndef f(xs):\n bar = comfy.utils.ProgressBar(1)\n for x in xs: bar.update(1)",
            "",
        ),
    ]);
}
