"""Whether a program has a subcommand or a flag, asked so that it does no work.

Every question ends in `--help`, and stands beside a control that must fail. A program that accepts the
control, or whose plain `--help` fails, has said nothing.
"""

import re
import tempfile
from pathlib import Path
from typing import Literal, NamedTuple

from crux_contracts.engines.protocol import Bench, Engine, Unavailable
from crux_contracts.model.observation import Observation
from crux_contracts.model.request import Request

_TIMEOUT_S = 30
_CONTROL = "frobnicate"
_FLAG = re.compile(r"--?\w[\w.-]*")
_DEFINITION = re.compile(r"^[ \t]*((?:--?\w[\w.-]*[, \t]*)+)", re.MULTILINE)


class Sighting(NamedTuple):
    answer: Literal["exists", "absent", "cannot tell"]
    why: str = ""


EXISTS = Sighting("exists")


class _NoAnswer(Exception):
    pass


class Program:
    """Each command line is run once. `name` is for messages."""

    def __init__(self, name: str, engine: Engine, workspace: Path) -> None:
        self._name, self._engine, self._workspace = name, engine, workspace
        self._seen: dict[tuple[str, ...], Observation] = {}

    def subcommand(self, words: list[str]) -> Sighting:
        try:
            for depth, word in enumerate(words):
                parents = words[:depth]
                self._require_control(parents, _CONTROL)
                if not self._accepts(*parents, word):
                    return Sighting("absent", self._refusal(*parents, word))
        except _NoAnswer as error:
            return Sighting("cannot tell", str(error))
        return EXISTS

    def flag(self, words: list[str], written: str) -> Sighting:
        """`written` may hold a value after the flag, which is not checked."""
        flag = re.split(r"[= ]", written)[0]
        if not _FLAG.fullmatch(flag):
            return Sighting("absent", "that is neither a flag nor <positional>")
        try:
            self._require_control(words, f"--{_CONTROL}")
            # A flag that takes a value would swallow a lone --help, and the program would go to work.
            if self._accepts(*words, flag, "--help") or self._accepts(*words, flag, "1"):
                return EXISTS
            # Its value may have to be a file or one of a few words, so the help has the last say.
            return (
                EXISTS
                if flag in self._listed(words)
                else Sighting("absent", self._refusal(*words, flag, "1"))
            )
        except _NoAnswer as error:
            return Sighting("cannot tell", str(error))

    def _require_control(self, words: list[str], control: str) -> None:
        if not self._accepts(*words):
            raise _NoAnswer(f"`{self._line(*words)}` itself fails")
        if self._accepts(*words, control):
            raise _NoAnswer(f"the control `{self._line(*words, control)}` passes")

    def _listed(self, words: list[str]) -> set[str]:
        seen = self._run(*words)
        definitions = _DEFINITION.findall(f"{seen.stdout or ''}\n{seen.stderr or ''}")
        return {flag for definition in definitions for flag in _FLAG.findall(definition)}

    def _accepts(self, *words: str) -> bool:
        return self._run(*words).status == 0

    def _refusal(self, *words: str) -> str:
        seen = self._run(*words)
        said = (seen.stderr or seen.stdout or "").strip().partition("\n")[0][:200]
        return said or f"`{self._line(*words)}` ends with status {seen.status}"

    def _line(self, *words: str) -> str:
        return " ".join([self._name, *words, "--help"])

    def _run(self, *words: str) -> Observation:
        if words not in self._seen:
            request = Request(action="command", lane="cpu", arguments=[*words, "--help"])
            with tempfile.TemporaryDirectory(dir=self._workspace, ignore_cleanup_errors=True) as scratch:
                try:
                    self._seen[words] = self._engine.observe(request, Bench("", Path(scratch), _TIMEOUT_S))
                except Unavailable as error:
                    raise _NoAnswer(str(error)) from error
        if exceeded := self._seen[words].exceeded:
            raise _NoAnswer(f"`{self._line(*words)}` went over its {exceeded} limit")
        return self._seen[words]
