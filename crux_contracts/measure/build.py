"""`subject.build`: making the subject from the source that is about to be measured."""

import os
import shlex
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from crux_contracts.digest import digest_data
from crux_contracts.errors import CannotJudge
from crux_contracts.model.config import Subject
from crux_contracts.project.source import subject_source
from crux_contracts.project.tree import FolderTree
from crux_contracts.system.cache import cache_file, keep, recall
from crux_contracts.system.process import run

_TIMEOUT_S = 6 * 3600
_MOST_OUTPUT_BYTES = 1 << 29
_LINES_SHOWN = 15


def build_subject(root: Path, subject: Subject, digest_of_build: Callable[[], str | None]) -> None:
    """Unless it has made these very files from this very source.

    Many builds differ from run to run, and building anew would then make a failure another build's.
    """
    if not subject.build:
        return
    note = cache_file("built", digest_data([str(root), subject.build]))

    def state() -> bytes | None:
        source, build = subject_source(FolderTree(root), subject), digest_of_build()
        return digest_data([source, build]).encode() if source and build else None

    if (before := state()) is None or before != recall(note):
        _run(root, subject.build)
        keep(note, state() or b"")


def _run(root: Path, words: Sequence[str]) -> None:
    """In the project's folder, with the user's own environment. Raises `CannotJudge`."""
    command = [sys.executable if word == "{python}" else word for word in words]
    done = run(command, cwd=root, env=os.environ, timeout_s=_TIMEOUT_S, limit=_MOST_OUTPUT_BYTES)
    if done.status or done.exceeded:
        ending = (
            f"went over its {done.exceeded} limit" if done.exceeded else f"ended with status {done.status}"
        )
        said = (done.stdout + done.stderr).decode(errors="replace").strip().splitlines()[-_LINES_SHOWN:]
        raise CannotJudge(
            "\n".join([f"the build `{shlex.join(words)}` {ending}", *said]),
            "Fix the build, or `subject.build` in crux.yaml. Nothing was measured.",
        )
