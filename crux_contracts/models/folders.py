"""The folders that `models make` writes. It deletes only what it wrote."""

import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import get_args

from crux_contracts.documents.model_layout import (
    TINY_CONTROL,
    TINY_DRAFT,
    TINY_NOTE,
    TINY_REFERENCE,
    tiny_note,
)
from crux_contracts.errors import CannotJudge
from crux_contracts.model.tiny import Quant

ROWS = "rows.npz"
"""A draft holds this file, and a folder for each type."""


def folder_of(root: Path, family: str, quant: Quant) -> Path:
    return root / f"{family}-{quant}".lower()


def contents(folder: Path) -> list[str]:
    """Files, links and folders, at any depth."""
    walk = os.walk(folder)
    paths = (Path(place, name) for place, folders, files in walk for name in (*folders, *files))
    return sorted(path.relative_to(folder).as_posix() for path in paths)


def require_ours(target: Path) -> list[str]:
    """Its contents. Raises `CannotJudge` unless its note names them all."""
    if not os.path.lexists(target):
        return []
    listed = set(map(str, tiny_note(target).get("files") or ()))
    # The damaged copy has the same files as the model.
    ours = listed | {f"{TINY_CONTROL}/{name}" for name in listed - {TINY_NOTE, TINY_REFERENCE, TINY_CONTROL}}
    held = contents(target) if target.is_dir() and not target.is_symlink() else [os.curdir]
    if others := [name for name in held if name not in ours or (target / name).is_symlink()]:
        message = f"{target / others[0]} is in the way, and is no tiny model's"
        raise CannotJudge(message, "Move it, or choose another folder.")
    return held


def remove_model(target: Path) -> None:
    """The note goes last, so that the next run knows what a killed one left. Raises `CannotJudge`."""
    try:
        for name in sorted(require_ours(target), key=lambda name: (name == TINY_NOTE, -name.count("/"))):
            (Path.rmdir if (target / name).is_dir() else Path.unlink)(target / name)
        with suppress(FileNotFoundError):
            target.rmdir()
    except OSError as error:
        raise CannotJudge(f"cannot remove {error.filename}: {error.strerror}") from error


def remove_drafts(root: Path) -> None:
    """Those that a killed run left. The caller holds the folder's lock, so no run is at work in one."""
    for draft in root.glob(f"{TINY_DRAFT}*"):
        with suppress(OSError):
            if {one.name for one in draft.iterdir()} <= {*get_args(Quant), ROWS}:
                shutil.rmtree(draft)
