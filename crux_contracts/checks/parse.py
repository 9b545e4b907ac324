from collections.abc import Iterable
from functools import partial

from crux_contracts.checks.echo_cases import CasesCheck
from crux_contracts.checks.message_difference import difference_from, failure_of
from crux_contracts.checks.round_trip import Trip, Way, attempted, reply_case, round_trip, wrong_after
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
    tools_for,
)

_CUT = {
    "reasoning": (THOUGHT, ["reasoning"], "parse/reasoning"),
    "call": (CALL, ["tools"], "parse/call"),
}
_FEW_CUTS = 3


class Parse(CasesCheck[ReplyCase]):
    """A message that the template writes, and the model says, comes back as that message, unless the
    request forbids it.

    It needs the [echo model](echo.md). The message is its text, its reasoning and its calls with their
    arguments, whole and streamed, in three splits into tokens. A reply that the limit cuts, at any token, has
    the finish reason `length` and nothing that the model did not write. `tool_choice` holds even against a
    model that does otherwise. `files` add [cases of your own](echo.md#add-cases).
    """

    cost = 10
    tests_the_format = True
    built_in, section = "parse", "replies"

    def cases_of(self, case: ReplyCase, *, is_built_in: bool) -> Iterable[ApiCase]:
        return [reply_case(case, [f"parse/{case.name}"] if is_built_in else None)]

    def echo_cases_on(self, api: Api) -> Iterable[ApiCase]:
        if "messages" not in api.features:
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


def _fault_of_a_cut(line: Line, written: str, reply: Reply) -> str | None:
    """Part of a delimiter may be shown or held back."""
    if failure := failure_of(reply):
        return f"when the limit cuts a reply, {failure}"
    said, got = line.said, reply.first
    if reply.finish != "length" and (not said.calls or difference_from(said, reply)):
        return f"the limit cuts a reply, and the finish reason is {reply.finish!r}, not `length`"
    for what, whole, shown in (
        ("reasoning", said.reasoning, got.reasoning),
        ("text", said.content, got.text),
    ):
        if "".join(shown.split()) not in "".join(written.split()):
            return f"when the limit cuts a reply, its {what} is not what the model wrote: {quoted(shown)}"
        if whole and whole in written and whole not in shown:
            return f"when the limit cuts a reply, its {what} is lost: {quoted(whole)} is {quoted(shown)}"
    for call in got.tool_calls:
        values = loaded(call.arguments)
        texts = [call.name, *(map(str, values.values()) if isinstance(values, dict) else ())]
        if len(got.tool_calls) > len(said.calls) or not all(one in written for one in texts):
            return f"when the limit cuts a call, the reply has another: {quoted(' '.join(texts))}"
    return None
