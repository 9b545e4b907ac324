"""`fuzz` from end to end, on a double of an engine. Most tests also have a double of the generator."""

import json
import os
import shlex
import socket
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest
from hypothesis import strategies as st

from crux_contracts import api, fuzzing
from crux_contracts.cli.fuzz import command
from crux_contracts.cli.fuzz_progress import FuzzProgress
from crux_contracts.documents.reader import read_documents
from crux_contracts.fuzz import generating, run
from crux_contracts.fuzz.found import Tally
from crux_contracts.fuzz.saving import SCHEMA, add_case, yaml_lines
from crux_contracts.report.formats import render
from tests.support.echo import DOUBLE, llama_cpp, unmet

RENAMES, DIES = (f"ECHO_FAULT={fault} {DOUBLE}" for fault in ("stream-renames-a-call", "dies-of-two-calls"))
JSON = ("--template", "built-in/json", "--api", "chat")
MARKUP = "``` <script>a</script> '$(touch run)' \x1b[31m"


def saying(**said):
    return {"says": said, "bytewise": False}


def calling(*numbers):
    return saying(calls=[{"name": "add", "arguments": {"n": one}} for one in numbers])


CALLS = st.lists(st.integers(0, 9), min_size=1, max_size=3).map(lambda numbers: calling(*numbers))


def generate(monkeypatch, cases):
    monkeypatch.setattr(generating, "_generator", lambda _: SimpleNamespace())
    monkeypatch.setattr(generating, "_cases", lambda *_: cases)


@pytest.fixture
def fuzz(cli, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)

    def invoke(target, *more, cases=CALLS, most=3):
        generate(monkeypatch, cases)
        return cli("fuzz", target, *JSON, "--only", "parse", "--seed", "1", "--max-cases", str(most), *more)

    return invoke


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """One finding, whose case holds markup, on a server whose command holds a secret and paths."""
    folder = tmp_path_factory.mktemp("saved")
    case = saying(content=MARKUP, calls=calling(1)["says"]["calls"])
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("CRUX_CACHE", str(tmp_path_factory.getbasetemp() / "crux-cache"))
        generate(monkeypatch, st.just(case))
        options = {"templates": "built-in/json", "apis": "chat", "only": "parse", "seed": 1, "max_cases": 1}
        report = api.fuzz(f"MY_TOKEN=made-up-key-123 {RENAMES}", save=folder, **options)
    [text] = [one.read_text() for one in folder.glob("*.md")]
    return SimpleNamespace(report=report, folder=folder, case=case, text=text)


def cases_in(file):
    return read_documents("cases.yaml", file.read_bytes())[0][0].data


def repeated(cli, line):
    """Runs a report's command: what comes before `crux-contracts` in a shell, and the rest here."""
    before, _, words = line.rpartition("crux-contracts ")
    subprocess.run(f"{before} true", shell=True, check=True)
    return cli(*shlex.split(words), "--format", "json")


def test_a_bug_is_found_shrunk_and_repeated_by_its_command(fuzz, cli):
    result = fuzz(RENAMES, "--fail-fast", cases=st.integers(5, 900).map(calling), most=30)
    assert result.code == 1 and "found: parse chat/reply-" in result.stderr
    assert "    says: {calls: [{name: add, arguments: {n: 5}}]}\n".replace("{n:", '{"n":') in result.stdout
    assert result.stdout.splitlines()[-1].startswith("FAILED: 1 finding in ")
    again = repeated(cli, result.stdout.partition("  repeat:   ")[2].partition("\n")[0])
    assert again.code == 1 and ["name changes" in why for why in unmet(again).values()] == [True]


def test_a_right_server_passes_and_the_same_seed_gives_the_same_cases(fuzz, tmp_path):
    drawn = []
    cases = st.integers(0, 10**6).map(lambda number: drawn.append(number) or calling(number))
    first = fuzz(DOUBLE, "--format", "json", "--save", "kept", cases=cases)
    assert (first.code, first.json["judged"], list(Path("kept").iterdir())) == (0, {"replies": 3}, [])
    earlier, drawn[:] = drawn[:], []
    second = fuzz(DOUBLE, *first.json["repeat"].split(), cases=cases, most=99)
    assert drawn == earlier and second.stdout.splitlines()[-1].startswith("OK: no finding in 3 cases")


def test_a_crash_is_a_finding(fuzz):
    result = fuzz(DIES, "--format", "json", cases=st.just(calling(1, 2)), most=1)
    [found] = result.json["found"]
    assert (result.code, found["confirmed"], result.rules) == (1, True, {"check-failed"})
    assert "signal 6" in result.errors[0]["message"]


def test_ctrl_c_keeps_a_failure_that_is_not_yet_confirmed(fuzz):
    drawn = []

    def until_interrupted(number):
        if drawn:
            raise KeyboardInterrupt
        drawn.append(number)
        return calling(number)

    result = fuzz(
        RENAMES,
        "--save",
        "kept",
        cases=st.integers(0, 99).flatmap(lambda one: st.integers(one, 999)).map(until_interrupted),
    )
    assert result.code == 2 and "(not confirmed): " in result.stdout and "was interrupted" in result.stdout
    assert result.stdout.splitlines()[-1] == "DECLINED: 1 failure could not be confirmed"
    assert cases_in(Path("kept/cases.yaml"))["replies"][0]["says"] == calling(*drawn)["says"]


def test_a_run_in_which_no_case_is_judged_does_not_pass(fuzz):
    result = fuzz(DOUBLE, cases=st.just(saying(content="too long " * 200)), most=1)
    assert (result.code, result.stdout.splitlines()[-1]) == (2, "DECLINED: no case was judged")


def test_what_the_baseline_gets_wrong_too_is_only_counted(fuzz):
    result = fuzz(RENAMES, "--against", f"OLD=1 {RENAMES}", "--format", "json", most=1)
    assert (result.code, result.json["found"], result.json["in_baseline"]) == (0, [], 1)


def test_a_known_failure_is_only_counted(fuzz, saved):
    entry = {"cells": "parse/local/json/chat/call", "shows": saved.report.details["found"][0]["cause"]}
    Path("known.yaml").write_text(json.dumps({"schema": "crux-known-failures/v1", "known_failures": [entry]}))
    result = fuzz(RENAMES, "--known", "known.yaml", most=2)
    assert result.code == 0 and f"known failure: {entry['shows']} (2 cases)" in result.stdout


@pytest.mark.engines
def test_a_finding_under_a_variant_is_repeated_under_it(fuzz, cli):
    flags, case = "--reasoning-format none", st.just(saying(reasoning="Hm.", content="Yes."))
    more = ("--variant", flags, "--save", "kept", "--fail-fast", "--format", "json")
    result = fuzz(llama_cpp(), *more, cases=case)
    assert (result.code, result.json["found"][0]["variant"]) == (1, flags)
    [name] = unmet(repeated(cli, result.errors[0]["hint"]))
    assert name.startswith("variants/json/chat/reasoning-format-none/parse/reply-")


def test_a_saved_case_is_owed_by_a_contract_and_under_its_variants(saved, cli, tmp_path):
    name = saved.report.details["found"][0]["case"]["name"]
    only = ("--only", "parse/chat/reply-*")
    checked = cli("check", RENAMES, *JSON, *only, "--cases", saved.folder, "--save", tmp_path / "project")
    assert checked.code == 1, checked.stderr
    contract = tmp_path / "project/contracts/release-readiness.yaml"
    data = read_documents("a.yaml", contract.read_bytes())[0][0].data
    data.pop("known_failures", None)
    next(iter(data["profiles"].values()))["variants"] = ["--fast"]
    contract.write_text(json.dumps(data))
    gate = cli("-C", tmp_path / "project", "gate", "--format", "json")
    rules = {one["cell"]: one["rule"] for one in gate.errors if name in (one["cell"] or "")}
    assert rules[f"parse/local/json/chat/{name}"] == "cell-failed"
    assert rules[f"variants/local/json/chat/fast/parse/{name}"] == "cell-missing"


def test_one_saved_case_runs_though_another_is_for_another_template(saved, cli, tmp_path):
    add_case(tmp_path, "replies", {"name": "plain", **saying(content="Hello.")})
    add_case(tmp_path, "replies", {"name": "other", "templates": "xml", **saying(content="Hello.")})
    assert (
        cli(
            "check", DOUBLE, *JSON, "--cases", tmp_path, "--cases", saved.folder, "--only", "parse/chat/plain"
        ).code
        == 0
    )


def test_a_text_in_one_format_is_saved_for_that_template_alone(fuzz, cli):
    text = '<tool_call>\n{"name": "add", "arguments": {"n": 1}}\n</tool_call>'
    case = {"says": text, "expects": calling(1)["says"], "bytewise": False}
    result = fuzz(RENAMES, "--save", "kept", "--format", "json", cases=st.just(case), most=1)
    [kept] = cases_in(Path("kept/cases.yaml"))["replies"]
    assert kept == {"name": kept["name"], "templates": "json", **case} and kept["name"].endswith("-json")
    assert result.errors[0]["hint"].endswith(f"--cases kept --api chat --only parse/chat/{kept['name']}")


def test_the_bug_report_holds_no_secret_no_path_and_no_live_markup(saved):
    for private in ("made-up-key", str(Path(__file__).parent.parent), sys.prefix, "/tmp/", "\x1b"):
        assert private not in saved.text + (saved.folder / "cases.yaml").read_text()
    prose = "".join(saved.text.replace("````", "\0").replace("\n```\n", "\0").split("\0")[::2])
    assert "<script>" in saved.text and "<script>" not in prose


def test_the_bug_reports_commands_repeat_it(saved, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lines = {line.split()[0]: line for line in saved.text.splitlines() if line}
    subprocess.run(lines["printf"].rpartition("&&")[0], shell=True, check=True)
    [file] = tmp_path.iterdir()
    assert cases_in(file) == cases_in(saved.folder / "cases.yaml")
    [make] = [line for line in saved.text.splitlines() if line.startswith("crux-contracts models")]
    assert repeated(cli, make).code == 0
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environ = {**os.environ, "PORT": port, "PATH": path}
    Path("echo_double.py").symlink_to(shlex.split(DOUBLE)[1])
    with subprocess.Popen(f"exec {lines['env']}", shell=True, env=environ) as server:
        try:
            while (
                sent := subprocess.run(lines["curl"], shell=True, env=environ, capture_output=True)
            ).returncode == 7:
                assert server.poll() is None
                time.sleep(0.1)
        finally:
            server.terminate()
    assert b'"add_"' in sent.stdout


@pytest.mark.parametrize("name", ["text", "json", "sarif", "junit", "github", "markdown", "html"])
def test_each_format_has_the_case_the_seed_and_the_command(saved, name):
    output = render(saved.report, name, command="fuzz", width=200)
    assert "\x1b" not in output and "made-up-key" not in output
    assert all(part in output for part in ("bytewise", "--seed 1 --max-cases 1", "--only parse/chat/reply-"))
    if name == "html":
        assert "<script>a" not in output
    if name == "junit":
        assert ElementTree.fromstring(output).get("failures") == "2"


def test_the_report_for_python_lists_the_findings_as_cases(saved):
    [case] = saved.report.cases
    assert (saved.report.exit_code, case.verdict, case.blocks) == (1, "RED", True)
    assert f"--cases {saved.folder} " in case.repeat


@pytest.mark.parametrize(
    "before",
    [
        "",
        "# mine\n",
        f"schema: {SCHEMA}\n# mine\nreplies:\n",
        f"schema: {SCHEMA}\r\nreplies:\r\n    - {{name: a, says: {{content: a}}}}  # mine\r\n",
        f"schema: {SCHEMA}\nreplies: [{{name: a, says: {{content: a}}}}]  # mine",
        f"schema: {SCHEMA}\nschemas:\n  - {{name: a, schema: {{}}, valid: [1]}}  # mine\n",
    ],
)
def test_a_case_is_added_once_and_the_rest_of_the_file_stays(tmp_path, before):
    file = tmp_path / "cases.yaml"
    file.write_bytes(before.encode())
    arguments = {
        "": "",
        "no": 1e-05,
        "<<": ["\\1 \\g<0>", "\u2028\U0001f600", None],
        "1": "~",
        "a": "- name: b",
    }
    case = {"name": "b", **saying(content=MARKUP, calls=[{"name": "add", "arguments": arguments}])}
    for _ in range(2):
        add_case(tmp_path, "replies", case)
    replies, text = cases_in(file)["replies"], file.read_text()
    assert (replies[-1], len(replies)) == (case, 1 + ("content: a" in before))
    assert text.count("# mine") == before.count("# mine") and "TODO" not in text


def test_a_large_case_still_takes_ten_lines():
    case = {"name": "a", **calling(*range(10**40, 10**40 + 20))}
    lines = yaml_lines(case)
    assert len(lines) <= 10 and read_documents("a.yaml", "\n".join(["a:", *lines]).encode())[0][0].data == {
        "a": [case]
    }


def test_a_file_with_a_mistake_is_refused_before_the_search_and_left_alone(fuzz):
    Path("cases.yaml").write_text(content := f"schema: {SCHEMA}\nreplies: [{{name: a}}]\n")
    result = fuzz(RENAMES, "--save", ".")
    assert result.code == 2 and "cases.yaml, line 2" in result.stderr and "fuzzing" not in result.stderr
    assert Path("cases.yaml").read_text() == content


def test_a_finding_that_cannot_be_saved_is_still_reported_with_its_case(fuzz):
    Path("kept/.crux-draft").mkdir(parents=True)
    result = fuzz(RENAMES, "--save", "kept", cases=st.just(calling(1)), most=1)
    assert result.code == 1 and "not saved: cannot write" in result.stdout and "printf" in result.stdout


def test_without_the_extra_it_says_how_to_install_it(cli, monkeypatch):
    monkeypatch.setattr(run, "find_spec", lambda _: None)
    result = cli("fuzz", DOUBLE)
    assert result.code == 2 and "crux-contracts[fuzz]" in result.stderr


def test_only_the_search_imports_hypothesis():
    program = "import sys, crux_contracts.fuzzing; sys.exit('hypothesis' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


def test_a_folder_with_no_cases_is_refused(cli, tmp_path):
    assert "has no cases.yaml" in cli("check", DOUBLE, "--cases", tmp_path).stderr


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"weights": "a"}, "not an option of fuzz"),
        ({"seconds": float("nan")}, "`seconds`"),
        ({"max_cases": 0}, "`max_cases`"),
    ],
)
def test_a_mistake_in_a_keyword_is_named(options, said):
    with pytest.raises(api.CannotJudge, match=said):
        api.fuzz(DOUBLE, **options)


def test_each_flag_is_a_keyword_but_those_of_the_output():
    flags = {one.name for one in command.params} - {"output_format", "output"}
    assert flags == {*fuzzing._OF_CHECK, "seconds", "seed", "max_cases"}


@pytest.mark.parametrize(("is_terminal", "lines"), [(False, 4), (True, 0)])
def test_progress_is_one_line_on_a_terminal_and_a_few_in_a_log(capsys, monkeypatch, is_terminal, lines):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    with FuzzProgress(60) as progress:
        for second in range(1, 61):
            progress.watch(Tally(1, second, Counter(replies=second)), None)
    shown = capsys.readouterr().err
    assert "[60/60 s] 60 cases, 0 findings" in shown
    assert (shown.count("\n"), shown.endswith("\r\x1b[K")) == (lines, is_terminal)
