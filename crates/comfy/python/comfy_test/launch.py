"""Run ComfyUI's own main.py with the probe attached: `python -m comfy_test.launch JOB`.

Where forking is safe, this process stops once ComfyUI's own nodes are loaded. It
forks a real server for each `s` on its input, and `k` kills that server. Only those
children import the pack.
"""

import asyncio
import contextlib
import gc
import importlib
import importlib.abc
import importlib.machinery
import json
import os
import runpy
import select
import socket
import sys
import threading
from collections.abc import Callable, Coroutine, Sequence
from types import ModuleType
from typing import Any

from .journal import Journal, Json
from .probe import Probe


class AfterImport(importlib.abc.MetaPathFinder):
    """Calls back once a top-level module has run, changing no order of imports."""

    def __init__(self, name: str, callback: Callable[[Any], None]) -> None:
        self._name = name
        self._callback = callback

    def find_spec(
        self,
        fullname: str,
        path: Sequence[str] | None,
        target: ModuleType | None = None,
    ) -> importlib.machinery.ModuleSpec | None:
        if fullname != self._name:
            return None
        sys.meta_path.remove(self)
        spec: Any = importlib.machinery.PathFinder.find_spec(fullname, path, target)
        execute = spec.loader.exec_module

        def execute_and_call_back(module: ModuleType) -> None:
            execute(module)
            self._callback(module)

        spec.loader.exec_module = execute_and_call_back
        found: importlib.machinery.ModuleSpec = spec
        return found


def end_tree(pid: int) -> None:
    psutil = importlib.import_module("psutil")
    with contextlib.suppress(psutil.Error):
        server = psutil.Process(pid)
        for process in [server, *server.children(recursive=True)]:
            with contextlib.suppress(psutil.Error):
                process.kill()


def serve_forks(commands: int, journal: Journal) -> None:
    """Return in each new child. The parent stays here until its input closes."""
    child = 0
    while True:
        asked = select.select([commands], [], [], 0.02 if child else None)[0]
        if child:
            if asked:
                end_tree(child)
            ended, status = os.waitpid(child, 0 if asked else os.WNOHANG)
            if ended:
                child = 0
                journal.write("exited", status=os.waitstatus_to_exitcode(status))
        if not asked:
            continue
        command = os.read(commands, 1)
        if not command:
            os._exit(0)
        if command == b"k":
            journal.write("idle")
            continue
        sys.stdout.flush()
        sys.stderr.flush()
        child = os.fork()
        if not child:
            os.close(commands)
            importlib.invalidate_caches()
            return


def pause_before_packs(nodes: Any, pause: Callable[[], None]) -> None:
    """Split the loading of nodes, so that `pause` runs while no event loop does."""
    load_all = nodes.init_extra_nodes

    def load(*arguments: bool, **options: bool) -> Coroutine[Any, Any, None]:
        load_packs = nodes.init_external_custom_nodes
        nodes.init_external_custom_nodes = lambda: asyncio.sleep(0)
        asyncio.get_event_loop().run_until_complete(load_all(*arguments, **options))
        nodes.init_external_custom_nodes = load_packs
        pause()
        loading: Coroutine[Any, Any, None] = load_packs()
        return loading

    nodes.init_extra_nodes = load


def survives_fork(pack: str) -> bool:
    """A child has none of the threads that a start-up script left, torch's included."""
    try:
        with open(os.path.join(pack, "prestartup_script.py"), "rb") as script:
            return threading.active_count() == 1 and b"torch" not in script.read()
    except FileNotFoundError:
        return True


def reserve_port(port: int) -> socket.socket:
    """Hold the port while ComfyUI loads, so that a second run cannot pick it too."""
    reservation = socket.socket()
    reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    reservation.bind(("127.0.0.1", port))
    return reservation


def main() -> None:
    # Collecting garbage while thousands of modules load costs a second, for nothing.
    gc.disable()
    with open(sys.argv[1], encoding="utf-8") as file:
        job: Json = json.load(file)
    commands = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    journal = Journal(job["journal"], job["pack"])
    probe = Probe(job, journal)
    reservation = reserve_port(job["port"])
    port = reservation.getsockname()[1]

    def pause() -> None:
        gc.freeze()
        gc.enable()
        files = (
            getattr(module, "__dict__", {}).get("__file__")
            for module in sys.modules.values()
        )
        preloaded = [
            file for file in files if isinstance(file, str) and job["pack"] in file
        ]
        forks = job["fork"] and survives_fork(job["pack"])
        if forks:
            serve_forks(commands, journal)
        reservation.close()
        journal.write(
            "started", pid=os.getpid(), port=port, preloaded=preloaded, forks=forks
        )
        probe.attach()

    sys.meta_path.insert(
        0, AfterImport("nodes", lambda nodes: pause_before_packs(nodes, pause))
    )
    os.chdir(job["comfyui"])
    sys.path[0] = job["comfyui"]
    script = os.path.join(job["comfyui"], "main.py")
    sys.argv = [script, "--listen", "127.0.0.1", "--port", str(port), *job["arguments"]]
    runpy.run_path(script, run_name="__main__")


if __name__ == "__main__":
    main()
