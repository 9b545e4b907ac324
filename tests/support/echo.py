"""Runs `check` with the echo model, on a test double or on a real engine."""

import json
import os
import shlex
import sys
from pathlib import Path

from crux_contracts.echo.sources import read_templates
from tests.support.servers import llama_server

DOUBLE = shlex.join([sys.executable, str(Path(__file__).with_name("echo_double.py"))]) + " {model} {port}"
PROJECT = {
    "schema": "crux-project/v1",
    "subject": {
        "name": "server",
        "adapter": "openai",
        "command": shlex.split(DOUBLE),
        "version": "1.0.0",
        "source": "elsewhere",
    },
    "hosts": {"box": {"backend": "cpu"}},
    "models": {"formats": {"template": "templates"}},
}


def ours(name):
    return read_templates(f"built-in/{name}", Path())[0][0]


def write_contract(root, project=PROJECT, **profile):
    """For the double, with one template of its own."""
    profiles = {"smoke": {"verbs": [], **profile}}
    contract = {"schema": "crux-release-readiness/v1", "default": "smoke", "profiles": profiles}
    contract["unproven"] = [{"proof": "build", "reason": "A test double."}]
    files = {
        "crux.yaml": json.dumps(project),
        "contracts/release-readiness.yaml": json.dumps(contract),
        "templates/mine.jinja": ours("json").source,
    }
    for name, text in files.items():
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_text(text)


def llama_cpp(*, pinned=False):
    return f"{shlex.quote(llama_server(pinned=pinned)[0])} -m {{model}} --port {{port}} -t 1"


def llama_cpp_templates(*names):
    """As options of `check`."""
    llama_server()
    folder = Path(os.environ["CRUX_TEST_CURRENT_LLAMA_CPP"], "templates")
    return [word for name in names for word in ("--template", str(folder / f"{name}.jinja"))]


def only(*names):
    return [word for name in names for word in ("--only", name)]


def cases(result):
    """By `check/template/api/case`."""
    return {
        one["cell"].replace("/local/", "/"): one for check in result.json["checks"] for one in check["cases"]
    }


def unmet(result):
    return {name: one["why"] for name, one in cases(result).items() if one["verdict"] != "GREEN"}
