"""`fuzz` from end to end, on a double of an engine. Most tests also have a double of the generator."""

import json
import os
import shlex
import signal
import socket
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest
from hypothesis import strategies as st
from hypothesis.internal.conjecture import providers

from crux_contracts import api, fuzzing
from crux_contracts.cli.fuzz import command
from crux_contracts.cli.fuzz_progress import FuzzProgress
from crux_contracts.documents.reader import read_documents
from crux_contracts.fuzz import generating, run, trials
from crux_contracts.fuzz.found import Tally
from crux_contracts.fuzz.saving import add_case, yaml_lines
from crux_contracts.fuzz.sections import SCHEMA
from crux_contracts.fuzz.servers import Servers
from crux_contracts.report.bug_report import bug_report
from crux_contracts.report.formats import render
from crux_contracts.setup.draft import write_files
from crux_contracts.setup.targets import Target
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
    folder, runs, search = tmp_path_factory.mktemp("saved"), [], run.fuzz

    def recorded(given, options, say, watch, **more):
        def watched(tally, found):
            watch(tally, found)
            assert bool(found) == (folder / "cases.yaml").exists(), "a finding is saved at once"

        runs.append(search(given, options, say, watched, **more))
        return runs[0]

    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("CRUX_CACHE", str(tmp_path_factory.getbasetemp() / "crux-cache"))
        monkeypatch.setattr(run, "fuzz", recorded)
        generate(monkeypatch, st.just(saying(content=MARKUP, calls=calling(1)["says"]["calls"])))
        options = {"templates": "built-in/json", "apis": "chat", "only": "parse", "seed": 1, "max_cases": 1}
        report = api.fuzz(f"MY_TOKEN=made-up-key-123 {RENAMES}", save=folder, **options)
    [text] = [one.read_text() for one in folder.glob("*.md")]
    [(plan, tally)] = runs
    return SimpleNamespace(report=report, folder=folder, text=text, plan=plan, tally=tally)


@pytest.fixture
def replayed(saved, cli, monkeypatch, tmp_path):
    """The command, with a double of the search that gives that run again with some changes."""
    monkeypatch.chdir(tmp_path)

    def invoke(*arguments, **changes):
        def search(*_, on_plan=lambda _: None):
            on_plan(saved.plan)
            return saved.plan, replace(saved.tally, **changes)

        monkeypatch.setattr(run, "fuzz", search)
        return cli("fuzz", DOUBLE, *arguments)

    return invoke


def cases_in(file):
    return read_documents("cases.yaml", file.read_bytes())[0][0].data


def repeated(cli, line):
    return cli(*shlex.split(line.removeprefix("crux-contracts ")), "--format", "json")


def test_a_bug_is_found_shrunk_saved_and_repeated_by_its_command(fuzz, cli):
    add_case(Path("kept"), "replies", {"name": "other", "templates": "xml", **saying(content="Hello.")})
    result = fuzz(RENAMES, "--fail-fast", "--save", "kept", cases=st.integers(5, 900).map(calling), most=30)
    assert result.code == 1 and "found: parse chat/reply-" in result.stderr
    assert '    says: {calls: [{name: add, arguments: {"n": 5}}]}\n' in result.stdout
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


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"judged": Counter()}, "no case was judged"),
        ({"unmeasured": Counter({"out of time": 1})}, "1 case could not be measured"),
        ({"was_interrupted": True}, "interrupted after 1 case, with no finding"),
    ],
)
def test_a_run_that_proves_nothing_does_not_pass(replayed, changes, said):
    result = replayed(found=[], **changes)
    assert (result.code, result.stdout.splitlines()[-1]) == (2, f"DECLINED: {said}")


def test_what_the_baseline_gets_wrong_too_is_only_counted(fuzz):
    result = fuzz(RENAMES, "--against", f"OLD=1 {RENAMES}", "--format", "json", most=1)
    assert (result.code, result.json["found"], result.json["in_baseline"]) == (0, [], 1)


def test_a_baseline_that_cannot_echo_excuses_nothing(fuzz):
    result = fuzz(RENAMES, "--against", f"ECHO_FAULT=rope-and-renames {DOUBLE}", most=1)
    assert result.code == 2 and "not measured: the baseline does not work with json" in result.stdout


def test_a_variant_that_was_never_reached_does_not_pass(fuzz):
    result = fuzz(DOUBLE, "--variant=--fast", most=1)
    assert (result.code, result.stdout.splitlines()[-1]) == (2, "DECLINED: no case was judged under `--fast`")


def test_a_crash_after_the_last_reply_is_a_finding(fuzz):
    result = fuzz(f"ECHO_FAULT=dies-after-two-calls {DOUBLE}", cases=st.just(calling(1, 2)), most=1)
    assert result.code == 1 and "signal 6" in result.stdout


@pytest.mark.parametrize(("now_s", "code", "said"), [(61, 1, "name changes"), (999, 2, "still busy")])
def test_a_failure_that_ends_after_the_time_is_up_does_not_pass(fuzz, monkeypatch, now_s, code, said):
    clock, result = [0], Servers.result

    def slow_to_fail(*arguments):
        seen = result(*arguments)
        clock[0] = now_s if seen.has_failed else clock[0]
        return seen

    monkeypatch.setattr(Servers, "result", slow_to_fail)
    monkeypatch.setattr(trials.Trials, "elapsed_s", property(lambda _: clock[0]))
    late = fuzz(RENAMES, cases=st.just(calling(1)))
    assert late.code == code and said in late.stdout


def test_a_crash_that_shows_only_while_another_failure_is_shrunk_is_kept(fuzz, monkeypatch):
    def two_cases(*arguments):
        for case in (saying(content="Wait. " * 20, calls=calling(1)["says"]["calls"]), calling(1, 2)):
            with suppress(generating.Fails):
                arguments[-1](case)

    monkeypatch.setattr("crux_contracts.fuzz.search.generate", two_cases)
    result = fuzz(f"ECHO_FAULT=renames-then-dies {DOUBLE}", "--format", "json", most=2)
    assert [one["confirmed"] for one in result.json["found"]] == [True, True]
    assert "signal 6" in result.errors[1]["message"]


def test_an_error_of_ours_that_comes_once_is_not_swallowed(monkeypatch):
    errors = [OSError("the disk is full")]

    def attempt(_):
        if errors:
            raise errors.pop()

    generate(monkeypatch, CALLS)
    with pytest.raises(OSError, match="the disk is full"):
        generating.generate("replies", None, "chat", 1, 3, attempt)


def test_ctrl_c_in_a_callback_of_the_collector_is_not_dropped():
    program = """
import gc, signal, time
from crux_contracts.cli.main import _stop_as_if_interrupted
_stop_as_if_interrupted([])
gc.callbacks.append(lambda *_: gc.callbacks.clear() or signal.raise_signal(signal.SIGTERM))
gc.collect()
time.sleep(30)
"""
    assert subprocess.run([sys.executable, "-c", program], capture_output=True).returncode == -signal.SIGINT


def test_the_literals_of_the_users_modules_do_not_change_the_cases(monkeypatch, tmp_path):
    (tmp_path / "mine.py").write_text(f"NUMBERS = {list(range(7000, 7100))}")
    generate(monkeypatch, st.lists(st.integers(), min_size=9))
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(providers, "is_local_module_file", lambda path: path.endswith("mine.py"))
    before, after = [], []
    generating.generate("replies", None, "chat", 1, 20, before.append)
    __import__("mine")
    generating.generate("replies", None, "chat", 1, 20, after.append)
    assert before == after


def test_a_known_failure_is_only_counted(fuzz, saved):
    entry = {"cells": "parse/local/json/chat/call", "shows": saved.report.details["found"][0]["cause"]}
    Path("known.yaml").write_text(json.dumps({"schema": "crux-known-failures/v1", "known_failures": [entry]}))
    result = fuzz(RENAMES, "--known", "known.yaml", most=1)
    assert result.code == 0 and f"known failure: {entry['shows']} (1 case)" in result.stdout


@pytest.mark.engines
def test_a_finding_under_a_variant_is_repeated_under_it(fuzz, cli):
    flags, case = "--reasoning-format none", st.just(saying(reasoning="Hm.", content="Yes."))
    more = ("--variant", flags, "--save", "kept", "--fail-fast", "--format", "json")
    result = fuzz(llama_cpp(), *more, cases=case)
    assert (result.code, result.json["found"][0]["variant"]) == (1, flags)
    [name] = unmet(repeated(cli, result.errors[0]["hint"]))
    assert name.startswith("variants/json/chat/reasoning-format-none/parse/reply-")


def test_a_saved_case_is_owed_by_a_contract_and_under_its_variants(saved, cli, tmp_path, monkeypatch):
    monkeypatch.setenv("CRUX_SERVER_MY_TOKEN", "made-up-key-123")
    checks = {"parse": {"files": ["cases.yaml"]}, "variants": {"entries": ["--fast"]}}
    copies = {"cases.yaml": (saved.folder / "cases.yaml").read_bytes()}
    write_files(tmp_path, replace(saved.plan.draft((), tmp_path), checks=checks, copies=copies).files())
    name = saved.tally.found[0].case["name"]
    cli("-C", tmp_path, "measure", "--cell", f"parse/local/json/chat/{name}")
    gate = cli("-C", tmp_path, "gate", "--format", "json")
    said = {one["cell"]: one["message"] for one in gate.errors}
    assert "name changes" in said[f"parse/local/json/chat/{name}"]
    assert f"variants/local/json/chat/fast/parse/{name}" in said


def test_a_text_in_one_format_is_saved_for_that_template_alone(saved, replayed):
    [found] = saved.tally.found
    name = found.case["name"]
    case = {"name": name, "says": "<tool_call>", "expects": {"content": "<tool_call>"}}
    result = replayed("--save", "kept", "--format", "json", found=[replace(found, case=case)])
    assert cases_in(Path("kept/cases.yaml"))["replies"] == [
        case | {"name": f"{name}-json", "templates": "json"}
    ]
    assert result.errors[0]["hint"].endswith(f"--cases kept --api chat --only parse/chat/{name}-json")


def test_one_case_with_two_causes_is_saved_once_and_an_earlier_bug_report_stays(saved, replayed):
    both = [*saved.tally.found, replace(saved.tally.found[0], cause="another")]
    result = replayed("--save", "kept", "--format", "json", found=both)
    assert len({one["cell"] for one in result.errors}) == 2
    [file] = Path("kept").glob("*.md")
    assert file.read_text().count("## Repeat it") == 2
    file.write_text("mine")
    replayed("--save", "kept")
    assert (file.read_text(), len(cases_in(Path("kept/cases.yaml"))["replies"])) == ("mine", 1)


def test_the_bug_report_holds_no_secret_no_path_and_no_live_markup(saved):
    for private in ("made-up-key", str(Path(__file__).parent.parent), sys.prefix, "/tmp/", "\x1b"):
        assert private not in saved.text + (saved.folder / "cases.yaml").read_text()
    prose = "".join(saved.text.replace("````", "\0").replace("\n```\n", "\0").split("\0")[::2])
    assert "<script>" in saved.text and "<script>" not in prose


def test_the_bug_report_of_a_deployed_server_names_a_local_one(saved):
    deployment = {"headers": {"X-Team": "${TEAM}"}}
    target = Target("server", "https://inside.example/llm?team=a", deployment=deployment, is_base=True)
    templates = [one.but(origin="") for one in saved.plan.models.templates]
    plan = replace(saved.plan, target=target, models=replace(saved.plan.models, templates=templates))
    text = bug_report(saved.tally.found[0], plan)
    assert "inside" not in text and "team" not in text.lower() and "/tmp/" not in text
    assert "curl -sS http://localhost:8080/v1/chat/completions" in text
    assert "models echo echo --template built-in/json\n" in text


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
    assert b'"look_up_"' in sent.stdout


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


def test_a_file_with_a_mistake_is_refused_and_left_alone(replayed):
    Path("cases.yaml").write_text(content := f"schema: {SCHEMA}\nreplies: [{{name: a}}]\n")
    result = replayed("--save", ".")
    assert result.code == 2 and "cases.yaml, line 2" in result.stderr
    assert Path("cases.yaml").read_text() == content


def test_a_finding_that_cannot_be_saved_is_still_reported_with_its_case(replayed):
    Path("kept/.crux-draft").mkdir(parents=True)
    result = replayed("--save", "kept")
    assert result.code == 1 and "not saved: cannot write" in result.stdout and "printf" in result.stdout


def test_without_the_extra_it_says_how_to_install_it():
    program = "import sys; sys.modules['hypothesis'] = None; import crux_contracts.cli.main as it; it.main()"
    result = subprocess.run([sys.executable, "-c", program, "fuzz", DOUBLE], capture_output=True, text=True)
    assert result.returncode == 2 and "crux-contracts[fuzz]" in result.stderr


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
