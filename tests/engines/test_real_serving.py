"""Admission and behaviour cells against the real llama.cpp and the real apr, on a machine with no GPU."""

import pytest

from tests.support.engine_models import with_unk_token
from tests.support.real_project import NAME, RealProject

FILE = f"{NAME}-q8_0.gguf"
# SmolLM2's own template has no tools. This one shows llama-server the form of a call, and the model too.
TEMPLATE_WITH_TOOLS = """\
{%- for message in messages -%}
{{ '<|im_start|>' + message.role + '\\n' }}
{{ message.content or '' }}
{%- for call in message.tool_calls or [] -%}
{{ '<tool_call>\\n{"name": "' + call.function.name + '", "arguments": ' }}
{{- call.function.arguments | tojson + '}\\n</tool_call>' }}
{%- endfor -%}
{{ '<|im_end|>\\n' }}
{%- for city in (['Oslo', 'Lima', 'Rome'] if tools and message.role == 'system' else []) -%}
{{ '<|im_start|>user\\nWhat is the weather in ' + city + '? Call get_weather to find out.<|im_end|>\\n' }}
{{- '<|im_start|>assistant\\n<tool_call>\\n{"name": "get_weather", "arguments": {"city": "' + city }}
{{- '"}}\\n</tool_call><|im_end|>\\n' }}
{%- endfor -%}
{%- endfor -%}
{%- if add_generation_prompt %}{{ '<|im_start|>assistant\\n' }}{% endif -%}
"""


def verdicts(project, *checks):
    project.profile["checks"] = list(checks)
    project.run("measure", *(word for check in checks for word in ("--verb", check)))
    told = {cell: project.run("explain", cell).json for cell in project.receipts()}
    found = {}
    for cell, one in told.items():
        found.setdefault(cell.replace(f"/box/{FILE}", "").partition("/chat/")[0], set()).add(one["verdict"])
    return {cell: " and ".join(sorted(words)) for cell, words in found.items()}


@pytest.mark.engines
def test_llama_server_serves_each_client_and_falls_back_from_a_gpu(cli, tmp_path):
    project = RealProject(tmp_path, cli, "llama.cpp")
    assert verdicts(project, "concurrent", "hang-up", "tool-call", "forced-gpu", "effective-config") == {
        "concurrent": "GREEN",
        "hang-up/chat": "GREEN",
        "tool-call": "UNMEASURED",  # Its chat template has no tools.
        "forced-gpu/serve": "RED",
        "effective-config": "RED",
    }


@pytest.mark.engines
def test_llama_server_streams_a_tool_call(cli, tmp_path):
    (tmp_path / "tools.jinja").write_text(TEMPLATE_WITH_TOOLS)
    project = RealProject(
        tmp_path, cli, "llama.cpp", command=["llama-cli", "--chat-template-file", "tools.jinja"]
    )
    assert verdicts(project, "tool-call") == {"tool-call": "GREEN"}


@pytest.mark.engines
def test_ollama_serves_each_client(cli, tmp_path):
    project = RealProject(tmp_path, cli, "ollama")
    assert verdicts(project, "concurrent", "hang-up") == {"concurrent": "GREEN", "hang-up/chat": "GREEN"}


@pytest.mark.apr
def test_apr_refuses_a_gpu_and_reports_its_parity_check(cli, tmp_path, monkeypatch):
    project = RealProject(tmp_path / "project", cli, "apr", offline=["--offline"])
    with_unk_token(project.files["q8_0"], tmp_path).rename(tmp_path / FILE)
    monkeypatch.setenv("CRUX_MODELS", str(tmp_path))
    project.profile["verbs"] = ["run", "chat", "serve"]
    assert verdicts(project, "forced-gpu", "effective-config") == {
        "forced-gpu/run": "GREEN",
        "forced-gpu/chat": "GREEN",
        "forced-gpu/serve": "GREEN",
        "effective-config": "GREEN",
    }
