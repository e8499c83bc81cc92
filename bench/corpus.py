"""Compare `git tpl render` with Copier and Cookiecutter on a folder of checkouts.

Each checkout is named OWNER+NAME. corpus.json gives the commit and the answers of the
known ones, and says whose hooks and extensions have been read and may run. Any other
checkout is rendered at HEAD with its defaults, and none of its code runs.
"""

import argparse
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from timing import print_header, print_row

Answers = dict[str, Any]
Tree = dict[str, tuple[str, bytes]]
MOST_TRIES = 6


@dataclass(frozen=True)
class Template:
    folder: Path
    kind: str
    commit: str = "HEAD"
    hooks: bool = False
    extensions: bool = False
    is_known: bool = True
    skip: str = ""
    answers: Answers = field(default_factory=dict)


@dataclass(frozen=True)
class Tools:
    ours: Path
    peers: Path
    scratch: Path
    environment: dict[str, str]

    def run(
        self, command: list[str | Path], **more: str
    ) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            command,
            cwd=self.scratch,
            env=self.environment | more,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            check=False,
        )

    def original(
        self, template: Template, answers: Answers, output: Path, hooks: bool
    ) -> list[str | Path]:
        """The command that renders a project into a folder within `output`."""
        file = self.scratch / "original.json"
        if template.kind == "copier":
            file.write_text(json.dumps(answers))
            flags = ["--trust"] if template.is_known else []
            flags += [] if hooks else ["--skip-tasks"]
            flags += ["--quiet", "--defaults", "--vcs-ref", template.commit]
            places = ["--data-file", file, template.folder, output / "project"]
            return [self.peers / "copier", "copy", *flags, *map(str, places)]
        replay = str(self.scratch / "replay")
        file.write_text(json.dumps({"default_context": answers, "replay_dir": replay}))
        flags = ["--no-input", "--accept-hooks", "yes" if hooks else "no"]
        places = ["--config-file", file, "-o", output, template.folder]
        return [self.peers / "cookiecutter", *flags, *map(str, places)]

    def render(
        self, template: Template, answers: Answers, project: Path, hooks: bool
    ) -> list[str | Path]:
        file = self.scratch / "ours.json"
        file.write_text(json.dumps(answers))
        flags = ["--defaults", "--kind", template.kind, "--answers-from", str(file)]
        flags += ["--ref", template.commit] if template.kind == "copier" else []
        flags += ["--trust"] if hooks or template.extensions else []
        flags += [] if hooks else ["--skip-hooks"]
        return [self.ours, "render", template.folder, "-o", project, *flags]


def parse_arguments(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("ours", type=Path, help="the git-tpl binary")
    parser.add_argument(
        "peers", type=Path, help="the folder of copier and cookiecutter"
    )
    parser.add_argument("checkouts", type=Path)
    parser.add_argument("--only", nargs="+", default=[""], help="parts of names")
    return parser


def find_templates(arguments: argparse.Namespace) -> list[Template]:
    known = json.loads(Path(__file__).with_name("corpus.json").read_text("utf-8"))
    templates = []
    for folder in sorted(arguments.checkouts.resolve().iterdir()):
        if not any(part in folder.name for part in arguments.only):
            continue
        manifests = [*folder.glob("cookiecutter.json"), *folder.glob("copier.y*ml")]
        if folder.name in known:
            templates.append(Template(folder, **known[folder.name]))
        elif manifests:
            has_code = b'"_extensions"' in manifests[0].read_bytes()
            skip = "it has extensions" if has_code else ""
            templates.append(
                Template(folder, manifests[0].stem, is_known=False, skip=skip)
            )
    return templates


def make_tools(arguments: argparse.Namespace, scratch: Path) -> Tools:
    """Git reaches no network: a submodule comes from the checkout with its name."""
    settings = [
        ("user.name", "Ada Example"),
        ("user.email", "ada@example.org"),
        ("protocol.allow", "never"),
        ("protocol.file.allow", "always"),
    ]
    for folder in arguments.checkouts.resolve().iterdir():
        address = f"https://github.com/{folder.name.replace('+', '/')}.git"
        settings.append((f"url.{folder}.insteadOf", address))
    environment = dict(os.environ, GIT_CONFIG_COUNT=str(len(settings)))
    for index, (key, value) in enumerate(settings):
        environment[f"GIT_CONFIG_KEY_{index}"] = key
        environment[f"GIT_CONFIG_VALUE_{index}"] = value
    environment["GIT_TPL_CACHE_DIR"] = str(scratch / "cache")
    environment["PATH"] += os.pathsep + str(arguments.peers.resolve())
    return Tools(
        arguments.ours.resolve(), arguments.peers.resolve(), scratch, environment
    )


def read_tree(top: Path) -> Tree:
    tree: Tree = {}
    for path in top.rglob("*"):
        name = path.relative_to(top)
        if ".git" in name.parts:
            continue
        if path.is_symlink():
            tree[str(name)] = ("link", os.fsencode(path.readlink()))
        elif path.is_dir():
            tree[str(name)] = ("folder", b"")
        else:
            mode = "executable" if path.stat().st_mode & 0o100 else "file"
            tree[str(name)] = (mode, path.read_bytes())
    return tree


def fill_blanks(questions: list[Any]) -> Answers:
    """An answer for each question that has no default."""
    answers: Answers = {}
    for question in questions:
        name, choices = question["name"], question.get("choices")
        if question["default"] not in (None, "") or question["when"] is False:
            continue
        if choices:
            first = choices[0]["value"]
            answers[name] = [first] if question["type"] == "multi_choice" else first
        elif question["type"] == "string":
            answers[name] = "demo@example.org" if "mail" in name else "demo"
        else:
            answers[name] = 1
    return answers


def vary(questions: list[Any], listed: Answers, seed: int) -> Answers:
    """Other answers: for seed 0 the opposite of each default, then a random mix."""
    chance = random.Random(seed)
    answers = dict(listed)
    for question in questions:
        name, default = question["name"], question["default"]
        choices = [choice["value"] for choice in question.get("choices", [])]
        if question["when"] is False or (seed > 0 and chance.random() < 0.1 * seed):
            continue
        if question["type"] == "boolean":
            answers[name] = not default if seed == 0 else chance.random() < 0.5
        elif question["type"] == "multi_choice":
            answers[name] = [item for item in choices if chance.random() < 0.6]
        elif choices:
            answers[name] = choices[-1] if seed == 0 else chance.choice(choices)
        elif default in ("y", "n"):
            answers[name] = "ny"[default == "n"] if seed == 0 else chance.choice("yn")
        elif "description" in name or name in ("author", "author_name", "full_name"):
            answers[name] = ["Zoë O'Neil: <北> & co", "no #1, " + "a long line " * 9][
                seed % 2
            ]
    return answers


def compare(tools: Tools, template: Template, answers: Answers) -> str | None:
    """Say how the two renderings compare. None if the original refuses the answers."""
    output = tools.scratch / "output"
    shutil.rmtree(output, ignore_errors=True)
    started = int(time.time())
    ran = tools.run(tools.original(template, answers, output, template.hooks))
    # Cookiecutter only warns of an answer that it refuses, and drops the later ones.
    if ran.returncode or "Invalid default received" in ran.stderr:
        return None
    seconds = range(started, int(time.time()) + 1)
    [project] = output.iterdir()
    expected = read_tree(project)
    # The original cannot be given a time, so each second of its run is tried.
    for second in reversed(seconds):
        shutil.rmtree(project, ignore_errors=True)
        command = tools.render(template, answers, project, template.hooks)
        result = tools.run(command, SOURCE_DATE_EPOCH=str(second))
        if result.returncode:
            print(result.stderr, file=sys.stderr)
            return "FAILS"
        found = read_tree(project)
        differing = [
            path for path in expected | found if expected.get(path) != found.get(path)
        ]
        if not differing:
            files = sum(mode != "folder" for mode, _ in found.values())
            return f"same ({files} files)"
    return "DIFFERS: " + ", ".join(sorted(differing)[:4])


def check(tools: Tools, template: Template, sets: int) -> list[str]:
    command = ["questions", str(template.folder), "--json", "--kind", template.kind]
    listing = json.loads(
        tools.run([tools.ours, *command, "--ref", template.commit]).stdout
    )
    questions = listing.get("questions", [])
    listed = template.answers if template.is_known else fill_blanks(questions)
    cells = [compare(tools, template, listed) or "refused by the original"]
    for seed in range(MOST_TRIES):
        if len(cells) < sets:
            answers = vary(questions, listed, seed)
            cells += filter(None, [compare(tools, template, answers)])
    return cells + ["refused by the original"] * (sets - len(cells))


def main() -> None:
    parser = parse_arguments(__doc__)
    parser.add_argument("--sets", type=int, default=3, help="how many sets of answers")
    arguments = parser.parse_args()
    others = [f"Other answers {number}" for number in range(1, arguments.sets)]
    print_header("Template", "Rendered by", "Listed answers", *others)
    has_failed = False
    with tempfile.TemporaryDirectory() as scratch:
        tools = make_tools(arguments, Path(scratch).resolve())
        for template in find_templates(arguments):
            if template.skip:
                print_row(template.folder.name, f"not run: {template.skip}")
                continue
            cells = check(tools, template, arguments.sets)
            renderer = f"{template.kind}, through uv" if template.extensions else "us"
            print_row(template.folder.name, renderer, *cells)
            has_failed |= any(cell.startswith(("FAILS", "DIFFERS")) for cell in cells)
    sys.exit(has_failed)


if __name__ == "__main__":
    main()
