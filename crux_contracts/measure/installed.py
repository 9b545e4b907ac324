"""The engines as they are installed on this machine, and what identifies the build of each."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from crux_contracts.engines.openai import OpenAI
from crux_contracts.engines.protocol import Engine, Setup, Unavailable
from crux_contracts.engines.registry import make_engine
from crux_contracts.errors import CannotJudge
from crux_contracts.measure.build import build_subject
from crux_contracts.measure.dependencies import Dependencies, dependencies_of, passed_variables
from crux_contracts.measure.machine import HostScan
from crux_contracts.measure.subject import LiveSubject, build_digest
from crux_contracts.model.config import Config
from crux_contracts.system.cache import Stamp, cached_digest, stamp


class Installed:
    """`engines` are those that have been asked for so far, and `programs` are their own files."""

    def __init__(self, root: Path, config: Config, folder: Path, as_typed_in: Path | None) -> None:
        self.engines: dict[str, Engine] = {}
        self.programs: list[Path] = []
        self._root = root
        self._config = config
        self._name = config.subject.name
        self._folder = folder
        self._as_typed_in = as_typed_in
        self._files: dict[str, list[Path]] = {}
        self._launchers: set[str] = set()
        self._digests: dict[str, tuple[list[Stamp], str | None]] = {}

    @cached_property
    def subject(self) -> LiveSubject:
        return LiveSubject(self._root, self._config.subject, self._own_folder(self._name), self._as_typed_in)

    def engine(self, name: str) -> Engine:
        """Raises `Unavailable`."""
        if name not in self.engines:
            engine = self.subject.engine if name == self._name else make_engine(self._setup(name))
            files = self.subject.files() if name == self._name else engine.programs()
            self.programs += files
            self._files[name] = self._with_dependencies(name, files)
            self.engines[name] = engine
        return self.engines[name]

    def digest(self, name: str) -> str | None:
        """Of its files as they are now, with what they load. A URL has none. Raises `Unavailable`."""
        self.engine(name)
        files = self._files[name]
        stamps = _stamps(files)
        if name not in self._digests or self._digests[name][0] != stamps:
            self._digests[name] = (stamps, build_digest(files) if files else None)
        return self._digests[name][1]

    def builds(self) -> dict[str, str | None]:
        """The digest of each engine that is here. The first call runs `subject.build`."""
        if self._name not in self.engines:
            build_subject(self._root, self._config.subject, self._fresh_digest)
        try:
            builds = {self._name: self.digest(self._name)}
        except Unavailable as error:
            raise CannotJudge(f"the subject cannot be run: {error}") from error
        for name in self._config.engines:
            with suppress(Unavailable):
                builds[name] = self.digest(name)
        return builds

    def with_subject(self, scan: HostScan) -> HostScan:
        """The scan, with what the inventory says of the subject's build."""
        own, engine = self.subject.files(), self.subject.engine
        loaded = [file for file in self._files[self._name] if file not in own]
        names = [model.served or model.file for model in scan.models]
        is_kept = self._as_typed_in is None
        return scan._replace(
            binary=build_digest(own) if own else None,
            loads=build_digest(loaded) if loaded else None,
            variables=passed_variables(os.environ) if is_kept else {},
            serves=engine.describe(names) if is_kept and isinstance(engine, OpenAI) else None,
            files=self._untracked_files(scan.source or {}),
            is_launcher=self._name in self._launchers,
            twins=self._twins(scan.builds),
        )

    def _fresh_digest(self) -> str | None:
        """Nothing is remembered, since a build may add files."""
        with suppress(Unavailable, CannotJudge):
            return build_digest(self._with_dependencies(self._name, self.subject.files()))
        return None

    def _with_dependencies(self, name: str, files: Sequence[Path]) -> list[Path]:
        """Nothing is kept of a command that is run as typed, so it needs none."""
        loaded = Dependencies([]) if self._as_typed_in else dependencies_of(files, self._setup(name))
        self._launchers |= {name} if loaded.is_launcher else set()
        return [*files, *loaded.files]

    def _untracked_files(self, source: Mapping[str, str]) -> dict[str, str]:
        """The digest of each file of the build that the project names by its path, and that is no source."""
        subject = self._config.subject
        goes_up = max(word.count("../") for word in ("", *subject.binary, *(subject.command or ())))
        named = {os.path.relpath(file, self._root): file for file in self._files[self._name]}
        return {
            name: cached_digest(file)
            for name, file in named.items()
            if name.count("../") <= goes_up and name not in source and file.name != "RECORD"
        }

    def _twins(self, builds: Mapping[str, str | None]) -> list[str]:
        """`subject.binary` may add files that a comparator with the same command has too."""

        def code(name: str) -> str | None:
            engine = self.engines[name]
            if not (programs := engine.programs()):
                return engine.address if isinstance(engine, OpenAI) else None
            has_more = name == self._name and self._config.subject.binary
            return build_digest(self._with_dependencies(name, programs)) if has_more else builds[name]

        others = [name for name in builds if name != self._name]
        own = code(self._name) if others else None
        return [name for name in others if own and code(name) == own]

    def _setup(self, name: str) -> Setup:
        settings = self._config.engines.get(name) or self._config.subject
        folder = self._own_folder(name)
        return Setup(name, settings, self._root, folder, os.environ, as_typed_in=self._as_typed_in)

    def _own_folder(self, name: str) -> Path:
        folder = self._folder / name
        folder.mkdir(exist_ok=True)
        return folder


def _stamps(files: Sequence[Path]) -> list[Stamp]:
    try:
        return [stamp(file) for file in files]
    except OSError:
        return []
