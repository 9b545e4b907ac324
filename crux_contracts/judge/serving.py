"""What a server owes beyond one answer: a tool call that joins up, and to each client its own reply."""

import json

from crux_contracts.judge.answers import spoken
from crux_contracts.judge.judgement import RIGHT, Standing, no_answer, unmeasured, wrong
from crux_contracts.judge.reply import quoted
from crux_contracts.model.criteria import Criteria
from crux_contracts.model.observation import Observation, ToolCall
from crux_contracts.model.request import Tool


def tool_call(criteria: Criteria, seen: Observation) -> Standing:
    if criteria.tool is None:
        return unmeasured("the cell has no tool")
    if not seen.tool_calls:
        return wrong("it called no tool")
    if seen.finish == "length":
        return no_answer("cut off at its token budget")
    faults = (_fault(call, criteria.tool) for call in seen.tool_calls)
    return next((wrong(fault) for fault in faults if fault), RIGHT)


def own_replies(criteria: Criteria, seen: Observation) -> Standing:
    """Reply `i` must hold word `i` of `words`, and none of the others."""
    if seen.turns is None or len(seen.turns) != criteria.turns:
        return unmeasured(f"it has {len(seen.turns or [])} replies to {criteria.turns} requests")
    for number, (reply, own) in enumerate(zip(seen.turns, criteria.words, strict=False), 1):
        said, _, flaw = spoken(reply)
        held = [word for word in criteria.words if word.lower() in (said or "").lower()]
        if foreign := [word for word in held if word != own]:
            return wrong(f"reply {number} holds `{foreign[0]}`, which belongs to another request")
        if flaw or not held:
            return wrong(f"reply {number} " + (f"is degenerate: {flaw}" if flaw else f"lacks `{own}`"))
    return RIGHT


def _fault(call: ToolCall, tool: Tool) -> str | None:
    if call.name != tool.name:
        return f"it called {quoted(call.name, 60)}, not `{tool.name}`"
    try:
        arguments = json.loads(call.arguments)
    except (ValueError, RecursionError):
        return f"the pieces of its arguments do not join into JSON: {quoted(call.arguments, 120)}"
    is_whole = isinstance(arguments, dict) and arguments.keys() == set(tool.parameters)
    if not (is_whole and all(isinstance(value, str) and value.strip() for value in arguments.values())):
        return f"its arguments do not fit the tool: {quoted(call.arguments, 120)}"
    return None
