"""Renders one template with Copier or Cookiecutter itself. The job is a JSON file."""

import importlib
import json
import sys
from pathlib import Path
from typing import Any


def copier(job: dict[str, Any]) -> dict[str, Any]:
    worker = importlib.import_module("copier._main").Worker(
        src_path=job["address"],
        dst_path=Path(job["project"]),
        data=job["answers"],
        answers_file=job["answers_file"] and Path(job["answers_file"]),
        defaults=True,
        overwrite=True,
        quiet=True,
        unsafe=True,
        skip_tasks=not job["hooks"],
    )
    # The files are a copy with no history, so Copier is told where they came from.
    vars(worker.template).update(
        local_abspath=Path(job["template"]),
        commit=job["described"],
        commit_hash=job["commit"],
        version=None,
        vcs=None,
    )
    worker.run_copy()
    user, hidden = worker.answers.user, worker.answers.hidden
    return {name: value for name, value in user.items() if name not in hidden}


def cookiecutter(job: dict[str, Any]) -> dict[str, Any]:
    main: Any = importlib.import_module("cookiecutter.main")
    generate = main.generate_files
    answers: dict[str, Any] = {}

    def generate_as_asked(**arguments: Any) -> str:
        variables = arguments["context"]["cookiecutter"]
        answers.update(variables)
        for name in job["absent"]:
            variables.pop(name, None)
        variables.update(job["places"])
        made = generate(**arguments)
        Path(made).rename(job["project"])
        return str(job["project"])

    Path(job["project"]).rmdir()
    main.generate_files = generate_as_asked
    main.cookiecutter(
        job["template"],
        no_input=True,
        extra_context=job["answers"],
        output_dir=job["output"],
        default_config={"replay_dir": job["output"] + ".replay"},
        accept_hooks=job["hooks"],
    )
    return answers


def run(path: Path) -> None:
    job = json.loads(path.read_text(encoding="utf-8"))
    with importlib.import_module("time_machine").travel(job["clock"], tick=False):
        answers = copier(job) if job["kind"] == "copier" else cookiecutter(job)
    path.write_text(json.dumps(answers, default=str), encoding="utf-8")


if __name__ == "__main__":
    run(Path(sys.argv[1]))
