"""Each case of a check is a cell of its own. The server is a test double."""

import pytest

from tests.support.cases import cells, gated
from tests.support.replay import CHAT
from tests.support.replay_faults import cases, refusing

BAD_INPUT = "bad-input/lab/a.gguf"
KNOWN = {"shows": "got status 500", "issue": "https://example.com/1", "until": "9.0.0"}


def failing_on(*bodies):
    return lambda answer: (
        answer.path == CHAT and answer.asked.get("messages", 0) in bodies and answer.refuse(500)
    )


def test_one_that_fails_does_not_keep_the_others_from_running(check, server):
    server.fault = failing_on(0, [7])
    found = {name.rpartition("/")[2]: one["verdict"] for name, one in cases(check("bad-input")).items()}
    assert [name for name, verdict in found.items() if verdict == "RED"] == [
        "no-messages",
        "message-as-number",
    ]
    assert len(found) == 5


def test_the_report_has_a_line_for_each_cause_and_says_what_a_case_rests_on(check, server):
    server.fault = refusing("stop", 500)
    text = check("usage stop", output_format="text").stdout
    [red] = [line for line in text.splitlines() if line.startswith("RED")]
    assert (red.endswith("(all 4 cases)"), text.count("  repeat:"), "7 cases on chat" in text) == (
        True,
        1,
        True,
    )
    assert "rests on the reference of OpenAI's chat API" in " ".join(text.split())
    assert cases(check("repeat"))["repeat/chat/twice"]["expected"].endswith("rests on our own convention.")


def test_with_one_case_known_a_second_that_breaks_refuses_the_release(served, server):
    served.profile["checks"], server.fault = ["bad-input"], failing_on("Hello.")
    served.known_failures.append(KNOWN | {"cells": f"{BAD_INPUT}/chat/messages-as-text"})
    assert gated(served).code == 0
    server.fault = failing_on("Hello.", [7])
    result = gated(served)
    assert [(one["rule"], one["cell"]) for one in result.errors] == [
        ("cell-failed", f"{BAD_INPUT}/chat/message-as-number")
    ]


@pytest.mark.parametrize("pattern", [BAD_INPUT, "bad-input/*.gguf", "bad-input/*"])
def test_an_entry_for_a_whole_check_names_its_cases_until_all_pass(served, server, pattern):
    served.profile["checks"], server.fault = ["bad-input"], failing_on("Hello.")
    served.known_failures.append(KNOWN | {"cells": pattern})
    assert gated(served).code == 0
    server.fault = lambda _: None
    served.config["subject"]["version"] = "1.0.1"
    assert gated(served).rules == {"known-failure-fixed"}


def test_the_id_of_a_whole_check_selects_and_explains_its_cases(served, server):
    served.profile["checks"], server.fault = ["bad-input", "usage"], failing_on([7])
    served.save()
    served.run("derive")
    served.measure("--cell", BAD_INPUT)
    assert {cell.partition("/")[0] for cell, word in cells(served).items() if word != "MISSING"} == {
        "bad-input"
    }
    assert served.run("explain", BAD_INPUT).json["id"] == f"{BAD_INPUT}/chat/message-as-number"


def test_a_profile_owes_each_case_on_each_api_that_has_its_features(served):
    served.profile |= {"checks": ["seed", "history"], "apis": ["chat", "completions", "messages"]}
    result = gated(served)
    assert {cell.replace("/lab/a.gguf", ""): word for cell, word in cells(served).items()} == {
        "seed/chat": "GREEN",
        "seed/completions": "UNMEASURED",
        "history/chat/user": "GREEN",
        "history/chat/assistant": "GREEN",
        "history/messages/user": "UNMEASURED",
        "history/messages/assistant": "UNMEASURED",
    }
    assert (result.code, "refuses `/v1/messages`" in result.stdout) == (1, True)


def test_a_profile_may_leave_cases_out(served, server):
    server.fault = refusing("max_completion_tokens")
    served.profile |= {"checks": ["max-tokens"], "leave_out": ["max-tokens/chat/max_completion_tokens/*"]}
    assert (gated(served).code, len(cells(served))) == (0, 2)


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"apis": ["mesages"]}, "did you mean `messages`"),
        ({"apis": ["messages"]}, "`seed` has no server with an API that it tests"),
        ({"leave_out": ["seed/chta"]}, "`seed/chta` names no case"),
        ({"leave_out": ["seed/*"]}, "leaves `seed` no case"),
    ],
)
def test_a_profile_that_would_owe_less_than_it_seems_to_is_an_error(served, keys, said):
    served.profile |= {"checks": ["seed"], **keys}
    result = gated(served)
    assert (result.code, any(said in one["message"] for one in result.errors)) == (1, True), result.errors


def test_save_leaves_out_only_the_cases_that_are_unsupported(check, cli, server, tmp_path):
    server.fault = refusing("max_completion_tokens")
    assert check("max-tokens", "--save", tmp_path / "saved").code == 0
    cli("-C", tmp_path / "saved", "measure")
    owed = cli("-C", tmp_path / "saved", "plan", "--format", "json").json["cells"]
    assert (cli("-C", tmp_path / "saved", "gate").code, len(owed)) == (0, 2)


def test_an_option_that_changes_no_request_does_not_undo_a_failure(served, server):
    served.profile["checks"], server.fault = ["seed"], refusing("seed", 500)
    gated(served)
    served.profile["thinking_tokens"], server.fault = 5000, lambda _: None
    assert (gated(served).code, list(cells(served).values())) == (1, ["FLAKY"])


def test_a_missing_feature_is_one_line(check, server):
    server.fault = lambda answer: (refusing("n")(answer), refusing("stream")(answer))
    assert check("choices", output_format="text").stdout.count("UNSUPPORTED") == 1
