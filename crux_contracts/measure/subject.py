"""The subject as it is installed here: its engine, its identity and its live surface."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from crux_contracts.digest import digest_data
from crux_contracts.engines.protocol import Bench, Setup, Unavailable
from crux_contracts.engines.registry import make_engine
from crux_contracts.errors import CannotJudge
from crux_contracts.model.config import Subject
from crux_contracts.model.request import Request
from crux_contracts.project.tree import FolderTree, files_matching
from crux_contracts.system.cache import cached_digest
from crux_contracts.system.locks import workspace

_SURFACE_TIMEOUT_S = 120


class LiveSubject:
    """Everything here raises `Unavailable` if the subject is not installed."""

    def __init__(
        self,
        root: Path,
        settings: Subject,
        folder: Path,
        as_typed_in: Path | None = None,
        *,
        commands_only: bool = False,
    ) -> None:
        self.root = root.resolve()
        self.settings = settings
        self._folder = folder
        offline = tuple(settings.offline)
        self.engine = make_engine(
            Setup(settings.name, settings, self.root, folder, os.environ, offline, as_typed_in),
            commands_only=commands_only,
        )

    def files(self) -> list[Path]:
        """What the build is made of: the engine's programs, and what `subject.binary` matches."""
        listed = [file for pattern in self.settings.binary for file in _matching(self.root, pattern)]
        return list(dict.fromkeys([*self.engine.programs(), *listed]))

    def surface_bytes(self) -> bytes | None:
        """What the subject prints for `subject.surface`, or None if that is not set. Raises `CannotJudge`."""
        if self.settings.surface is None:
            return None
        self.engine.programs()
        request = Request(action="command", lane="cpu", arguments=self.settings.surface)
        with tempfile.TemporaryDirectory(dir=self._folder, ignore_cleanup_errors=True) as scratch:
            try:
                seen = self.engine.observe(request, Bench("", Path(scratch), _SURFACE_TIMEOUT_S))
            except Unavailable as error:
                raise self._surface_failure(f"cannot be run: {error}") from error
        if seen.exceeded:
            raise self._surface_failure(f"went over its {seen.exceeded} limit")
        if seen.status != 0:
            said = "".join(f": {line}" for line in (seen.stderr or "").strip().splitlines()[-1:])
            raise self._surface_failure(f"ended with status {seen.status}{said[:400]}")
        return (seen.stdout or "").encode(errors="replace")

    def _surface_failure(self, what: str) -> CannotJudge:
        line = " ".join([self.settings.name, *(self.settings.surface or [])])
        return CannotJudge(f"`{line}` {what}", "Fix the subject, or `subject.surface` in crux.yaml.")


def _matching(root: Path, pattern: str) -> list[Path]:
    """A pattern may start with `../`, for a project that lies in a folder beside the build."""
    if pattern.startswith("/"):
        raise CannotJudge(
            f"`{pattern}` in subject.binary is a path of this machine",
            "Write it as seen from the project's folder, or name a link to it.",
        )
    below = pattern.removeprefix("./")
    while below.startswith("../"):
        root, below = root.parent, below.removeprefix("../")
    found = [name for name in files_matching(FolderTree(root), below) if "__pycache__" not in name.split("/")]
    if not found:
        raise CannotJudge(
            f"`{pattern}` in subject.binary matches no file",
            "Build the subject, or correct the pattern in crux.yaml. It starts at the project's folder.",
        )
    return [root / name for name in found]


@contextmanager
def open_subject(root: Path, settings: Subject, *, commands_only: bool = False) -> Iterator[LiveSubject]:
    with workspace() as folder:
        live = LiveSubject(root, settings, folder, commands_only=commands_only)
        try:
            yield live
        finally:
            live.engine.release()


def build_digest(files: Sequence[Path]) -> str:
    """The same wherever the files are installed. For one file, it is what `sha256sum` prints."""
    try:
        digests = [cached_digest(file) for file in files]
    except OSError as error:
        raise Unavailable(f"cannot read {error.filename}: {error.strerror}") from error
    return digests[0] if len(digests) == 1 else digest_data(digests)
