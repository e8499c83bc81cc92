#!/usr/bin/env python3
"""Measure how many seeded faults `git tpl explore` finds, with no case written.

A mutant drops a comma, a quote or an indent inside a conditional, or misspells a name
there. It counts if it is shown to be a fault without `explore`: under answers that
reach its line, `render` fails or Python's own parsers refuse a file that they accepted
before. It is found if `explore` then has a finding in the mutated file that the
original lacks. Needs Python 3.11; YAML is judged only if PyYAML is installed.
"""

import argparse
import ast
import importlib
import json
import random
import re
import shutil
import subprocess
import sys
import tempfile
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from make_template import Recipe, make
from timing import print_header, print_row

Answers = dict[str, Any]
PARSERS: dict[str, Callable[[str], object]] = {
    ".json": json.loads,
    ".py": ast.parse,
    ".toml": importlib.import_module("tomllib").loads,
    ".xml": ElementTree.fromstring,
}
TAG = re.compile(r"\{%.*?%\}|\{\{.*?\}\}|\{#.*?#\}", re.DOTALL)
BLOCK = re.compile(r"\{%[-+]?\s*(if|endif|raw|endraw)\b")
PRINTED = re.compile(r"\{\{-?\s*(?:cookiecutter\.)?([a-z]\w{2,})")
EDITS = {
    "comma": re.compile(r",(?=\s*$)", re.MULTILINE),
    "quote": re.compile(r"\""),
    "indent": re.compile(r"(?<=\n) +(?=\S)"),
}
MANIFESTS = ("template.toml", "copier.yml", "copier.yaml", "cookiecutter.json")
SAMPLES = 48


@dataclass(frozen=True)
class Mutant:
    kind: str
    path: Path
    start: int
    end: int
    text: str = ""

    def apply(self, source: str) -> str:
        return source[: self.start] + self.text + source[self.end :]


def candidates(path: Path, source: str) -> Iterator[Mutant]:
    """Yield every mutation of what stands inside an `if`."""
    depth, raw, position = 0, False, 0
    for tag in TAG.finditer(source):
        for kind, pattern in EDITS.items() if depth else ():
            for found in pattern.finditer(source, position, tag.start()):
                yield Mutant(kind, path, *found.span())
        position = tag.end()
        word = block.group(1) if (block := BLOCK.match(tag.group())) else ""
        raw = word == "raw" or (raw and word != "endraw")
        if not raw:
            depth += (word == "if") - (word == "endif")
            if depth and (name := PRINTED.match(source, tag.start())):
                yield Mutant("name", path, name.end(1), name.end(1), "z")


def read(path: Path) -> str:
    return path.read_bytes().decode(errors="surrogateescape")


def write(path: Path, text: str) -> None:
    path.write_bytes(text.encode(errors="surrogateescape"))


class Subject:
    """A copy of a template, without its cases."""

    def __init__(self, binary: Path, template: Path, scratch: Path, given: Answers):
        self.binary, self.scratch, self.given = binary, scratch, given
        self.root = scratch / "template"
        skipped = shutil.ignore_patterns(".git")
        shutil.copytree(template, self.root, symlinks=True, ignore=skipped)

    def run(self, *arguments: str | Path) -> Any:
        command = [self.binary, *arguments, "--json", "--offline"]
        ran = subprocess.run(command, capture_output=True, check=False)
        return json.loads(ran.stdout)

    def sample(self, rng: random.Random) -> list[Answers]:
        """Return random answers to the questions that have choices."""
        questions = self.run("questions", self.root)["questions"]
        sets = [dict(self.given) for _ in range(SAMPLES)]
        for question in questions:
            values = [choice["value"] for choice in question.get("choices") or []]
            for answers in sets[1:]:
                if question["type"] == "boolean":
                    answers[question["name"]] = rng.random() < 0.5
                elif question["type"] == "multi_choice" and values:
                    chosen = [value for value in values if rng.random() < 0.5]
                    answers[question["name"]] = chosen
                elif values:
                    answers[question["name"]] = rng.choice(values)
        return sets

    def render(self, answers: Answers) -> dict[Path, str] | None:
        file, output = self.scratch / "answers.json", self.scratch / "output"
        file.write_text(json.dumps({"answers": answers}))
        flags = ["--defaults", "--force", "--skip-hooks", "--answers-from", str(file)]
        if not self.run("render", self.root, "-o", output, *flags)["ok"]:
            return None
        return {path: read(path) for path in output.rglob("*") if path.is_file()}

    def faults(self, answers: Answers) -> set[Path] | None:
        """Return the rendered files that do not parse, or None if nothing renders."""
        if (files := self.render(answers)) is None:
            return None
        return {path for path, text in files.items() if not parses(path, text)}

    def findings(self) -> set[tuple[str, int, str, str]]:
        report = self.run("explore", "--template", self.root, "--tests", "no-cases")
        if not report["ok"]:
            return {(report["error"].get("file", ""), 0, "", "")}
        return {
            (one["path"], one["line"], one["code"], json.dumps(one["answers"]))
            for one in report["findings"]
        }

    def witnesses(
        self, mutants: list[Mutant], sets: list[Answers]
    ) -> dict[Mutant, Answers]:
        """Find answers that reach each mutant, by rendering a mark in its place."""
        sources = {mutant.path: read(mutant.path) for mutant in mutants}
        numbered = sorted(enumerate(mutants), key=lambda pair: -pair[1].start)
        for number, mutant in numbered:
            source, at = read(mutant.path), mutant.start
            if mutant.kind == "name":
                at = source.rindex("{{", 0, at)
            write(mutant.path, f"{source[:at]}MARK{number}KRAM{source[at:]}")
        found: dict[Mutant, Answers] = {}
        for answers in sets:
            for text in (self.render(answers) or {}).values():
                for mark in re.findall(r"MARK(\d+)KRAM", text):
                    found.setdefault(mutants[int(mark)], answers)
        for path, source in sources.items():
            write(path, source)
        return found


def parses(path: Path, text: str) -> bool:
    try:
        PARSERS.get(path.suffix, str)(text)
    except Exception:
        return False
    return True


def choose(root: Path, rng: random.Random) -> list[Mutant]:
    """Return shuffled mutants, in which the kinds take turns."""
    kinds: dict[str, list[Mutant]] = {}
    for path in sorted(root.rglob("*")):
        is_parsed = any(suffix in path.name for suffix in PARSERS)
        is_output = path.name not in MANIFESTS and "hooks" not in path.parts
        if is_output and path.is_file() and not path.is_symlink():
            for mutant in candidates(path, read(path)):
                if is_parsed or mutant.kind == "name":
                    kinds.setdefault(mutant.kind, []).append(mutant)
    ranked = [
        (rank, mutant)
        for mutants in kinds.values()
        for rank, mutant in enumerate(rng.sample(mutants, min(len(mutants), 100)))
    ]
    return [mutant for _, mutant in sorted(ranked, key=lambda pair: pair[0])]


def measure(subject: Subject, count: int, rng: random.Random) -> Counter[str]:
    root = subject.run("questions", subject.root)["template"]["root"]
    mutants = choose(subject.root / root, rng)
    witnesses = subject.witnesses(mutants, subject.sample(rng))
    known, tally = subject.findings(), Counter[str]()
    for mutant in filter(witnesses.__contains__, mutants):
        if tally["mutants"] == count:
            break
        source, before = read(mutant.path), subject.faults(witnesses[mutant])
        write(mutant.path, mutant.apply(source))
        after = subject.faults(witnesses[mutant])
        if before is not None and (after is None or after - before):
            path = mutant.path.relative_to(subject.root).as_posix()
            line = source.count("\n", 0, mutant.start) + 1
            new = [one for one in subject.findings() - known if one[0] == path]
            tally.update(mutants=1, found=bool(new))
            tally.update(placed=any(abs((one[1] or 0) - line) <= 1 for one in new))
            if not new:
                print(f"missed: {mutant.kind} at {path}:{line}", file=sys.stderr)
        write(mutant.path, source)
    return tally


def print_tally(name: str, tally: Counter[str]) -> None:
    total = tally["mutants"]
    shares = [f"{tally[key] / max(total, 1):.0%}" for key in ("found", "placed")]
    print_row(name, str(total), f"{tally['found']} ({shares[0]})", shares[1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ours", type=Path, help="our git-tpl, a release build")
    parser.add_argument("templates", type=Path, nargs="*", help="real templates")
    parser.add_argument("--answers", type=Path, help="a folder of TEMPLATE.json files")
    parser.add_argument("--count", type=int, default=20, help="mutants of a template")
    parser.add_argument("--generated", type=int, default=4, help="templates to make")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_intermixed_args()
    warnings.simplefilter("ignore")
    try:
        compose = importlib.import_module("yaml").compose_all
        PARSERS[".yml"] = PARSERS[".yaml"] = lambda text: list(compose(text))
    except ImportError:
        print("PyYAML is not installed, so YAML is not judged", file=sys.stderr)
    print_header("Template", "Mutants", "Found", "Within one line")
    total = Counter[str]()
    with tempfile.TemporaryDirectory() as folder:
        templates = []
        for seed in range(args.seed, args.seed + args.generated):
            kind = ["copier", "tpl"][seed % 2]
            templates.append(Path(folder, f"generated-{kind}-{seed}"))
            make(templates[-1], Recipe(20, 0, seed, format=kind, shape="configs"))
        for number, template in enumerate(templates + args.templates):
            file = args.answers and args.answers / f"{template.name}.json"
            given = json.loads(file.read_text()) if file and file.exists() else {}
            scratch = Path(folder, str(number))
            subject = Subject(args.ours.resolve(), template, scratch, given)
            tally = measure(subject, args.count, random.Random(args.seed))
            print_tally(template.name, tally)
            total.update(tally)
    print_tally("All", total)


if __name__ == "__main__":
    main()
