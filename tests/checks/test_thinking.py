"""Models that think, in each way that servers show it. The server is a test double."""

import json
import re

import pytest

from tests.support.cases import by_check
from tests.support.replay import CHAT
from tests.support.replay_faults import cases, entry, verdicts

FACTS = {"planet": "Jupiter", "Romeo": "Shakespeare", "Japan": "Tokyo", "secret code?": "7391", "old": "47"}
PLAIN_CHECKS = "answer system-prompt history concurrent long-prompt endurance"


def said(asked):
    last, whole = asked["messages"][-1]["content"], " ".join(one["content"] for one in asked["messages"])
    if to := re.match(r"Count from 1 to (\d+)", last):
        return ", ".join(map(str, range(1, int(to[1]) + 1)))
    known = [fact for word, fact in FACTS.items() if word in last[-80:]] + re.findall(
        r"dog is called (\w+)", whole
    )
    return last.partition("Repeat: ")[2] or f"It is {[*known, 'fine'][0]}."


def is_off(asked):
    return asked.get("chat_template_kwargs", {}).get("enable_thinking") is False


def thinker(where, length=150, template=None):
    """`where` gives, for a request, the field of its thinking: `content`, `reasoning`, `counted`, `unseen`,
    or None if it does not think. A word is a token.
    """

    def fault(answer):
        if answer.path == "/props" and template:
            answer.body = json.dumps({"chat_template": template})
        if answer.path != CHAT:
            return
        asked, field = answer.asked, where(answer.asked)
        thought = [(field, f" thought{at}") for at in range(length if field else 0)]
        thought += [(field, "</think>")] * (field == "content")
        words = [*thought, *(("content", one) for one in re.findall(r"\s*\S+", said(asked)))]
        kept = words[: asked.get("max_tokens") or asked["max_completion_tokens"]]
        message = {
            name: "".join(text for its, text in kept if its == name) for name in ("content", "reasoning")
        }
        usage = {"prompt_tokens": len(re.findall(r"\w+|\S", str(asked["messages"])))}
        if field == "counted":
            usage["completion_tokens_details"] = {"reasoning_tokens": min(length, len(kept))}
        part = {"delta" if asked.get("stream") else "message": message | {"role": "assistant"}}
        choice = {"index": 0, "finish_reason": "length" if len(kept) < len(words) else "stop", **part}
        head = {"id": "a", "object": "chat.completion", "created": 1, "model": "m"}
        body = json.dumps(head | {"choices": [choice], "usage": usage})
        answer.status, answer.body = 200, f"data: {body}\n\ndata: [DONE]\n\n" if asked.get("stream") else body

    return fault


HEALTHY = {
    "a-switch-works": lambda asked: None if is_off(asked) else "reasoning",
    "no-switch": lambda _: "reasoning",
    "no-parser": lambda asked: None if is_off(asked) else "content",
    "no-parser-and-no-switch": lambda _: "content",
    "the-switch-turns-the-parser-off": lambda asked: "content" if is_off(asked) else "reasoning",
    "skips-a-greeting": lambda asked: None if "Say hello" in str(asked) else "reasoning",
    "the-switch-works-on-one-question": lambda asked: (
        None if is_off(asked) and "planet" in str(asked) else "reasoning"
    ),
    "only-counted": lambda _: "counted",
    "unseen": lambda _: "unseen",
}


@pytest.mark.parametrize("how", HEALTHY)
def test_no_check_blames_the_server(check, server, how):
    server.fault = thinker(HEALTHY[how])
    result = check(PLAIN_CHECKS)
    assert result.code == 0, [(name, one["why"]) for name, one in cases(result).items() if one["why"]]


def test_it_is_learnt_once_for_a_server(check, server):
    server.fault = thinker(HEALTHY["a-switch-works"])
    check(PLAIN_CHECKS)
    # The last request asks whether the server still answers.
    assert sum(one.path == CHAT and not is_off(one.asked) for one in server.received[:-1]) <= 3


def test_thinking_that_outlasts_its_room_is_inconclusive_until_the_room_is_raised(check, server):
    server.fault = thinker(HEALTHY["no-switch"], length=5000)
    result = check("system-prompt")
    assert (result.code, "--thinking-tokens" in entry(result, "system-prompt")["why"]) == (2, True)
    assert check("system-prompt", "--thinking-tokens", "6000").code == 0


def test_a_reply_that_stays_empty_with_no_sign_of_thinking_is_red(check, server):
    server.fault = thinker(HEALTHY["unseen"], length=5000)
    assert "the reply is empty" in entry(check("endurance"), "endurance")["why"]


@pytest.mark.parametrize(
    ("where", "template", "expected"),
    [
        (HEALTHY["a-switch-works"], None, "GREEN GREEN GREEN"),
        (
            lambda asked: "reasoning" if "True" in str(asked.get("chat_template_kwargs")) else None,
            None,
            "GREEN GREEN GREEN",
        ),
        (lambda _: None, None, "N/A N/A N/A"),
        (HEALTHY["no-switch"], "{{ messages }}<think>", "GREEN GREEN N/A"),
        (HEALTHY["no-switch"], "{{ enable_thinking }}", "GREEN GREEN RED"),
        (HEALTHY["no-switch"], None, "GREEN GREEN INCONCLUSIVE"),
        (HEALTHY["no-parser"], None, "RED RED GREEN"),
        (
            lambda asked: None if is_off(asked) else "content" if asked.get("stream") else "reasoning",
            None,
            "RED GREEN GREEN",
        ),
        (
            lambda asked: None if is_off(asked) else "unseen" if asked.get("stream") else "reasoning",
            None,
            "RED GREEN GREEN",
        ),
    ],
    ids=[
        "on",
        "off",
        "never",
        "always",
        "switch-ignored",
        "unknown",
        "unparsed",
        "stream-unparsed",
        "stream-drops-it",
    ],
)
def test_the_check_of_thinking_streamed_whole_and_by_its_switch(check, server, where, template, expected):
    server.fault = thinker(where, template=template)
    assert " ".join(one["verdict"] for one in cases(check("thinking")).values()) == expected


@pytest.mark.parametrize("how", ["no-switch", "no-parser-and-no-switch"])
def test_a_stream_whose_long_thought_parts_is_not_red_without_logprobs_to_weigh_it(check, server, how):
    def parts(answer):
        thinker(HEALTHY[how])(answer)
        answer.body = answer.body.replace("thought140", f"other{len(server.received)}")

    server.fault = parts
    assert cases(check("stream"))["stream/chat/same-text"]["verdict"] == "INCONCLUSIVE"
    assert "the seed" not in (entry(check("seed"), "seed")["why"] or "")
    assert verdicts(check("system-prompt")) == {"system-prompt": "GREEN"}


@pytest.mark.parametrize("where", [HEALTHY["no-switch"], lambda _: None])
def test_the_room_shrinks_to_fit_a_small_context(check, server, where):
    def as_vllm(answer):
        thinker(where, template="{{ messages }}")(answer)
        if answer.asked.get("max_tokens", 0) > 2048:
            answer.refuse(400, "'max_tokens' or 'max_completion_tokens' is too large")

    server.fault = as_vllm
    assert check("system-prompt thinking").code == 0


def test_asking_whether_it_thinks_unseen_leaves_a_checks_replies_their_numbers(server):
    [result] = by_check(server.url, ["endurance"])["endurance"]
    assert any("largest planet" in str(one.asked) for one in server.received)
    assert (result.word, "largest planet" in str(result.seen.exchanges)) == ("GREEN", False)
