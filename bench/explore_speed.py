#!/usr/bin/env python3
"""Time `git tpl explore`, `test --coverage` and `test --watch`.

With a folder of checkouts, also explore each template in it.
"""

import argparse
import json
import statistics
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

from make_template import Recipe, make
from timing import duration, print_header, print_row, side_by_side, time_once


def explore(binary: Path, template: Path, name: str) -> None:
    command = [
        str(binary),
        "explore",
        "--offline",
        "--json",
        "--template",
        str(template),
    ]
    started = time.perf_counter()
    report = json.loads(subprocess.run(command, capture_output=True).stdout)
    seconds = time.perf_counter() - started
    if not report["ok"]:
        print_row(name, duration(seconds), "", "", "", report["error"]["code"])
        return
    errors = sum(finding["severity"] == "error" for finding in report["findings"])
    print_row(
        name,
        duration(seconds),
        f"{report['tried']}{' (all)' * report['exhaustive']}",
        f"{report['tried'] / seconds:.0f}",
        "{covered} of {total}".format(**report["coverage"]),
        f"{errors} / {len(report['findings']) - errors}",
    )


def coverage(binary: Path, template: Path, name: str) -> None:
    commands = [[str(binary), "test"], [str(binary), "test", "--coverage"]]
    plain, measured = side_by_side(
        9, *(partial(time_once, c, template) for c in commands)
    )
    cost = f"{measured.wall / plain.wall:.2f}x"
    print_row(name, duration(plain.wall), duration(measured.wall), cost)


def watch(binary: Path, template: Path, name: str) -> None:
    """Time from a save that breaks or mends every case to the verdict."""
    file = template / "template/README.md.jinja"
    texts = ["broken\n", file.read_text()]
    command = [str(binary), "test", "--watch"]
    delays = []
    with subprocess.Popen(command, cwd=template, stderr=subprocess.PIPE) as child:
        assert child.stderr
        saved = 0.0
        for number in range(11):
            next(line for line in child.stderr if line.startswith(b"Waiting"))
            delays.append(time.perf_counter() - saved)
            time.sleep(0.2)
            saved = time.perf_counter()
            file.write_text(texts[number % 2])
        child.terminate()
        child.communicate()
    print_row(name, duration(statistics.median(delays[1:])), duration(max(delays[1:])))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ours", type=Path, help="our git-tpl, a release build")
    parser.add_argument("checkouts", type=Path, nargs="?", help="a folder of templates")
    args = parser.parse_args()
    binary = args.ours.resolve()
    with tempfile.TemporaryDirectory() as folder:
        recipes = {
            "30 files": Recipe(30, 5),
            "30 files, Copier": Recipe(30, 5, format="copier"),
            "30 files, configs": Recipe(30, 5, shape="configs"),
            "300 files, 40 cases": Recipe(300, 40),
            "300 files, 40 cases, snapshots": Recipe(300, 40, snapshots=True),
        }
        made = {name: Path(folder, str(index)) for index, name in enumerate(recipes)}
        for name, recipe in recipes.items():
            make(made[name], recipe)
            if recipe.snapshots:
                time_once([binary, "test", "--write"], made[name])
        real = sorted(args.checkouts.iterdir()) if args.checkouts else []
        columns = ["Time", "Answer sets", "A second", "Outcomes", "Errors / warnings"]
        print_header("`explore`", *columns)
        for name, path in [*made.items()][:4] + [(path.name, path) for path in real]:
            explore(binary, path, name)
        print()
        print_header("`test`", "Plain", "With `--coverage`", "Cost")
        for name in [name for name in recipes if recipes[name].format == "tpl"]:
            coverage(binary, made[name], name)
        print()
        print_header("`test --watch`", "From save to verdict", "Slowest of 10")
        for name in [name for name in recipes if recipes[name].files == 300]:
            watch(binary, made[name], name)


if __name__ == "__main__":
    main()
