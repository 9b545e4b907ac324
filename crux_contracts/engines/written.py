"""What a command left in its scratch folder."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from crux_contracts.documents.gguf_header import CutShort, NotGguf, read_header
from crux_contracts.documents.model_layout import PART

_SCRATCH_PATH = re.compile(r"\{scratch\}/(.+)")


def sizes_in(scratch: Path) -> dict[Path, int]:
    return {file: file.stat().st_size for file in sorted(scratch.rglob("*")) if file.is_file()}


def unwritten(arguments: Sequence[str], scratch: Path, sizes: Mapping[Path, int]) -> list[str]:
    """The paths under `{scratch}` at which there is nothing, or only an empty file or folder."""
    return [
        found[0]
        for found in filter(None, map(_SCRATCH_PATH.search, arguments))
        if not any(size and _is_at(file, scratch / found[1]) for file, size in sizes.items())
    ]


def _is_at(file: Path, path: Path) -> bool:
    """A command may make the path a folder, split the file, or add the suffix that it lacks."""
    whole = file.with_name(PART.sub(r"\2", file.name))
    return path in (whole, *file.parents) or (not path.suffix and path == whole.with_suffix(""))


def truncated_gguf(scratch: Path, before: Mapping[Path, int], after: Mapping[Path, int]) -> str | None:
    for file, size in after.items():
        if size == before.get(file) or (size < len(b"GGUF") and file.suffix.lower() != ".gguf"):
            continue
        try:
            read_header(file)
        except CutShort as error:
            return f"truncated_output: {file.relative_to(scratch)}: {error}"
        except (NotGguf, OSError):
            continue
    return None
