import re
from collections.abc import Iterable, Mapping
from typing import Any

from crux_contracts.checks.shared import REPLY_TOKENS
from crux_contracts.documents.json_values import dig, loaded
from crux_contracts.model.observation import ToolCall
from crux_contracts.model.request import Tool, conversation
from crux_contracts.plugin import (
    RIGHT,
    Attempt,
    Case,
    Client,
    Observation,
    Outcome,
    Reply,
    Request,
    Server,
    ServerCheck,
    Target,
    all_of,
    edited,
    no_answer,
    quoted,
    wrong,
)

TOOL = Tool(name="get_weather", description="Get the weather in a city.", parameters=["city"])
QUESTION = conversation("What is the weather in Paris? Call get_weather to find out.")


def declared(tool: Tool) -> dict[str, Any]:
    parameters = {
        "type": "object",
        "properties": {name: {"type": "string"} for name in tool.parameters},
        "required": tool.parameters,
        "additionalProperties": False,
    }
    return {"type": "function", "function": tool.model_dump() | {"parameters": parameters}}


ASKED = [message.model_dump() for message in QUESTION]
TOOLS = [declared(TOOL)]
_RAW_CALL = re.compile(r"<\|?(tool_call|python_tag)\|?>|\[TOOL_CALLS\]|<function=|to=functions\.")


class ToolCallCheck(ServerCheck):
    """With `tool_choice: required`, the pieces of a streamed call join into valid arguments for the tool.

    It needs a chat template that can call tools. With `thorough`, the call is asked for whole and streamed,
    and must also have its id, its type, the same arguments both ways and the finish reason `tool_calls`;
    `tool_choice: none` must give no call; without `tool_choice` no call may be left in the text; and a
    template without tools is told apart from a fault.
    """

    cost = 300
    recommended = {"thorough": True}

    thorough: bool = False

    def cases(self, target: Target) -> Iterable[Case]:
        if self.thorough:
            return target.cases()
        return [Case(target.request(messages=QUESTION, tool=TOOL, stream=True, max_tokens=REPLY_TOKENS))]

    def run(self, client: Client) -> Outcome:
        whole = _ask(client)
        if not (outcome := _is_a_call(client, whole)).correct:
            return outcome
        return all_of(
            lambda: _streams_alike(client, whole), lambda: _abstains(client), lambda: _is_parsed(client)
        )

    def drive(self, request: Request, server: Server) -> Observation:
        if self.thorough:
            return super().drive(request, server)
        return server.ask(request.messages, tools=TOOLS, tool_choice="required")

    def judge(self, attempt: Attempt) -> Outcome:
        if self.thorough:
            return super().judge(attempt)
        if not attempt.seen.tool_calls:
            return wrong("it called no tool")
        if attempt.seen.finish == "length":
            return no_answer("cut off at its token budget")
        return next((wrong(fault) for fault in map(_fault, attempt.seen.tool_calls) if fault), RIGHT)

    def weaker_than(self, old: "ToolCallCheck") -> bool:
        return old.thorough and not self.thorough

    def counterexamples(self, good: Observation) -> Mapping[str, Observation]:
        if not self.thorough:
            return {"tool-call-cut": good.but(tool_calls=[ToolCall(name=TOOL.name, arguments="{")])}
        cut = {"index": 0, "id": "a", "type": "function", "function": {"name": TOOL.name, "arguments": "{"}}
        return {
            "tool-call-cut": edited(good, tool_calls=[cut]),
            "finish-reason-wrong": edited(good, finish="stop"),
        }


def without_tools(client: Client, reply: Reply) -> Outcome | None:
    """Set if tools do not reach the model, and the server does not claim that they do.

    A server that drops them looks the same as a template that has none, so it must show the template.
    """
    offered, plain = (client.chat(ASKED, max_tokens=1, tools=tools) for tools in (TOOLS, None))
    properties = loaded(client.peek("/props"))
    claimed, template = (
        dig(properties, "chat_template_caps", "supports_tool_calls"),
        dig(properties, "chat_template"),
    )
    if claimed is True or offered.prompt_tokens is None or offered.prompt_tokens != plain.prompt_tokens:
        return None
    if claimed is False or (template and isinstance(template, str) and "tools" not in template):
        return reply.not_applicable("the chat template does not show tools to the model")
    return reply.cannot_tell(
        "tools add nothing to the prompt, and the server does not show a template that lacks them"
    )


def _ask(client: Client, stream: bool | None = None) -> Reply:
    return client.chat(ASKED, 64, tools=TOOLS, tool_choice="required", stream=stream)


def _is_a_call(client: Client, reply: Reply) -> Outcome:
    pieces, stream = reply.first.tool_calls, reply.sent.get("stream")
    if not pieces:
        if outcome := None if stream else without_tools(client, reply):
            return outcome
        return reply.wrong(f"`tool_choice` is `required`, and it called no tool: {quoted(reply.text)}")
    reply.should_say("Paris")
    if reply.finish == "length":
        return reply.cannot_tell("the model did not finish its call")
    if stream and not all(type(piece.get("index")) is int for piece in pieces):
        return reply.wrong("a piece of a streamed tool call has no `index`")
    calls: dict[int, list[dict[str, Any]]] = {}
    for at, piece in enumerate(pieces):
        calls.setdefault(piece["index"] if stream else at, []).append(piece)
    if flaw := next(filter(None, map(_flaw_of_call, calls.values())), None):
        return reply.wrong(flaw)
    if TOOL.name in reply.text and "{" in reply.text:
        return reply.wrong(f"the call is in the text too: {quoted(reply.text)}")
    if reply.finish != "tool_calls":
        return reply.wrong(f"it called a tool, and the finish reason is `{reply.finish}`, not `tool_calls`")
    return RIGHT


def _flaw_of_call(pieces: list[dict[str, Any]]) -> str | None:
    names, arguments = (
        [dig(piece, "function", key) or "" for piece in pieces] for key in ("name", "arguments")
    )
    if not all(isinstance(part, str) for part in (*names, *arguments)):
        return "the call's `name` and `arguments` must both be strings"
    if not (isinstance(pieces[0].get("id"), str) and pieces[0]["id"]):
        return "the call has no `id`"
    if pieces[0].get("type") != "function":
        return "the call's `type` is not `function`"
    return _fault(ToolCall(name="".join(names), arguments="".join(arguments)))


def _streams_alike(client: Client, whole: Reply) -> Outcome:
    """A near tie may change the arguments once, so both are asked for again."""
    streamed = _ask(client, True)
    outcome = _is_a_call(client, streamed)
    if not outcome.correct or _arguments(whole) == _arguments(streamed):
        return outcome
    whole, streamed = _ask(client), _ask(client, True)
    if _arguments(whole) == _arguments(streamed):
        return RIGHT
    return streamed.wrong(
        f"the streamed call has the arguments {quoted(_arguments(streamed))}, "
        f"and the whole one {quoted(_arguments(whole))}"
    )


def _arguments(reply: Reply) -> str:
    """Without spaces, since a server may write the JSON anew."""
    pieces = (str(dig(piece, "function", "arguments") or "") for piece in reply.first.tool_calls)
    return "".join("".join(pieces).split())


def _is_parsed(client: Client) -> Outcome:
    """The model may choose not to call. If it does call, the server must find the call in what it wrote."""
    reply = client.chat(ASKED, 64, tools=TOOLS)
    if reply.finish != "length" and _RAW_CALL.search(reply.text) and TOOL.name in reply.text:
        return reply.wrong(f"without `tool_choice`, a call is left in the text: {quoted(reply.text, 120)}")
    return RIGHT


def _abstains(client: Client) -> Outcome:
    reply = client.chat(ASKED, 40, tools=TOOLS, tool_choice="none")
    return reply.wrong("`tool_choice` is `none`, and it called a tool") if reply.first.tool_calls else RIGHT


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
