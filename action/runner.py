"""How a step of action.yml talks to the runner."""

import os
from pathlib import Path


def given(name: str) -> str:
    return os.environ[f"CRUX_ACTION_{name}"].strip()


def append(file_variable: str, text: str) -> None:
    """To one of the runner's files, such as `GITHUB_OUTPUT`."""
    with Path(os.environ[file_variable]).open("a", encoding="utf-8") as stream:
        stream.write(f"{text}\n")
