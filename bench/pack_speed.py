"""Time `lint` and `coverage` beside comfy-test 0.4.15, summed over a folder of packs.

The peer has no command for its hazards level, so that level's function is called.
"""

import argparse
import shutil
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from timing import (
    Command,
    Timing,
    duration,
    print_comparison,
    print_header,
    print_row,
    side_by_side,
    time_once,
)

PEER_HAZARDS = """
import pathlib, sys, types
from comfy_test.orchestration.levels import hazards
hazards.run(types.SimpleNamespace(node_dir=pathlib.Path(sys.argv[1]), log=print))
"""

# A verdict on the pack is a finished run, whichever it is.
VERDICTS = (0, 1, 2)


def summed(
    command: Command, packs: list[Path], statuses: tuple[int, ...] = VERDICTS
) -> Timing:
    timings = [time_once([*command, pack], statuses=statuses) for pack in packs]
    return Timing(
        sum(timing.wall for timing in timings),
        sum(timing.cpu for timing in timings),
        max(timing.memory for timing in timings),
    )


def median(runs: int, contender: Callable[[], Timing]) -> Timing:
    return side_by_side(runs, contender)[0]


def source_bytes(pack: Path) -> int:
    return sum(path.stat().st_size for path in pack.rglob("*.py"))


def multiply(pack: Path, copies: int, folder: Path) -> Path:
    """Make a pack that holds copies of another, and imports and registers them all."""
    lines = ["NODE_CLASS_MAPPINGS = {}", "WEB_DIRECTORY = 'web'"]
    for number in range(copies):
        shutil.copytree(
            pack, folder / f"part{number}", ignore=shutil.ignore_patterns("LICENSE*")
        )
        for script in (folder / f"part{number}").rglob("*.js"):
            target = folder / "web" / script.relative_to(folder)
            target.parent.mkdir(parents=True, exist_ok=True)
            script.rename(target)
        lines += [
            f"from .part{number} import NODE_CLASS_MAPPINGS as part",
            f"NODE_CLASS_MAPPINGS |= {{'{number}' + k: v for k, v in part.items()}}",
        ]
    (folder / "__init__.py").write_text("\n".join(lines), encoding="utf-8")
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ours", type=Path, help="our comfy-test")
    parser.add_argument(
        "peer", type=Path, help="the peer's comfy-test, beside its python"
    )
    parser.add_argument(
        "packs", type=Path, help="a folder with one folder for each pack"
    )
    parser.add_argument(
        "--long", action="store_true", help="run the peer three times, not once"
    )
    arguments = parser.parse_args()
    ours, peer = arguments.ours, arguments.peer
    packs = sorted(path for path in arguments.packs.iterdir() if path.is_dir())

    print_header(
        f"Summed over {len(packs)} packs", "Peer", "Ours", "Gain", "Gain in CPU time"
    )
    rows: list[tuple[str, Command, tuple[int, ...], Command]] = [
        ("`lint` (ours with all its checks)", [peer, "lint"], VERDICTS, [ours, "lint"]),
        ("`coverage`", [peer, "coverage"], VERDICTS, [ours, "coverage"]),
        (
            "hazards",
            [peer.with_name("python"), "-c", PEER_HAZARDS],
            (0,),
            [ours, "lint", "-k", "hazards"],
        ),
    ]
    for work, theirs, statuses, own in rows:
        slow = median(
            3 if arguments.long else 1, partial(summed, theirs, packs, statuses)
        )
        fast = median(3, partial(summed, own, packs))
        print_comparison(work, slow, fast, f"{slow.cpu / fast.cpu:.1f}x")

    print()
    print_header("All checks of `lint`", "Time", "CPU time", "Memory")
    largest = max(packs, key=source_bytes)
    with tempfile.TemporaryDirectory() as scratch:
        sizes = [(f"the largest pack, {largest.name}", largest)]
        for copies in (1, 10):
            folder = multiply(largest, copies, Path(scratch, str(copies)))
            sizes.append((f"a pack made of it x{copies}", folder))
        for name, pack in sizes:
            timing = median(5, partial(summed, [ours, "lint"], [pack]))
            print_row(
                name,
                duration(timing.wall),
                duration(timing.cpu),
                f"{timing.memory:.0f} MiB",
            )


if __name__ == "__main__":
    main()
