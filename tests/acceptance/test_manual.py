"""The commands that the README, the tutorial and the plug-in page show, taken from the pages themselves."""

import os
import re
import socket
import subprocess
import time
from pathlib import Path

import httpx
import pytest

from tests.support.echo import ours
from tests.support.engines import need_engine, real_model
from tests.support.git import git, write
from tests.support.manual import REPOSITORY, Step, follow, sections, steps_of
from tests.support.measuring import stored_receipts
from tests.support.plugins import manual_files, write_package
from tests.support.servers import llama_server, ollama_serving

README = (REPOSITORY / "README.md").read_text()
OPENING = README.partition("\n## ")[0]
CHECK = (REPOSITORY / "docs/check-a-server.md").read_text()
*TUTORIAL, COMPLETION = sections("docs/tutorial.md").values()
FIRST_TAG, REFUSAL, SERVER, PLUGIN = sections("docs/setups.md").values()


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "new").mkdir()
    return tmp_path / "new"


def test_the_toy_project(folder):
    follow(steps_of((REPOSITORY / "docs/how-it-works.md").read_text()), folder)


@pytest.mark.engines
def test_the_readme_opens_with_a_real_bug(folder):
    """The page stops at the forbidden token: the next best tie, and the CPU's rounding picks one."""
    builds = Path(llama_server()[0]).parent
    follow(steps_of(OPENING), folder, PATH=f"{builds}{os.pathsep}{os.environ['PATH']}")


@pytest.mark.engines
def test_the_first_page_checks_ollama(folder):
    with ollama_serving("smollm2", folder) as url:
        follow(steps_of(CHECK.replace("http://localhost:11434", url)), folder)


@pytest.mark.engines
def test_the_second_page_lists_known_failures_and_accepts_a_change(folder):
    """The new build has another template, which adds a word to each prompt."""
    page = (REPOSITORY / "docs/put-it-in-ci.md").read_text()
    few = "--template built-in/json --api chat --only parse/chat/exponent --only stop/chat/word"
    listing, known, compare, accept = steps_of(page.replace('check "', f'check {few} "'))
    template = ours("json").source.replace("+ message.role +", "+ message.role + ' today' +")
    for place, flags in ((folder, '--chat-template "$NEW"'), (folder.with_name("main"), "")):
        write(place, {"build/server": f'#!/bin/sh\nexec {llama_server()[0]} "$@" {flags}\n'})
        (place / "build/server").chmod(0o755)
    steps = [Step("git init -q"), listing, known, Step(f"! {compare.command}"), accept, compare]
    printed = follow(steps, folder, NEW=template)
    assert ("KNOWN" in printed[2], "the same prompt has" in printed[3]) == (True, True)
    assert "--against" in re.search(r"repeat: .*stop/chat/word", printed[3])[0]
    assert "the template now names the date" in printed[-1]


@pytest.mark.parametrize(
    "block",
    [
        "```console\n$ echo one\ntwo\n```",
        "```console\n$ echo one; echo two\none\n```",
        "```console\n$ echo one\n...\ntwo\n```",
        "```console\n$ echo one two\none three...\n```",
        "```console\n$ echo one; echo two\non...\n```",
        "```console\n$ echo REFUSED: no\nREFUSED: no\n```",
        "```console\n$ false\n```",
        "```sh\nfalse\ntrue\n```",
        "```sh\nmake test\n```",
    ],
)
def test_a_page_that_is_untrue_or_shows_nothing_fails(folder, block):
    with pytest.raises(AssertionError):
        follow(steps_of(block), folder)


def test_completion_in_bash(folder):
    def tab(*words):
        typed = f"COMP_WORDS=(crux-contracts {' '.join(words)}); COMP_CWORD={len(words)}; COMPREPLY=()"
        completer = "$(complete -p crux-contracts | sed 's/.* -F //; s/ .*//')"
        return Step(f'{typed}; {completer} crux-contracts; echo "${{COMPREPLY[@]}}"')

    asked = [tab("me"), tab("gate", "--re"), tab("gate", "--format", "s"), tab("hooks", "i")]
    verb, flags, choice, nested = follow([*steps_of(COMPLETION), *asked], folder)[1:]
    assert (verb, choice, nested) == ("measure\n", "sarif\n", "install\n")
    assert "--rev" in flags.split()


@pytest.fixture
def with_model(folder):
    need_engine("llama.cpp")
    (folder / real_model().name).symlink_to(real_model())
    return folder


def only(*engines):
    """An environment with these engines on the PATH and no other."""
    folders = {"LLAMA_CPP": lambda place: place, "OLLAMA": lambda place: Path(place).parent}
    found = [str(folders[name](os.environ[f"CRUX_{name}_BIN"])) for name in engines]
    absent = {"APR", "LLAMAFILE", *folders}.difference(engines)
    return {"PATH": os.pathsep.join([*found, os.environ["PATH"]])} | {
        f"CRUX_{name}_BIN": os.devnull for name in absent
    }


def without_checks(page):
    """The checks take minutes, so only the first test runs them."""
    page = page.replace("crux-contracts init", "crux-contracts init --no-checks")
    cells = re.search(r"\d+ (?=cells owed)", FIRST_TAG)[0]
    return re.sub(r"left out .*\n", "", page).replace(cells, "4 ")


def engines_heard(folder):
    return {tuple(sorted(receipt["observations"])) for receipt in stored_receipts(folder / "evidence")}


@pytest.mark.engines
def test_a_gguf_reaches_a_tag_then_a_refusal_is_fixed_and_a_plugin_is_added(
    with_model, current_llama_cpp, tmp_path
):
    assert sum(step.command.count("crux-contracts ") for step in steps_of(FIRST_TAG)) <= 6
    source = manual_files()["my-checks/my_checks.py"]
    write_package(tmp_path / "site", "my_checks", source, checks={"content-parts": "ContentParts"})
    page = FIRST_TAG + REFUSAL + sections("docs/plugins.md")["A whole check"]
    one_thread = {"LLAMA_ARG_THREADS": "1", "CRUX_PASS_ENV": "LLAMA_ARG_THREADS"}
    steps = steps_of(page.replace("0.1.0", "1.0.0-dev"))
    follow(steps, with_model, PYTHONPATH=str(tmp_path / "site"), **only("LLAMA_CPP"), **one_thread)
    assert "Crux-Corroboration: oracle" in git(with_model, "cat-file", "tag", "v1.0.0-dev")
    assert ".gguf" not in git(with_model, "ls-files")


@pytest.mark.engines
def test_with_ollama_too_the_tag_is_corroborated(with_model):
    need_engine("ollama")
    page = without_checks(FIRST_TAG).replace("known answers alone", "ollama").replace("ion oracle", "ion any")
    follow(steps_of(page), with_model, **only("LLAMA_CPP", "OLLAMA"))
    assert "Crux-Corroboration: any" in git(with_model, "cat-file", "tag", "v0.1.0")
    assert engines_heard(with_model) == {("llama.cpp", "ollama")}


@pytest.fixture
def server(with_model, current_llama_cpp):
    """llama-server stands for the reader's own."""
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    program = Path(os.environ["CRUX_LLAMA_CPP_BIN"]) / "llama-server"
    command = [program, "--model", real_model(), "--threads", "1", "--host", "127.0.0.1", "--port", str(port)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            with httpx.Client(
                transport=httpx.HTTPTransport(retries=8), trust_env=False, timeout=60
            ) as client:
                while client.get(f"http://127.0.0.1:{port}/health").status_code == 503:
                    time.sleep(0.2)
            yield f"127.0.0.1:{port}"
        finally:
            process.kill()


@pytest.mark.engines
def test_a_server_as_the_subject(with_model, server):
    assert "127.0.0.1:8080" in SERVER
    follow(
        steps_of(without_checks(SERVER).replace("127.0.0.1:8080", server)), with_model, **only("LLAMA_CPP")
    )
    assert engines_heard(with_model) == {("llama.cpp", "mine")}


@pytest.mark.engines
def test_the_tutorial_reaches_a_second_release(with_model, current_llama_cpp):
    follow(steps_of("".join(TUTORIAL)), with_model, **only("LLAMA_CPP"))
    assert git(with_model, "tag").split() == ["v1.0.0", "v1.1.0"]


@pytest.mark.engines
def test_a_script_as_the_subject_tells_when_a_reply_is_cut_off(with_model, current_llama_cpp):
    cut = Step("sed -i 's/max_tokens: 256/max_tokens: 7/' contracts/prompts.yaml; crux-contracts measure")
    follow([*steps_of(PLUGIN), cut], with_model, **only("LLAMA_CPP"))
    assert engines_heard(with_model) == {("llama.cpp", "mytool")}
    seen = [receipt["observations"]["mytool"] for receipt in stored_receipts(with_model / "evidence")]
    assert [one["finish"] for one in seen] == ["stop", "length"]
