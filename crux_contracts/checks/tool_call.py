from collections.abc import Iterable, Mapping
from typing import Any

from crux_contracts.checks.shared import REPLY_TOKENS
from crux_contracts.documents.json_values import loaded
from crux_contracts.model.observation import ToolCall
from crux_contracts.model.request import Tool, conversation
from crux_contracts.plugin import (
    RIGHT,
    Attempt,
    Case,
    Check,
    Observation,
    Outcome,
    Request,
    Server,
    Target,
    no_answer,
    quoted,
    wrong,
)

TOOL = Tool(name="get_weather", description="Get the weather in a city.", parameters=["city"])
QUESTION = conversation("What is the weather in Paris? Call get_weather to find out.")


class ToolCallCheck(Check):
    """With `tool_choice: required`, the pieces of a streamed call join into valid arguments for the tool.

    It needs a model and a chat template that can call tools.
    """

    def cases(self, target: Target) -> Iterable[Case]:
        yield Case(target.request(messages=QUESTION, tool=TOOL, stream=True, max_tokens=REPLY_TOKENS))

    def drive(self, request: Request, server: Server) -> Observation:
        return server.ask(request.messages, tools=[declared(TOOL)], tool_choice="required")

    def judge(self, attempt: Attempt) -> Outcome:
        seen = attempt.seen
        if not seen.tool_calls:
            return wrong("it called no tool")
        if seen.finish == "length":
            return no_answer("cut off at its token budget")
        return next((wrong(fault) for fault in map(_fault, seen.tool_calls) if fault), RIGHT)

    def counterexamples(self, good: Observation) -> Mapping[str, Observation]:
        return {"tool-call-cut": good.but(tool_calls=[ToolCall(name=TOOL.name, arguments="{")])}


def declared(tool: Tool) -> dict[str, Any]:
    parameters = {
        "type": "object",
        "properties": {name: {"type": "string"} for name in tool.parameters},
        "required": tool.parameters,
        "additionalProperties": False,
    }
    return {"type": "function", "function": tool.model_dump() | {"parameters": parameters}}


def _fault(call: ToolCall) -> str | None:
    if call.name != TOOL.name:
        return f"it called {quoted(call.name, 60)}, not `{TOOL.name}`"
    arguments = loaded(call.arguments)
    if arguments is None:
        return f"the pieces of its arguments do not join into JSON: {quoted(call.arguments, 120)}"
    is_whole = isinstance(arguments, dict) and arguments.keys() == set(TOOL.parameters)
    if not (is_whole and all(isinstance(value, str) and value.strip() for value in arguments.values())):
        return f"its arguments do not fit the tool: {quoted(call.arguments, 120)}"
    return None
