"""Time `render` and `update` against Copier and Cookiecutter on a folder of checkouts.

No hooks run. Templates that only the original tool can render are left out.
"""

import shutil
import statistics
import tempfile
from pathlib import Path

from corpus import Template, Tools, find_templates, make_tools, parse_arguments
from timing import (
    Timing,
    print_comparison,
    print_header,
    print_row,
    side_by_side,
    time_once,
)


def time_render(tools: Tools, template: Template, runs: int) -> list[Timing]:
    output = tools.scratch / "output"

    def afresh(command: list[str | Path]) -> Timing:
        shutil.rmtree(output, ignore_errors=True)
        return time_once(command, tools.scratch, tools.environment)

    theirs = tools.original(template, template.answers, output, hooks=False)
    ours = tools.render(template, template.answers, output, hooks=False)
    # The first run fetches any submodule into our cache.
    afresh(ours)
    return side_by_side(runs, lambda: afresh(theirs), lambda: afresh(ours))


def time_update(tools: Tools, template: Template, runs: int) -> list[Timing]:
    """Update from the tag, or else the commit, before. Empty if Copier will not."""
    git: list[str | Path] = ["git", "-C", template.folder]
    before = f"{template.commit}^"
    tag = tools.run([*git, "describe", "--tags", "--abbrev=0", before]).stdout.strip()
    old = tag or tools.run([*git, "rev-parse", before]).stdout.strip()
    start = tools.scratch / "start"
    shutil.rmtree(start, ignore_errors=True)
    earlier = Template(template.folder, template.kind, old, is_known=template.is_known)
    if tools.run(tools.original(earlier, template.answers, start, False)).returncode:
        return []
    project = start / "project"
    [answers] = [
        path.relative_to(project) for path in project.rglob(".copier-answers*")
    ][:1]
    for step in (["init"], ["add", "--all"], ["commit", "-m", "Start"]):
        tools.run(["git", "-C", project, *step])
    time_once([tools.ours, "adopt", "--skip-hooks"], project, tools.environment)
    # Copier runs migrations even when it skips tasks, so it is not trusted with those.
    manifest = next(template.folder.glob("copier.y*ml")).read_text("utf-8")
    needs_trust = "_jinja_extensions" in manifest and "_migrations" not in manifest
    trust = ["--trust"] if template.is_known and needs_trust else []
    theirs: list[str | Path] = [tools.peers / "copier", "update", "-lqT", *trust]
    theirs += ["--answers-file", answers, "--vcs-ref", template.commit]
    ours: list[str | Path] = [tools.ours, "update", "--merge", "--skip-hooks"]
    ours += ["--defaults", "--ref", template.commit]

    def on_a_copy(command: list[str | Path]) -> Timing:
        copy = tools.scratch / "copy" / "project"
        shutil.rmtree(copy, ignore_errors=True)
        shutil.copytree(project, copy, symlinks=True)
        tools.run(["git", "-C", copy, "status"])
        return time_once(command, copy, tools.environment)

    try:
        first = on_a_copy(theirs)
    except SystemExit:
        return []
    if runs == 1:
        return [first, on_a_copy(ours)]
    return side_by_side(runs, lambda: on_a_copy(theirs), lambda: on_a_copy(ours))


def main() -> None:
    parser = parse_arguments(__doc__)
    parser.add_argument("--runs", type=int, default=1, help="runs of each command")
    parser.add_argument("--no-update", action="store_true", help="time only rendering")
    arguments = parser.parse_args()
    print_header("Work", "Original", "git tpl", "Gain", "Gain in CPU time")
    gains: dict[str, list[tuple[float, float]]] = {}
    with tempfile.TemporaryDirectory() as scratch:
        tools = make_tools(arguments, Path(scratch).resolve())
        for template in find_templates(arguments):
            if template.skip or template.extensions:
                continue
            works = {"cookiecutter": time_render}
            if template.kind == "copier":
                works = {"copier copy": time_render}
                works |= {} if arguments.no_update else {"copier update": time_update}
            for work, measure in works.items():
                if timings := measure(tools, template, arguments.runs):
                    theirs, ours = timings
                    gain = (theirs.wall / ours.wall, theirs.cpu / ours.cpu)
                    gains.setdefault(work, []).append(gain)
                    name = f"`{work}`: {template.folder.name}"
                    print_comparison(name, theirs, ours, f"{gain[1]:.1f}x")
    for work, all_gains in gains.items():
        medians = [
            f"{statistics.median(part):.1f}x" for part in zip(*all_gains, strict=True)
        ]
        print_row(f"**`{work}`: median of {len(all_gains)}**", "", "", *medians)


if __name__ == "__main__":
    main()
