#!/usr/bin/env python3
"""Time `git tpl test` against git-tpl 0.16 on generated templates.

Suites with snapshots are recorded by the peer, committed, and tested in a fresh clone.
"""

import argparse
import subprocess
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

from make_template import Recipe, make
from timing import print_comparison, print_header, side_by_side, time_once

IDENTITY = ["-c", "user.name=Bench", "-c", "user.email=bench@example.com"]
QUICK = [
    Recipe(30, 5),
    Recipe(30, 5, snapshots=True),
    Recipe(300, 40),
    Recipe(300, 40, seed=2),
    Recipe(300, 40, seed=3, snapshots=True),
    Recipe(3000, 40),
    Recipe(8, 40, shape="huge"),
    Recipe(300, 40, shape="includes"),
    Recipe(300, 40, shape="distinct"),
]
LONG = [Recipe(3000, 40, seed=2), Recipe(3000, 40, snapshots=True)]


def prepare(folder: Path, recipe: Recipe, peer: Path) -> Path:
    origin, clone = folder / "origin", folder / "clone"
    make(origin, recipe)
    if not recipe.snapshots:
        return origin
    git = ["git", "-c", "gc.auto=0", "-c", "commit.gpgsign=false", *IDENTITY]
    time_once([peer, "test", "--write"], origin)
    for arguments in (
        ["add", "-A"],
        ["commit", "-qm", "snapshots"],
        ["clone", "-q", "--no-local", ".", str(clone)],
    ):
        subprocess.run([*git, *arguments], cwd=origin, check=True)
    return clone


def compare(work: str, binaries: list[Path], arguments: list[str], cwd: Path) -> None:
    contenders = [partial(time_once, [one, *arguments], cwd) for one in binaries]
    # The first round also warms the page cache. Slow rows get fewer rounds.
    slowest = side_by_side(1, *contenders)[0].wall
    peer, ours = side_by_side(
        7 if slowest < 1 else 3 if slowest < 9 else 1, *contenders
    )
    cpu = f"{peer.cpu / ours.cpu:.1f}x"
    print_comparison(
        work, peer, ours, cpu, f"{peer.memory:.0f} / {ours.memory:.0f} MiB"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ours", type=Path, help="our git-tpl, a release build")
    parser.add_argument("peer", type=Path, help="git-tpl 0.16")
    parser.add_argument(
        "--long", action="store_true", help="add rows that take minutes"
    )
    parser.add_argument("--seed", type=int, default=0, help="added to each row's seed")
    args = parser.parse_args()
    binaries = [args.peer.resolve(), args.ours.resolve()]
    print_header("`test`", "git-tpl 0.16", "Ours", "Gain", "In CPU time", "Peak memory")
    for row in QUICK + LONG * args.long:
        recipe = replace(row, seed=row.seed + args.seed)
        work = f"{recipe.files} files, {recipe.cases} cases, seed {recipe.seed}"
        work += "" if recipe.shape == "usual" else f", {recipe.shape}"
        work += ", snapshots" * recipe.snapshots
        with tempfile.TemporaryDirectory() as folder:
            template = prepare(Path(folder), recipe, binaries[0])
            compare(work, binaries, ["test"], template)
            if recipe.snapshots and recipe.cases > 5:
                compare("one case of those", binaries, ["test", "case-007"], template)


if __name__ == "__main__":
    main()
