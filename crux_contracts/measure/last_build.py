"""`baseline: last-tag`: that release, checked out and built in the cache folder."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from crux_contracts.digest import digest_data
from crux_contracts.errors import CannotJudge
from crux_contracts.measure.build import forget_build, run_build
from crux_contracts.measure.origin import own_code
from crux_contracts.model.config import Comparator, Subject
from crux_contracts.project.command_files import read_command
from crux_contracts.project.last_release import subject_at
from crux_contracts.system.cache import cache_file, keep
from crux_contracts.system.git import Repository
from crux_contracts.system.locks import folder_lock

WAY_OUT = "Nothing was measured. To release without it, write `baseline: none`, and give the gate a reason."
_READY = "ready"


class LastBuild(NamedTuple):
    """`top` is its worktree, and `checkout` is today's. `engine` names its files by their full paths."""

    top: Path
    checkout: Path
    engine: Comparator

    def refuse_other_code(
        self, named: Sequence[Path], loaded: Sequence[Path], source: Sequence[Path]
    ) -> None:
        """Otherwise today's build might be compared with itself, and would always pass."""
        todays = [*own_code(named, loaded, self.checkout), *set(source).intersection([*named, *loaded])]
        if mixed := [file for file in todays if file.resolve().is_relative_to(self.checkout)]:
            raise CannotJudge(f"the last release would run with {mixed[0].name} of today's checkout", WAY_OUT)
        if not has_code_in(self.top, named, loaded):
            raise CannotJudge("the last release's command runs no code of its own worktree", WAY_OUT)


def has_code_in(top: Path, named: Sequence[Path], loaded: Sequence[Path]) -> bool:
    return any(file.resolve().is_relative_to(top) for file in own_code(named, loaded, top))


def build_last_release(root: Path, engine: Comparator, todays: Subject) -> LastBuild:
    """Once for each commit, which is the engine's pin. The project's other worktrees are removed.

    Its build may write where today's does, as `pip install -e .` would. So today's must then run again.
    """
    repository, commit = Repository.find(root), engine.pin
    if repository is None or repository.work_tree is None or repository.commit(commit) is None:
        raise CannotJudge(f"this checkout lacks the last release, {commit[:12]}", "Run `git fetch --tags`.")
    cache = cache_file("releases", digest_data(str(root))[:16]).resolve()
    if cache.is_relative_to(repository.work_tree):
        raise CannotJudge("the last release cannot be built in the checkout", "Set CRUX_CACHE outside it.")
    top = cache / commit
    folder = top / repository.prefix
    cache.mkdir(parents=True, exist_ok=True)
    with folder_lock(cache):
        if not (top.is_dir() and (cache / f"{commit}.{_READY}").exists()):
            _empty(cache, repository)
            forget_build(root, todays)
            try:
                _build(repository, commit, top)
            except BaseException:
                _empty(cache, repository)
                raise
            keep(cache / f"{commit}.{_READY}", b"")
    # What the worktree lacks, such as weights that git ignores, stays relative, and so is today's.
    words = read_command(engine.command or (), folder, os.environ.get("PATH", "")).words
    return LastBuild(top, repository.work_tree, engine.but(command=words))


def _build(repository: Repository, commit: str, top: Path) -> None:
    subject = subject_at(repository, commit)
    try:
        repository.add_worktree(top, commit)
        if subject and subject.build:
            run_build(top / repository.prefix, subject.build)
    except CannotJudge as error:
        raise CannotJudge(f"in the last release, {commit[:12]}, {error.message}", WAY_OUT) from error


def _empty(cache: Path, repository: Repository) -> None:
    for entry in sorted(cache.iterdir(), key=Path.is_dir):  # A half-removed worktree must not be ready.
        if entry.is_dir():
            shutil.rmtree(entry)
            repository.forget_worktree(entry)
        else:
            entry.unlink()
