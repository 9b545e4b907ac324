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
    by_place = {str(file): cached_digest(file) for file in files}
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
            if (file := place if os.sep in place else shutil.which(place)) and Path(file).is_file():
                yield place, cached_digest(Path(file))


def _record_of(build: object, root: Path | None) -> Path:
    home = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")  # noqa: PTH111 - never raises
    return Path(
        home, "crux-contracts", "builds", digest_data([build, root and str(root.resolve())])
    ).absolute()
