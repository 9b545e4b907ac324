"""`subject.build`: making the subject from the source that is about to be measured."""

import os
import shlex
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from crux_contracts.digest import digest_data
from crux_contracts.errors import CannotJudge
from crux_contracts.measure.subject import build_digest
from crux_contracts.model.config import Subject
from crux_contracts.project.source import subject_source
from crux_contracts.project.tree import FolderTree
from crux_contracts.system.cache import cache_file, keep, recall, stamp
from crux_contracts.system.process import run

_TIMEOUT_S = 6 * 3600
_MOST_OUTPUT_BYTES = 1 << 29
_LINES_SHOWN = 15


def build_subject(root: Path, subject: Subject, files_of_build: Callable[[], list[Path]]) -> set[str]:
    """Unless it has made these very files from this very source. Gives those that it has ever written.

    Many builds differ from run to run, and building anew would then make a failure another build's.
    """
    if not subject.build:
        return set()
    note, outputs = (_record(kind, root, subject) for kind in ("built", "written"))
    written = set((recall(outputs) or b"").decode().splitlines())

    def state(files: Sequence[Path]) -> bytes:
        source = subject_source(FolderTree(root), subject)
        return digest_data([source, build_digest(files)]).encode() if source and files else b""

    before = {file: stamp(file) for file in files_of_build()}
    if not (was := state(list(before))) or was != recall(note):
        run_build(root, subject.build)
        after = files_of_build()
        written |= {str(file) for file in after if stamp(file) != before.get(file)}
        keep(note, state(after))
        keep(outputs, "\n".join(sorted(written)).encode())
    return written


def forget_build(root: Path, subject: Subject) -> None:
    """The next `build_subject` runs it, whatever the files are."""
    _record("built", root, subject).unlink(missing_ok=True)


def _record(kind: str, root: Path, subject: Subject) -> Path:
    return cache_file(kind, digest_data([str(root), subject.build]))


def run_build(root: Path, words: Sequence[str]) -> None:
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
