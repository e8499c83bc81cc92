#!/usr/bin/env python3
"""Time the commands that need no project against git-tpl 0.16."""

import argparse
import shutil
import subprocess
import tempfile
from functools import partial
from pathlib import Path

from make_template import Recipe, make
from timing import Timing, print_comparison, print_header, side_by_side, time_once

RENDER = ["render", ".", "--defaults", "-o", "../out"]
EVERY = [RENDER, ["lint"], ["questions"], ["context", "--defaults"]]
ROWS = [
    (Recipe(30, 5), "", EVERY),
    (Recipe(3000, 40), "", [RENDER, [*RENDER, "--dirty"], ["lint"]]),
    (Recipe(3000, 40, seed=2), "", [RENDER, ["lint"]]),
    (Recipe(3000, 40, seed=3), "bare", [RENDER, ["lint"]]),
    (Recipe(8, 5, shape="huge"), "", [RENDER, ["lint"]]),
    (Recipe(3000, 5, shape="includes"), "", [RENDER, ["lint"]]),
    (Recipe(3000, 5, shape="distinct"), "", [RENDER, ["lint"]]),
]
LONG = [(Recipe(30000, 5, seed=4), "", [RENDER, ["lint"]])]


def run(binary: Path, arguments: list[str], template: Path) -> Timing:
    shutil.rmtree(template.parent / "out", ignore_errors=True)
    return time_once([binary, *arguments], template)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ours", type=Path)
    parser.add_argument("peer", type=Path)
    parser.add_argument("--long", action="store_true", help="add 30,000 files")
    args = parser.parse_args()
    print_header("Work", "git-tpl 0.16", "Ours", "Gain", "In CPU", "Peak memory")
    for recipe, form, commands in ROWS + LONG * args.long:
        with tempfile.TemporaryDirectory() as scratch:
            template = Path(scratch) / "template"
            make(template, recipe)
            if form:
                clone = ["git", "clone", "-q", "--bare", "--no-local", "template", form]
                subprocess.run(clone, cwd=scratch, check=True)
                template = template.with_name(form)
            for arguments in commands:
                binaries = (args.peer.resolve(), args.ours.resolve())
                turns = [partial(run, one, arguments, template) for one in binaries]
                peer, ours = side_by_side(21 if recipe.files == 30 else 5, *turns)
                name = arguments[0] + " --dirty" * ("--dirty" in arguments)
                shape = (
                    f"{recipe.files} files, {form or recipe.shape}, seed {recipe.seed}"
                )
                memory = f"{peer.memory:.0f} / {ours.memory:.0f} MiB"
                cpu = f"{peer.cpu / ours.cpu:.1f}x"
                print_comparison(f"`{name}`, {shape}", peer, ours, cpu, memory)


if __name__ == "__main__":
    main()
