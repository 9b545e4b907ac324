"""OpenAI's embeddings API."""

import base64
import json
import struct
from collections.abc import Iterable, Iterator, Sequence

from crux_contracts.apis.api import Api, Field, Malformed, broken_rules
from crux_contracts.apis.builder import objects
from crux_contracts.apis.chat import has_types, read_usage
from crux_contracts.apis.content import Chunk, Content, Json, Result
from crux_contracts.apis.events import Unreadable
from crux_contracts.apis.results import numbers, read_results, without_chat
from crux_contracts.documents.json_values import as_count

JUDGED = Field(checks=("embeddings",))
MALFORMED_INPUT = {
    "input-as-boolean": Malformed("an `input` that is `true`", {"input": True}),
    "input-as-object": Malformed("an `input` that is an object", {"input": {"a": 7}}),
}


class Embeddings(Api):
    title = "OpenAI's embeddings API"
    path = "/v1/embeddings"
    task = "embed"
    features = frozenset({"tokens", "encoding_format", "dimensions"})
    malformed = MALFORMED_INPUT | {"no-input": Malformed("a request with no `input`", {})}
    request_fields = {
        "model": JUDGED,
        "input": Field(
            {"list": ["One."], "white-space": " ", "tokens": [42, 43], "lists-of-tokens": [[42, 43], [44]]},
            {"empty": "", "empty-list": [], "empty-item": ["One.", ""], "unknown-token": [99999999]},
            checks=JUDGED.checks,
        ),
        "encoding_format": Field({"float": "float"}, {"unknown": "hex"}, checks=JUDGED.checks),
        "dimensions": Field({"one": 1}, {"zero": 0, "too-many": 1_000_000}, checks=JUDGED.checks),
        "user": Field({"text": "tester"}),
    }
    reply_fields = dict.fromkeys(
        (
            *("object", "model", "data.object", "data.index", "data.embedding"),
            *("usage.prompt_tokens", "usage.total_tokens"),
        ),
        JUDGED,
    )

    def encode(self, request: Json) -> Json:
        body, text = without_chat(request)
        return body if text is None else {"input": text} | body

    def decode(self, chunks: Sequence[Chunk], *, is_stream: bool) -> Content:
        return read_results(chunks, _results, read_usage)

    def flaws(self, content: Content, content_type: str, *, is_stream: bool) -> Iterable[str]:
        body = content.events[0]
        return broken_rules(
            {
                "its `object` is not `list`": body.get("object") == "list",
                "it names no `model`": has_types(body, model=str),
                "an item's `object` is not `embedding`": all(
                    one.get("object") == "embedding" for one in body["data"]
                ),
                # Most clients take `data` as it comes, and never read `index`.
                "its `data` is not in the order of `index`": all(
                    one.place == at for at, one in enumerate(content.results)
                ),
            }
        )


def written_embeddings(results: Sequence[Result], tokens: int | None) -> str:
    """A body that holds them, for counterexamples."""
    data = [{"object": "embedding", "index": one.place, "embedding": one.values} for one in results]
    usage = {"prompt_tokens": tokens, "total_tokens": tokens}
    return json.dumps({"object": "list", "model": "model", "data": data, "usage": usage})


def _results(body: Json) -> Iterator[Result]:
    for item in objects(body.get("data"), "its `data`"):
        sent = item.get("embedding")
        values = numbers(_unpacked(sent) if isinstance(sent, str) else sent, "an `embedding`")
        yield Result(as_count(item.get("index")), values, is_base64=isinstance(sent, str))


def _unpacked(text: str) -> tuple[float, ...]:
    try:
        packed = base64.b64decode(text, validate=True)
        return struct.unpack(f"<{len(packed) // 4}f", packed)
    except (ValueError, struct.error):
        raise Unreadable("unparseable", "an `embedding` is not base64 of 32-bit floats") from None
