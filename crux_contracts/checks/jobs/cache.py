"""`pull`, `list` and `rm`. Each cell has a home of its own, and a mock hub with two small models."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from crux_contracts.checks.jobs.mock_hub import FOLDER, MARK, NAME, OTHER_NAME, OTHER_REPO, REPO, SERVED
from crux_contracts.checks.jobs.reading import option, selectors_of, with_field, with_printed
from crux_contracts.plugin import (
    NEIGHBOUR,
    RIGHT,
    Attempt,
    Case,
    Failed,
    JobCheck,
    JobTarget,
    Observation,
    Outcome,
    Request,
    Shell,
    failed_run,
    quoted,
    unmeasured,
    with_found,
    wrong,
)

_VALUES = {
    "{repo}": REPO,
    "{name}": NAME,
    "{url}": f"{{hub}}/{REPO}/resolve/main/{NAME}",
    "{file}": f"{{scratch}}/{FOLDER}/{NAME}",
}
_UNFINISHED = (".part", ".partial", ".incomplete", ".tmp")


class _OnTheCache(JobCheck):
    @property
    def takes_model(self) -> bool:
        return False

    def job_cases(self, target: JobTarget) -> Iterable[Case]:
        commands = {name: _replaced(job.command, _VALUES) for name, job in target.jobs.items()}
        options: dict[str, Any] = {name: commands[name] for name in self.jobs[1:]}
        if "list" in self.jobs:
            options["read"] = selectors_of(target.jobs["list"])
        return [target._replace(lane="cpu").case(commands[self.jobs[0]], **options)]


class Pull(_OnTheCache):
    """After the verb, the private cache holds the very file that a mock hub offers.

    The hub is on loopback, at `HF_ENDPOINT`, and nothing else can be reached. `{repo}` and `{name}` name the
    model, and `{url}` is its address. A program that cannot be given another hub takes the path `{file}`.
    Another model is pulled first, and must stay as it is.
    """

    jobs = ("pull",)

    def work(self, request: Request, shell: Shell) -> Observation:
        cache = _Cache(shell, request.arguments)
        seen = cache.pull(OTHER_NAME)
        if copies := cache.copies(OTHER_NAME):
            cache.protect_other()
            cache.add_neighbour(copies)
            seen, copies = cache.pull(NAME), cache.copies(NAME)
        return seen.but(found={"copies": len(copies), "from_hub": (cache.hub / SERVED).exists()})

    def judge_work(self, attempt: Attempt) -> Outcome:
        found = attempt.seen.found or {}
        if not found["copies"]:
            return wrong("it exited with 0, and no file in its home has the model's digest")
        return RIGHT if found["from_hub"] else RIGHT._replace(notes=("it copied a file, and asked no hub",))

    def bad_work(self, good: Observation) -> Mapping[str, Observation]:
        return {"file-damaged": with_found(good, copies=0)}


class List(_OnTheCache):
    """The verb lists no `models` in an empty cache, and one after `pull`."""

    jobs = ("list", "pull")

    def work(self, request: Request, shell: Shell) -> Observation:
        cache = _Cache(shell, option(request, "pull"))
        before = _models(shell.run(request.arguments), request)
        cache.fill(NAME)
        shell.protect(cache.copies(NAME), "cached")
        cache.add_neighbour(cache.copies(NAME))
        seen = shell.run(request.arguments)
        return seen.but(printed={"models": _models(seen, request)}, found={"before": before})

    def judge_work(self, attempt: Attempt) -> Outcome:
        before, after = (attempt.seen.found or {})["before"], (attempt.seen.printed or {})["models"]
        if before:
            return wrong(f"it lists {quoted(str(before), 160)} in an empty cache")
        if not isinstance(after, list) or len(after) != 1 or not after[0]:
            return wrong(f"one model was pulled, and it lists {quoted(str(after), 160) if after else 'none'}")
        return RIGHT

    def bad_work(self, good: Observation) -> Mapping[str, Observation]:
        return {"not-listed": with_field(good, models=[]), "always-listed": with_found(good, before=[NAME])}


class Rm(_OnTheCache):
    """Of two models that were pulled, the verb removes one from the disk and from `list`, and no more."""

    jobs = ("rm", "pull", "list")

    def work(self, request: Request, shell: Shell) -> Observation:
        cache = _Cache(shell, option(request, "pull"))
        cache.fill(OTHER_NAME)
        others = _models(shell.run(option(request, "list")), request) if cache.holds_two() else []
        cache.protect_other()
        cache.fill(NAME)
        if kept := cache.copies(OTHER_NAME):
            cache.add_neighbour([*kept, *cache.copies(NAME)])
        seen = shell.run(request.arguments)
        listed = _models(shell.run(option(request, "list")), request)
        copies = len(cache.copies(NAME, even_unfinished=True))
        return seen.but(found={"copies": copies, "listed": listed, "others": others})

    def judge_work(self, attempt: Attempt) -> Outcome:
        found = attempt.seen.found or {}
        if found["copies"]:
            return wrong("it exited with 0, and the model's file is still there")
        if found["listed"] is None:
            return unmeasured("`list` printed no `models`")
        # An entry may hold a time, so the two lists need not be equal.
        listed, others = _as_list(found["listed"]), _as_list(found.get("others"))
        if len(listed) > len(others):
            return wrong(f"`list` still shows {quoted(str(found['listed']), 160)}")
        if len(listed) < len(others) or (MARK in str(others) and MARK not in str(listed)):
            return wrong(f"`list` no longer shows the other model, {quoted(str(others), 160)}")
        return RIGHT

    def bad_work(self, good: Observation) -> Mapping[str, Observation]:
        return {
            "file-kept": with_found(good, copies=1),
            "still-listed": with_found(good, listed=[NAME], others=[]),
            "other-not-listed": with_found(good, listed=[], others=[OTHER_NAME]),
        }


def _replaced(words: Sequence[str], values: Mapping[str, str]) -> list[str]:
    for name, value in values.items():
        words = [word.replace(name, value) for word in words]
    return list(words)


def _models(seen: Observation, request: Request) -> Any:
    """A verb that lists a folder may show the file that we put there."""
    models = (with_printed(seen, request).printed or {})["models"]
    return [one for one in models if NEIGHBOUR not in str(one)] if isinstance(models, list) else models


def _as_list(models: object) -> list[object]:
    return [*models] if isinstance(models, list | dict) else [models] if models else []


class _Cache:
    """`pull` is the command that fetches the model `NAME`."""

    def __init__(self, shell: Shell, pull: Sequence[str]) -> None:
        self.hub = shell.scratch / FOLDER
        self.hub.mkdir()
        self._shell = shell
        self._pulls = {NAME: pull, OTHER_NAME: _replaced(pull, {REPO: OTHER_REPO, NAME: OTHER_NAME})}
        self._contents = {name: _write_model(self.hub / name, at) for at, name in enumerate(self._pulls)}
        shell.protect([self.hub / name for name in self._pulls], "input")

    def pull(self, name: str) -> Observation:
        return self._shell.run(self._pulls[name], with_hub=True)

    def fill(self, name: str) -> None:
        """Ends the cell with a refusal unless `pull` worked. Its failure is its own cell's."""
        try:
            self.pull(name)
        except Failed as failure:
            outcome = failed_run(failure.seen, None)
            raise Failed(Observation(refused=f"`pull` failed first: {outcome and outcome.why}")) from None
        if not self.copies(name):
            raise Failed(Observation(refused="`pull` did not fetch the model"))

    def copies(self, name: str, *, even_unfinished: bool = False) -> list[Path]:
        content = self._contents[name]
        return [
            one
            for one in self._files(even_unfinished=even_unfinished)
            if one.stat().st_size == len(content) and one.read_bytes() == content
        ]

    def holds_two(self) -> bool:
        """Not so if the command names one file for every model, since it is then asked to overwrite it."""
        named = {os.path.normpath(word.rpartition("=")[2]) for word in self._pulls[NAME]}
        places = (one.relative_to(self._shell.scratch).as_posix() for one in self.copies(OTHER_NAME))
        return not any({place, f"{{scratch}}/{place}"} & named for place in places)

    def protect_other(self) -> None:
        """Its weights, and the files that bear its name, such as a manifest."""
        records = [
            one
            for one in self._files()
            if MARK in str(one.relative_to(self._shell.scratch)) and one.suffix not in (".lock", ".log")
        ]
        if self.holds_two():
            self._shell.protect([*self.copies(OTHER_NAME), *records], "cached")

    def add_neighbour(self, copies: Sequence[Path]) -> None:
        """In the folder that holds them all. A store of blobs is rightly cleared of what it does not know."""
        if (folder := Path(os.path.commonpath([one.parent for one in copies]))).name != "blobs":
            self._shell.add_neighbour(folder)

    def _files(self, *, even_unfinished: bool = False) -> list[Path]:
        scratch = self._shell.scratch
        return [
            one
            for one in sorted(scratch.rglob("*"))
            if one.is_file() and one.parent != self.hub
            if even_unfinished or not (one.is_relative_to(scratch / ".tmp") or one.suffix in _UNFINISHED)
        ]


def _write_model(path: Path, first_weight: int) -> bytes:
    """Two megabytes, so that a download takes more than one read."""
    import numpy as np
    from gguf import GGUFWriter

    writer = GGUFWriter(path, "llama")
    weights = first_weight + np.arange(1 << 19, dtype=np.float32)
    writer.add_tensor("token_embd.weight", weights.reshape(-1, 64))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path.read_bytes()
