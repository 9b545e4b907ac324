"""Failures that stop a command. What is wrong with a project's evidence is a finding instead."""


class CannotJudge(Exception):
    """No verdict can be given: bad usage, a missing path, a broken control. Exit 2."""

    def __init__(self, message: str, hint: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint


class UnreadableFile(CannotJudge):
    """A file is there but its bytes are not to be had: too large, a link that leads out, no permission."""
