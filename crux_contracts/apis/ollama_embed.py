"""ollama's own API for embeddings."""

from collections.abc import Iterable, Iterator, Sequence

from crux_contracts.apis.api import Api, Field, broken_rules
from crux_contracts.apis.chat import has_types
from crux_contracts.apis.content import Chunk, Content, Json, Result, Usage
from crux_contracts.apis.embeddings import JUDGED, MALFORMED_INPUT, Embeddings
from crux_contracts.apis.results import numbers, read_results
from crux_contracts.documents.json_values import as_count

_OF_GENERATING = ("created_at", "done", "done_reason", "eval_count", "eval_duration", "prompt_eval_duration")


class OllamaEmbed(Api):
    title = "ollama's API for embeddings"
    path = "/api/embed"
    task = "embed"
    features = frozenset({"dimensions", "truncate"})
    malformed = MALFORMED_INPUT  # A request with no `input` is legal: it loads the model.
    request_fields = {
        "model": JUDGED,
        "input": Field(
            {"list": ["One."], "white-space": " "}, {"empty-item": ["One.", ""]}, checks=JUDGED.checks
        ),
        "truncate": Field({"null": None, "true": True}, {"text": "yes"}, checks=JUDGED.checks),
        "dimensions": Field(
            {"null": None, "one": 1}, {"negative": -1, "too-many": 1_000_000}, checks=JUDGED.checks
        ),
        "options": Field(reason="They set how the model is loaded, and may reload it."),
        "keep_alive": Field(reason="It changes when the server unloads the model."),
    }
    reply_fields = {
        **dict.fromkeys(("model", "embeddings", "prompt_eval_count"), JUDGED),
        **dict.fromkeys(_OF_GENERATING, Field(reason="The type shares it with replies that generate text.")),
        **dict.fromkeys(
            ("total_duration", "load_duration"),
            Field(reason="It is the server's own timing, which has no right value."),
        ),
    }

    def encode(self, request: Json) -> Json:
        return Embeddings().encode(request)

    def decode(self, chunks: Sequence[Chunk], *, is_stream: bool) -> Content:
        return read_results(chunks, _results, _usage)

    def flaws(self, content: Content, content_type: str, *, is_stream: bool) -> Iterable[str]:
        return broken_rules({"it names no `model`": has_types(content.events[0], model=str)})


def _results(body: Json) -> Iterator[Result]:
    listed = body.get("embeddings")
    for place, values in enumerate(listed if isinstance(listed, list) else ()):
        yield Result(place, numbers(values, "an embedding"))


def _usage(body: Json) -> Usage | None:
    count = as_count(body.get("prompt_eval_count"))
    return None if count is None else Usage.summed(count, None)
