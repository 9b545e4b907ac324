"""A conversation with a program that reads a line as a turn, and shows no prompt to wait for.

Nothing then marks the end of a reply. So it is run again with one more turn each time, and what it prints
besides is that turn's reply.
"""

from collections.abc import Sequence

from crux_contracts.engines.job import Job
from crux_contracts.engines.launcher import Launcher
from crux_contracts.engines.protocol import Unavailable
from crux_contracts.judge.reply import without_escapes
from crux_contracts.model.observation import Observation


def piped_chat(launcher: Launcher, command: Sequence[str], job: Job) -> Observation:
    lines = [" ".join(turn.splitlines()) + "\n" for turn in job.typed_turns()]
    replies: list[str] = []
    before = _printed(launcher.observe(command, job))
    for count in range(1, len(lines) + 1):
        seen = launcher.observe(command, job, stdin="".join(lines[:count]))
        if seen.status != 0 or seen.exceeded:
            return seen
        replies.append(_added(before, before := _printed(seen)))
    return seen.but(turns=job.kept(replies), text=replies[-1])


def _printed(seen: Observation) -> list[str]:
    return without_escapes(seen.stdout or "").splitlines()


def _added(before: Sequence[str], after: Sequence[str]) -> str:
    """The lines that stand between a start and an end that both have, such as a banner and a farewell."""
    start = next((at for at, line in enumerate(before) if after[at : at + 1] != [line]), len(before))
    end = len(after) - (len(before) - start)
    if end < start or after[end:] != before[start:]:
        raise Unavailable(
            "its output differs from run to run, so its replies cannot be told apart; "
            "name its prompt in `subject.terminal`, or its `temperature` in `subject.flags`"
        )
    return "\n".join(after[start:end]).strip()
