"""Time `comfy-test run` beside comfy-test 0.4.15, on a pack of three nodes.

Both need a ComfyUI source, an index with torch, and Chromium.
"""

import argparse
import json
import os
import shutil
import signal
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from timing import (
    Timing,
    duration,
    print_comparison,
    print_header,
    print_row,
    time_once,
)

EXAMPLE = Path(__file__).parent.parent / "examples" / "pack"
# The peer's default torch, so that both load the same code.
TORCH = "2.10.0"


def make_pack(folder: Path, workflows: int, python: str, more: str = "") -> Path:
    """The example's nodes, the default levels, and workflows that the peer accepts."""
    pack = folder / f"pack{workflows}"
    shutil.rmtree(pack, ignore_errors=True)
    shutil.copytree(EXAMPLE, pack, ignore=shutil.ignore_patterns("tests", "*.json"))
    workflow = json.loads((EXAMPLE / "workflows" / "gradient.json").read_text())
    for index in range(workflows):
        workflow["nodes"][0]["widgets_values"][0] = 64 + index
        (pack / "workflows" / f"w{index:02}.json").write_text(json.dumps(workflow))
    lanes = '[test.platforms]\nplatforms = ["linux-cpu"]\n'
    (pack / "comfy-test.toml").write_text(
        f'[test]\npython_version = "{python}"\n{lanes}{more}'
    )
    return pack


def time_run(program: Path, pack: Path, **variables: str) -> Timing:
    with tempfile.TemporaryDirectory(dir=pack.parent) as scratch:
        folders = {
            f"COMFY_TEST_{name}_DIR": f"{scratch}/{name}"
            for name in ("LOGS", "WORKSPACE")
        }
        env = {**os.environ, **folders, "COMFY_TEST_TORCH_VERSION": TORCH, **variables}
        return time_once([program, "run"], pack, env)


def time_watch(ours: Path, pack: Path, saves: int) -> tuple[float, float]:
    """Seconds from a save to the last verdict, and to the end of the pass."""
    command = [
        str(ours),
        "run",
        "--torch-version",
        TORCH,
        "--output",
        str(pack.parent / "out"),
    ]
    subprocess.run([*command, "--write"], cwd=pack, check=True, capture_output=True)
    watch = subprocess.Popen(
        [*command, "--watch"], cwd=pack, stderr=subprocess.PIPE, text=True
    )

    def wait_for(words: str) -> float:
        if not any(words in line for line in watch.stderr or ()):
            raise SystemExit(f"--watch ended before it said {words!r}")
        return time.perf_counter()

    source, verdicts, passes = (pack / "nodes.py").read_text(), [], []
    try:
        wait_for("watching")
        for index in range(saves):
            time.sleep(1)
            is_broken = index % 2 == 0
            saved = time.perf_counter()
            (pack / "nodes.py").write_text(
                source.replace("/ 255", "/ 300") if is_broken else source
            )
            verdicts.append(
                wait_for(f"{'FAIL' if is_broken else 'PASS'} workflow w02") - saved
            )
            passes.append(wait_for("watching") - saved)
    finally:
        watch.send_signal(signal.SIGINT)
        watch.communicate()
    return statistics.median(verdicts), statistics.median(passes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ours", type=Path)
    parser.add_argument("peer", type=Path)
    parser.add_argument(
        "--python", default="3.11", help="the version that ComfyUI runs on"
    )
    parser.add_argument(
        "--long", action="store_true", help="add 50 workflows, and empty caches"
    )
    arguments = parser.parse_args()
    ours, peer = arguments.ours.absolute(), arguments.peer.absolute()
    # Beside uv's cache, so that both can link packages from it.
    with tempfile.TemporaryDirectory(dir=Path.home()) as name:
        folder = Path(name)
        pack = make_pack(folder, 3, arguments.python)
        time_run(ours, pack)
        warm, peer_warm = time_run(ours, pack), time_run(peer, pack)
        print_header("Work", "comfy-test 0.4.15", "Jigworks", "Gain")
        print_comparison("warm run, default levels, 3 workflows", peer_warm, warm)
        recorded = make_pack(
            folder, 3, arguments.python, '[test.workflows]\nsnapshot = "all"\n'
        )
        works = (
            "`--watch`, save to the verdicts on 3 workflows",
            "and to the new screenshots",
        )
        for work, seconds in zip(works, time_watch(ours, recorded, 4), strict=True):
            print_comparison(work, peer_warm, Timing(seconds, 0, 0))
        if arguments.long:
            large = make_pack(folder, 50, arguments.python)
            time_run(ours, large)
            many = time_run(ours, large)
            print_row("50 workflows", "", duration(many.wall), "")
            peer_each = (
                time_run(peer, make_pack(folder, 6, arguments.python)).wall
                - peer_warm.wall
            ) / 3
            each = Timing((many.wall - warm.wall) / 47, 0, 0)
            print_comparison("each further workflow", Timing(peer_each, 0, 0), each)
            pack, cold = make_pack(folder, 3, arguments.python), []
            for program in (peer, ours):
                with tempfile.TemporaryDirectory(dir=folder) as cache:
                    caches = {
                        "UV_CACHE_DIR": f"{cache}/uv",
                        "COMFY_TEST_CACHE_DIR": f"{cache}/ours",
                    }
                    cold.append(time_run(program, pack, **caches))
            print_comparison("first run, on empty caches", cold[0], cold[1])


if __name__ == "__main__":
    main()
