"""One plain program as a command, a chat and a server, on a test double."""

import shutil

import pytest

from tests.support.engines import is_running
from tests.support.measuring import prompt
from tests.support.program import CAPITAL, RECALL, said

ALL = ["run", "chat", "serve"]
SYSTEM = {"role": "system", "content": "-The user is Biscuit, in {scratch}."}
NAMED = prompt("named", "", "Biscuit") | {"messages": [SYSTEM, RECALL["messages"][1]]}
DASHED = prompt("dashed", "-Louvre?", "Paris")


@pytest.mark.parametrize("how", ["piped", "terminal", "surface"])
def test_one_project_gates_its_command_its_chat_and_its_server(program, how):
    if how == "terminal":
        program.subject["terminal"] = {"prompt": "you>"}
    if how == "surface":
        program.with_surface()
    report = program.gated(verbs=ALL)
    assert (report.json["findings"], len(program.receipts())) == ([], 4)
    (chat,) = [one["observations"]["ours"] for one in program.receipts() if one["cell"].startswith("chat")]
    assert chat["turns"] == ["Hello, Biscuit.", "Well.\nYou are Biscuit."]


@pytest.mark.parametrize("terminal", [None, {"prompt": "you> "}])
def test_an_earlier_reply_cannot_pass_for_the_last(program, terminal):
    program.subject["terminal"] = terminal
    program.feel(forgets=True)
    assert "I do not know." in said(program.gated(verbs=["chat"]))


def test_a_piped_chat_whose_output_varies_is_unmeasured_and_told_what_to_declare(program):
    program.feel(timed=True)
    assert "subject.terminal" in said(program.gated(verbs=["chat"]))
    assert program.receipts()[0]["verdict"] == "UNJUDGED"


def test_each_verb_gets_the_settings_that_it_has_flags_for(program):
    program.with_surface()
    program.subject["flags"] = {"system": "--system", "max_tokens": "-n"}
    program.prompts += [NAMED | {"max_tokens": 77}]
    assert program.gated(verbs=["run", "chat"]).errors == []
    assert [f"--system={SYSTEM['content']}", "-n", "77"] in [words[3:] for words in program.arguments()]
    assert not any("-n" in words for words in program.arguments() if words[0] == "chat")


def test_settings_follow_a_launchers_own_words_and_a_prompts_system_message_wins(program):
    program.subject["command"] = ["env", "--", *program.subject["command"]]
    program.subject["arguments"]["run"] += ["--system", "Be brief."]
    program.subject["flags"] = {"system": "--system", "max_tokens": "-n"}
    program.prompts += [NAMED]
    assert program.gated().errors == []


def test_a_reply_that_looks_like_the_prompt_for_a_moment_is_read_whole(program):
    pausing = "print('Well.\\nyou>', end='', flush=True); time.sleep(0.05); print(' so'); time.sleep(0.4)"
    text = program.script.read_text()
    program.script.write_text(
        text.replace("        print(reply(given", f"        {pausing}\n        print(reply(given")
    )
    program.subject["terminal"] = {"prompt": "you>"}
    assert program.gated(verbs=["chat"]).errors == []


def test_a_wrong_prompt_is_named_as_the_cause(program):
    program.subject["terminal"] = {"prompt": ">"}
    assert "`subject.terminal` names as its prompt; it ended with: Welcome | you>" in said(
        program.gated(verbs=["chat"], timeout_s=2)
    )


def test_a_prompt_that_starts_with_a_dash_is_text_where_the_surface_is_known(program):
    program.with_surface()
    program.subject["flags"] = {"max_tokens": "-n"}
    program.prompts += [DASHED]
    assert program.gated().errors == []


def test_with_no_surface_such_a_prompt_is_not_blamed_on_the_program(program):
    program.prompts += [DASHED]
    assert "put `--` before {prompt}" in said(program.gated())
    assert "RED" not in {one["verdict"] for one in program.receipts()}
    program.subject["arguments"]["run"] = ["run", "{model}", "--", "{prompt}"]
    assert program.gated().errors == []


def test_a_baseline_is_started_as_the_subject_is(program):
    old = shutil.copy(program.script, program.folder / "old.py")
    old.write_text(old.read_text() + "# the last release\n")
    program.config["engines"] = {
        "old": {"adapter": "command", "command": ["{python}", str(old)], "pin": "ours"}
    }
    assert program.gated(verbs=ALL, baseline="old", corroboration="any").json["findings"] == []
    assert all(
        "Paris" in (text := one["observations"]["old"]["text"]) or "Biscuit" in text
        for one in program.receipts()
    )


@pytest.mark.parametrize(
    ("subject", "profile", "extra", "why"),
    [
        ({"arguments": {"serve": ["{model}"]}}, {"verbs": ["serve"]}, None, "its server needs a port"),
        ({}, {"verbs": ["code"]}, None, "cannot do `code`"),
        ({}, {}, NAMED, "`subject.flags` has no `system`"),
        (
            {},
            {"verbs": ["chat"]},
            RECALL
            | {
                "id": "x",
                "messages": [
                    *RECALL["messages"][:1],
                    {"role": "assistant", "content": "Hi."},
                    RECALL["messages"][1],
                ],
            },
            "user turns only",
        ),
        ({}, {"checks": ["forced-gpu"]}, None, "no way to ask for a GPU"),
        ({}, {"checks": ["tmpl"]}, None, "cannot do `tmpl`"),
        ({"arguments": {"run": ["-n={max_tokens}"]}}, {}, None, "{max_tokens} stands for nothing"),
        ({"probes": {"list": ["{modle}"]}}, {}, None, "{modle} stands for nothing"),
        ({"adapter": "apr"}, {}, NAMED, "`apr run` takes no system message"),
        ({"adapter": "openai"}, {"probes": ["list"]}, None, "cannot do `command`"),
        ({"adapter": "hf"}, {"verbs": ["serve"]}, None, "cannot do `serve`"),
        ({"adapter": "script"}, {"checks": ["devices"]}, None, "cannot do `command`"),
        ({"adapter": "script"}, {"checks": ["stop"]}, None, "cannot run a check"),
    ],
)
def test_what_the_adapter_cannot_send_is_refused_before_anything_is_measured(
    program, subject, profile, extra, why
):
    program.subject |= subject
    program.profile |= profile
    program.prompts += [extra] if extra else []
    program.save()
    for command in ("plan", "doctor"):
        assert why in " ".join(
            one["message"] for one in program.run(command).errors if one["rule"] == "request-unsendable"
        )


def test_a_request_that_cannot_be_sent_whole_is_not_sent_in_part(program):
    program.prompts = [CAPITAL, NAMED]
    program.gated()
    assert {one["cell"].rpartition("/")[2]: one["verdict"] for one in program.receipts()} == {
        "capital": "GREEN",
        "named": "UNJUDGED",
    }
    assert len(program.arguments()) == 1


def test_content_that_is_a_list_of_text_parts_is_read(program):
    program.feel(parts=True)
    assert program.gated(verbs=["serve"]).errors == []


@pytest.mark.parametrize("mood", [{"statuses": [429]}, {"statuses": [503, 503], "retry_after": True}])
def test_a_busy_server_is_asked_again(program, mood):
    program.feel(**mood)
    assert program.gated(verbs=["serve"]).errors == []


@pytest.mark.parametrize("mood", [{"statuses": [401]}, {"statuses": [503] * 4, "retry_after": True}])
def test_being_turned_away_is_unmeasured_and_a_later_attempt_passes(program, mood):
    program.feel(**mood)
    assert "turned us away" in said(program.gated(verbs=["serve"]))
    assert program.gated().errors == []


def test_a_503_that_names_no_time_is_the_servers_failure(program):
    program.feel(statuses=[503])
    program.gated(verbs=["serve"])
    assert "FLAKY" in said(program.gated("--again"))


SCRIPT = """
import json, os, sys
if sys.argv[1] == "probe":
    sys.exit(print("ours 1.0.0"))
json.dump({"text": "Paris.", "reported": %s}, open("reply.json", "w"))
json.dump({"rc": 0, "stdout": "reply.json"}, open(os.environ["CRUX_MANIFEST"], "w"))
"""


@pytest.mark.parametrize(
    ("reported", "green"),
    [("{}", 2), ('{"route": "/api/chat"}', 2), ('{"route": os.environ["CRUX_ROUTE"]}', 6)],
)
def test_a_script_passes_only_on_the_route_that_it_says_it_asked(program, reported, green):
    program.script.write_text(SCRIPT % reported)
    program.subject["adapter"] = "script"
    program.gated(verbs=["serve"], routes=["/v1/chat/completions", "/api/chat", "/api/generate"])
    assert sorted(one["verdict"] for one in program.receipts()) == ["GREEN"] * green + ["UNJUDGED"] * (
        6 - green
    )


def test_a_daemon_neither_holds_the_cell_nor_outlives_it(program):
    start = "import subprocess; left = subprocess.Popen(['sleep', '60'], start_new_session=True)"
    text = program.script.read_text().replace(
        "    with (HERE", f"    {start}; (HERE / 'pid').write_text(str(left.pid))\n    with (HERE"
    )
    program.script.write_text(text)
    program.subject["binary"] = ["../lab/ours.py"]
    assert program.gated(timeout_s=3).errors == []
    assert not is_running(int((program.folder / "pid").read_text()))
