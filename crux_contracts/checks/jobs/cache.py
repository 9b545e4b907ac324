"""`pull`, `list` and `rm`. Each cell has a home of its own, and a mock hub with one small model."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from crux_contracts.checks.jobs.reading import option, selectors_of, with_field, with_printed
from crux_contracts.engines.endpoint import Failed
from crux_contracts.engines.mock_hub import FOLDER, NAME, REPO, SERVED
from crux_contracts.judge.run_errors import failed_run
from crux_contracts.model.job_check import JobCheck, JobTarget, Shell
from crux_contracts.plugin import (
    RIGHT,
    Attempt,
    Case,
    Observation,
    Outcome,
    Request,
    quoted,
    unmeasured,
    wrong,
)

_VALUES = {
    "{repo}": REPO,
    "{name}": NAME,
    "{url}": f"{{hub}}/{REPO}/resolve/main/{NAME}",
    "{file}": f"{{scratch}}/{FOLDER}/{NAME}",
}


class _OnTheCache(JobCheck):
    @property
    def takes_model(self) -> bool:
        return False

    def job_cases(self, target: JobTarget) -> Iterable[Case]:
        commands = {name: [_filled(word) for word in job.command] for name, job in target.jobs.items()}
        options: dict[str, Any] = {name: commands[name] for name in self.jobs[1:]}
        if "list" in self.jobs:
            options["read"] = selectors_of(target.jobs["list"])
        return [target._replace(lane="cpu").case(commands[self.jobs[0]], **options)]


class Pull(_OnTheCache):
    """After the verb, the private cache holds the very file that a mock hub offers.

    The hub is on loopback, at `HF_ENDPOINT`, and nothing else can be reached. `{repo}` and `{name}` name the
    model, and `{url}` is its address. A program that cannot be given another hub takes the path `{file}`.
    """

    jobs = ("pull",)

    def work(self, request: Request, shell: Shell) -> Observation:
        cache = _Cache(shell)
        seen = shell.run(request.arguments, with_hub=True)
        return seen.but(found={"copies": cache.copies(), "from_hub": (cache.hub / SERVED).exists()})

    def judge(self, attempt: Attempt) -> Outcome:
        found = attempt.seen.found or {}
        if not found["copies"]:
            return wrong("it exited with 0, and no file in its home has the model's digest")
        return RIGHT if found["from_hub"] else RIGHT._replace(notes=("it copied a file, and asked no hub",))

    def counterexamples(self, good: Observation) -> Mapping[str, Observation]:
        return {"file-damaged": good.but(found={"copies": 0, "from_hub": True})}


class List(_OnTheCache):
    """The verb lists no `models` in an empty cache, and one after `pull`."""

    jobs = ("list", "pull")

    def work(self, request: Request, shell: Shell) -> Observation:
        cache = _Cache(shell)
        before = with_printed(shell.run(request.arguments), request).printed or {}
        if refusal := cache.fill(request):
            return refusal
        return with_printed(shell.run(request.arguments), request).but(found={"before": before["models"]})

    def judge(self, attempt: Attempt) -> Outcome:
        before, after = (attempt.seen.found or {})["before"], (attempt.seen.printed or {})["models"]
        if before:
            return wrong(f"it lists {quoted(str(before), 160)} in an empty cache")
        if not isinstance(after, list) or len(after) != 1 or not after[0]:
            return wrong(f"one model was pulled, and it lists {quoted(str(after), 160) if after else 'none'}")
        return RIGHT

    def counterexamples(self, good: Observation) -> Mapping[str, Observation]:
        return {
            "not-listed": with_field(good, models=[]),
            "always-listed": good.but(found={"before": [NAME]}),
        }


class Rm(_OnTheCache):
    """After `pull` and then the verb, the model's file is gone and `list` shows nothing."""

    jobs = ("rm", "pull", "list")

    def work(self, request: Request, shell: Shell) -> Observation:
        cache = _Cache(shell)
        if refusal := cache.fill(request):
            return refusal
        seen = shell.run(request.arguments)
        listed = with_printed(shell.run(option(request, "list")), request).printed or {}
        return seen.but(found={"copies": cache.copies(even_unfinished=True), "listed": listed["models"]})

    def judge(self, attempt: Attempt) -> Outcome:
        found = attempt.seen.found or {}
        if found["copies"]:
            return wrong("it exited with 0, and the model's file is still there")
        if found["listed"] is None:
            return unmeasured("`list` printed no `models`")
        return wrong(f"`list` still shows {quoted(str(found['listed']), 160)}") if found["listed"] else RIGHT

    def counterexamples(self, good: Observation) -> Mapping[str, Observation]:
        return {
            "file-kept": good.but(found={"copies": 1, "listed": []}),
            "still-listed": good.but(found={"copies": 0, "listed": [NAME]}),
        }


def _filled(word: str) -> str:
    for name, value in _VALUES.items():
        word = word.replace(name, value)
    return word


class _Cache:
    def __init__(self, shell: Shell) -> None:
        self.hub = shell.scratch / FOLDER
        self.hub.mkdir()
        _write_model(self.hub / NAME)
        self._content = (self.hub / NAME).read_bytes()
        self._shell = shell

    def fill(self, request: Request) -> Observation | None:
        """A refusal unless `pull` worked. Its failure is its own cell's."""
        try:
            self._shell.run(option(request, "pull"), with_hub=True)
        except Failed as failure:
            outcome = failed_run(failure.seen, None)
            return Observation(refused=f"`pull` failed first: {outcome and outcome.why}")
        return None if self.copies() else Observation(refused="`pull` did not fetch the model")

    def copies(self, *, even_unfinished: bool = False) -> int:
        files = (
            one
            for one in self._shell.scratch.rglob("*")
            if one.is_file()
            and one.parent != self.hub
            and (even_unfinished or not _is_unfinished(one, self._shell.scratch))
        )
        return sum(
            one.stat().st_size == len(self._content) and one.read_bytes() == self._content for one in files
        )


def _is_unfinished(file: Path, scratch: Path) -> bool:
    return file.is_relative_to(scratch / ".tmp") or file.suffix in (
        ".part",
        ".partial",
        ".incomplete",
        ".tmp",
    )


def _write_model(path: Path) -> None:
    """Two megabytes, so that a download takes more than one read."""
    import numpy as np
    from gguf import GGUFWriter

    writer = GGUFWriter(path, "llama")
    writer.add_tensor("token_embd.weight", np.arange(1 << 19, dtype=np.float32).reshape(-1, 64))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
