"""Writes captured_openai.json: the current llama.cpp's replies through OpenAI's three APIs.

Run `python -m tests.apis.capture_openai` with the engines' variables set.
"""

import json
from pathlib import Path

import httpx

from crux_contracts.apis.registry import api_named
from crux_contracts.model.observation import Exchange
from tests.support.servers import WITH_TOOLS, llama_server, serving

CAPTURED = Path(__file__).with_name("captured_openai.json")
_CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
_TOOLS = [{"type": "function", "function": {"name": "get_weather", "parameters": _CITY}}]
_ASKED = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": "What is the weather in Paris? Call get_weather to find out."},
]
# The model cannot think, so a grammar makes it write the tags that this template teaches the server.
_THINKING_TEMPLATE = (
    "{% for one in messages %}[{{ one.role }}]"
    "{% if one.reasoning_content %}<think>{{ one.reasoning_content }}</think>{% endif %}"
    "{{ one.content }}[end]{% endfor %}{% if add_generation_prompt %}[assistant]{% endif %}"
)
# By a server's flags and a reply's name: the feature that a request needs, and its fields.
_REQUESTS = {
    WITH_TOOLS: {
        "text": ("top_p", {"grammar": 'root ::= "It is é."'}),
        "cut": ("stop", {"max_tokens": 2}),
        "logprobs": ("n", {"max_tokens": 2, "logprobs": True, "top_logprobs": 2}),
        "choices": ("n", {"max_tokens": 1, "n": 2}),
        "call": ("tools", {"tools": _TOOLS, "tool_choice": "required"}),
    },
    ("--jinja", "--chat-template", _THINKING_TEMPLATE): {
        "thought": ("reasoning", {"grammar": 'root ::= "<think>So</think>Warm"'}),
    },
}


def captured():
    """Each exchange, by a name such as `chat/call/streamed`."""
    return {name: Exchange(**fields) for name, fields in json.loads(CAPTURED.read_text()).items()}


def _exchanges(url, requests):
    for api_name in ("chat", "completions", "responses"):
        api = api_named(api_name)
        for name, (feature, fields) in requests.items():
            for way in ("whole", "streamed") if feature in api.features else ():
                stream = (
                    {"stream": True, "stream_options": {"include_usage": True}} if way == "streamed" else {}
                )
                body = api.encode({"messages": _ASKED, "temperature": 0, "max_tokens": 40} | fields | stream)
                got = httpx.post(url + api.path, json=body, timeout=60, trust_env=False).raise_for_status()
                asked = {"call": "", "path": api.path, "sent": [json.dumps(body)]}
                reply = {"status": 200, "content_type": got.headers["content-type"], "body": got.text}
                yield f"{api_name}/{name}/{way}", asked | reply


if __name__ == "__main__":
    found = {}
    for flags, requests in _REQUESTS.items():
        with serving(llama_server(flags=(*flags, "--alias", "small"))) as url:
            found |= _exchanges(url, requests)
    CAPTURED.write_text(json.dumps(found, indent=1, sort_keys=True) + "\n")
