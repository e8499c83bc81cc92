"""The routes and observers that are added to a server. They change no result."""

import contextlib
import faulthandler
import importlib
import importlib.util
import json
import os
import sys
import threading
import time
import traceback
import uuid
from collections.abc import Awaitable, Callable, Iterator
from types import ModuleType
from typing import Any

from . import contracts
from .journal import Journal, Json
from .registration import Registration


@contextlib.contextmanager
def stubbed(packages: list[str]) -> Iterator[None]:
    """Stand empty modules in for CUDA packages that are not installed."""
    absent = [
        name
        for name in packages
        if name.isidentifier()
        and name not in sys.modules
        and not importlib.util.find_spec(name)
    ]
    sys.modules.update({name: ModuleType(name) for name in absent})
    try:
        yield
    finally:
        for name in absent:
            sys.modules.pop(name, None)


class Probe:
    def __init__(self, job: Json, journal: Journal) -> None:
        self._job = job
        self._journal = journal
        self._registration = Registration(job["pack"], journal)
        self._import_stubs = contextlib.ExitStack()
        self._node: Json = {}
        self._deadline: float | None = None

    def attach(self) -> None:
        """Call once ComfyUI's own nodes are loaded, before any pack is."""
        faulthandler.enable(file=2, all_threads=False)
        # A pack that hangs on import shows where it stands before it is killed.
        faulthandler.dump_traceback_later(self._job["import_seconds"], file=2)
        if self._job["stub_imports"]:
            self._import_stubs.enter_context(stubbed(self._job["cuda_packages"]))
        self._registration.attach(sys.modules["nodes"])
        self._observe_nodes(sys.modules["execution"])
        self._observe_prompts(sys.modules["execution"].PromptExecutor)
        server = sys.modules["server"].PromptServer.instance
        for handler in (self.instantiate, self.validate, self.prepare):
            server.routes.post(f"/comfy-test/{handler.__name__}")(route(handler))
        listen = server.start_multi_address

        async def listen_and_report(*arguments: Any, **options: Any) -> None:
            self._registration.finish()
            self._import_stubs.close()
            faulthandler.cancel_dump_traceback_later()
            await listen(*arguments, **options)
            web = sys.modules["nodes"].EXTENSION_WEB_DIRS
            self._journal.write(
                "ready",
                nodes=[str(name) for name in self._registration.classes],
                web={
                    str(name): os.path.abspath(folder) for name, folder in web.items()
                },
            )

        server.start_multi_address = listen_and_report

    async def instantiate(self, request: Json) -> Json:
        """Construct the named nodes, on a thread of their own as ComfyUI does."""

        def construct_all() -> None:
            with stubbed(self._job["cuda_packages"]):
                for name in request["nodes"]:
                    self._journal.write("node", node_type=name)
                    faulthandler.dump_traceback_later(request["seconds"], file=2)
                    self._construct(name, self._registration.classes[name])
            faulthandler.cancel_dump_traceback_later()
            self._journal.write("finished")

        threading.Thread(target=construct_all, daemon=True).start()
        return {}

    def _construct(self, name: str, node: Any) -> None:
        step = "the constructor raised "
        try:
            instance = node()
            step = "INPUT_TYPES raised "
            for kind, message, value in contracts.check_function(instance):
                place = self._journal.place(contracts.function_of(instance), node)
                self._journal.fault(kind, message, node_type=name, value=value, **place)
        except BaseException as error:
            place = self._journal.place(node.__init__, node)
            self._journal.raised(
                "constructor_raised", step, error, node_type=name, **place
            )

    async def validate(self, request: Json) -> Json:
        """Ask ComfyUI's own validator as POST /prompt does, and queue nothing."""
        execution = sys.modules["execution"]
        server = sys.modules["server"].PromptServer.instance
        prompt = server.trigger_on_prompt(request)["prompt"]
        if hasattr(server, "node_replace_manager"):
            server.node_replace_manager.apply_replacements(prompt)
        prompt_id = str(uuid.uuid4())
        _, error, _, node_errors = await execution.validate_prompt(
            prompt_id, prompt, None
        )
        # ComfyUI looks only at what leads to an output. The rest are asked singly.
        validated: Json = {}
        for node_id in prompt:
            with contextlib.suppress(Exception):
                await execution.validate_inputs(prompt_id, prompt, node_id, validated)
        unused = {
            node_id: {"errors": result[1], "class_type": prompt[node_id]["class_type"]}
            for node_id, result in validated.items()
            if result[1] and node_id not in node_errors
        }
        return {"error": error, "node_errors": node_errors, "unused_errors": unused}

    async def prepare(self, request: Json) -> Json:
        """Give the next prompt an empty cache, and show its stack if it overruns."""
        self._deadline = request["seconds"]
        return {}

    def _observe_prompts(self, executor: Any) -> None:
        execute = executor.execute

        def watched(instance: Any, *arguments: Any, **options: Any) -> None:
            seconds, self._deadline, self._node = self._deadline, None, {}
            finished = threading.Event()
            if seconds:
                instance.reset()
                sys.modules["comfy.model_management"].unload_all_models()
                faulthandler.dump_traceback_later(seconds, file=2)
                self._sample_memory(finished)
            try:
                execute(instance, *arguments, **options)
            except BaseException as error:
                self._report_death(error)
                raise
            finally:
                finished.set()
                faulthandler.cancel_dump_traceback_later()

        executor.execute = watched

    def _report_death(self, error: BaseException) -> None:
        where = self._node
        # The worker can die while it chooses the next node, before that one has begun.
        for frame, _ in traceback.walk_tb(error.__traceback__):
            names = frame.f_locals
            if "class_type" in names and "node_id" in names:
                where = {"node_id": names["node_id"], "node_type": names["class_type"]}
        node = sys.modules["nodes"].NODE_CLASS_MAPPINGS.get(where.get("node_type"))
        context, place = "ComfyUI's worker thread died of ", self._journal.place(node)
        self._journal.raised("worker_died", context, error, **where, **place)

    def _sample_memory(self, finished: threading.Event) -> None:
        psutil, cuda = importlib.import_module("psutil"), sys.modules["torch"].cuda
        server, started = psutil.Process(), time.monotonic()

        def sample() -> None:
            ram = server.memory_info().rss
            for child in server.children(recursive=True):
                with contextlib.suppress(psutil.Error):
                    ram += child.memory_info().rss
            vram = cuda.memory_reserved() if cuda.is_initialized() else None
            self._journal.write(
                "memory", seconds=time.monotonic() - started, ram=ram, vram=vram
            )

        def keep_sampling() -> None:
            while not finished.wait(0.2 if time.monotonic() - started < 10 else 1):
                sample()

        sample()
        threading.Thread(target=keep_sampling, daemon=True).start()

    def _observe_nodes(self, execution: Any) -> None:
        execute, unwrap = execution.execute, execution.get_output_from_returns

        def watched(
            server: Any, prompt: Any, caches: Any, node: str, *rest: Any
        ) -> Any:
            self._node = {
                "node_id": node,
                "node_type": prompt.get_node(node)["class_type"],
            }
            self._journal.write("node", **self._node)
            return execute(server, prompt, caches, node, *rest)

        def checked(results: list[Any], node: Any) -> Any:
            if self._node.get("node_type") in self._registration.classes:
                breaches = (
                    each
                    for one in results
                    for each in contracts.check_result(node, one)
                )
                for kind, message, value in dict.fromkeys(breaches):
                    place = self._journal.place(contracts.function_of(node), type(node))
                    self._journal.fault(
                        kind, message, value=value, **self._node, **place
                    )
            return unwrap(results, node)

        execution.execute, execution.get_output_from_returns = watched, checked


def route(
    handler: Callable[[Json], Awaitable[Json]],
) -> Callable[[Any], Awaitable[Any]]:
    web = importlib.import_module("aiohttp.web")

    async def respond(request: Any) -> Any:
        answer = await handler(await request.json())
        return web.json_response(text=json.dumps(answer, default=repr))

    return respond
