"""Which families `check --families` makes, and when. transformers and the converter are test doubles."""

import sys

import pytest

from crux_contracts.errors import CannotJudge
from crux_contracts.model.tiny import Recipe
from crux_contracts.setup.check_families import made_families
from crux_contracts.setup.check_options import CheckOptions
from crux_contracts.setup.targets import SUBJECT, Target
from tests.support.tiny import put_tiny_model

SERVER = "server -m {model} --port {port}"
CONVERTER = """import os, struct, sys
if "--print-supported-models" in sys.argv:
    print(*(f"ERROR:  - {one}LM" for one in ("Llama", "Bloom", "Gpt_Neox", "MPT", "Newformer")), sep="\\n")
    sys.exit()
source, output = sys.argv[1:]
kind = open(source + "/kind").read() if os.path.exists(source + "/kind") else ""
if kind == "bloom small" or kind.startswith("gpt_neox"):
    sys.exit(f"cannot read {source}/config.json")
head = b"GGUF" + struct.pack("<IQQQ1sIQIQ", 3, 1, 0, 1, b"w", 1, 8, 0, 0)
open(output, "wb").write(head + bytes(39) + kind.encode())
"""


@pytest.fixture
def converter(tmp_path, monkeypatch):
    python = tmp_path / "transformers"
    python.write_text(f"#!/bin/sh\nexec {sys.executable} -m tests.support.maker_double\n")
    python.chmod(0o755)
    monkeypatch.setenv("CRUX_HF_PYTHON", str(python))
    monkeypatch.setenv("CRUX_CACHE", str(tmp_path / "cache"))
    for name in ("tokenizer.json", "tokenizer_config.json"):
        (tmp_path / name).write_text("{}")
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda repo, name, revision: tmp_path / name)
    (tmp_path / "convert.py").write_text(CONVERTER)
    return tmp_path / "convert.py"


def command_of(converter):
    return f"{sys.executable} -S {converter} {{input}} {{output}}"


def made(converter, *names):
    """Also the families that were made anew."""
    said = []
    given = CheckOptions(SERVER, families=names, converter=command_of(converter))
    families = made_families(given, Target.parse(SUBJECT, SERVER), said.append)
    return families, [line.removesuffix(": made") for line in said if line.endswith(": made")]


def test_all_is_what_both_know_and_a_newer_family_needs_no_recipe(converter):
    families, _ = made(converter, "all")
    chosen = families.checks["architectures"]["families"]
    assert chosen == ["llama", "llama3", "llama-wide", "smollm2", "bloom", "newformer"]
    assert list(families.tiny_models["recipes"]) == ["newformer"]
    assert (families.passed_over, "not tested" in families.notes[0]) == ([], True)
    assert "they need a projector: smolvlm" in families.notes[1]
    [folder] = families.folders
    assert (folder / "bloom-f32/model.gguf").read_bytes().endswith(b"bloom borrowed")
    assert (folder / "newformer-f32/model.gguf").read_bytes().endswith(b"newformer small")


def test_a_model_is_made_again_only_if_it_is_incomplete_or_the_converter_has_changed(converter):
    families, first = made(converter, "llama,qwen2")
    (families.folders[0] / "qwen2-f32/reference.npy").unlink()
    assert (first, made(converter, "llama", "qwen2")[1]) == (["llama", "qwen2"], ["qwen2"])
    converter.write_text(f"{CONVERTER}sys.exit('broken')")
    with pytest.raises(CannotJudge, match=r"llama could not be made.*broken"):
        made(converter, "llama")
    assert not (families.folders[0] / "llama-f32").exists()


def test_a_checkpoint_is_made_again_by_another_transformers(converter, monkeypatch):
    command, said = "server {checkpoint} {port}", []
    for version in "112":
        monkeypatch.setenv("DOUBLE_VERSION", version)
        made_families(CheckOptions(command, families=["llama"]), Target.parse(SUBJECT, command), said.append)
    assert said.count("llama: made") == 2


def test_a_named_family_that_cannot_be_made_is_passed_over_with_no_path(converter):
    families, _ = made(converter, "llama", "gpt-neox")
    [why] = families.passed_over
    assert why.startswith("the family gpt-neox could not be made") and "{input}/config.json" in why
    assert families.checks["architectures"]["families"] == ["llama"]


def test_list_says_why_a_family_is_not_tested(converter, cli):
    words = ("models", "list", "--converter", command_of(converter), "--format", "json")
    listed = {one["family"]: one["why_not"] for one in cli(*words).json["recipes"]}
    assert (listed["bloom"], listed["llama"], "rwkv" in listed) == (None, None, False)
    assert "rotary_pct" in listed["gpt-neox"]
    assert listed["mpt"] == "the converter takes MPTLM, and transformers writes MptLM"
    assert listed["qwen2"] == "the converter does not know it"
    assert listed["olmo"] == "this transformers does not have it"


@pytest.mark.parametrize(
    ("target", "words", "said"),
    [
        ("server --port {port}", ["--families", "all"], "needs a command with {model}"),
        (SERVER, ["--only", "architectures"], "`architectures` needs --families"),
        (SERVER, ["--converter", "c {input} {output}"], "--converter needs --families"),
        (SERVER, ["--families", "all"], "needs a converter"),
        (SERVER, ["--families", "all", "--converter", "no/convert_hf_to_gguf.py"], "there is no file"),
        ("server {checkpoint} {port}", ["--families", "all", "--converter", "c"], "takes a checkpoint"),
    ],
)
def test_a_mistake_shows_before_the_server_starts(cli, monkeypatch, tmp_path, target, words, said):
    monkeypatch.setenv("PATH", str(tmp_path))
    result = cli("check", target, *words)
    assert (result.code, said in result.stderr) == (2, True), result.stderr


def test_a_contract_can_owe_a_model_type_that_has_no_written_recipe(tiny):
    put_tiny_model(tiny.models, "gpt-bigcode", recipe={"from_defaults": "gpt_bigcode"})
    tiny.owe(families=["gpt_bigcode"])
    assert (tiny.gate().code, tiny.verdicts()) == (0, {"gpt-bigcode/F32": "GREEN"})


def test_only_a_recipe_from_defaults_chooses_its_control():
    controls = [
        Recipe(from_defaults="a"),
        Recipe(from_defaults="a", control="rope-base"),
        Recipe(model_type="a"),
    ]
    assert [one.control for one in controls] == ["auto", "rope-base", "rope-base"]
