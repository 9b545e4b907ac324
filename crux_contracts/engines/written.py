"""What a command left in its scratch folder."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from crux_contracts.documents.gguf_header import CutShort, NotGguf, read_header
from crux_contracts.documents.model_layout import PART, named_parts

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
    """A command may make the path a folder, split the file, or add to a name that has no suffix."""
    whole = file.with_name(PART.sub(r"\2", file.name))
    return path in (whole, *file.parents) or (not path.suffix and str(file).startswith(str(path)))


def truncated_gguf(scratch: Path, before: Mapping[Path, int], after: Mapping[Path, int]) -> str | None:
    flaws = (
        (file, _flaw(file, after, is_new=file not in before))
        for file, size in after.items()
        if size != before.get(file)
    )
    return next(
        (f"truncated_output: {file.relative_to(scratch)}: {flaw}" for file, flaw in flaws if flaw), None
    )


def _flaw(file: Path, written: Mapping[Path, int], *, is_new: bool) -> str | None:
    """A GGUF is known by its start, or a new one by its name. A version that we cannot read may be whole."""
    with suppress(OSError), file.open("rb") as stream:
        if stream.read(4) != b"GGUF":
            return "it does not start with GGUF" if is_new and file.suffix.lower() == ".gguf" else None
    if absent := [part for part in named_parts(file) if part not in written]:
        return f"its part {absent[0].name} is missing"
    try:
        read_header(file)
    except (NotGguf, OSError) as error:
        return str(error) if isinstance(error, CutShort) else None
    return None
