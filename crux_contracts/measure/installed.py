"""The engines as they are installed on this machine, and what identifies the build of each."""

import os
import shutil
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from crux_contracts.engines.environment import variable
from crux_contracts.engines.openai import OpenAI
from crux_contracts.engines.protocol import Engine, Setup, Unavailable
from crux_contracts.engines.registry import make_engine
from crux_contracts.errors import CannotJudge
from crux_contracts.measure.build import build_subject
from crux_contracts.measure.dependencies import Dependencies, command_of, dependencies_of, passed_variables
from crux_contracts.measure.last_build import WAY_OUT, LastBuild, build_last_release, has_code_in
from crux_contracts.measure.machine import HostScan
from crux_contracts.measure.origin import has_other_code, is_code, is_in_source, why_not_built, why_not_source
from crux_contracts.measure.own_program import top_of
from crux_contracts.measure.subject import LiveSubject, build_digest
from crux_contracts.model.config import Config
from crux_contracts.model.readiness import LAST_TAG
from crux_contracts.project.source import subject_source
from crux_contracts.project.tree import FolderTree
from crux_contracts.system import measured_files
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
        self._loads: dict[str, Dependencies] = {}
        self._first_stamps: dict[str, dict[Path, Stamp]] = {}
        self._built: set[str] = set()
        self.last_build: LastBuild | None = None
        self._digests: dict[str, tuple[list[Stamp], str | None]] = {}

    @cached_property
    def subject(self) -> LiveSubject:
        return LiveSubject(self._root, self._config.subject, self._own_folder(self._name), self._as_typed_in)

    def engine(self, name: str) -> Engine:
        """Raises `Unavailable`."""
        if name not in self.engines:
            engine = self.subject.engine if name == self._name else make_engine(self.setup(name))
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
        self._first_stamps.setdefault(name, dict(zip(files, stamps, strict=False)))
        if name not in self._digests or self._digests[name][0] != stamps:
            self._digests[name] = (stamps, build_digest(files) if files else None)
        return self._digests[name][1]

    def named_models(self) -> list[Path]:
        """The GGUF files and the folders of weights that the engines' commands name."""
        files = (file for name in self.engines for file in command_of(self.setup(name)).weights)
        return [file if file.suffix.lower() == ".gguf" else file.parent for file in files]

    def changed_files(self, name: str) -> list[str]:
        """The names of those that have been written to since they were first found."""
        first = self._first_stamps.get(name, {})
        return [file.name for file, was in first.items() if _stamps([file]) != [was]]

    def builds(self) -> dict[str, str | None]:
        """The digest of each engine that is here. The first call runs `subject.build`."""
        if self._name not in self.engines:
            self._build_subject()
        if LAST_TAG in self._config.engines and self.last_build is None:
            self._build_last_release()
        try:
            builds = {self._name: self.digest(self._name)}
        except Unavailable as error:
            raise CannotJudge(f"the subject cannot be run: {error}") from error
        if self.last_build:
            self._refuse_mixed_builds(self.last_build)
        for name in self._config.engines:
            with suppress(Unavailable):
                builds[name] = self.digest(name)
        return builds

    def _build_subject(self) -> None:
        self._built = build_subject(self._root, self._config.subject, self._fresh_files)

    def _build_last_release(self) -> None:
        """The subject's files are taken only afterwards, since this build may change them."""
        try:
            files = self._with_dependencies(self._name, self.subject.files())
        except Unavailable as error:
            raise CannotJudge(f"the subject cannot be run: {error}") from error
        if not has_code_in(top_of(self._root), *self._named_and_loaded(self._name, files)):
            # Its build would install the old release in the place of today's.
            raise CannotJudge("`baseline: last-tag` needs a program that lies in the checkout", WAY_OUT)
        self.last_build = build_last_release(self._root, self._config.engines[LAST_TAG], self._config.subject)
        self._build_subject()

    def _refuse_mixed_builds(self, last_build: LastBuild) -> None:
        source = subject_source(FolderTree(self._root), self._config.subject) or ()
        try:
            self.engine(LAST_TAG)
        except Unavailable as error:
            raise CannotJudge(f"the last release cannot be run: {error}", WAY_OUT) from error
        last_build.refuse_other_code(
            *self._named_and_loaded(LAST_TAG, self._files[LAST_TAG]),
            [Path(os.path.normpath(self._root / one)) for one in source],
        )

    def _named_and_loaded(self, name: str, files: Sequence[Path]) -> tuple[list[Path], list[Path]]:
        loaded, weights = self._loads[name].files, command_of(self.setup(name)).weights
        return [file for file in files if file not in (*loaded, *weights)], loaded

    def with_subject(self, scan: HostScan) -> HostScan:
        """The scan, with what the inventory says of the subject's build."""
        own, engine, subject = self.subject.files(), self.subject.engine, self._config.subject
        loaded = [file for file in self._files[self._name] if file not in own]
        scan = scan._replace(
            binary=build_digest(own) if own else None, loads=build_digest(loaded) if loaded else None
        )
        if self._as_typed_in:
            return scan
        self._record_files(scan)
        names, found = [model.served or model.file for model in scan.models], self._loads[self._name]
        doubt = None if scan.source is None else self._doubt_of_origin(own, loaded, scan.source)
        return scan._replace(
            variables=passed_variables(os.environ),
            serves=engine.describe(names) if isinstance(engine, OpenAI) else None,
            is_launcher=(found.starts_more or found.imports_more) and not subject.binary,
            twins=self._twins(scan.builds),
            origin="unknown" if doubt or scan.source is None else "build" if subject.build else "source",
            doubt=doubt,
        )

    def _doubt_of_origin(
        self, own: Sequence[Path], loaded: Sequence[Path], source: Collection[str]
    ) -> str | None:
        subject, found = self._config.subject, self._loads[self._name]
        command = command_of(self.setup(self._name))
        named = [file for file in own if file not in command.weights]
        if not self.subject.engine.programs():
            return "a server at a URL may run any copy of it"
        if subject.build:
            return None if command.hides_program else why_not_built(named, loaded, self._root, self._built)
        is_launcher = (found.starts_more or found.imports_more) and not subject.binary
        if is_launcher and has_other_code([*own, *loaded], self._root, source):
            return "it may start or load other code; name all of its code in `subject.binary`"
        return why_not_source(named, loaded, self._root, source)

    def _record_files(self, scan: HostScan) -> None:
        """The source is watched anyway, and which interpreter the PATH has depends on the shell."""
        files = [
            one for one in self._files[self._name] if not is_in_source(one, self._root, scan.source or ())
        ]
        words = self._config.subject.command or []
        is_named = os.environ.get(variable(self._name, "BIN"))
        on_path = {
            file.name: file
            for file in (() if is_named else self.subject.engine.programs())
            if is_code(file) and not any(os.sep + file.name in word for word in words)
            if (found := shutil.which(file.name)) and file.samefile(found)
        }
        if files:
            measured_files.record([scan.binary, scan.loads], self._root, files, on_path)

    def _fresh_files(self) -> list[Path]:
        """Nothing is remembered, since a build may add files."""
        with suppress(Unavailable, CannotJudge):
            return list(filter(Path.is_file, self._with_dependencies(self._name, self.subject.files())))
        return []

    def _with_dependencies(self, name: str, files: Sequence[Path]) -> list[Path]:
        """Nothing is kept of a command that is run as typed, so it needs none."""
        loaded = Dependencies([]) if self._as_typed_in else dependencies_of(files, self.setup(name))
        self._loads[name] = loaded
        return [*files, *loaded.files]

    def _twins(self, builds: Mapping[str, str | None]) -> list[str]:
        """Other weights, settings or wrappers make no other build. Only the subject has `binary`."""

        def code(name: str) -> object:
            engine, setup = self.engines[name], self.setup(name)
            if not (programs := engine.programs()):
                return engine.address if isinstance(engine, OpenAI) else None
            has_more = name == self._name and self._config.subject.binary
            loaded, command = (
                dependencies_of(programs, setup) if has_more else self._loads[name],
                command_of(setup),
            )
            files = [
                file for file in (*programs, *loaded.files) if is_code(file) and file not in command.weights
            ]
            # What a launcher starts may depend on its arguments.
            arguments = command.inner[1:] if loaded.starts_more or not files else None
            return set(map(cached_digest, files or programs)), arguments

        others = [name for name in builds if name not in (self._name, LAST_TAG)]
        own = code(self._name) if others else None
        return [name for name in others if own and code(name) == own]

    def setup(self, name: str) -> Setup:
        settings = self._config.engines.get(name) or self._config.subject
        folder = self._own_folder(name)
        if name == LAST_TAG and self.last_build:  # It was started as the subject, and takes the same key.
            key = {variable(name, "KEY"): os.environ.get(variable(self._name, "KEY"), "")}
            return Setup(name, self.last_build.engine, self._root, folder, os.environ | key)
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
