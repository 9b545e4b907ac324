"""The programs that make a tiny model: transformers, and the project's converter and quantizer."""

import json
import os
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from crux_contracts.documents.json_values import loaded
from crux_contracts.engines.hf import RUN_WORKER
from crux_contracts.errors import CannotJudge
from crux_contracts.judge.run_errors import last_words
from crux_contracts.model.observation import Observation
from crux_contracts.system.process import Child, Completed, run

_PYTHON_VARIABLE = "CRUX_HF_PYTHON"
_WORKER = Path(__file__).with_name("worker.py")
_TIMEOUT_S = 600
# Several models are made at once, and none is large enough to gain from threads.
_ENVIRONMENT = {"OMP_NUM_THREADS": "1", "TOKENIZERS_PARALLELISM": "false", "TQDM_DISABLE": "1"}


class NotMade(Exception):
    """One family cannot be made. The others may be."""


def hf_python() -> str:
    chosen = os.environ.get(_PYTHON_VARIABLE)
    if chosen and not shutil.which(chosen):
        raise CannotJudge(f"{_PYTHON_VARIABLE} does not lead to a program")
    return chosen or sys.executable


class Transformers:
    """A warm child process, since its imports take longer than a model does."""

    def __init__(self) -> None:
        self._child: Child | None = None

    def ask(self, op: str, **fields: Any) -> Any:
        if self._child is None or self._child.ended:
            command = [hf_python(), "-c", RUN_WORKER, str(_WORKER)]
            self._child = Child(command, cwd=Path(), env=os.environ | _ENVIRONMENT)
        self._child.send(json.dumps({"op": op, **fields}, default=str).encode() + b"\n")
        if not self._child.wait(_TIMEOUT_S, lambda output: output.endswith(b"\n")) or self._child.ended:
            raise NotMade(f"transformers {_ending(self._child.finish(0))}")
        reply: Any = loaded(self._child.take()[0])
        if "lacks" in reply:
            hint = f"Install `crux-contracts[hf]`, or set {_PYTHON_VARIABLE} to a Python that has it."
            raise CannotJudge(f"tiny models need torch and transformers: {reply['lacks']}", hint)
        if "error" in reply:
            raise NotMade(" ".join(reply["error"].split())[:300])
        return reply

    def stop(self) -> None:
        if self._child:
            self._child.stop()


def write_with(role: str, command: Sequence[str], source: Path, output: Path, quant: str) -> None:
    values = {"{python}": hf_python(), "{input}": str(source), "{output}": str(output), "{quant}": quant}
    words = list(command)
    for name, value in values.items():
        words = [word.replace(name, value) for word in words]
    output.parent.mkdir(parents=True, exist_ok=True)
    done = run(words, cwd=Path(), env=os.environ | _ENVIRONMENT, timeout_s=_TIMEOUT_S)
    if done.status or done.exceeded:
        raise NotMade(f"the {role} {_ending(done)}")
    if not output.is_file():
        raise NotMade(f"the {role} wrote no file at {{output}}")


def _ending(done: Completed) -> str:
    if done.exceeded:
        return f"went over its limit of {done.exceeded}"
    said = Observation(stderr=(done.stderr or done.stdout).decode(errors="replace"))
    return f"ended with status {done.status}{last_words(said)}"
