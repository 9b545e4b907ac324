import json
import os
import re
import shutil
from pathlib import Path

import pytest

from crux_contracts.digest import digest_file
from crux_contracts.system.network import find_isolation
from tests.support.measuring import stored_receipts, tiny_gguf
from tests.support.needs import need


@pytest.fixture
def example(tmp_path, cli):
    folder = tmp_path / "my café"
    assert cli("init", "--example", folder).code == 0
    return folder


@pytest.fixture
def run(example, cli):
    return lambda *arguments: cli("-C", example, *arguments, "--format", "json")


def edit(example, old, new):
    program = example / "toy.py"
    assert old in program.read_text()
    program.write_text(program.read_text().replace(old, new))


def test_the_example_is_derived_and_unmeasured_then_green_then_red_when_edited(example, run):
    assert (run("derive", "--check").code, run("gate").json["counts"]["cells_missing"]) == (0, 4)
    assert (run("measure").code, run("gate").json["findings"]) == (0, [])
    receipts = stored_receipts(example / "evidence/receipts")
    assert receipts[1]["observations"]["toy"]["stdout"] == "proof comes from runs .\n"
    assert receipts[1]["inputs"]["binary"] == digest_file(example / "toy.py")
    edit(example, "needs proof . proof", "needs luck . proof")
    assert "toy.py" in run("gate").errors[0]["message"]
    assert (run("measure").code, run("gate").json["counts"]["cells_failed"]) == (0, 1)
    edit(example, "needs luck", "needs proof")
    assert (run("measure").code, run("gate").code) == (0, 0)


def test_a_new_verb_is_owed_even_if_derive_is_skipped(example, run):
    edit(example, "cli.add_command(", 'cli.add_command(click.Command("extra"))\ncli.add_command(')
    assert [finding["rule"] for finding in run("measure").json["findings"]] == ["snapshot-behind"]
    assert "extra/local" in run("gate").stdout
    assert (run("derive").code, run("measure").json["measured"], run("gate").code) == (0, 1, 0)


MODEL_VERB = """
@cli.command()
@role("model", "model")
@click.argument("model", type=click.Path(exists=True, path_type=__import__("pathlib").Path))
@click.option("--loud", is_flag=True)
def shred(model, loud):
    click.echo(f"shredded {model}" + "!" * loud)
    model.write_bytes(b"")

cli.add_command("""


def test_a_verb_that_takes_a_model_has_its_flags_tried_on_a_copy(example, run, tmp_path):
    need(find_isolation(os.environ["PATH"]), "sandbox", "there is no sandbox here")
    (tmp_path / "m.gguf").write_bytes(tiny_gguf())
    edit(example, "cli.add_command(", MODEL_VERB)
    with (example / "crux.yaml").open("a") as config:
        config.write("models: {m: {file: m.gguf}}\n")
    (example / "evidence/release/surface-ratchet.json").unlink()
    assert (run("derive").code, run("measure", "--models", tmp_path / "m.gguf").code) == (0, 0)
    assert (run("gate").errors, (tmp_path / "m.gguf").read_bytes()) == ([], tiny_gguf())
    edit(example, ' + "!" * loud', "")
    assert run("measure", "--models", tmp_path / "m.gguf").code == 0
    assert ["--loud" in error["message"] for error in run("gate").errors] == [True]


def test_a_new_version_is_measured_only_once_it_is_the_one_being_released(example, run):
    edit(example, '"0.1.0"', '"0.2.0"')
    assert run("measure").rules == {"binary-version-differs"}
    assert (run("derive").code, run("measure").code, run("gate").code) == (0, 0, 0)
    assert [folder.name for folder in (example / "evidence/receipts").iterdir()] == ["0.2.0"]


def test_a_subject_that_cannot_print_its_surface_cannot_be_judged(example, run):
    edit(example, "import random", "raise SystemExit('broken build')")
    result = run("measure")
    assert (result.code, "status 1: broken build" in result.stderr) == (2, True)


def test_receipts_that_would_count_as_source_are_refused(run):
    result = run("measure", "--receipts", "out")
    assert (result.code, "counts as source" in result.stderr) == (2, True)


def test_each_schema_line_leads_to_a_schema(example):
    for file in (example / "crux.yaml", example / "contracts/release-readiness.yaml"):
        target = re.match(r"# yaml-language-server: \$schema=(.*)", file.read_text())[1]
        assert "schema" in json.loads((file.parent / target).read_text())["properties"]


@pytest.mark.parametrize("name", ["toy.py", "crux.yml", "evidence/models/supported.yaml"])
def test_init_overwrites_nothing(tmp_path, cli, name):
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_text("mine")
    assert cli("init", "--example", tmp_path).code == 2
    assert [file.read_text() for file in tmp_path.rglob("*") if file.is_file()] == ["mine"]


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Puts a double that only prints a version on an otherwise empty PATH."""
    (tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    for name in [name for name in os.environ if re.fullmatch(r"CRUX_(\w+_BIN|MODELS)", name)]:
        monkeypatch.delenv(name)

    def put(program, line):
        (tmp_path / "bin" / program).write_text(f"#!/bin/sh\necho '{line}'\n")
        (tmp_path / "bin" / program).chmod(0o755)

    return put


def test_init_says_what_is_missing_and_writes_nothing(tmp_path, cli, install):
    assert "none of apr, llama.cpp" in cli("init", tmp_path / "new").stderr
    install("ollama", "ollama version is 0.24.0")
    assert "no GGUF model was found" in cli("init", tmp_path / "new").stderr
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize(
    ("flags", "subject", "pin"),
    [
        ([], 'name: llama.cpp\n  version: "0.1.0"', 'ollama: {pin: "0.24.0"}'),
        (["--subject", "ollama"], 'name: ollama\n  version: "0.24.0"', 'llama.cpp: {pin: "3c585b3"}'),
    ],
)
def test_a_second_engine_becomes_a_pinned_comparator(tmp_path, cli, install, flags, subject, pin):
    install("ollama", "ollama version is 0.24.0")
    for program in ("llama-cli", "llama-server"):
        install(program, "version: 1 (3c585b3)")
    folder = tmp_path / "new"
    folder.mkdir()
    (folder / "Tiny: [v2] é.gguf").write_bytes(tiny_gguf())
    assert cli("init", folder, *flags).code == 0
    written = (folder / "crux.yaml").read_text()
    assert subject in written
    assert pin in written
    assert "corroboration: any" in (folder / "contracts/release-readiness.yaml").read_text()
    assert cli("-C", folder, "validate", "crux.yaml", "contracts", "--format", "json").json["findings"] == []


@pytest.mark.engines
@pytest.mark.parametrize("engines", [["LLAMA_CPP"], ["LLAMA_CPP", "OLLAMA"]], ids="+".join)
def test_a_folder_with_a_gguf_reaches_a_green_gate(tmp_path, cli, monkeypatch, current_llama_cpp, engines):
    model = Path(os.environ.get("CRUX_MODELS", "")) / "smollm2-135m-instruct-q8_0.gguf"
    need(
        model.is_file() and all(f"CRUX_{name}_BIN" in os.environ for name in engines),
        "engines",
        "run make engines",
    )
    for name in {"APR", "LLAMA_CPP", "OLLAMA", "LLAMAFILE"}.difference(engines):
        monkeypatch.setenv(f"CRUX_{name}_BIN", str(tmp_path / "absent"))
    monkeypatch.delenv("CRUX_MODELS")
    shutil.copy(model, tmp_path)
    for command in ("init --no-checks", "measure", "gate"):
        result = cli("-C", tmp_path, *command.split())
        assert result.code == 0, result.stdout + result.stderr
    stored = "".join(file.read_text() for file in (tmp_path / "evidence").rglob("*") if file.is_file())
    assert [path for path in (str(tmp_path), os.environ["CRUX_LLAMA_CPP_BIN"]) if path in stored] == []
    assert {len(one["observations"]) for one in stored_receipts(tmp_path / "evidence")} == {len(engines)}
