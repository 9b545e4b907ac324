"""OpenAI's completions API, which continues a text and applies no chat template."""

import re
from collections.abc import Iterable, Sequence
from itertools import zip_longest

from crux_contracts.apis.api import Api, Field, Malformed, broken_rules
from crux_contracts.apis.builder import Builder, objects
from crux_contracts.apis.chat import (
    COMPLETION_FIELDS,
    COMPLETION_REPLY_FIELDS,
    NULL,
    SCORED,
    has_types,
    read_usage,
    sent_choices,
    stream_flaws,
    whole_flaws,
)
from crux_contracts.apis.content import Chunk, Content, Json, Logprob
from crux_contracts.apis.events import Event, Unreadable, server_sent_events, whole_body
from crux_contracts.documents.json_values import as_count, dig, message_content

_FIRST_TURNS = "User: Hello.\nAssistant: Hello. How can I help you?\n"
"""Without an example, a model may take a transcript to be over."""
_FINISHES = ("stop", "length")
_COLUMNS = ("tokens", "token_logprobs", "top_logprobs")
# How OpenAI spells a token that is part of a character.
_SPELT_BYTES = re.compile(r"bytes:([ -~]+)")


class Completions(Api):
    title = "OpenAI's completions API"
    path = "/v1/completions"
    features = frozenset(
        {
            "stop",
            "seed",
            "n",
            "logprobs",
            "frequency_penalty",
            "presence_penalty",
            "logit_bias",
            "top_p",
            "echo",
        }
    )
    malformed = {
        "prompt-as-boolean": Malformed("a `prompt` that is `true`", {"max_tokens": 1, "prompt": True}),
        "prompt-as-object": Malformed("a `prompt` that is an object", {"max_tokens": 1, "prompt": {"a": 7}}),
    }
    request_fields = COMPLETION_FIELDS | {
        "prompt": Field(
            NULL
            | {
                "empty": "",
                "list": ["One, two,"],
                "list-of-two": ["One, two,", "Red, green,"],
                "tokens": [42, 43],
                "lists-of-tokens": [[42, 43], [44]],
            },
            {"empty-list": [], "unknown-token": [99999999]},
            checks=("completions",),
        ),
        "max_tokens": COMPLETION_FIELDS["max_tokens"]._replace(
            legal=NULL | {"zero": 0, "one": 1}, illegal={}
        ),
        "logprobs": Field(NULL | {"zero": 0, "highest": 5}, {"negative": -1}, checks=("logprobs",)),
        "echo": Field({"with-logprobs": True}, beside={"logprobs": 1}, checks=("sampling",)),
        "best_of": Field({"two": 2}, {"zero": 0}, {"temperature": 1}),
        "suffix": Field(NULL | {"text": " Bye."}),
    }
    reply_fields = COMPLETION_REPLY_FIELDS | {
        "choices.text": Field(checks=("answer", "stream", "completions")),
        **{f"choices.logprobs.{name}": SCORED for name in _COLUMNS},
        "choices.logprobs.text_offset": Field(reason="The reference does not say where it counts from"),
    }

    def encode(self, request: Json) -> Json:
        """It takes a `prompt` too. `messages` become a transcript."""
        body = dict(request)
        if "messages" in body:
            turns = (f"{one['role'].title()}: {message_content(one) or ''}\n" for one in body.pop("messages"))
            body["prompt"] = _FIRST_TURNS + "".join(turns) + "Assistant:"
        if isinstance(body.get("logprobs"), bool):
            is_asked, count = body.pop("logprobs"), body.pop("top_logprobs", 0)
            body |= {"logprobs": count} if is_asked else {}
        return body

    def decode(self, chunks: Sequence[Chunk], *, is_stream: bool) -> Content:
        return Builder().read(server_sent_events(chunks) if is_stream else whole_body(chunks), _absorb)

    def flaws(self, content: Content, content_type: str, *, is_stream: bool) -> Iterable[str]:
        if is_stream:
            yield from stream_flaws(content, content_type, "text_completion", _FINISHES)
        else:
            yield from whole_flaws(content, "text_completion", _FINISHES)
        choices = sent_choices(content)
        tables = [choice["logprobs"] for choice in choices if choice.get("logprobs")]
        yield from broken_rules(
            {
                "a choice has no `text`": all(has_types(choice, text=str) for choice in choices),
                "its `logprobs` lack `tokens` and `token_logprobs`, as the chat API's do": all(
                    has_types(table, tokens=list, token_logprobs=list) for table in tables
                ),
                "the lists in its `logprobs` differ in length": all(
                    len({len(column) for column in _columns(table) if column}) <= 1 for table in tables
                ),
            }
        )


def _absorb(reply: Builder, event: Event) -> None:
    reply.ended = event.data is None
    if event.data is None:
        return
    reply.usage = read_usage(event.data) or reply.usage
    reply.is_replayed |= event.data.get("stream_mode") == "replayed"
    for choice in objects(event.data.get("choices"), "its `choices`"):
        index = as_count(choice.get("index")) or 0
        reply.text(choice.get("text"), index)
        reply.logprobs(_entries(choice.get("logprobs")), index)
        reply.finish(choice.get("finish_reason"), index)


def _columns(table: object) -> list[list[object]]:
    columns = [dig(table, name) for name in _COLUMNS]
    if not all(isinstance(column, list | None) for column in columns):
        raise Unreadable("unparseable", "its logprobs are not lists")
    return [column or [] for column in columns]


def _entries(table: object) -> object:
    """In the chat API's shape, which llama.cpp sends here too."""
    columns = _columns(table)
    if dig(table, "tokens") is None:
        return dig(table, "content")
    return [
        _entry(token, logprob) | {"top_logprobs": _likeliest_first(others)}
        for token, logprob, others in zip_longest(*columns)
    ]


def _likeliest_first(others: object) -> list[Json]:
    """They come as the keys of an object, which have no order."""
    entries = [_entry(*pair) for pair in others.items()] if isinstance(others, dict) else []
    return sorted(entries, key=lambda entry: -Logprob.read(entry).logprob)


def _entry(token: object, logprob: object) -> Json:
    entry = {"token": token, "logprob": logprob}
    if isinstance(token, str) and "\\x" in token and (spelt := _SPELT_BYTES.fullmatch(token)):
        pieces = re.findall(r"\\x([0-9a-f]{2})|(.)", spelt[1])
        entry["bytes"] = [int(digits, 16) if digits else ord(plain) for digits, plain in pieces]
    return entry
