"""The cases of `parse` in which the model tries what the request forbids."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

from crux_contracts.checks.message_difference import failure_of
from crux_contracts.checks.round_trip import wrong_after
from crux_contracts.checks.shared import faults
from crux_contracts.plugin import (
    CALL,
    CHAT,
    PLAIN,
    RIGHT,
    Api,
    ApiCase,
    EchoClient,
    Outcome,
    Reply,
    Said,
    SaidCall,
    ToolCall,
    api_named,
    tools_for,
)

_OTHER = Said(calls=[SaidCall(name="ask")])
_BOTH = Said(calls=[*CALL.calls, *_OTHER.calls])
_FIRST = ToolCall(CALL.calls[0].name, "{}", "a")


class _Rule(NamedTuple):
    """The model `tries` a message that the request `sends` a rule against. A reply that `breaks` it has
    `fault`.

    A grammar derails the echo into text that no model would write. So a server may fail on that, if it takes
    the message that `obeys`.
    """

    sends: Mapping[str, Any]
    tries: Said
    breaks: Callable[[Reply], object]
    fault: str
    obeys: Said | None = None


_RULES = {
    "none-against-a-call": _Rule(
        {"tool_choice": "none"},
        CALL,
        lambda reply: reply.first.tool_calls,
        "`tool_choice` is `none`, and the reply has a call",
    ),
    "required-against-text": _Rule(
        {"tool_choice": "required"},
        PLAIN,
        lambda reply: reply.finish == "stop" and not reply.was_cut and not reply.first.tool_calls,
        "`tool_choice` is `required`, and the reply ends with no call",
        CALL,
    ),
    "named-against-another": _Rule(
        {"tool_choice": {"type": "function", "function": {"name": _OTHER.calls[0].name}}},
        CALL,
        lambda reply: any(call.name == _FIRST.name for call in reply.first.tool_calls),
        "`tool_choice` names one tool, and the reply calls another",
        _OTHER,
    ),
    "one-call-against-two": _Rule(
        {"parallel_tool_calls": False},
        _BOTH,
        lambda reply: len(reply.first.tool_calls) > 1,
        "`parallel_tool_calls` is false, and the reply has two calls",
        CALL,
    ),
}


def tool_choice_cases(api: Api) -> Iterator[ApiCase]:
    for name, rule in _RULES.items():
        if "tool_choice" in rule.sends or api.path == api_named(CHAT).path:
            calls = [_FIRST] * len(rule.tries.calls)
            disobeyed = faults(rule_ignored={"tool_calls": calls, "finish": "stop", "usage": None})
            simplest = "parse/two-calls" if rule.tries == _BOTH else "parse/call"
            yield ApiCase(
                name, partial(_holds, rule), disobeyed, ["tools", "tool_choice"], builds_on=[simplest]
            )


def _holds(rule: _Rule, echo: EchoClient) -> Outcome:
    line = echo.line(rule.tries, tools_for(_BOTH))
    for stream in (None, True):
        reply = echo.say(line, stream=stream, **rule.sends)
        if 400 <= (reply.status or 0) < 500:
            echo.accepted(reply)
        if rule.breaks(reply):
            return wrong_after(line, reply, rule.fault)
        if failure_of(reply) and rule.obeys:
            reply = echo.say(echo.line(rule.obeys, tools_for(_BOTH)), stream=stream, **rule.sends)
        if failure := failure_of(reply):
            return wrong_after(
                line, reply, f"with `{min(rule.sends)}` against what the model writes, {failure}"
            )
    return RIGHT
