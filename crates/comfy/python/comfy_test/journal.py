"""The append-only file through which this process tells comfy-test what happened.

Each line is written before the next thing is tried, so it survives a crash.
"""

import inspect
import json
import os
import traceback
from typing import Any

Json = dict[str, Any]


class Journal:
    def __init__(self, path: str, pack: str) -> None:
        self._path = path
        self._roots = tuple(
            os.path.join(root, "") for root in (pack, os.path.realpath(pack))
        )

    def write(self, event: str, **fields: object) -> None:
        line = json.dumps({"event": event, **fields}, default=repr, ensure_ascii=False)
        with open(self._path, "ab", buffering=0) as file:
            file.write(line.encode(errors="replace") + b"\n")

    def fault(self, kind: str, message: str, **fields: object) -> None:
        self.write("fault", kind=kind, message=message, **fields)

    def raised(
        self, kind: str, context: str, error: BaseException, **fields: object
    ) -> None:
        """Record an exception, at the innermost line of the pack that it passed."""
        frames = traceback.extract_tb(error.__traceback__)
        places = [(frame.filename, frame.lineno) for frame in frames]
        if isinstance(error, SyntaxError) and error.filename:
            places.append((error.filename, error.lineno))
        for file, line in places:
            if self._owns(file):
                fields.update(file=file, line=line)
        if isinstance(error, ModuleNotFoundError):
            fields["package"] = error.name
        fields.setdefault("detail", "".join(traceback.format_exception(error)))
        summary = (
            f"{type(error).__name__}: {error}" if str(error) else type(error).__name__
        )
        self.fault(kind, f"{context}{summary}", **fields)

    def place(self, *definitions: object) -> Json:
        """Where the pack defines the first of these functions or classes."""
        for definition in definitions:
            try:
                source: Any = definition
                source = inspect.unwrap(source)
                file = inspect.getfile(source)
                lines, line = inspect.getsourcelines(source)
            except (OSError, TypeError, ValueError):
                continue
            if self._owns(file):
                headers = ("def ", "async def ", "class ")
                starts = (
                    n
                    for n, text in enumerate(lines)
                    if text.lstrip().startswith(headers)
                )
                return {"file": file, "line": line + next(starts, 0)}
        return {}

    def _owns(self, file: str) -> bool:
        return os.path.abspath(file).startswith(self._roots)
