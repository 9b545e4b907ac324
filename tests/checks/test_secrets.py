"""No secret is shown, saved or stored, and hiding one changes no verdict. The servers are test doubles."""

import base64
import shlex
import sys
from pathlib import Path

import pytest

from tests.support.measuring import REPOSITORY
from tests.support.program import said
from tests.support.replay import CHAT
from tests.support.replay_faults import entry, refusing, saying, verdicts

KEY, TOKEN = "made-up-key-4711", "made-up-token-0815"
SERVER = f"""
import os, sys, threading
sys.path.insert(0, {str(REPOSITORY)!r})
from tests.support.replay import replay_double
print("started with", sys.argv, os.environ["HF_TOKEN"], file=sys.stderr)
if "--die" in sys.argv:
    sys.exit(1)
with replay_double(int(sys.argv[1])) as server:
    server.fault = lambda answer: answer.key != "Bearer " + sys.argv[3] and answer.refuse(401)
    threading.Event().wait()
"""


def everything_in(folder, *results):
    files = [one.read_text(errors="replace") for one in folder.rglob("*") if one.is_file()]
    return "".join([*files, *(one.stdout + one.stderr for one in results)])


@pytest.fixture
def typed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("HF_TOKEN", "CRUX_SERVER_KEY"):
        monkeypatch.delenv(name, raising=False)
    (tmp_path / "double.py").write_text(SERVER)
    return shlex.join([f"HF_TOKEN={TOKEN}", sys.executable, "double.py", "{port}", "--api-key", KEY])


def test_save_names_a_variable_for_each_secret_of_a_command(cli, typed, tmp_path, monkeypatch):
    checked = cli("check", typed, "--only", "usage", "--save", "saved")
    assert (checked.code, "put it in CRUX_SERVER_KEY" in checked.stdout) == (0, True)
    unset = cli("-C", "saved", "measure")
    assert (unset.code != 0, "which is not set" in " ".join((unset.stdout + unset.stderr).split())) == (
        True,
        True,
    )
    monkeypatch.setenv("CRUX_SERVER_KEY", KEY)
    monkeypatch.setenv("CRUX_SERVER_HF_TOKEN", TOKEN)
    results = [cli("-C", "saved", one) for one in ("measure", "gate")]
    assert [one.code for one in results] == [0, 0]
    assert "made-up" not in everything_in(tmp_path / "saved", checked, unset, *results)


def test_the_log_of_a_server_that_does_not_start_is_shown_without_them(cli, typed):
    result = cli("check", f"{typed} --die")
    assert (result.code, "started with" in result.stderr, "made-up" in result.stderr) == (2, True, False)


@pytest.mark.parametrize("output_format", ["text", "json", "html", "junit"])
def test_a_password_in_a_url_is_sent_and_never_shown_or_saved(cli, server, tmp_path, output_format):
    sent = base64.b64encode(f"me:{KEY}".encode()).decode()
    server.fault = lambda answer: "seed" in answer.asked and answer.refuse(500, f"no {answer.key}")
    url, saved = server.url.replace("//", f"//me:{KEY}@"), tmp_path / "saved"
    result = cli(
        "check", url, "--only", "usage", "--only", "seed", "--save", saved, "--format", output_format
    )
    assert (result.code, {one.key for one in server.received}) == (1, {f"Basic {sent}"})
    shown = everything_in(saved, result)
    assert ("${CRUX_SERVER_PASSWORD}" in shown, KEY in shown, sent in shown) == (True, False, False)


def test_a_key_that_the_server_quotes_is_in_no_receipt(cli, check, server, tmp_path, monkeypatch):
    monkeypatch.setenv("CRUX_SERVER_KEY", KEY)
    check("usage", "--save", tmp_path / "saved")
    server.fault = lambda answer: answer.path == CHAT and answer.refuse(500, f"bad key {answer.key}")
    stored = everything_in(tmp_path / "saved", cli("-C", tmp_path / "saved", "measure"))
    assert KEY not in stored
    assert "bad key Bearer {secret}" in everything_in(tmp_path / "saved/evidence")


def test_a_key_typed_into_a_project_is_in_no_evidence(program):
    program.subject["command"] = ["env", f"API_KEY={KEY}", *program.subject["command"]]
    program.script.write_text(
        "import os, sys\nprint(os.environ['API_KEY'], file=sys.stderr)\n" + program.script.read_text()
    )
    report = program.gated()
    assert KEY not in everything_in(program.root / "evidence", report, program.measured)


def test_a_secret_that_is_also_the_right_answer_changes_no_verdict(program, monkeypatch):
    monkeypatch.setenv("CRUX_OURS_KEY", "Paris")
    assert said(program.gated()) == ""


def test_a_model_that_is_listed_by_a_path_in_the_home_folder_is_checked_like_any(
    check, server, tmp_path, monkeypatch
):
    monkeypatch.setenv("HOME", str(tmp_path))
    server.models = [str(tmp_path / "models/a.gguf")]
    server.fault = refusing("seed", 500)
    result = check("unicode seed")
    assert verdicts(result) == {"seed": "RED", "unicode": "GREEN"}
    assert server.models[0] in entry(result, "seed")["curl"]


def test_a_key_of_letters_alone_is_hidden_in_a_reply_too(check, server, monkeypatch):
    monkeypatch.setenv("CRUX_SERVER_KEY", "madeupword")
    server.fault = saying("The key is madeupword.")
    result = check("answer")
    assert (result.code, "madeupword" in result.stdout + result.stderr) == (1, False)


def test_a_variable_that_holds_the_version_changes_no_verdict(pair, monkeypatch):
    pair.owe("usage")
    pair.config["engines"]["old"]["pin"] = Path(sys.executable).name
    monkeypatch.setenv("CRUX_OTHER_KEY", Path(sys.executable).name)
    pair.gate()
    assert ("pin-unmet" in pair.measured.rules, len(pair.receipts())) == (False, 3)
