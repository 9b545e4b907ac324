"""The jobs on llama.cpp's real tools, and our Modelfiles on the real ollama."""

import json
import os
import socket
import subprocess

import httpx
import pytest

from crux_contracts.checks.jobs.modelfile import SAMPLES
from crux_contracts.engines.hub_cache import cache_folder
from crux_contracts.system.process import Child
from tests.support.engines import need_engine, real_model, real_source
from tests.support.parity import put
from tests.support.real_project import RealProject

pytestmark = pytest.mark.engines

TOOLS = """#!/bin/sh
tool=$1; shift
case $tool in
  --version) echo tools 9222 ;;
  convert) exec {python} {converter} "$(dirname "$1")" --outfile "$2" --outtype "$3" ;;
  *) exec {folder}/llama-$tool "$@" ;;
esac
"""
JOBS = {
    "quantize": {
        "command": ["quantize", "--allow-requantize", "{model}", "{output}", "{type}", "2"],
        "types": ["Q4_0", "Q3_K_M"],
    },
    "convert": {"command": ["convert", "{model}", "{output}", "{type}"], "types": {"F16": "f16"}},
    "eval": {
        "command": ["perplexity", "-m", "{model}", "-f", "{input}", "-c", "64", "--chunks", "1", "-t", "1"],
        "read": {"perplexity": {"pattern": r"PPL = (\S+)"}},
        "window": 64,
    },
    "bench": {
        "command": [
            *["bench", "-p", "0", "-r", "1", "-t", "1", "--no-warmup", "-o", "json"],
            "-m",
            "{model}",
            "-n",
            "{tokens}",
        ],
        "read": {"tokens_per_second": "[0].avg_ts", "tokens": "[0].n_gen"},
    },
    "tokenize": {
        "command": ["tokenize", "-m", "{model}", "-f", "{input}", "--ids", "--no-bos"],
        "read": {"ids": "@"},
    },
}


@pytest.fixture
def tools(cli, tmp_path):
    """llama.cpp's tools as the verbs of one program."""
    need_engine("hf")
    project, program = RealProject(tmp_path / "p", cli, "llama.cpp"), tmp_path / "tools"
    places = {name: os.environ[variable] for name, variable in _VARIABLES.items()}
    program.write_text(TOOLS.format(**places))
    program.chmod(0o755)
    project.config["subject"] |= {
        "name": "tools",
        "adapter": "command",
        "command": [str(program)],
        "jobs": JOBS,
    }
    project.config["engines"] = {"llama.cpp": {"pin": "version", "threads": 1}}
    return project


_VARIABLES = {"folder": "CRUX_LLAMA_CPP_BIN", "python": "CRUX_HF_PYTHON", "converter": "CRUX_TEST_CONVERTER"}


def verdicts(project, *options):
    report = project.run("measure", *options)
    assert report.json["findings"] == []
    return [one["verdict"] for one in project.receipts().values()]


def test_llama_cpps_own_tools_do_their_jobs(tools):
    tools.profile = {"verbs": [], "checks": ["quantize", "eval", "bench", "tokenize"]}
    tools.texts = {"accents": "A naïve café in 東京"}
    assert verdicts(tools) == ["GREEN"] * 5


def test_a_quantized_file_with_another_end_token_and_context_length_is_red(tools):
    overrides = ["tokenizer.ggml.eos_token_id=int:0", "llama.context_length=int:2048"]
    verb, *rest = JOBS["quantize"]["command"]
    command = [verb, *(word for one in overrides for word in ("--override-kv", one)), *rest]
    tools.config["subject"]["jobs"] = {"quantize": {"command": command, "types": ["Q4_0"]}}
    tools.profile = {"verbs": [], "checks": ["quantize"]}
    [said] = [one["message"] for one in tools.run("measure").json["findings"]]
    assert "the end token (tokenizer.ggml.eos_token_id) from 2 to 0" in said
    assert "the context length (llama.context_length) from 8192 to 2048" in said


def test_a_converted_checkpoint_is_compared_with_transformers(tools, tmp_path):
    source = real_source()
    snapshot = (
        cache_folder(os.environ) / f"models--{source.repo.replace('/', '--')}/snapshots/{source.revision}"
    )
    tools.config["models"] = {"checkpoint": {"file": "*.safetensors"}}
    tools.config["engines"]["hf"] = {"pin": "transformers", "threads": 1}
    tools.profile = {"verbs": [], "checks": ["convert"]}
    tools.run("measure", "--models", snapshot)
    (receipt,) = tools.receipts().values()
    assert (receipt["verdict"], "hf-sources" in json.dumps(receipt)) == ("UNJUDGED", True)
    sources = {receipt["inputs"]["model"]: {"hf": source._asdict()}}
    put(tools.root / "evidence/crux/hf-sources.yaml", {"schema": "crux-hf-sources/v1", "sources": sources})
    assert verdicts(tools, "--models", snapshot) == ["GREEN"]


def test_ollama_reads_in_each_modelfile_what_the_check_expects(tmp_path):
    need_engine("ollama")
    (tmp_path / "ferry").symlink_to(real_model())
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    ollama = os.environ["CRUX_OLLAMA_BIN"]
    env = {"HOME": str(tmp_path), "OLLAMA_HOST": address, "OLLAMA_NO_CLOUD": "1", "PATH": os.defpath}
    with Child([ollama, "serve"], cwd=tmp_path, env=env) as daemon:
        while subprocess.run([ollama, "list"], env=env, capture_output=True, check=False).returncode:
            assert not daemon.wait(0.2)
        for name, sample in SAMPLES.items():
            (tmp_path / "Modelfile").write_text(f"FROM ./ferry\n{sample.text}")
            subprocess.run([ollama, "create", name], cwd=tmp_path, env=env, capture_output=True, check=True)
            shown = httpx.post(f"http://{address}/api/show", json={"model": name}, trust_env=False).json()
            read = {key: shown.get(key) for key in sample.read}
            if "parameters" in read:
                rows = [line.split(None, 1) for line in shown["parameters"].splitlines()]
                owed = sample.read["parameters"]
                read["parameters"] = {
                    key: [json.loads(text) for at, text in rows if at == key] for key in owed
                }
            assert read == sample.read
