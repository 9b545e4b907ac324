import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crux_contracts.apis.content import Chunk
from crux_contracts.engines.routes import CHAT, OLLAMA_CHAT, read_reply
from crux_contracts.judge.http_reply import Reply
from crux_contracts.model.observation import Exchange, Observation
from tests.support.engine_doubles import completion, delta, events
from tests.support.engines import job

END = "[DONE]"
USAGE = {"choices": [], "usage": {"prompt_tokens": 37, "completion_tokens": 9}}


def read(body, route=CHAT, stream=True, **fields):
    content = json.dumps(body).encode() if isinstance(body, dict) else body
    return read_reply(job(**fields), route, stream, [Chunk(0, content)])


def lines(*objects):
    return b"".join(json.dumps(each).encode() + b"\n" for each in objects)


def said(text, **more):
    return {"message": {"content": text}, "done": False} | more


@pytest.mark.parametrize(
    ("body", "fault"),
    [
        (events(delta("Paris"), delta(finish="stop"), END), None),
        (events(delta("Paris"), delta(finish="stop"), END).replace(b"\n", b"\r\n"), None),
        (b": ping\n\n" + events(delta("0", "stop")) + b"data: [DONE]", None),
        (events(delta("Paris"), delta(finish="stop")), "stream_truncated"),
        (events(delta("Paris"))[:-9], "stream_truncated"),
        (b"", "stream_truncated"),
        (events(delta("Paris"), END), "stream_no_finish"),
        (events(delta(finish="stop"), END), "stream_zero_deltas"),
        (events(delta(" \n", "stop"), END), "empty_text"),
        (events(delta("Paris"), "{oops", delta(finish="stop"), END), "unparseable"),
        (events(delta(["Paris"], "stop"), END), "unparseable: its `content` is not text"),
        (json.dumps(completion("Paris")).encode(), "unparseable"),
        (events(delta("Paris"), {"error": {"message": "no memory"}}, END), "stream_error: no memory"),
        (
            events(delta("Paris", "stop")) + b"event: error\ndata: gone\n\n" + events(END),
            "stream_error: gone",
        ),
        (
            events(delta("Paris", "stop")) + b'error: {"message": "full"}\n\n' + events(END),
            "stream_error: full",
        ),
        (events(delta("Paris", "abort"), END), "stream_error: finish reason abort"),
    ],
)
def test_faults_of_an_event_stream(body, fault):
    assert read(body).fault == fault


@pytest.mark.parametrize(
    ("body", "fault"),
    [
        (lines(said("Paris"), said("", done=True)), None),
        (lines(said("Paris"), said("", done=True))[:-1], None),
        (lines(said("Paris"), said("", done=True))[:-4], "stream_truncated"),
        (lines(*[said("6")] * 31), "stream_truncated"),
        (lines(said("Paris", done="true")), "stream_truncated"),
        (lines(said("Paris"), {"error": "runner died"}), "stream_error: runner died"),
    ],
)
def test_faults_of_a_stream_of_lines(body, fault):
    assert read(body, OLLAMA_CHAT).fault == fault


@pytest.mark.parametrize(
    ("body", "fault"),
    [
        (completion("Paris"), None),
        (completion(""), "empty_text"),
        (completion(None), "empty_text"),
        (completion("6666", None), "no_finish"),
        ({"error": {"message": "busy"}}, "error: busy"),
        (b"<html>", "unparseable"),
        (b"[" * 100_000, "unparseable"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_faults_of_a_whole_reply(body, fault):
    assert read(body, stream=False).fault == fault


def test_a_whole_reply_may_be_a_tool_call():
    call = {"id": "a", "type": "function", "function": {"name": "get_time", "arguments": "{}"}}
    seen = read(
        {"choices": [{"message": {"tool_calls": [call]}, "finish_reason": "tool_calls"}]}, stream=False
    )
    assert (seen.fault, [(one.name, one.arguments) for one in seen.tool_calls]) == (
        None,
        [("get_time", "{}")],
    )


@pytest.mark.parametrize("reason", ["error", "abort", "content_filter"])
def test_a_check_and_a_prompt_agree_that_a_reply_was_given_up(reason):
    body = completion("Paris", reason)
    reply = Reply(0, Exchange(call="", path=CHAT, status=200, body=json.dumps(body)))
    assert (reply.content.failure, reply.choices) == (("error", f"finish reason {reason}"), {})
    assert read(body, stream=False).fault == f"error: finish reason {reason}"


@pytest.mark.parametrize(
    ("fault", "failure"),
    [
        (None, (None, None)),
        ("http_404: no such route", ("http", 404)),
        ("unreachable: ConnectError", ("unreachable", None)),
        ("stream_truncated", ("stream_truncated", None)),
        ("error: http_404: upstream", ("error", None)),
    ],
)
def test_a_stored_fault_has_a_kind_and_a_status(fault, failure):
    assert Observation(fault=fault).failure == failure


def test_the_rate_comes_from_the_engines_count_and_not_from_the_deltas():
    chunks = [
        Chunk(0.1, events(delta(role="assistant"))),
        Chunk(0.5, events(delta("The capital is"))),
        Chunk(2.5, events(delta(" Paris."))),
        Chunk(9.0, events(delta(finish="stop"), USAGE, END)),
    ]
    seen = read_reply(job(), CHAT, True, chunks)
    assert (seen.first_token_s, seen.decode_rate, seen.prompt_tokens) == (0.5, 4.0, 37)
    uncounted = read_reply(job(), CHAT, True, [*chunks[:3], Chunk(9, events(delta(finish="stop"), END))])
    assert (uncounted.first_token_s, uncounted.decode_rate) == (0.5, None)


def test_a_reply_in_one_piece_has_no_decode_rate():
    seen = read(events(delta("Pa"), delta("ris"), delta(finish="stop"), USAGE, END))
    assert (seen.text, seen.first_token_s, seen.decode_rate) == ("Paris", 0.0, None)


def test_a_reply_that_fills_its_budget_is_cut_off_whatever_it_says():
    body = events(delta("Paris", "stop"), USAGE, END)
    assert [read(body, max_tokens=budget).finish for budget in (9, 10)] == ["length", "stop"]


def test_thinking_is_kept_apart_even_when_no_answer_follows():
    seen = read(events(delta(reasoning_content="Hm"), delta(finish="length"), END))
    assert (seen.reasoning, seen.text, seen.finish, seen.fault) == ("Hm", "", "length", None)


def test_surrogates_are_joined_across_deltas_and_a_lone_one_is_replaced():
    seen = read(events(delta("\ud83d"), delta("\ude00\ud83d", "stop"), END))
    assert seen.text == "\U0001f600\ufffd"


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.integers(1, 40), st.sampled_from([CHAT, OLLAMA_CHAT]))
def test_where_the_network_cuts_a_body_does_not_matter(size, route):
    text = "é\u2028日本"
    body = events(json.dumps(delta(text, "stop"), ensure_ascii=False), END)
    if route == OLLAMA_CHAT:
        body = json.dumps(said(text, done=True), ensure_ascii=False).encode() + b"\n"
    chunks = [Chunk(0, body[start : start + size]) for start in range(0, len(body), size)]
    seen = read_reply(job(), route, True, chunks)
    assert (seen.text, seen.fault) == (text, None)


def test_transformers_serve_never_ends_its_stream(samples):
    seen = read((samples / "engines/http/transformers.stream.sse").read_bytes())
    assert (seen.text, seen.fault) == ("The capital of France is Paris.", "stream_truncated")


@pytest.mark.parametrize(
    ("body", "route", "raw", "finish"),
    [
        (completion("Paris") | {"usage": USAGE["usage"]}, CHAT, "stop", "length"),
        (completion("Paris", "eos_token"), CHAT, "eos_token", "stop"),
        (said("Paris", done=True, done_reason="unload"), OLLAMA_CHAT, "unload", "length"),
        (said("Paris", done=True), OLLAMA_CHAT, None, "stop"),
    ],
)
def test_the_servers_own_finish_reason_is_kept_beside_ours(body, route, raw, finish):
    seen = read(body, route, stream=False, max_tokens=9)
    assert (seen.finish_reason, seen.finish, seen.fault) == (raw, finish, None)
