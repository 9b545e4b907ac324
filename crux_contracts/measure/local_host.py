"""This machine: its engines and model files, with one model loaded at a time.

One engine runs at a time too, except while two are timed in turn.
"""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from crux_contracts.digest import digest_data
from crux_contracts.engines.openai import OpenAI
from crux_contracts.engines.protocol import Engine, Setup, Unavailable
from crux_contracts.engines.registry import make_engine
from crux_contracts.errors import CannotJudge
from crux_contracts.measure.build import build_subject
from crux_contracts.measure.cache import Stamp, cached_digest, stamp
from crux_contracts.measure.dependencies import Dependencies, dependencies_of, passed_variables
from crux_contracts.measure.engine_call import EngineCall, Work, ended_well, plainly, watching_memory
from crux_contracts.measure.gpu_lock import GpuLock, needs_gpu
from crux_contracts.measure.hardware import measure_hardware
from crux_contracts.measure.machine import HostScan, Statement, Task, TaskResult
from crux_contracts.measure.model_files import MODELS_VARIABLE, LocalModel, find_models, served_model
from crux_contracts.measure.pairing import pairing_for
from crux_contracts.measure.scrub import Scrubber, installation_places
from crux_contracts.measure.subject import LiveSubject, build_digest
from crux_contracts.measure.turns import Host, Turns
from crux_contracts.model.config import Config
from crux_contracts.model.inventory import ModelFile
from crux_contracts.model.observation import Observation
from crux_contracts.project.source import subject_source
from crux_contracts.project.tree import FolderTree
from crux_contracts.system.locks import Busy, workspace


class Changed(CannotJudge):
    """A binary or a model is not the one that the receipt would name."""

    def __init__(self, what: str) -> None:
        super().__init__(
            f"{what} is not what it was when this run began",
            "The receipts so far are kept. Let the build or the copy finish, then measure again.",
        )


class LocalHost:
    def __init__(
        self,
        root: Path,
        config: Config,
        model_folders: Sequence[Path],
        folder: Path,
        as_typed_in: Path | None = None,
    ) -> None:
        self._as_typed_in = as_typed_in
        self._root = root.resolve()
        self._config = config
        self._model_folders = model_folders
        self._folder = folder
        self._gpu = GpuLock(self._root)
        self._engines: dict[str, Engine] = {}
        self._files: dict[str, list[Path]] = {}
        self._programs: list[Path] = []
        self._launchers: set[str] = set()
        self._is_built = False
        self._builds: dict[str, tuple[list[Stamp], str | None]] = {}
        self._versions: dict[str, str | Unavailable] = {}
        self._scrubbers: dict[Path | None, Scrubber] = {}
        self._loaded: dict[str, tuple[object, ...]] = {}

    def scan(self, hosts: Sequence[str]) -> Mapping[str, HostScan]:
        subject = self._config.subject
        if subject.build and not self._is_built:
            build_subject(self._root, subject, self._fresh_build_digest)
            self._is_built = True
        try:
            builds = {subject.name: self._build(subject.name)}
        except Unavailable as error:
            raise CannotJudge(f"the subject cannot be run: {error}") from error
        for name in self._config.engines:
            with suppress(Unavailable):
                builds[name] = self._build(name)
        source = subject_source(FolderTree(self._root), subject)
        models = [model.entry for model in self._models]
        own = self._subject.files()
        loaded = [file for file in self._files[subject.name] if file not in own]
        facts = (
            {} if self._as_typed_in else passed_variables(os.environ),
            self._untracked_files(source or {}),
            self._what_is_served(models),
            subject.name in self._launchers,
            self._twins(builds),
            build_digest(own) if own else None,
            build_digest(loaded) if loaded else None,
        )
        return {
            host: HostScan(measure_hardware(self._config.hosts[host]), models, builds, source, *facts)
            for host in hosts
        }

    def _fresh_build_digest(self) -> str | None:
        """Nothing is remembered, since a build may add files."""
        with suppress(Unavailable, CannotJudge):
            return build_digest(self._with_dependencies(self._config.subject.name, self._subject.files()))
        return None

    def _untracked_files(self, source: Mapping[str, str]) -> dict[str, str]:
        """The digest of each file of the build that the project names by its path, and that is no source."""
        subject = self._config.subject
        goes_up = max(word.count("../") for word in ("", *subject.binary, *(subject.command or ())))
        named = {os.path.relpath(file, self._root): file for file in self._files[subject.name]}
        return {
            name: cached_digest(file)
            for name, file in named.items()
            if name.count("../") <= goes_up and name not in source and file.name != "RECORD"
        }

    def _what_is_served(self, models: Sequence[ModelFile]) -> str | None:
        engine = self._subject.engine
        names = [model.served or model.file for model in models]
        return engine.describe(names) if isinstance(engine, OpenAI) and not self._as_typed_in else None

    def statement(self, host: str) -> Statement:
        version = self._version(self._config.subject.name)
        scrubber = self._scrubber()
        try:
            surface = self._subject.surface_bytes()
        except Unavailable as error:
            raise CannotJudge(f"the subject cannot be run: {error}") from error
        if isinstance(version, str):
            return Statement(scrubber.text(version), surface)
        if surface is None and not (self._config.subject.version and self._files[self._config.subject.name]):
            raise CannotJudge(f"the subject does not say its version: {scrubber.text(str(version))}")
        return Statement(None, surface)

    def run(self, tasks: Sequence[Task]) -> Iterator[tuple[Task, TaskResult]]:
        for task in tasks:
            yield task, self.do(task)

    def do(self, task: Task) -> TaskResult:
        """Raises `Changed`."""
        if task.sampling:
            host = Host(lambda turn, beside: self._do(turn, plainly, beside), self._is_loaded, self._build_of)
            sampling = task.sampling._replace(journal=None) if self._as_typed_in else task.sampling
            return Turns(task, sampling, host).take()
        if task.request.with_reference:
            from crux_contracts.measure.tiny.run import against_reference

            return self._do(task, against_reference)
        if task.request.action == "command" and task.request.exercise:
            from crux_contracts.measure.job_run import run_job

            return run_job(task, lambda one, work: self._do(one, work, task.engine))
        if task.reference is None:
            return self._do(task, plainly)
        pairing = pairing_for(task.request)
        ours = self._do(task, pairing.subject)
        if not ended_well(ours.observation):
            idle = Observation(refused="the subject gave nothing to compare")
            return replace(ours, reference=TaskResult(idle, asked=False))
        theirs = self._do(task.reference, pairing.reference)
        return replace(
            ours, observation=ours.observation.model_copy(update=pairing.figures), reference=theirs
        )

    def _do(self, task: Task, work: Work, beside: str | None = None) -> TaskResult:
        try:
            engine = self._engine(task.engine)
            model = self._proven_model(task)
            self._make_room_for(task, beside)
            version = task.version or self._pinned_version(task.engine)
            if needs_gpu(task.request):
                self._gpu.take(self._config.hosts[task.host].queue)
        except (Unavailable, Busy) as error:
            why = self._scrubber().text(str(error))
            return TaskResult(Observation(refused=why), asked=False)
        file = model.parts[0] if model and model.parts else None
        call = EngineCall(
            engine, task, file, self._folder, self._scrubber(file), model.entry.served if model else None
        )
        work = watching_memory(work) if task.request.watch_memory else work
        outcome = call.observe(work) if task.logits_after is None else call.logits(task.logits_after)
        try:
            self._proven_model(task)
        except Unavailable as error:
            raise Changed(task.engine) from error
        build = self._build_of(task) if version and task.request.exercise else None
        return TaskResult(
            outcome.observation.but(version=version, build=build), outcome.blobs, outcome.logits
        )

    def unload(self) -> None:
        """Stops the warm engines and gives the GPU back."""
        loaded, self._loaded = self._loaded, {}
        with ExitStack() as stack:
            stack.callback(self._gpu.give_back)
            for name in loaded:
                stack.callback(self._engines[name].release)

    def close(self) -> None:
        with ExitStack() as stack:
            stack.callback(self.unload)
            for engine in self._engines.values():
                stack.callback(engine.release)

    @cached_property
    def _subject(self) -> LiveSubject:
        return LiveSubject(
            self._root, self._config.subject, self._own_folder(self._config.subject.name), self._as_typed_in
        )

    @cached_property
    def _models(self) -> list[LocalModel]:
        selectors = self._config.models.values()
        served = [served_model(name) for name in dict.fromkeys(one.served for one in selectors) if name]
        needs_files = any(one.served is None for one in selectors)
        if not (needs_files or self._model_folders or self._config.tiny_models):
            return served
        if not (models := find_models(self._model_folders, self._root)) and needs_files:
            raise CannotJudge(
                "crux.yaml selects models, and no model file was found",
                f"Name their folder with --models DIR or {MODELS_VARIABLE}.",
            )
        return [*models, *served]

    def _engine(self, name: str) -> Engine:
        if name not in self._engines:
            is_subject = name not in self._config.engines
            engine = self._subject.engine if is_subject else make_engine(self._setup(name))
            files = self._subject.files() if is_subject else engine.programs()
            self._programs += files
            self._files[name] = self._with_dependencies(name, files)
            self._engines[name] = engine
            self._scrubbers.clear()
        return self._engines[name]

    def _setup(self, name: str) -> Setup:
        settings = self._config.engines.get(name) or self._config.subject
        return Setup(
            name, settings, self._root, self._own_folder(name), os.environ, as_typed_in=self._as_typed_in
        )

    def _with_dependencies(self, name: str, files: Sequence[Path]) -> list[Path]:
        """Nothing is kept of a command that is run as typed, so it needs none."""
        loaded = Dependencies([]) if self._as_typed_in else dependencies_of(files, self._setup(name))
        self._launchers |= {name} if loaded.is_launcher else set()
        return [*files, *loaded.files]

    def _twins(self, builds: Mapping[str, str | None]) -> list[str]:
        """`subject.binary` may add files that a comparator with the same command has too."""

        def code(name: str) -> str | None:
            engine = self._engines[name]
            if not (programs := engine.programs()):
                return engine.address if isinstance(engine, OpenAI) else None
            has_more = name == subject.name and subject.binary
            return build_digest(self._with_dependencies(name, programs)) if has_more else builds[name]

        subject = self._config.subject
        own = code(subject.name)
        return [name for name in builds if name != subject.name and own and code(name) == own]

    def _own_folder(self, name: str) -> Path:
        folder = self._folder / name
        folder.mkdir(exist_ok=True)
        return folder

    def _build(self, name: str) -> str | None:
        self._engine(name)
        files = self._files[name]
        stamps = _stamps(files)
        if name not in self._builds or self._builds[name][0] != stamps:
            self._builds[name] = (stamps, build_digest(files) if files else None)
        return self._builds[name][1]

    def _proven_model(self, task: Task) -> LocalModel | None:
        """The task's model file, if both it and the engine are still the ones that the task names."""
        if self._build(task.engine) != task.build:
            raise Changed(task.engine)
        if (wanted := task.request.model) is None:
            return None
        for look_again in (False, True):
            if look_again:
                del self._models
            for model in self._models:
                is_named = model.entry.sha256 == wanted and task.side_files in (None, model.entry.side_files)
                if is_named and model.is_unchanged():
                    return model
        raise Changed(f"the model {wanted[:12]}")

    def _is_loaded(self, task: Task) -> bool:
        return self._loaded.get(task.engine) == _load_of(task)

    def _make_room_for(self, task: Task, beside: str | None) -> None:
        stay = (beside, None if task.request.watch_memory else task.engine)
        kept = {name: load for name, load in self._loaded.items() if name in stay and load == _load_of(task)}
        if not kept:
            self.unload()
        for name in self._loaded.keys() - kept.keys():
            self._engines[name].release()
        self._loaded = kept | {task.engine: _load_of(task)}

    def _build_of(self, task: Task) -> str | None:
        """A server at a URL is known only by its version line."""
        with suppress(Unavailable):
            return task.build or digest_data(self._pinned_version(task.engine))
        return None

    def _version(self, name: str) -> str | Unavailable:
        if name not in self._versions:
            try:
                self._versions[name] = self._engine(name).version()
            except Unavailable as error:
                self._versions[name] = error
        return self._versions[name]

    def _pinned_version(self, name: str) -> str | None:
        """A comparator's version line, which must hold its pin."""
        if (settings := self._config.engines.get(name)) is None:
            return None
        if isinstance(version := self._version(name), Unavailable):
            raise Unavailable(str(version))
        if settings.pin not in version:
            raise Unavailable(f"its version is `{version}`, and its pin is `{settings.pin}`")
        return self._scrubber().text(version)

    def _scrubber(self, model: Path | None = None) -> Scrubber:
        if model not in self._scrubbers:
            places = {
                self._folder.parent: "{tmp}",
                **installation_places(self._programs, self._root, os.environ),
            }
            places |= {found.parts[0].parent: "{models}" for found in self._models if found.parts}
            places |= {self._root: ".", self._folder: "{workspace}"} | ({model: "{model}"} if model else {})
            self._scrubbers[model] = Scrubber(places, os.environ)
        return self._scrubbers[model]


@contextmanager
def open_local_host(
    root: Path, config: Config, model_folders: Sequence[Path] = (), as_typed_in: Path | None = None
) -> Iterator[LocalHost]:
    with workspace() as folder:
        local_host = LocalHost(root, config, model_folders, folder, as_typed_in)
        try:
            yield local_host
        finally:
            local_host.close()


def _stamps(files: Sequence[Path]) -> list[Stamp]:
    try:
        return [stamp(file) for file in files]
    except OSError:
        return []


def _load_of(task: Task) -> tuple[object, ...]:
    return task.host, task.request.model, needs_gpu(task.request)
