#!/usr/bin/env python3
"""Compare our output with git-tpl 0.16's, byte for byte, on generated templates.

Two sets: every filter, test and operator on every kind of value; and random whole
templates. What the peer refuses is not a valid template, and is only counted.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from make_template import commit

Tree = dict[str, str]

MANIFEST = """\
name = "generated"
[data.d]
source = "data/d.yaml"
[questions.text]
type = "string"
default = "my_pkg o'neil-ÿß X"
[questions.on]
type = "boolean"
default = {on}
[questions.gated]
type = "string"
default = "g"
when = "{{{{ on }}}}"
[questions.number]
type = "integer"
default = {number}
[questions.picks]
type = "multi_choice"
choices_from = "data.d.words"
default = ["b", "A"]
[computed]
table = {{ z = 1, a = [true, 2.5] }}
"""
DATA = """\
words: [b, A, "it's", 'q"']
rows: [{n: b, k: 2}, {n: A, k: 1}, {n: a, k: 2}]
odd: {z: ~, y: no, x: 0755, w: 1e3, v: 0x1F, u: 2020-01-02, t: 0o17, s: "<é>\\n"}
"""
VALUES = [
    *"text on number picks table data.d.rows data.d.odd none 2.5 -7 1e17".split(),
    *["''", "'a\\n\\nB\\n'", "'12'", "[]", "(1, 'a')", "{'z': 1, 'a': [none]}"],
    *["range(3)", "(table | items)", "dict(z=1, a=2)", "(0 if false)", "[3, 1.0, 1]"],
]
FILTERS = """abs attr('z') batch(2) bool capitalize chain([1]) count d('x',true)
dictsort e first float format(1) groupby('k') indent(2) int items join('-') last length
lines list lower map('string') map(attribute='n') max min pprint reject replace('a','b')
rejectattr('k','odd') reverse round round(1) safe select selectattr('k','eq',2) slice(2)
slugify sort sort(reverse=true) sort(attribute='k,n') split string sum title trim unique
upper zip([1,2])""".split()
TESTS = """boolean defined divisibleby(2) endingwith('X') even false float in([1])
integer iterable lower mapping none number odd safe sequence string true
upper""".split()
OPERATIONS = [
    "{{ @ }}",
    "{% for x in @ %}{{ loop.index }}{{ x }},{% else %}empty{% endfor %}",
    *(f"{{{{ @ | {name} }}}}" for name in FILTERS),
    *(f"{{{{ @ is {name} }}}}" for name in TESTS),
    *(f"{{{{ @ {rest} }}}}" for rest in ["~ 1", "+ [1]", "* 2", "// -2", "% -2"]),
    *(f"{{{{ @ {rest} }}}}" for rest in ["/ 2", "** 2", "== [1, 'a']", "< 2"]),
    *(f"{{{{ (@){rest} }}}}" for rest in ["[0]", "[-1]", "[1:]", "[::-1]", ".z"]),
    "{{ '%s|%s' | format(@, 1) }}{{ [@] }}{{ {'k': @} }}{{ 'a' in @ }}",
]
WORDS = [
    "text | title",
    "text | slugify",
    "picks | join('_')",
    "number * 3 % 4",
    "gated | default('none')",
    "'yes' if on else 'no'",
    "template.name",
]
CONDITIONS = ["on", "not on", "gated", "number > 2", "'A' in picks", "on and number"]
TEXTS = ["plain\n", "  crlf\r\n", "é { } ", "\n\n", "{# note #}", "\t"]
FORMS = [
    "{%~ if ? ~%}A{%~ elif ? %}B{% else ~%}A{%~ endif ~%}",
    "{%~ for row in data.d.rows if row.k > 1 ~%}{{ row }}A{%~ endfor ~%}",
    "{% for key, value in table | items %}{{ key }}={{ value }}A{% endfor %}",
    "{% set text = ! %}{{~ text ~}}A",
    "{% set kept %}A{% endset %}{{ kept | indent(2) }}",
    "{% filter upper %}A{% endfilter %}B",
    "{% with number = 9 %}A{% endwith %}",
    "{%~ raw ~%} {{ ${{ x }} {% endraw ~%}",
    "{% import 'parts/m.jinja' as m %}{{ m.wrap(!) }}A",
    "{% include 'parts/page.html.jinja' ~%}A",
    "{% set n = namespace(c=0) %}{% for p in picks %}{% set n.c = n.c + 1 %}"
    "{% endfor %}{{ n.c }}",
    "A{{~ ! ~}}B",
]
PARTS = {
    "parts/m.jinja": "{% macro wrap(x, end=']') %}[{{ x }}{{ end }}{% endmacro %}\n",
    "parts/page.html.jinja": "<p>{{ text }} {{ picks }} {{ data.d.odd.s | safe }}\n",
}
FOLDERS = ["", "src/", "{{ ! }}/", "{% if ? %}opt{% endif %}/", "{{ 'a/b' if ? }}/"]


def fill(rng: random.Random, form: str, depth: int) -> str:
    """Replace each mark of a form: a body, a condition, a word or a `-`."""
    result = ""
    for index, mark in enumerate(form):
        if mark in "AB" and form[index - 1 : index] != "'":
            inner = rng.choice(FORMS if depth and rng.random() < 0.6 else TEXTS)
            result += fill(rng, inner, depth - 1)
        elif mark == "~":
            result += rng.choice(["", "", "-"])
        else:
            result += rng.choice({"?": CONDITIONS, "!": WORDS}.get(mark, [mark]))
    return result


def random_template(seed: int) -> Tree:
    rng = random.Random(seed)
    on = json.dumps(rng.random() < 0.5)
    manifest = MANIFEST.format(on=on, number=rng.randint(-3, 9))
    manifest += f"typed = {json.dumps('{{ ' + rng.choice(VALUES) + ' }}')}\n"
    tree = {"template.toml": manifest, "data/d.yaml": DATA, **PARTS}
    tree["template/typed.jinja"] = "{{ typed }} {{ [typed] }}"
    for number in range(8):
        folder = fill(rng, rng.choice(FOLDERS), 0).replace("'a/b'", "'a'")
        suffix = rng.choice([".jinja", ".html.jinja", ".jinja", ".txt"])
        tree[f"template/{folder}f{number}{suffix}"] = "{{ 1 }}" + fill(rng, "ABA", 3)
    return tree


def matrix() -> Iterator[tuple[str, Tree]]:
    base = {"template.toml": MANIFEST.format(on="true", number=7), "data/d.yaml": DATA}
    for operation in OPERATIONS:
        for value in VALUES:
            body = operation.replace("@", value)
            yield body, {**base, "template/out.jinja": body}


def rendered(binary: Path, folder: Path, output: str) -> dict[str, bytes] | None:
    command = [str(binary), "render", "t", "-o", output, "--defaults", "--dirty", "-q"]
    if subprocess.run(command, cwd=folder, capture_output=True, check=False).returncode:
        return None
    top = folder / output
    files = (path for path in top.rglob("*") if path.is_file())
    return {str(path.relative_to(top)): path.read_bytes() for path in files}


def compare(binaries: list[Path], empty: Path, job: tuple[str, Tree]) -> str:
    name, tree = job
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for path, text in {**tree, ".git": f"gitdir: {empty}/.git"}.items():
            (folder / "t" / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / "t" / path).write_bytes(text.encode())
        theirs = rendered(binaries[0], folder, "theirs")
        if theirs is None:
            return "refused by the peer"
        ours = rendered(binaries[1], folder, "ours")
    if ours == theirs:
        return "identical"
    path = next(
        p for p in [*theirs, *(ours or {})] if theirs.get(p) != (ours or {}).get(p)
    )
    print(f"{name}\n  peer: {theirs.get(path)!r}\n  ours: {ours and ours.get(path)!r}")
    return "different"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ours", type=Path)
    parser.add_argument("peer", type=Path)
    parser.add_argument("--templates", type=int, default=500)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    seeds = range(args.seed, args.seed + args.templates)
    wholes = ((f"seed {seed}", random_template(seed)) for seed in seeds)
    different = 0
    with (
        tempfile.TemporaryDirectory() as scratch,
        ThreadPoolExecutor(os.cpu_count()) as pool,
    ):
        # The peer renders only repositories, so all templates share this one's history.
        (Path(scratch) / "file").touch()
        commit(Path(scratch))
        run = partial(
            compare, [args.peer.resolve(), args.ours.resolve()], Path(scratch)
        )
        for title, jobs in (("Operations", matrix()), ("Whole templates", wholes)):
            counts = Counter(pool.map(run, jobs))
            print(f"{title}: {dict(counts)}")
            different += counts["different"] or not counts["identical"]
    sys.exit(bool(different))


if __name__ == "__main__":
    main()
