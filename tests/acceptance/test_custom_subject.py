"""`init --subject NAME` for an engine that has no adapter of its own."""

import os

import pytest

from tests.support.measuring import tiny_gguf


@pytest.fixture
def folder(tmp_path, monkeypatch):
    for name in ("APR", "LLAMA_CPP", "OLLAMA", "LLAMAFILE"):
        monkeypatch.setenv(f"CRUX_{name}_BIN", os.devnull)
    monkeypatch.delenv("CRUX_MODELS", raising=False)
    (tmp_path / "tiny.gguf").write_bytes(tiny_gguf())
    return tmp_path


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("my-engine", "set CRUX_MY_ENGINE_URL. For a plug-in, write scripts/crux_engine_my-engine.py"),
        ("./build/engine", "not a path or an address"),
        ("ollama", "ollama cannot be used"),
    ],
)
def test_a_subject_that_cannot_be_reached_says_how_and_writes_nothing(cli, folder, name, said):
    result = cli("init", folder, "--subject", name)
    assert (result.code, said in result.stderr) == (2, True)
    assert [file.name for file in folder.iterdir()] == ["tiny.gguf"]


def test_a_script_needs_no_other_engine_and_gives_the_version(cli, folder):
    (folder / "scripts").mkdir()
    (folder / "scripts/crux_engine_mine.py").write_text("print('mine 1.10.0')")
    (folder / ".gitignore").write_text("build/\n")
    result = cli("init", folder, "--subject", "mine")
    assert "subject: mine 1.10.0; compared with: known answers alone" in result.stdout
    assert "add *.gguf to your .gitignore" in result.stdout
    assert (folder / ".gitignore").read_text() == "build/\n"
    assert cli("-C", folder, "validate", "crux.yaml", "contracts", "--format", "json").json["findings"] == []
    assert cli("-C", folder, "doctor").code == 0


def test_a_plain_program_is_measured_and_known_by_its_binary(cli, folder, monkeypatch):
    program = folder / "mine"
    program.write_text(
        '#!/bin/sh\ncase "$*" in --version) echo mine 2.0;; /*.gguf" What is"*) echo It is Tokyo.;; esac\n'
    )
    program.chmod(0o755)
    monkeypatch.setenv("CRUX_MINE_BIN", str(program))
    assert "set `arguments` in crux.yaml" in cli("init", folder, "--subject", "mine").stdout
    assert [cli("-C", folder, command).code for command in ("measure", "gate")] == [0, 0]
    program.write_text(program.read_text().replace("Tokyo", "Kyoto"))
    assert [cli("-C", folder, command).code for command in ("measure", "gate")] == [0, 1]
