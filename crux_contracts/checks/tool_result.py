from collections.abc import Mapping
from typing import Any

from crux_contracts.checks.shared import PADDING, flaw_of
from crux_contracts.checks.tool_call import ASKED, TOOL, TOOLS, without_tools
from crux_contracts.plugin import RIGHT, Client, Observation, Outcome, Reply, ServerCheck, edited

_CALL_ID = "call12345"  # Mistral's templates take only nine letters and digits.


class ToolResult(ServerCheck):
    """A conversation that holds a tool's result is answered, and the result reaches the model.

    A longer result must count more prompt tokens.
    """

    cost = 220

    def run(self, client: Client) -> Outcome:
        reply = client.chat(_conversation("Sunny, 21 degrees."), 48, tools=TOOLS, after="a tool's result")
        # A small model may well call the tool again.
        is_a_call = not reply.text.strip() and (reply.first.tool_calls or reply.finish == "length")
        if flaw := None if is_a_call else flaw_of(reply):
            return reply.wrong(f"after a tool's result, {flaw}")
        longer = client.chat(_conversation(f"Sunny, 21 degrees. {PADDING}"), max_tokens=1, tools=TOOLS)
        is_used = reply.says("sunny", "21")
        if reply.prompt_tokens is None:
            return (
                RIGHT
                if is_used
                else reply.cannot_tell("the reply makes no use of the result, and has no token count")
            )
        if longer.prompt_tokens != reply.prompt_tokens:
            return RIGHT
        return without_tools(client, reply) or longer.wrong(
            "a longer tool result counts no more prompt tokens, so it does not reach the model"
        )

    def counterexamples(self, good: Observation) -> Mapping[str, Observation]:
        def is_first(reply: Reply) -> bool:
            return reply.number == 0

        return {"no-answer-to-a-result": edited(good, is_first, text="", tool_calls=[], finish="stop")}


def _conversation(result: str) -> list[dict[str, Any]]:
    call = {
        "id": _CALL_ID,
        "type": "function",
        "function": {"name": TOOL.name, "arguments": '{"city": "Paris"}'},
    }
    return [
        *ASKED,
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": _CALL_ID, "content": result},
    ]
