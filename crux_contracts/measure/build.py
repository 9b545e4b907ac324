"""`subject.build`: making the subject from the source that is about to be measured."""

import os
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

from crux_contracts.errors import CannotJudge
from crux_contracts.system.process import run

_TIMEOUT_S = 6 * 3600
_MOST_OUTPUT_BYTES = 1 << 29
_LINES_SHOWN = 15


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
