"""The programs that make a tiny model: transformers, and the project's converter and quantizer."""

import json
import os
import re
import shutil
import sys
from collections.abc import Sequence
from concurrent.futures import CancelledError
from pathlib import Path
from threading import Lock
from typing import Any

from crux_contracts.documents.json_values import loaded
from crux_contracts.engines.hf import RUN_WORKER
from crux_contracts.errors import CannotJudge
from crux_contracts.judge.run_errors import last_words
from crux_contracts.model.observation import Observation
from crux_contracts.system.process import Child, Completed

LLAMA_CPP_CONVERTER = "convert_hf_to_gguf.py"

_PYTHON_VARIABLE = "CRUX_HF_PYTHON"
_WORKER = Path(__file__).with_name("worker.py")
_TIMEOUT_S = 600
_LIST = "--print-supported-models"
# Several models are made at once, and none is large enough to gain from threads.
_ENVIRONMENT = {"OMP_NUM_THREADS": "1", "TOKENIZERS_PARALLELISM": "false", "TQDM_DISABLE": "1"}


class NotMade(Exception):
    """One family cannot be made. The others may be."""


def hf_python() -> str:
    chosen = os.environ.get(_PYTHON_VARIABLE)
    if chosen and not shutil.which(chosen):
        raise CannotJudge(f"{_PYTHON_VARIABLE} does not lead to a program")
    return chosen or sys.executable


class Tools:
    """One thread's programs. transformers is kept warm, since its imports take longer than a model does."""

    def __init__(self) -> None:
        self._transformers: Child | None = None
        self._started: list[Child] | None = []
        self._starting = Lock()

    def ask(self, op: str, **fields: Any) -> Any:
        """Asks transformers."""
        if self._transformers is None or self._transformers.ended:
            self._transformers = self._start([hf_python(), "-c", RUN_WORKER, str(_WORKER)])
        child = self._transformers
        child.send(json.dumps({"op": op, **fields}, default=str).encode() + b"\n")
        if not child.wait(_TIMEOUT_S, lambda output: output.endswith(b"\n")) or child.ended:
            raise self._failure("transformers", child.finish(0))
        reply: Any = loaded(child.take()[0])
        if "lacks" in reply:
            hint = f"Install the `hf` extra, or set {_PYTHON_VARIABLE} to a Python that has it."
            raise CannotJudge(f"tiny models need torch and transformers: {reply['lacks']}", hint)
        if "error" in reply:
            raise NotMade(" ".join(reply["error"].split())[:300])
        return reply

    def write(self, role: str, command: Sequence[str], source: Path, output: Path, quant: str) -> None:
        output.parent.mkdir(parents=True, exist_ok=True)
        self._run(role, command, {"{input}": str(source), "{output}": str(output), "{quant}": quant})
        if not output.is_file():
            raise NotMade(f"the {role} wrote no file at {{output}}")

    def supported_by(self, converter: Sequence[str]) -> set[str]:
        """The names of the model classes that it takes. Raises `CannotJudge`."""
        hint = "Name the families. Only llama.cpp's converter is known to list them."
        try:
            done = self._run("converter", [*converter, _LIST], {"{input}": "{input}", "{output}": "{output}"})
        except NotMade as error:
            raise CannotJudge(f"with {_LIST}, {error}", hint) from error
        if not (names := re.findall(r"- (\w+)$", (done.stdout + done.stderr).decode(errors="replace"), re.M)):
            raise CannotJudge(f"with {_LIST}, the converter names no model", hint)
        return set(names)

    def _run(self, role: str, command: Sequence[str], values: dict[str, str]) -> Completed:
        words = list(command)
        for name, value in ({"{python}": hf_python()} | values).items():
            words = [word.replace(name, value) for word in words]
        if _can_be_forked(command):
            reply = self.ask("script", words=words[1:])
            done = Completed(reply["status"], b"", reply["output"].encode())
        else:
            child = self._start(words)
            child.send(b"", close=True)
            done = child.finish(_TIMEOUT_S)
        if done.status or done.exceeded:
            said = done.stderr or done.stdout
            for name in ("{input}", "{output}"):  # A report holds no path of this machine.
                said = said.replace(os.fsencode(values[name]), name.encode())
            raise self._failure(f"the {role}", done._replace(stderr=said))
        return done

    def close(self) -> None:
        """From any thread. Nothing starts afterwards."""
        with self._starting:
            started, self._started = self._started, None
        for child in started or ():
            child.stop()

    def _start(self, command: Sequence[str]) -> Child:
        with self._starting:
            if self._started is None:
                raise CancelledError
            self._started.append(Child(command, cwd=Path(), env=os.environ | _ENVIRONMENT))
            return self._started[-1]

    def _failure(self, program: str, done: Completed) -> Exception:
        return CancelledError() if self._started is None else NotMade(f"{program} {_ending(done)}")


def _can_be_forked(command: Sequence[str]) -> bool:
    """This script changes nothing before it imports torch, so it can run in a copy of the warm process.

    Another may, and on macOS the system's libraries do not survive a fork.
    """
    is_ours = len(command) > 1 and command[0] == "{python}" and Path(command[1]).name == LLAMA_CPP_CONVERTER
    return is_ours and sys.platform == "linux"


def _ending(done: Completed) -> str:
    if done.exceeded:
        return f"went over its limit of {done.exceeded}"
    said = Observation(stderr=(done.stderr or done.stdout).decode(errors="replace"))
    return f"ended with status {done.status}{last_words(said)}"
