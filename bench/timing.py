"""Timing helpers that the benchmarks share."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

Command = Sequence[str | Path]


@dataclass(frozen=True)
class Timing:
    """Seconds, and the peak resident memory of the largest process in MiB."""

    wall: float
    cpu: float
    memory: float


def time_once(
    command: Command,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    statuses: Sequence[int] = (0,),
) -> Timing:
    """Run a command. Any status but the expected ones ends the benchmark."""
    with tempfile.TemporaryFile() as log:
        started = time.perf_counter()
        child = subprocess.Popen(
            command, cwd=cwd, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log
        )
        _, status, usage = os.wait4(child.pid, 0)
        wall = time.perf_counter() - started
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode not in statuses:
            log.seek(0)
            output = log.read().decode(errors="replace")[-2000:]
            sys.exit(f"{command} exited with {child.returncode}:\n{output}")
    unit = 2**20 if sys.platform == "darwin" else 2**10
    return Timing(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / unit)


def side_by_side(runs: int, *contenders: Callable[[], Timing]) -> list[Timing]:
    """Return each contender's median. They take turns, so that load hits all alike."""
    rounds = [[contender() for contender in contenders] for _ in range(runs)]
    return [
        Timing(
            statistics.median(timing.wall for timing in timings),
            statistics.median(timing.cpu for timing in timings),
            statistics.median(timing.memory for timing in timings),
        )
        for timings in zip(*rounds, strict=True)
    ]


def duration(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:.2f} s"


def print_header(*cells: str) -> None:
    print_row(*cells)
    print("|" + "---|" * len(cells))


def print_row(*cells: str) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def print_comparison(work: str, peer: Timing, ours: Timing, *more: str) -> None:
    """Print the cells work, peer, ours and gain in wall time, then any more."""
    gain = f"{peer.wall / ours.wall:.1f}x"
    print_row(work, duration(peer.wall), duration(ours.wall), gain, *more)
