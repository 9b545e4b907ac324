"""The program and the weights that a command names, whatever stands in front of it."""

import shlex

import pytest

from crux_contracts.project.command_files import read_command
from tests.support.git import write


@pytest.fixture
def read(tmp_path):
    files = ("bin/server", "m.gguf", "hf/config.json", "hf/model.safetensors", "run.log", "notes/a.md")
    write(tmp_path, dict.fromkeys(files, "{}"))
    (tmp_path / "bin/server").chmod(0o755)

    def read(line, search_path="/usr/bin:/bin"):
        found = read_command(shlex.split(line), tmp_path, search_path)
        own = {str(one.relative_to(tmp_path)) for one in found.files if one.is_relative_to(tmp_path)}
        return own, found

    return read


@pytest.mark.parametrize(
    "line",
    [
        "bin/server -m m.gguf",
        "THREADS=2 bin/server -m m.gguf",
        "env -u DISPLAY THREADS=2 bin/server --model=m.gguf",
        "nice -n 5 taskset -c 0-3 bin/server -m m.gguf",
        "timeout 60 stdbuf -oL ./bin/server -m m.gguf",
        "PATH=bin server -m m.gguf",
        "MODEL=m.gguf bin/server",
        "sh -c 'bin/server -m m.gguf'",
        "bash -ec 'ulimit -n 99; A=1 exec nice bin/server -m \"m.gguf\" > run.log 2>&1'",
        "sh -c 'cd bin && ./server -m ../m.gguf'",
        "env -C bin ./server -m ../m.gguf",
        "bin/server -mm.gguf",
        "bin/server --lora m.gguf:0.5,m.gguf",
        "sh -c 'bin/server -m m.gguf --dump run.log | tee run.log'",
        "bin/server -m m.gguf --log-file run.log --docs notes",
    ],
)
def test_the_program_and_its_weights_are_found(read, line):
    files, found = read(line)
    assert (files, found.hides_program) == ({"bin/server", "m.gguf"}, False)


@pytest.mark.parametrize("argument", ["hf", "--model hf", "--model=./hf/"])
def test_a_folder_of_weights_counts_with_its_settings(read, argument):
    assert read(f"bin/server {argument}")[0] == {"bin/server", "hf/config.json", "hf/model.safetensors"}


def test_a_program_is_found_on_the_path(read, tmp_path):
    files, found = read("nice server", search_path=str(tmp_path / "bin"))
    assert (files, list(found.on_path)) == ({"bin/server"}, ["server"])


@pytest.mark.parametrize(
    "line", ["docker run image", "uv run server", "sh -c '$SERVER --port 1'", "nice absent"]
)
def test_a_program_that_cannot_be_found_is_known_to_be_hidden(read, line):
    assert read(line)[1].hides_program


def test_only_the_paths_in_a_shells_script_are_spelt_anew(read, tmp_path):
    _, found = read("sh -c 'bin/server --port {port} --name \"a  b\" | cat'")
    assert found.words[2] == f'{tmp_path}/bin/server --port {{port}} --name "a  b" | cat'


def test_a_tool_of_the_system_may_be_a_wrapper_too(read, tmp_path):
    assert read("cat --quiet server", search_path=f"/usr/bin:/bin:{tmp_path}/bin")[0] == {"bin/server"}
