"""Writes captures/messages.json and captures/ollama.json from the real engines.

Run it as `python -m tests.apis.capture_messages_and_ollama`.
"""

import json
import os
import subprocess
import tempfile
from pathlib import Path

import httpx

from crux_contracts.apis.messages import Messages
from crux_contracts.apis.ollama import Ollama
from tests.apis.messages_and_ollama import CAPTURES, TOOLS
from tests.engines.setup.thinker_lines import CAPITAL
from tests.support.engines import real_thinker
from tests.support.servers import WITH_TOOLS, llama_server, ollama_serving, serving

QUESTION = {"messages": [{"role": "user", "content": CAPITAL[0]}], "temperature": 0, "max_tokens": 40}
WEATHER = [
    {"role": "system", "content": "Use the tools."},
    {"role": "user", "content": "What is the weather in Paris? Call get_weather to find out."},
]
ASKED = {
    "cut": QUESTION | {"max_tokens": 3},
    "stopped": QUESTION | {"stop": "France"},
    "call": QUESTION | {"messages": WEATHER, "tools": TOOLS},
}


def _turn(role, text):
    return f"<|im_start|>{role}\n{text}<|im_end|>\n"


def _call(name, arguments):
    return f'<tool_call>\n{{"name": "{name}", "arguments": {arguments}}}\n</tool_call>'


def _template(first, message):
    return (
        f"{first}{{{{ range .Messages }}}}{_turn('{{ .Role }}', message)}{{{{ end }}}}<|im_start|>assistant\n"
    )


# ollama learns from a model's template whether it has tools or thinks, and what marks a call or a thought.
_EXAMPLES = "".join(
    _turn("user", WEATHER[1]["content"].replace("Paris", city))
    + _turn("assistant", _call("get_weather", json.dumps({"city": city})))
    for city in ("Oslo", "Lima", "Rome")
)
_CALLS = "{{ range .ToolCalls }}" + _call("{{ .Function.Name }}", "{{ .Function.Arguments }}") + "{{ end }}"
TEMPLATES = {
    "small": _template(
        "{{ if .Tools }}" + _EXAMPLES + "{{ end }}",
        "{{ .Content }}{{ if .ToolCalls }}" + _CALLS + "{{ end }}",
    ),
    "thinker": _template("", "{{ if .Thinking }}<think>{{ .Thinking }}</think>{{ end }}{{ .Content }}"),
}


def captured(url, api, name, body, path=None):
    """Whole and streamed."""
    found = {}
    for kind in ("whole", "streamed"):
        sent = body | {"stream": kind == "streamed"}
        got = httpx.post(url + (path or api.path), json=sent, timeout=120, trust_env=False).raise_for_status()
        found[f"{name}/{kind}"] = {"content_type": got.headers["content-type"], "body": got.text}
    return found


def from_llama_cpp():
    api, found = Messages(), {}
    with serving(llama_server(flags=(*WITH_TOOLS, "--alias", "small"))) as url:
        for name, request in ASKED.items():
            found |= captured(url, api, f"llama.cpp/{name}", api.encode(request) | {"model": "small"})
    words = llama_server(flags=("--jinja", "--alias", "thinker"))
    words[words.index("-m") + 1] = str(real_thinker())
    with serving(words) as url:
        return found | captured(url, api, "llama.cpp/thought", api.encode(QUESTION) | {"model": "thinker"})


def from_ollama(url, api):
    more = (
        {"logprobs": ASKED["cut"] | {"logprobs": True, "top_logprobs": 2}} if api.path == Ollama.path else {}
    )
    found = captured(url, api, "ollama/thought", api.encode(QUESTION) | {"model": "thinker"})
    for name, request in (ASKED | more).items():
        found |= captured(url, api, f"ollama/{name}", api.encode(request) | {"model": "small"})
    return found


def create(url, home, name, source):
    recipe = home / "Modelfile"
    recipe.write_text(f'FROM {source}\nPARAMETER num_thread 1\nTEMPLATE """{TEMPLATES[name]}"""\n')
    words = [os.environ["CRUX_OLLAMA_BIN"], "create", name, "-f", recipe]
    subprocess.run(words, env={"HOME": home, "OLLAMA_HOST": url}, check=True, capture_output=True)


def main():
    messages = from_llama_cpp()
    with tempfile.TemporaryDirectory() as home, ollama_serving("plain", Path(home)) as url:
        create(url, Path(home), "small", "plain")
        create(url, Path(home), "thinker", real_thinker())
        messages |= from_ollama(url, Messages())
        prompt = {"model": "thinker", "prompt": CAPITAL[0], "options": {"temperature": 0, "num_predict": 40}}
        ollama = from_ollama(url, Ollama()) | captured(
            url, Ollama(), "ollama/generate", prompt, "/api/generate"
        )
    for name, found in (("messages", messages), ("ollama", ollama)):
        (CAPTURES / f"{name}.json").write_text(json.dumps(found, indent=1) + "\n")


if __name__ == "__main__":
    main()
