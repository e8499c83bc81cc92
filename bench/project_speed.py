#!/usr/bin/env python3
"""Time the commands of a project against git-tpl 0.16, and `update` against Copier."""

import argparse
import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from make_template import Recipe, make
from timing import Timing, print_comparison, print_header, side_by_side, time_once

GIT_CONFIG = """[user]
name = Bench
email = bench@example.com
[init]
defaultBranch = main
[gc]
auto = 0
"""
READERS = [["status"], ["diff"], ["show", "."], ["log"], ["merge"], ["backport"]]


@dataclass(frozen=True)
class Size:
    """Of the template, and of what the project has of its own."""

    files: int
    commits: int = 1
    own_files: int = 1

    def __str__(self) -> str:
        commits = f", {self.commits:,} commits" * (self.commits > 1)
        own = f", {self.own_files:,} of its own" * (self.own_files > 1)
        return f"{self.files:,} files{commits}{own}"


def git(folder: Path, *arguments: str, stream: str = "") -> str:
    command = ["git", *arguments]
    return subprocess.run(
        command, cwd=folder, input=stream, check=True, capture_output=True, text=True
    ).stdout


def grow(project: Path, commits: int, files: int) -> None:
    """Add commits: the first brings the files, and the others edit one."""
    parent = "from refs/heads/main^0\n" * bool(git(project, "branch"))
    start = "commit refs/heads/main\ncommitter B <b@example.com> now\ndata 0\n"
    added = (f"M 644 inline own/{n // 100}/{n}\ndata 0\n" for n in range(files))
    edits = (f"{start}M 644 inline log\ndata 7\n{n:06}\n" for n in range(commits - 1))
    stream = f"{start}{parent}{''.join(added)}{''.join(edits)}"
    git(project, "fast-import", "--quiet", "--date-format=now", stream=stream)
    git(project, "reset", "--quiet", "--hard")


def release(template: Path) -> None:
    """Commit and tag a change to one rendered file."""
    number = git(template, "rev-list", "--count", "HEAD").strip()
    (template / "template" / "VERSION").write_text(f"{number}\n")
    git(template, "add", "template/VERSION")
    git(template, "commit", "--quiet", "--message=Release")
    git(template, "tag", f"v1.{number}")


def init(binary: Path, project: Path, size: Size) -> Timing:
    shutil.rmtree(project, ignore_errors=True)
    git(project.parent, "init", "--quiet", project.name)
    grow(project, size.commits, size.own_files)
    return time_once([binary, "init", "../template", "--defaults"], project)


def median(rounds: list[list[Timing]]) -> list[Timing]:
    turns = [iter(timings).__next__ for timings in zip(*rounds, strict=True)]
    return side_by_side(len(rounds), *turns)


def report(work: str, size: Size, timings: list[Timing]) -> None:
    peer, ours = timings
    print_comparison(f"{work}, {size}", peer, ours, f"{peer.cpu / ours.cpu:.1f}x")


def against_peer(scratch: Path, binaries: list[Path], size: Size, runs: int) -> None:
    template = scratch / "template"
    make(template, Recipe(size.files, 5))
    release(template)
    sides = list(zip(binaries, [scratch / "peer", scratch / "ours"], strict=True))

    def turns(*arguments: str) -> list[Callable[[], Timing]]:
        return [
            partial(time_once, [binary, *arguments], project, statuses=(0, 2))
            for binary, project in sides
        ]

    is_large = size.commits > 1 or size.own_files > 1
    inits = [partial(init, binary, project, size) for binary, project in sides]
    report("`init`", size, side_by_side(1 if is_large else runs, *inits))
    if size.commits > 1:
        for _, project in sides:
            grow(project, size.commits, 0)
    update = turns("update", "--defaults")
    report("`update`, nothing new", size, side_by_side(runs, *update))
    commands = READERS if size.files == 30 and not is_large else [["status"], ["merge"]]
    rounds: dict[str, list[list[Timing]]] = {}
    for _ in range(runs):
        release(template)
        rounds.setdefault("`update`, one file", []).append([turn() for turn in update])
        for command in commands:
            timings = [turn() for turn in turns(*command)]
            rounds.setdefault(f"`{command[0]}`", []).append(timings)
    for work, all_rounds in rounds.items():
        report(work, size, median(all_rounds))


def against_copier(scratch: Path, ours: Path, copier: Path, size: Size) -> None:
    template, theirs, own = scratch / "template", scratch / "copier", scratch / "ours"
    make(template, Recipe(size.files, 5, format="copier"))
    release(template)
    time_once([copier, "copy", "--defaults", "--quiet", template, theirs])
    git(theirs, "init", "--quiet")
    time_once([ours, "init", template, own, "--init", "--defaults"])

    def update_with_copier() -> Timing:
        release(template)
        git(theirs, "add", "--all")
        git(theirs, "commit", "--quiet", "--message=Update")
        return time_once([copier, "update", "--defaults", "--quiet"], theirs)

    update = partial(time_once, [ours, "update", "--merge", "--defaults"], own)
    timings = side_by_side(3, update_with_copier, update)
    if (theirs / "VERSION").read_text() != (own / "VERSION").read_text():
        raise SystemExit("the two updates differ")
    report("`copier update` against `update --merge`", size, timings)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ours", type=Path)
    parser.add_argument("peer", type=Path)
    parser.add_argument("--copier", type=Path, help="add rows for `copier update`")
    parser.add_argument("--only", type=int, help="time only templates of this size")
    parser.add_argument(
        "--long", action="store_true", help="add 50,000 commits and 100,000 files"
    )
    args = parser.parse_args()
    large = [Size(30, commits=50_000), Size(30, own_files=100_000)]
    binaries = [args.peer.resolve(), args.ours.resolve()]
    print_header("Work", "Peer", "Ours", "Gain", "In CPU")
    with tempfile.TemporaryDirectory() as top:
        Path(top, ".gitconfig").write_text(GIT_CONFIG)
        os.environ.update(HOME=top, XDG_CONFIG_HOME=top, XDG_CACHE_HOME=top)
        for size in [Size(30), Size(3000), *large * args.long]:
            if args.only in (None, size.files):
                runs = 11 if size == Size(30) else 5
                against_peer(Path(tempfile.mkdtemp(dir=top)), binaries, size, runs)
        for size in [Size(30), Size(300)] if args.copier else []:
            if args.only in (None, size.files):
                scratch = Path(tempfile.mkdtemp(dir=top))
                against_copier(scratch, binaries[1], args.copier.absolute(), size)


if __name__ == "__main__":
    main()
