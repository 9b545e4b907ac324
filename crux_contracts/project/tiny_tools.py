"""Whether the converter and the quantizer that made a tiny model are still the same. Nothing here runs them.

What git tracks is compared in the tree, so a commit can be judged anywhere. The rest, such as a build or an
installed program, can be compared only on a machine that has it. Evidence holds just a digest of that list,
by which this machine's cache gives the paths.
"""

import os
import shutil
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from crux_contracts.digest import digest_data
from crux_contracts.documents.model_layout import TINY_DRAFT, TINY_LOCK, TINY_NOTE, TINY_REFERENCE
from crux_contracts.model.config import Source
from crux_contracts.model.tiny import Tool, Untracked
from crux_contracts.project.source import selects, source_files
from crux_contracts.project.tree import Tree
from crux_contracts.system.cache import cache_file, cached_digest, keep, recall

WHOLE_SOURCE = "**"

_CACHE = "tiny-tools"
_DIGITS = 16


def command_digest(command: Sequence[str]) -> str:
    return digest_data(list(command))


def tracked_ids(tree: Tree, patterns: Iterable[str]) -> dict[str, str]:
    """A digest of what git would record for each file or folder. Those that take nothing are left out."""
    include = sorted(set(patterns))
    listing = source_files(tree, Source(include=include)) if include else {}
    # Making the models must not make them stale, where git does not ignore them.
    folders = (path.removesuffix(TINY_NOTE) for path in listing if path.endswith(f"/{TINY_NOTE}"))
    made = tuple(folder for folder in folders if folder + TINY_REFERENCE in listing)
    listing = {path: oid for path, oid in listing.items() if not (path.startswith(made) or _is_draft(path))}
    taken = {one: {path: oid for path, oid in listing.items() if selects([one], path)} for one in include}
    return {pattern: digest_data(files)[:_DIGITS] for pattern, files in taken.items() if files}


def _is_draft(path: str) -> bool:
    return any(part == TINY_LOCK or part.startswith(TINY_DRAFT) for part in path.split("/"))


def changed_files(tool: Tool, tracked: Mapping[str, str]) -> list[str]:
    """`tracked` are today's ids."""
    changed = [pattern for pattern, then in tool.tracked.items() if tracked.get(pattern) != then]
    names = ["the source" if one == WHOLE_SOURCE else one for one in changed]
    here: list[str] = []
    with suppress(ValueError):
        here = _replaced(
            Untracked.model_validate_json(recall(cache_file(_CACHE, tool.untracked or "")) or b"")
        )
    return list(dict.fromkeys([*names, *tool.replaced, *here]))


def as_seen_here(tool: Tool, untracked: Untracked, root: Path) -> Tool:
    """For the inventory of this host. The cache learns where the files are, for the gate."""
    placed = untracked.but(files={str(root / name): one for name, one in untracked.files.items()})
    keep(cache_file(_CACHE, digest := digest_data(untracked.model_dump())), placed.model_dump_json().encode())
    return tool.but(untracked=digest, replaced=_replaced(placed))


def _replaced(untracked: Untracked) -> list[str]:
    """By names that hold no folder of this machine."""
    found = [(Path(name), one) for name, one in untracked.files.items()]
    found += [(Path(file), one) for name, one in untracked.on_path.items() if (file := shutil.which(name))]
    changed = (file for file, digest in found if _is_replaced(file, digest))
    return sorted({file.parent.name if file.name == "RECORD" else file.name for file in changed})


def _is_replaced(file: Path, digest: str) -> bool:
    """A file that is absent says nothing, since a host that only measures needs no converter.

    But a module must not be gone from its folder, and an installed package's RECORD moves with its version.
    """
    with suppress(OSError):
        return cached_digest(file) != digest
    if file.name == "RECORD":
        return any(file.parent.parent.glob(f"{file.parent.name.partition('-')[0]}-*.dist-info"))
    return file.suffix == ".py" and os.path.isdir(file.parent)  # noqa: PTH112 - Path.is_dir can raise
