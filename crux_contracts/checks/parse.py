import json
import re
from collections.abc import Iterable, Iterator
from functools import partial

from crux_contracts.checks.echo_cases import CasesCheck
from crux_contracts.checks.message_difference import difference_from, failure_of
from crux_contracts.checks.round_trip import (
    Trip,
    Way,
    attempted,
    misframed,
    reply_case,
    round_trip,
    tried,
    trip_of,
    ways_of,
    wrong_after,
)
from crux_contracts.checks.shared import faults
from crux_contracts.checks.tool_choice import tool_choice_cases
from crux_contracts.plugin import (
    CALL,
    RIGHT,
    THOUGHT,
    Api,
    ApiCase,
    EchoClient,
    Line,
    Outcome,
    Reply,
    ReplyCase,
    Said,
    Split,
    loaded,
    quoted,
    spellings,
    tools_for,
    unmeasured,
)

_CUT = {
    "reasoning": (THOUGHT, ["reasoning"], "parse/reasoning"),
    "call": (CALL, ["tools"], "parse/call"),
}
_FEW_CUTS = 3
_SIGN = re.compile(r"""[^-\w\s.,!?;:'"()\x80-\U0010ffff]""")
"""A delimiter may start with one, and never with the punctuation of prose."""


class Parse(CasesCheck[ReplyCase]):
    """A message that the template writes, and the model says, comes back as that message, unless the
    request forbids it.

    It needs the [echo model](echo.md). The message is its text, its reasoning and its calls with their
    arguments, whole and streamed, in three splits into tokens. A reply that the limit cuts, at any token, has
    the finish reason `length` and nothing that the model did not write. `tool_choice` holds even against a
    model that does otherwise. `files` add [cases of your own](echo.md#add-cases). Those of plain text also
    run on an API that applies no chat template.
    """

    cost = 10
    tests_the_format = True
    built_in, section = "parse", "replies"

    def cases_of(self, case: ReplyCase, *, is_built_in: bool) -> Iterable[ApiCase]:
        whole = reply_case(case, [f"parse/{case.name}"] if is_built_in else None)
        return [whole._replace(run=partial(_is_cut_at, case, case.limit)) if case.limit else whole]

    def echo_cases_on(self, api: Api) -> Iterable[ApiCase]:
        if "messages" not in api.features:
            yield from (one for one in super().echo_cases_on(api) if one.data)
            return
        yield from super().echo_cases_on(api)
        finished = faults(cut_reported_as_complete={"finish": "stop"})
        for name, (said, needs, simplest) in _CUT.items():
            for which, most in ((f"cut-{name}", _FEW_CUTS), (f"cut-{name}-anywhere", None)):
                run = partial(_is_cut, said, most)
                yield ApiCase(which, run, finished, needs, every_api=bool(most), builds_on=[simplest])
        yield from tool_choice_cases(api)


def _is_cut(said: Said, most: int | None, echo: EchoClient) -> Outcome:
    """With no `most`, after each token, whole and streamed in turn."""
    line = echo.line(said, tools_for(said) if said.calls else None)
    split: Split = "bytes" if most else "words"
    script = echo.script(line.text, split)
    limits = range(max(1, echo.api.fewest_tokens), len(script) + (not said.calls))
    if most:
        limits = limits[len(limits) // 2 :: max(1, len(limits) // 2 // most + 1)]
    for at, limit in enumerate(limits):
        reply = echo.say(line, script, max_tokens=limit, stream=bool(at % 2) or None)
        written = echo.template("text_of", script[:limit])
        if fault := _fault_of_a_cut(line, written, reply):
            way = Way(split, reply.asked.get("stream"))
            if 400 <= (reply.status or 0) < 500:
                echo.accepted(reply)
            uncut = attempted(partial(round_trip, echo, Trip(line, line.said), [way]))
            return (
                uncut
                if uncut and not uncut.correct
                else wrong_after(line._replace(text=written), reply, fault)
            )
    return RIGHT if limits else echo.accepted(echo.say(line)).not_applicable("the API allows no such limit")


def _is_cut_at(case: ReplyCase, limit: int, echo: EchoClient) -> Outcome:
    trip = trip_of(case, echo)
    line = trip.line
    split: Split = case.split or "words"
    script = echo.script(line.text, split)
    if not echo.api.fewest_tokens <= limit < len(script) + (not line.said.calls):
        why = "the API allows no such limit" if limit < len(script) else "the reply ends before the limit"
        return unmeasured(f"does not apply: {why}", "not-applicable")
    written = echo.template("text_of", script[:limit])
    for stream in (None, True):
        reply = echo.say(line, script, max_tokens=limit, stream=stream, **trip.sends)
        if fault := _fault_of_a_cut(line, written, reply):
            return _uncut(echo, case, trip, Way(split, stream), reply) or wrong_after(
                line._replace(text=written), reply, fault
            )
        if flawed := misframed(echo, trip, reply):
            return flawed
    return RIGHT


def _uncut(echo: EchoClient, case: ReplyCase, trip: Trip, way: Way, failed: Reply) -> Outcome | None:
    """The limit is to blame only if the same tokens come back without it."""
    if not attempted(lambda: RIGHT if tried(echo, trip, way)[1] else None):
        return None
    whole = round_trip(echo, trip._replace(framing=False), [ways_of(case)[0], way])
    why = "even with no limit, the server takes this message only in another form"
    return failed.not_applicable(why) if whole.correct else whole


def _fault_of_a_cut(line: Line, written: str, reply: Reply) -> str | None:
    """Part of a delimiter or of a character may be shown or held back."""
    if failure := failure_of(reply):
        return f"when the limit cuts a reply, {failure}"
    said, got = line.said, reply.first
    if reply.finish != "length" and (not said.calls or difference_from(said, reply)):
        return f"the limit cuts a reply, and the finish reason is {reply.finish!r}, not `length`"
    for what, whole, shown in (
        ("reasoning", said.reasoning, got.reasoning),
        ("text", said.content, got.text),
    ):
        if "".join(_in_whole_characters(shown).split()) not in "".join(written.split()):
            return f"when the limit cuts a reply, its {what} is not what the model wrote: {quoted(shown)}"
        if (sure := _surely_shown(line, whole, written)) not in shown:
            return f"when the limit cuts a reply, its {what} is lost: {quoted(sure)} is {quoted(shown)}"
    for call in got.tool_calls:
        values = loaded(call.arguments)
        parts = [call.name, *_scalars(values if isinstance(values, dict) else {})]
        if len(got.tool_calls) > len(said.calls) or not all(_is_in(written, one) for one in parts):
            both = " ".join(map(str, parts))
            return f"when the limit cuts a call, the reply has another: {quoted(both)}"
    return None


def _in_whole_characters(text: str) -> str:
    return text.rstrip().rstrip("\ufffd")


def _surely_shown(line: Line, part: str, written: str) -> str:
    """What the model has written of the text or the reasoning, up to what may start a delimiter."""
    part, written = part.strip(), _in_whole_characters(written)
    if line.shown.strip() == part:
        part = written
    elif written.count(part) < line.shown.count(part):  # So far, those letters may be another part's.
        return ""
    return _SIGN.split(part)[0].strip()


def _scalars(value: object) -> Iterator[object]:
    if isinstance(value, dict | list):
        for one in value.values() if isinstance(value, dict) else value:
            yield from _scalars(one)
    else:
        yield value


def _is_in(written: str, value: object) -> bool:
    if isinstance(value, str):
        return any(one in written for one in spellings(_in_whole_characters(value)))
    whole = [str(int(value))] if isinstance(value, float) and value.is_integer() else []
    return any(one in written for one in (str(value), json.dumps(value), *whole))
