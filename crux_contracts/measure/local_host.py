"""This machine as one job sees it: its engines and model files, with one model loaded at a time.

One engine runs at a time too, except while two are timed in turn.
"""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from crux_contracts.digest import digest_data
from crux_contracts.documents.json_values import dig
from crux_contracts.engines.command_line import drive_command_line
from crux_contracts.engines.crashes import with_crash
from crux_contracts.engines.openai import OpenAI
from crux_contracts.engines.protocol import Unavailable
from crux_contracts.errors import CannotJudge
from crux_contracts.judge.cell import judge_cell
from crux_contracts.judge.variants import never_started
from crux_contracts.measure.engine_call import EngineCall, Work, plainly, watching_memory
from crux_contracts.measure.gpu_lock import GpuLock, needs_gpu
from crux_contracts.measure.hardware import measure_hardware
from crux_contracts.measure.installed import Installed
from crux_contracts.measure.last_build import LastBuild
from crux_contracts.measure.machine import HostScan, Statement, Task, TaskResult
from crux_contracts.measure.model_files import MODELS_VARIABLE, LocalModel, find_models, served_model
from crux_contracts.measure.order import Round
from crux_contracts.measure.own_program import top_of
from crux_contracts.measure.pairing import pairing_for
from crux_contracts.measure.scrub import Scrubber, installation_places
from crux_contracts.measure.turns import Host, Turns
from crux_contracts.measure.variant_starts import VariantStarts
from crux_contracts.model.check import CASE, ECHO, is_on_echo
from crux_contracts.model.config import Config
from crux_contracts.model.listing import first_few
from crux_contracts.model.observation import Observation
from crux_contracts.model.readiness import LAST_TAG
from crux_contracts.project.source import subject_source
from crux_contracts.project.tree import FolderTree
from crux_contracts.system.locks import Busy, workspace

if TYPE_CHECKING:
    from crux_contracts.echo.model import EchoModel

NO_ECHO = "the echo model does not work here; see the cell of the check `echo`"


class Changed(CannotJudge):
    """A binary or a model is not the one that the receipt would name."""

    def __init__(self, what: str, files: Sequence[str] = ()) -> None:
        hint = "The receipts so far are kept. Let the build or the copy finish, then measure again."
        named = f" ({first_few(files, 3)} changed)" if files else ""
        own = " If the program writes that file itself, end its name in .log, .db or .tmp." if files else ""
        super().__init__(f"{what} is not what it was when this run began{named}", hint + own)


class Briefing(NamedTuple):
    """What a `LocalHost` was opened with and has found, so that another need not build or make it again."""

    root: Path
    config: Config
    model_folders: Sequence[Path]
    as_typed_in: Path | None
    models: list[LocalModel]
    engines: list[str]
    last_build: LastBuild | None
    versions: dict[str, str | Unavailable]


class LocalHost:
    def __init__(
        self,
        root: Path,
        config: Config,
        model_folders: Sequence[Path],
        folder: Path,
        as_typed_in: Path | None = None,
    ) -> None:
        config.remember_secrets()  # A worker has read no crux.yaml.
        self.side_by_side: Sequence[str] = ()
        """Engines that stay loaded while another works on the same model."""
        self._as_typed_in = as_typed_in
        self._root = root.resolve()
        self._config = config
        self._model_folders = model_folders
        self._folder = folder
        self._gpu = GpuLock(self._root)
        self.installed = Installed(self._root, config, folder, as_typed_in)
        self._versions: dict[str, str | Unavailable] = {}
        self._scrubbers: dict[tuple[Path | None, int], Scrubber] = {}
        self._loaded: dict[str, tuple[object, ...]] = {}
        self._written: dict[str, Path] = {}
        self._without_echo: set[tuple[object, ...]] = set()
        self._memos: dict[tuple[object, ...], dict[str, Any]] = {}
        self._unstarted: dict[tuple[object, ...], TaskResult] = {}
        self._variants = VariantStarts(
            folder,
            None if as_typed_in else self._root,
            takes_a_checkpoint=config.subject.takes_a_checkpoint_as(config.subject.name),
        )

    def scan(self, hosts: Sequence[str]) -> Mapping[str, HostScan]:
        builds = self.installed.builds()
        source = subject_source(FolderTree(self._root), self._config.subject)
        models = [model.entry for model in self.models]
        hardware = {host: measure_hardware(self._config.hosts[host]) for host in hosts}
        return {
            host: self.installed.with_subject(HostScan(one, models, builds, source))
            for host, one in hardware.items()
        }

    def statement(self, host: str, baseline: str | None) -> Statement:
        theirs = self._version(baseline) if baseline and baseline in self._config.engines else None
        theirs = self._scrubber().version(theirs) if isinstance(theirs, str) else None
        version = self._version(self._config.subject.name)
        scrubber = self._scrubber()
        try:
            surface = self.installed.subject.surface_bytes()
        except Unavailable as error:
            raise CannotJudge(f"the subject cannot be run: {error}") from error
        if isinstance(version, str):
            return Statement(scrubber.version(version), surface, theirs)
        if surface is None and not (self._config.subject.version and self.installed.subject.files()):
            raise CannotJudge(f"the subject does not say its version: {scrubber.text(str(version))}")
        return Statement(None, surface, theirs)

    def forget_samples(self, host: str, journal: Path) -> None:
        with suppress(OSError):
            journal.unlink()

    def briefing(self) -> Briefing:
        installed = self.installed
        found = self.models, list(installed.engines), installed.last_build, self._versions
        return Briefing(self._root, self._config, self._model_folders, self._as_typed_in, *found)

    def take_over(self, briefing: Briefing) -> None:
        """In place of `scan`. Each task still proves its engine and its model."""
        self.models, self._versions = briefing.models, briefing.versions
        self.installed.last_build = briefing.last_build
        for name in briefing.engines:  # The folders of them all are hidden in what is stored.
            self.installed.engine(name)

    def run_round(self, tasks: Round) -> Iterator[tuple[Task, TaskResult]]:
        for task in tasks.tasks:
            yield task, self.in_its_round(task, task is tasks.last)

    def in_its_round(self, task: Task, is_last: bool) -> TaskResult:
        result = self.do(task)
        return self.with_its_end(task, result) if is_last else result

    def with_its_end(self, task: Task, result: TaskResult) -> TaskResult:
        """No later cell would see a crash after the subject's last reply, or while it is being stopped."""
        engine, seen = self.installed.engines.get(task.engine), result.observation
        if engine is None:
            return result
        if seen.ended_well and isinstance(engine, OpenAI) and not self._as_typed_in and engine.is_gone():
            seen = seen.but(fault="the server no longer takes connections after its last reply")
        self._loaded.pop(task.engine, None)
        engine.release()
        end = with_crash(Observation(status=0), self._folder / task.engine)
        if not end.ended_well:
            log = f"{self._scrubber().text(end.stderr or '')}\n(after its last reply)".strip()
            seen = seen.but(refused=None, exceeded=None, status=end.status, fault=end.fault, stderr=log)
        return replace(result, observation=seen)

    def do(self, task: Task) -> TaskResult:
        """Raises `Changed`."""
        if task.sampling:
            host = Host(
                lambda turn, beside: self._do(turn, plainly, beside),
                self._is_loaded,
                self._build_of,
                self.unload,
            )
            sampling = task.sampling._replace(journal=None) if self._as_typed_in else task.sampling
            return Turns(task, sampling, host).take()
        if task.request.with_reference:
            from crux_contracts.measure.tiny_run import against_reference

            return self._do(task, against_reference)
        if task.request.action == "command" and task.request.exercise:
            from crux_contracts.measure.job_run import run_job

            return run_job(task, lambda one, work: self._do(one, work, task.engine))
        if task.request.variant is not None:
            return self._under_a_variant(task)
        if is_on_echo(task.request):
            return self._on_echo(task)
        if task.reference is None:
            return self._do(task, plainly)
        pairing = pairing_for(task.request)
        ours = self._do(task, pairing.subject)
        if not ours.observation.ended_well:
            idle = Observation(refused="the subject gave nothing to compare")
            return replace(ours, reference=TaskResult(idle, asked=False))
        theirs = self._do(task.reference, pairing.reference)
        return replace(
            ours, observation=ours.observation.model_copy(update=pairing.figures), reference=theirs
        )

    def _under_a_variant(self, task: Task) -> TaskResult:
        """A server that does not start is tried once, since that may take minutes."""
        served = task.host, task.engine, task.request.model
        if (*served, None) in self._without_echo:
            return TaskResult(Observation(refused=NO_ECHO), asked=False)
        key = *served, *(task.request.variant or ())
        result = self._unstarted.get(key) or self._do(task, plainly)
        if never_started(result.observation):
            self._unstarted[key] = result
        return result

    def _on_echo(self, task: Task) -> TaskResult:
        """Once the echo has failed, the verb is asked nothing more about that model.

        Only the arguments that every run needs are still tried, since one of them may be the cause.
        """
        request, verb = task.request, dig(task.request.options, CASE, "verb")
        key = task.host, task.engine, request.model, None if request.action == "serve" else verb
        if key in self._without_echo and not dig(request.options, CASE, "data", "is_needed"):
            return TaskResult(Observation(refused=NO_ECHO), asked=False)
        memo = self._memos.setdefault(key, {})
        result = self._do(task, partial(drive_command_line, memo=memo) if verb else plainly)
        own = task.criteria if request.exercise == ECHO else None
        if own and task.engine == own.subject:
            judgement = judge_cell(own.but(comparators={}), {task.engine: result.observation})
            self._without_echo |= set() if judgement.verdict == "GREEN" else {key}
        return result

    def _do(self, task: Task, work: Work, beside: str | None = None) -> TaskResult:
        try:
            engine = self.installed.engine(task.engine)
            model = self._proven_model(task)
            self._make_room_for(task, beside)
            version = task.version or self._pinned_version(task.engine)
            if needs_gpu(task.request):
                self._gpu.take(self._config.hosts[task.host].queue)
            file = self._file_of(model) if model else None
            if task.request.variant is not None:
                task, file = self._variants.started(task, model, file)
        except (Unavailable, Busy) as error:
            why = self._scrubber().text(str(error))
            return TaskResult(Observation(refused=why), asked=False)
        served, echo = (model.entry.served, model.echo) if model else (None, None)
        call = EngineCall(engine, task, file, self._folder, self._scrubber(file), served, echo)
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

    def _file_of(self, model: LocalModel) -> Path | None:
        if model.echo is None or model.entry.served:
            return model.parts[0] if model.parts else None
        if model.echo.digest not in self._written:
            self._written[model.echo.digest] = model.echo.write(self._folder / model.echo.title)
        return self._written[model.echo.digest]

    def echo_model(self, sha256: str) -> "EchoModel":
        return next(one.echo for one in self.models if one.echo and one.entry.sha256 == sha256)

    def unload(self) -> None:
        """Stops the warm engines and gives the GPU back."""
        loaded, self._loaded = self._loaded, {}
        with ExitStack() as stack:
            stack.callback(self._gpu.give_back)
            for name in loaded:
                stack.callback(self.installed.engines[name].release)

    def close(self) -> None:
        with ExitStack() as stack:
            stack.callback(self.unload)
            for engine in self.installed.engines.values():
                stack.callback(engine.release)

    @cached_property
    def models(self) -> list[LocalModel]:
        selectors = self._config.models.values()
        names = list(dict.fromkeys(one.served for one in selectors if one.served and not one.template))
        served = [served_model(name, names) for name in names]
        if any(one.template for one in selectors):
            from crux_contracts.measure.echo_models import echo_models

            served += echo_models(self._config, self._root)
        if any(one.encoder for one in selectors):
            from crux_contracts.measure.encoders import tiny_encoders

            served += tiny_encoders(self._config, self._folder)
        needs_files = any(one.takes_files for one in selectors)
        if not (needs_files or self._model_folders or self._config.tiny_models):
            return served
        if not (models := find_models(self._model_folders, self._root)) and needs_files:
            raise CannotJudge(
                "crux.yaml selects models, and no model file was found",
                f"Name their folder with --models DIR or {MODELS_VARIABLE}.",
            )
        return [*models, *served]

    def _proven_model(self, task: Task) -> LocalModel | None:
        """The task's model file, if both it and the engine are still the ones that the task names."""
        if self.installed.digest(task.engine) != task.build:
            raise Changed(task.engine, self.installed.changed_files(task.engine))
        if (wanted := task.request.model) is None:
            return None
        for look_again in (False, True):
            if look_again:
                del self.models
            for model in self.models:
                is_named = model.entry.sha256 == wanted and task.side_files in (None, model.entry.side_files)
                if is_named and model.is_unchanged():
                    return model
        raise Changed(f"the model {wanted[:12]}")

    def _is_loaded(self, task: Task) -> bool:
        return self._loaded.get(task.engine) == _load_of(task)

    def _make_room_for(self, task: Task, beside: str | None) -> None:
        stay = (*self.side_by_side, beside, None if task.request.watch_memory else task.engine)
        kept = {name: load for name, load in self._loaded.items() if name in stay and load == _load_of(task)}
        if not kept:
            self.unload()
        for name in self._loaded.keys() - kept.keys():
            self.installed.engines[name].release()
        self._loaded = kept | {task.engine: _load_of(task)}

    def _build_of(self, task: Task) -> str | None:
        """A server at a URL is known only by its version line."""
        with suppress(Unavailable):
            return task.build or digest_data(self._pinned_version(task.engine))
        return None

    def _version(self, name: str) -> str | Unavailable:
        if name == LAST_TAG:
            return f"commit {self._config.engines[name].pin}"
        if name not in self._versions:
            try:
                self._versions[name] = self.installed.engine(name).version()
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
        return self._scrubber().version(version)

    @cached_property
    def _checkout(self) -> Path:
        return top_of(self._root)

    def _scrubber(self, model: Path | None = None) -> Scrubber:
        key = model, len(self.installed.programs)
        if key not in self._scrubbers:
            places = {
                self._folder.parent: "{tmp}",
                self._checkout: "{checkout}",
                **installation_places(self.installed.programs, self._root, os.environ),
            }
            places |= {found.parts[0].parent: "{models}" for found in self.models if found.parts}
            # A server may list its model by its path, which every request then holds.
            places |= dict.fromkeys(self.installed.named_models(), "{model}")
            places |= {last.top: "{last-tag}"} if (last := self.installed.last_build) else {}
            places |= {self._root: ".", self._folder: "{workspace}"} | ({model: "{model}"} if model else {})
            self._scrubbers[key] = Scrubber(None if self._as_typed_in else places, os.environ)
        return self._scrubbers[key]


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


def _load_of(task: Task) -> tuple[object, ...]:
    return task.host, task.request.model, needs_gpu(task.request)
