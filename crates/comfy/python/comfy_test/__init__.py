"""What runs inside ComfyUI's interpreter, and what a custom hook may import."""


class TestError(Exception):
    """A failure that a hook reports, with optional details shown below the message."""

    def __init__(self, message: str, details: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.details = details
