"""The `ctx.api` and `ctx.server` of a custom hook."""

import json
import os
import signal
import threading
import time
import urllib.error
import urllib.request
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from . import TestError
from .journal import Json

Listener = Callable[[str], None]


@dataclass(frozen=True)
class Execution:
    prompt_id: str
    outputs: Json
    error: Json | None

    @property
    def has_error(self) -> bool:
        return self.error is not None

    def get_error_message(self) -> str | None:
        if self.error is None:
            return None
        message = self.error.get("exception_message", "interrupted").strip()
        return f"{self.error.get('node_type')}: {message}"


class Api:
    def __init__(self, base_url: str, probe_url: str) -> None:
        self.base_url = base_url
        self._probe_url = probe_url
        self._opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def _call(self, url: str, body: Json | None = None) -> Json:
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(
            url, data, {"Content-Type": "application/json"}
        )
        try:
            with self._opener.open(request, timeout=300) as response:
                answer: Json = json.loads(response.read() or "{}")
        except urllib.error.HTTPError as error:
            details = error.read().decode(errors="replace")
            raise TestError(f"{url} answered {error.code}", details) from None
        return answer

    def health_check(self) -> bool:
        try:
            self.get_system_stats()
        except (OSError, TestError):
            return False
        return True

    def get_system_stats(self) -> Json:
        return self._call(f"{self.base_url}/system_stats")

    def get_object_info(self) -> Json:
        return self._call(f"{self.base_url}/object_info")

    def verify_nodes(self, ids: Iterable[str]) -> None:
        if missing := sorted(set(ids) - self.get_object_info().keys()):
            raise TestError(f"not registered: {', '.join(missing)}")

    def validate_prompt(self, prompt: Json) -> Json:
        return accepted(
            self._call(f"{self._probe_url}/comfy-test/validate", {"prompt": prompt})
        )

    def queue_prompt(self, prompt: Json) -> str:
        return str(
            accepted(self._call(f"{self.base_url}/prompt", {"prompt": prompt}))[
                "prompt_id"
            ]
        )

    def get_history(self, prompt_id: str) -> Json | None:
        return self._call(f"{self.base_url}/history/{prompt_id}").get(prompt_id)

    def get_queue(self) -> Json:
        return self._call(f"{self.base_url}/queue")

    def interrupt(self) -> None:
        self._call(f"{self.base_url}/interrupt", {})

    def free_memory(self, unload_models: bool = True) -> None:
        self._call(
            f"{self.base_url}/free",
            {"unload_models": unload_models, "free_memory": True},
        )

    def execute_workflow(
        self, prompt: Json, timeout: float = 120, log_callback: Listener | None = None
    ) -> Execution:
        if self._probe_url == self.base_url:
            self._call(f"{self.base_url}/comfy-test/prepare", {"seconds": timeout})
        prompt_id = self.queue_prompt(prompt)
        deadline = time.monotonic() + timeout
        while not (history := self.get_history(prompt_id)):
            if time.monotonic() > deadline:
                raise TestError(f"the prompt did not finish within {timeout} s")
            time.sleep(0.02)
        error = None
        for kind, data in history["status"]["messages"]:
            if log_callback:
                log_callback(kind)
            if kind in ("execution_error", "execution_interrupted"):
                error = data
        return Execution(prompt_id, history["outputs"], error)

    def close(self) -> None:
        """Nothing stays open between calls."""


def accepted(answer: Json) -> Json:
    if answer.get("error") or answer.get("node_errors"):
        raise TestError(
            "ComfyUI refused all or part of the prompt", json.dumps(answer, indent=2)
        )
    return answer


class Server:
    def __init__(self, api: Api, facts: dict[str, Any]) -> None:
        self.base_url = api.base_url
        self.pid: int | None = facts["pid"]
        self._api = api
        self._log: str = facts["log"] or os.devnull
        self._import_errors: list[str] = facts["import_errors"]
        self._followers: dict[Listener, tuple[threading.Event, threading.Thread]] = {}

    def get_api(self) -> Api:
        return self._api

    def get_import_errors(self) -> list[str]:
        return list(self._import_errors)

    def add_log_listener(self, listener: Listener) -> None:
        done = threading.Event()
        start = os.path.getsize(self._log)

        def follow() -> None:
            with open(self._log, encoding="utf-8", errors="replace") as log:
                log.seek(start)
                last = False
                while not last:
                    last = done.wait(0.02)
                    for line in log:
                        listener(line.rstrip("\n"))

        thread = threading.Thread(target=follow, daemon=True)
        self._followers[listener] = (done, thread)
        thread.start()

    def remove_log_listener(self, listener: Listener) -> None:
        if listener in self._followers:
            done, thread = self._followers.pop(listener)
            done.set()
            thread.join()

    def stop(self) -> None:
        """End a server that comfy-test started. An attached one is left running."""
        if self.pid:
            os.kill(self.pid, signal.SIGTERM)
            self.pid = None
