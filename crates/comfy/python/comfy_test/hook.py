"""Run a pack's custom hook: `python -m comfy_test.hook JOB`."""

import asyncio
import dataclasses
import faulthandler
import inspect
import json
import os
import runpy
import sys
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from . import TestError
from .client import Api, Server
from .journal import Journal, Json


@dataclasses.dataclass(frozen=True)
class Context:
    log: Callable[[object], None]
    node_dir: Path
    output_base: Path
    work_dir: Path
    paths: SimpleNamespace
    config: SimpleNamespace
    server: Server
    api: Api
    registered_nodes: tuple[str, ...]
    cuda_packages: tuple[str, ...]
    env_vars: dict[str, str]
    platform: SimpleNamespace
    platform_name: str
    lane_id: str
    workflow_filter: str | None
    server_url: str | None
    novram: bool
    vram_debug: bool
    comfyui_version: str | None
    comfyui_commit: str | None

    def with_updates(self, **changes: Any) -> "Context":
        return dataclasses.replace(self, **changes)


def namespace(table: Json) -> SimpleNamespace:
    return SimpleNamespace(
        **{
            key: namespace(item) if isinstance(item, dict) else item
            for key, item in table.items()
        }
    )


def context(job: Json) -> Context:
    api = Api(job["base_url"], job["probe_url"])
    facts = job["context"]
    facts.update(
        {name: Path(facts[name]) for name in ("node_dir", "output_base", "work_dir")},
        log=lambda message: print(message, flush=True),
        paths=namespace({name: Path(path) for name, path in facts["paths"].items()}),
        config=namespace(facts["config"]),
        platform=SimpleNamespace(name=facts["platform_name"]),
        server=Server(api, job["server"]),
        api=api,
        registered_nodes=tuple(facts["registered_nodes"]),
        cuda_packages=tuple(facts["cuda_packages"]),
    )
    return Context(**facts)


def main() -> None:
    job: Json = json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))
    hook, ctx = job["hook"], context(job)
    journal = Journal(job["journal"], str(ctx.node_dir))
    faulthandler.enable()
    faulthandler.dump_traceback_later(job["seconds"])
    os.chdir(ctx.node_dir)
    sys.path[:1] = [os.path.dirname(hook), str(ctx.paths.comfyui_dir)]
    try:
        names = runpy.run_path(hook, run_name="comfy_test_hook")
        function = names.get("run") or names.get("check")
        if not callable(function):
            message = "the hook defines neither run(ctx) nor check(ctx)"
            journal.fault("hook_failed", message, file=hook)
        elif inspect.iscoroutine(result := function(ctx)):
            asyncio.run(result)
        elif inspect.isgenerator(result):
            list(result)
    except BaseException as error:
        details = error.details if isinstance(error, TestError) else None
        journal.raised(
            "hook_failed", "", error, **({"detail": details} if details else {})
        )
    journal.write("finished")


if __name__ == "__main__":
    main()
