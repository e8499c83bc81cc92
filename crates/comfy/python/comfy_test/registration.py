"""Watches ComfyUI load the pack, and records what its log only hints at."""

import logging
import os
import sys
import traceback
from typing import Any

from .journal import Journal


class Complaints(logging.Handler):
    """Keeps ComfyUI's warnings together with the exception that was being handled."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.seen: list[tuple[str, BaseException | None]] = []

    def emit(self, record: logging.LogRecord) -> None:
        if record.funcName in ("load_custom_node", "execute_script"):
            self.seen.append((record.getMessage(), sys.exc_info()[1]))


class CoreIds(set[str]):
    """ComfyUI's own ids. It asks about each id that a pack offers."""

    def __init__(self, ids: set[str]) -> None:
        super().__init__(ids)
        self.offered: list[tuple[str, object]] = []

    def __contains__(self, node_id: object) -> bool:
        self.offered.append((str(node_id), sys._getframe(1).f_locals.get("node_cls")))
        return super().__contains__(node_id)


class Registration:
    def __init__(self, pack: str, journal: Journal) -> None:
        self.classes: dict[str, Any] = {}
        self._pack = pack
        self._journal = journal
        self._others: dict[str, str] = {}
        self._complaints = Complaints()
        logging.getLogger().addHandler(self._complaints)

    def attach(self, nodes: Any) -> None:
        for message, error in self._complaints.seen:
            if error and os.path.join(self._pack, "prestartup_script.py") in message:
                self._journal.raised(
                    "prestartup_failed", "prestartup_script.py raised ", error
                )
        load = nodes.load_custom_node

        async def watched(
            path: str, ignore: Any = (), *rest: Any, **options: Any
        ) -> bool:
            core = CoreIds(set(ignore))
            before = dict(nodes.NODE_CLASS_MAPPINGS)
            self._complaints.seen.clear()
            try:
                loaded: bool = await load(path, core, *rest, **options)
            except SystemExit:
                # This ends ComfyUI without a word, so the log is told from where.
                traceback.print_exc()
                raise
            after = nodes.NODE_CLASS_MAPPINGS
            added = {
                name: node
                for name, node in after.items()
                if before.get(name) is not node
            }
            if os.path.abspath(path) == self._pack:
                self.classes = added
                self._check_ids(core, before)
            else:
                self._others.update(dict.fromkeys(added, os.path.basename(path)))
            if not loaded:
                self._report_failure(path)
            return loaded

        nodes.load_custom_node = watched

    def finish(self) -> None:
        """Record the faults that show only once every pack is loaded."""
        logging.getLogger().removeHandler(self._complaints)
        for name, node in self.classes.items():
            where = {"node_type": name, **self._journal.place(node)}
            if name in self._others:
                message = f"the pack {self._others[name]} registers the same id"
                self._journal.fault(
                    "id_taken", message, package=self._others[name], **where
                )
            step = "INPUT_TYPES raised "
            try:
                node.INPUT_TYPES()
                step = "the class cannot be described: "
                len(node.RETURN_TYPES)
            except Exception as error:
                self._journal.raised("definition_raised", step, error, **where)

    def _check_ids(self, core: CoreIds, before: dict[str, Any]) -> None:
        reserved = set(core)
        seen: dict[str, object] = {}
        for name, node in core.offered:
            where = {"node_type": name, **self._journal.place(node)}
            if name in reserved and node is not before.get(name):
                message = "ComfyUI has a node with this id, and ignores the pack's"
                self._journal.fault("id_taken", message, **where)
            elif seen.setdefault(name, node) is not node:
                self._journal.fault(
                    "id_taken", "two of the pack's nodes have this id", **where
                )
        for name in sorted(reserved & self.classes.keys()):
            where = {"node_type": name, **self._journal.place(self.classes[name])}
            self._journal.fault(
                "id_taken", "the pack replaces ComfyUI's own node", **where
            )

    def _report_failure(self, path: str) -> None:
        message, error = (self._complaints.seen or [("ComfyUI refused it", None)])[-1]
        if os.path.abspath(path) != self._pack:
            name = os.path.basename(path)
            message = f"the pack {name} did not load: {error or message}"
            self._journal.fault("other_pack_failed", message, package=name)
        elif error:
            self._journal.raised("import_failed", "importing the pack raised ", error)
        elif "lack of NODE_CLASS_MAPPINGS" in message:
            message = "__init__.py has neither NODE_CLASS_MAPPINGS nor comfy_entrypoint"
            self._journal.fault(
                "no_mappings", message, file=os.path.join(path, "__init__.py")
            )
        else:
            self._journal.fault(
                "import_failed", message, file=os.path.join(path, "__init__.py")
            )
