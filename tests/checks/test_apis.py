"""Finding a server's APIs, and the checks that cover an API's fields. The servers are test doubles."""

import json

import pytest

from tests.support.manual import BLOCK, REPOSITORY
from tests.support.plugins import install
from tests.support.replay import CHAT, replay_double
from tests.support.replay_faults import about, cases, entry, refusing, replying, verdicts

RESPONSES, MESSAGES = "/v1/responses", "/v1/messages"


def at(path, status):
    return lambda answer: answer.path == path and answer.refuse(status)


def test_it_says_which_apis_a_server_lacks(check):
    result = check("usage", output_format="text")
    assert (
        result.code,
        f"lacks them: completions (/v1/completions), embeddings (/v1/embeddings), messages ({MESSAGES})"
        in result.stdout,
    ) == (0, True)


@pytest.mark.parametrize("status", [500, None])
def test_a_route_that_is_there_and_broken_is_red(check, server, status):
    server.fault = at(RESPONSES, status)
    result = check("usage")
    assert (result.code, result.json["apis"]) == (1, ["chat", "responses"])
    assert {name.split("/")[1] for name, one in cases(result).items() if one["verdict"] == "RED"} == {
        "responses"
    }


@pytest.mark.parametrize("status", [200, 400, 500, None])
def test_a_server_that_treats_every_unknown_route_alike_offers_none_of_them(check, server, status):
    server.fault = lambda answer: answer.asked and answer.status == 404 and answer.refuse(status)
    result = check("usage")
    assert (result.code, result.json["apis"]) == (0, ["chat"])


def test_an_api_that_is_named_is_not_looked_for(check, server):
    assert check("usage", "--api", "chat").code == 0
    assert {one.path for one in server.received if one.asked} == {CHAT}
    result = check("usage", "--api", "chat", "--api", "messages", "--strict")
    assert (result.code, f"refuses `{MESSAGES}`" in entry(result, "usage")["why"]) == (1, True)


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["usage", "--api", "mesages"], "`mesages` is not installed"),
        (["seed", "--api", "messages"], "has no case on"),
    ],
)
def test_a_choice_that_would_test_nothing_is_refused(check, words, said):
    result = check(*words, output_format="text")
    assert (result.code, said in result.stderr) == (2, True)


def as_messages(text, input_tokens=30):
    def fault(answer):
        if answer.path == MESSAGES:
            content, usage = (
                [{"type": "text", "text": text}],
                {"input_tokens": input_tokens, "output_tokens": 5},
            )
            answer.status = 200
            answer.body = json.dumps(
                {"type": "message", "content": content, "stop_reason": "end_turn", "usage": usage}
            )
        elif answer.path == CHAT:
            replying(answer, "Biscuit.")
            answer.body = json.dumps(
                json.loads(answer.body) | {"usage": {"prompt_tokens": 30, "completion_tokens": 5}}
            )

    return fault


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        (as_messages("Biscuit."), None),
        (as_messages("Biscuit.", 12), "the prompt has 12 tokens, and 30 through the chat API"),
        (as_messages("Pepper."), "it says 'Pepper.', and through the chat API 'Biscuit.'"),
    ],
)
def test_a_conversation_gives_the_same_reply_through_each_api(check, server, fault, said):
    server.fault = fault
    assert cases(check("same-reply"))["same-reply/messages/conversation"]["why"] == said


def test_an_api_that_only_the_baseline_offers_is_lost_and_one_that_is_new_is_not(cli, server):
    with replay_double() as other:
        server.fault = lambda answer: answer.path == CHAT and as_messages("Biscuit.")(answer)
        other.fault = as_messages("Biscuit.")
        lost, gained = (
            cases(cli("check", new.url, "--against", old.url, "--only", "same-reply", "--format", "json"))
            for new, old in ((server, other), (other, server))
        )
    name = "same-reply/messages/conversation"
    assert (lost[name]["why"].startswith("lost support"), gained[name]["verdict"]) == (True, "GREEN")


def when(name, value, change):
    return lambda answer: answer.asked.get(name, "absent") == value and change(answer)


def test_fields_tells_a_fault_from_a_refusal_in_one_run(check, server):
    faults = (
        when("stop", [], lambda answer: answer.refuse(500)),
        when("stream", None, lambda answer: answer.refuse(400)),
        when("stream", False, lambda answer: setattr(answer, "body", "data: {}\n\n")),
        when("frequency_penalty", -2, lambda answer: answer.refuse(400)),
        lambda answer: (answer.asked.get("temperature") or 0) < 0 and answer.refuse(500),
    )
    server.fault = lambda answer: [fault(answer) for fault in faults]
    lax, strict = (cases(check("fields")), check("fields", "--strict"))
    red = {name.split("/")[2] for name, one in lax.items() if one["verdict"] != "GREEN"}
    noted = {name.split("/")[2] for name, one in lax.items() if one["notes"]}
    assert (red, noted >= {"frequency_penalty", "temperature"}, strict.code) == ({"stop", "stream"}, True, 1)


def test_a_value_that_stops_the_server_is_red_even_if_it_is_not_legal(check, server):
    def dies(answer):
        if any((one.asked.get("temperature") or 0) < 0 for one in server.received[:-1]):
            answer.status = None

    server.fault = dies
    first = next(one for one in cases(check("fields", "--fail-fast")).values() if one["verdict"] != "GREEN")
    assert (first["verdict"], first["why"].startswith("after `temperature: ")) == ("RED", True)


@pytest.mark.parametrize("name", ["presence_penalty", "frequency_penalty", "logit_bias"])
def test_a_sampling_parameter_that_is_ignored_is_red(check, server, name):
    def ignores(answer):
        if about("waves")(answer.asked):
            others = answer.asked.keys() & {"presence_penalty", "frequency_penalty", "logit_bias"} - {name}
            replying(answer, "Another sea." if others else "The sea.")

    server.fault = ignores
    assert [case for case, one in cases(check("sampling")).items() if one["why"]] == [f"sampling/chat/{name}"]


def test_a_top_p_that_is_ignored_is_red_and_one_that_is_refused_is_unsupported(check, server):
    server.fault = lambda answer: "top_p" in answer.asked and replying(answer, "Something else.")
    assert "with `top_p` at" in entry(check("sampling"), "sampling")["why"]
    server.fault = refusing("top_p")
    assert verdicts(check("sampling")) == {"sampling": "REFUSED"}


def test_a_sixth_api_is_one_file_and_one_entry_point(check, server, monkeypatch, tmp_path):
    blocks = BLOCK.findall((REPOSITORY / "docs/apis.md").read_text())
    [source] = [text for language, text in blocks if language == "python"]
    install(monkeypatch, tmp_path, "my_api", source, apis={"generate": "Generate"})

    def generates(answer):
        if answer.path == "/generate":
            words = answer.asked["turns"][0]["content"].split()
            answer.status, answer.body = 200, json.dumps({"text": words[-1], "reason": "stop"})

    server.fault = generates
    assert cases(check("system-prompt"))["system-prompt/generate"]["verdict"] == "GREEN"
    server.fault = lambda answer: (
        answer.path == "/generate" and (generates(answer), setattr(answer, "body", '{"text": "No."}'))
    )
    assert cases(check("system-prompt"))["system-prompt/generate"]["verdict"] == "RED"


def test_a_legal_value_that_only_the_baseline_takes_is_lost(check, server):
    server.fault = when("stop", [], lambda answer: answer.refuse(400))
    with replay_double() as baseline:
        found = cases(check("fields", "--against", baseline.url))
    assert {name: one["why"][:12] for name, one in found.items() if one["why"]} == {
        "fields/chat/stop/empty-list": "lost support"
    }
