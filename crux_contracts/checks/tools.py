"""The tool that checks offer, and the conversations about it."""

from crux_contracts.plugin import Client, Json, Outcome, Reply, conversation, dig, loaded

TOOL = "get_weather"
_PARAMETERS = {
    "type": "object",
    "properties": {"city": {"type": "string"}},
    "required": ["city"],
    "additionalProperties": False,
}
TOOLS = [
    {
        "type": "function",
        "function": {"name": TOOL, "description": "Get the weather in a city.", "parameters": _PARAMETERS},
    }
]
ASKED = [one.model_dump() for one in conversation(f"What is the weather in Paris? Call {TOOL} to find out.")]

_CALL_ID = "call12345"  # Mistral's templates take only nine letters and digits.


def with_result(result: str) -> list[Json]:
    call = {"id": _CALL_ID, "type": "function", "function": {"name": TOOL, "arguments": '{"city": "Paris"}'}}
    return [
        *ASKED,
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": _CALL_ID, "content": result},
    ]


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
