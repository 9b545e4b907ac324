"""Hold a conversation with a program on a pseudo-terminal. Over a pipe, such programs loop or merge turns."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from crux_contracts.engines.job import Job
from crux_contracts.engines.launcher import Launcher, last_lines, observed, placed
from crux_contracts.engines.protocol import Unavailable
from crux_contracts.judge.reply import without_escapes
from crux_contracts.model.observation import Observation
from crux_contracts.system.process import Child, Completed

_WHERE_IS_THE_CURSOR, _TOP_LEFT = b"\x1b[6n", b"\x1b[1;1R"
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f]")
_LETTER = re.compile(r"[A-Za-z0-9]")
_TAIL_BYTES = 512
_ECHO_S = 60
_LEAVING_S = 10
_LAG_S = 0.2
"""How far the reading of stdout may be behind that of stderr."""


class Dialect(NamedTuple):
    """`opening` ends the screen when the first turn is awaited, and `answered` after each reply.

    With `may_prompt_on_stderr`, as Python's `input` does, they may end stderr instead.
    """

    opening: re.Pattern[str]
    answered: re.Pattern[str]
    keys: Callable[[str], str]
    reply: Callable[[str], str | None]
    leave: str
    may_prompt_on_stderr: bool = False


def screen(output: bytes) -> str:
    return without_escapes(output.decode(errors="replace"))


def echoes(shown: str, turn: str) -> bool:
    """Line by line, and by letters and digits alone, since a line editor adds prompts and breaks.

    What the turn has after its last letter or digit must follow too, or it would start the reply.
    """
    letters, position = _letters(shown), 0
    for line in map(_letters, turn.split("\n")):
        position = letters.find(line, position)
        if position < 0:
            return False
        position += len(line)
    after = iter(_LETTER.split(shown, maxsplit=position)[-1] if position else shown)
    return all(mark in after for mark in _LETTER.split(turn)[-1] if not mark.isspace())


def chat(
    launcher: Launcher, command: Sequence[str], job: Job, dialect: Dialect, env: Mapping[str, str] = {}
) -> Observation:
    turns = job.typed_turns()
    if any(turn.lstrip().startswith("/") or not turn.strip() or _CONTROL.search(turn) for turn in turns):
        raise Unavailable("a turn that is empty, starts with / or holds a control character cannot be typed")
    with launcher.start(command, job.bench.scratch, job.placement, env=env, terminal=True) as child:
        session = _Session(child, job, dialect)
        with launcher.watch(child) as watch:
            fault = session.converse(turns)
        seen = placed(observed(command, session.end(fault)), job, watch.seen)
    replies = session.replies
    if fault:
        return seen.but(turns=job.kept(replies), fault=None if seen.exceeded else fault)
    return seen.but(turns=job.kept(replies), text=replies[-1])


class _Session:
    def __init__(self, child: Child, job: Job, dialect: Dialect) -> None:
        self.replies: list[str] = []
        self._child = child
        self._job = job
        self._dialect = dialect
        self._stdout, self._stderr = bytearray(), bytearray()

    def converse(self, turns: Sequence[str]) -> str | None:
        """Returns what broke, if anything did."""
        self._child.wait(self._job.remaining_s, self._opened_or_asking)
        if self._until(lambda output: self._shows(self._dialect.opening, output)) is None:
            return "no_prompt"
        for turn in turns:
            # Enter is pressed only after the echo is read, so no echo can be taken for a reply.
            self._child.send(self._dialect.keys(turn).encode())
            if self._until(lambda output, typed=turn: echoes(screen(output), typed), _ECHO_S) is None:
                return "no_echo"
            self._child.send(b"\r")
            shown = self._until(lambda output: self._shows(self._dialect.answered, output))
            reply = None if shown is None else self._dialect.reply(screen(shown))
            if reply is None:
                return f"no_reply: {last_lines(screen(shown))}" if shown else "no_reply"
            self.replies.append(reply)
        return None

    def end(self, fault: str | None) -> Completed:
        if not fault:
            self._child.send(f"{self._dialect.leave}\r".encode())
        if fault and self._job.remaining_s:
            completed = Completed(self._child.stop(), *self._child.take(), self._child.exceeded)
        else:
            completed = self._child.finish(0 if fault else _LEAVING_S)
        stdout, stderr = self._stdout + completed.stdout, self._stderr + completed.stderr
        return completed._replace(stdout=bytes(stdout), stderr=bytes(stderr))

    def _opened_or_asking(self, output: bytes) -> bool:
        if _WHERE_IS_THE_CURSOR in output:  # unanswered, ollama waits for seconds
            self._child.send(_TOP_LEFT)
            return True
        return self._shows(self._dialect.opening, output)

    def _shows(self, marker: re.Pattern[str], output: bytes) -> bool:
        return _ends(marker, output) or (
            self._dialect.may_prompt_on_stderr and _ends(marker, self._child.stderr)
        )

    def _until(self, holds: Callable[..., bool], at_most_s: float = float("inf")) -> bytes | None:
        while (
            self._child.wait(min(at_most_s, self._job.remaining_s), holds)
            and self._dialect.may_prompt_on_stderr
        ):
            # A streamed reply can look like the prompt for a moment.
            if self._child.wait(_LAG_S) or holds(self._child.stdout):
                break
        held = holds(self._child.stdout)
        stdout, stderr = self._child.take()
        self._stdout += stdout
        self._stderr += stderr
        return stdout if held else None


def _ends(marker: re.Pattern[str], output: bytes) -> bool:
    return marker.search(screen(output[-_TAIL_BYTES:])) is not None


def _letters(text: str) -> str:
    return "".join(_LETTER.findall(text))
