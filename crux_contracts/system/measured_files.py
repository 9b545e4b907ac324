"""Where on this machine the files of each measured build lie, so that the gate sees when one is replaced.

Paths have no place in evidence, so this is kept in the user's state folder. A machine that has no record of
a build did not measure it, and the programs that it holds say nothing about it.
"""

import json
import os
import shutil
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from crux_contracts.digest import digest_data
from crux_contracts.system.cache import cached_digest, keep, recall


def record(build: object, root: Path, files: Collection[Path], on_path: Mapping[str, Path]) -> None:
    """`build` identifies it. What was found on the PATH holds for every checkout on this machine."""
    by_name = {name: cached_digest(file) for name, file in on_path.items()}
    by_place = {str(file): cached_digest(file) for one in files for file in (one, *links_to(one))}
    keep(_record_of(build, root), json.dumps(by_place | by_name).encode())
    if by_name:
        keep(_record_of(build, None), json.dumps(by_name).encode())


def recorded(build: object, root: Path) -> dict[str, str]:
    """The digest of each file, by its path or by the name under which the PATH had it."""
    with suppress(ValueError):
        return dict(json.loads(recall(_record_of(build, root)) or recall(_record_of(build, None)) or b""))
    return {}


def as_they_are(places: Collection[str]) -> Iterator[tuple[str, str]]:
    """Each with its digest today. One that is absent says nothing, and is left out."""
    for place in places:
        with suppress(OSError):
            if (file := _successor(Path(place)) if os.sep in place else shutil.which(place)) and Path(
                file
            ).is_file():
                yield place, cached_digest(Path(file))


def links_to(file: Path) -> list[Path]:
    """A new build of a library may take a new name, and move only the link by which it is loaded."""
    links = file.parent.glob(f"{file.name.partition('.so')[0]}.so*") if ".so" in file.suffixes else ()
    return [one for one in links if one.is_symlink() and one.resolve() == file]


def _successor(file: Path) -> Path:
    """pip puts the version in the name of the folder that has a package's RECORD."""
    name, site = file.parent.name.partition("-")[0], file.parent.parent
    return (
        next(site.glob(f"{name}-*.dist-info/RECORD"), file)
        if file.name == "RECORD" and not file.exists()
        else file
    )


def _record_of(build: object, root: Path | None) -> Path:
    home = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")  # noqa: PTH111 - never raises
    return Path(
        home, "crux-contracts", "builds", digest_data([build, root and str(root.resolve())])
    ).absolute()
