import re
from collections.abc import Mapping
from functools import partial

from crux_contracts.checks.shared import copying
from crux_contracts.plugin import (
    RIGHT,
    Client,
    Observation,
    Outcome,
    Reply,
    ServerCheck,
    all_of,
    edited,
    quoted,
)

_TEXT = "the quick brown fox jumps over the lazy dog near the river bank"
_ASKED = copying(_TEXT)
_ROOM = 24
_TRIES = 3


class Stop(ServerCheck):
    """The reply ends just before the stop string, whole and streamed, also when the string spans tokens.

    The stop strings are taken from the model's own reply without them. One is a word. Another runs from the
    middle of one word into the next, and follows in the list a string that only begins to match.
    """

    cost = 120
    flags = ("stop",)

    def run(self, client: Client) -> Outcome:
        plain = client.chat(_ASKED, _ROOM)
        plain.should_say(_TEXT)
        words = list(re.finditer(r"\w{3,}", plain.text))
        if len(words) < 6:
            return plain.cannot_tell("the reply is too short to stop in the middle")
        spanning = plain.text[words[3].end() - 2 : words[4].start() + 2]
        near_miss = f"{plain.text[words[1].start() : words[2].start() + 1]}~"
        if client.is_command_line:
            tried = [(words[4][0], None), (spanning, None)]
            return all_of(*(partial(_stops, client, plain, stop, stream) for stop, stream in tried))
        stops: tuple[str | list[str], ...] = (words[4][0], [near_miss, spanning])
        return all_of(
            *(partial(_stops, client, plain, stop, stream) for stream in (None, True) for stop in stops)
        )

    def counterexamples(self, good: Observation) -> Mapping[str, Observation]:
        def kept(reply: Reply) -> str:
            return reply.text + _last(reply.sent["stop"])

        return {"stop-string-kept": edited(good, lambda reply: "stop" in reply.sent, text=kept)}


def _last(stop: str | list[str]) -> str:
    return stop if isinstance(stop, str) else stop[-1]


def _stops(client: Client, plain: Reply, stop: str | list[str], stream: bool | None) -> Outcome:
    """If the two replies part before the stop string, that may be noise, so both are asked for again."""
    string, which = _last(stop), "the streamed reply" if stream else "the reply"
    for tries_left in reversed(range(_TRIES)):
        reply = client.chat(_ASKED, _ROOM, stop=stop, stream=stream)
        if string in reply.text:
            return reply.wrong(f"{which} holds the stop string {quoted(string)}: {quoted(reply.text)}")
        expected, found, _ = plain.text.partition(string)
        # Most servers look for the string in the model's thinking too.
        is_in_thought = reply.generated.strip() == plain.generated.partition(string)[0].strip()
        if found and (reply.text.strip() == expected.strip() or is_in_thought):
            if reply.finish == "stop" or client.is_command_line:
                return RIGHT
            return reply.wrong(f"{which} ended at the stop string with the finish reason `{reply.finish}`")
        if tries_left:
            plain = client.chat(_ASKED, _ROOM)
    if not found:
        return plain.cannot_tell("the reply changes from one request to the next")
    return reply.wrong(
        f"{which} is {quoted(reply.text)}, and before {quoted(string)} comes {quoted(expected)}"
    )
