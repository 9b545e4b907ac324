"""Cohere's rerank API, in its first version, which llama.cpp, vLLM and Jina follow."""

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from crux_contracts.apis.api import Api, Field, Malformed, broken_rules
from crux_contracts.apis.builder import objects
from crux_contracts.apis.chat import read_usage
from crux_contracts.apis.content import Chunk, Content, Json, Result
from crux_contracts.apis.results import numbers, read_results, without_chat
from crux_contracts.documents.json_values import as_count, as_text, dig

_JUDGED = Field(checks=("rerank",))
_NULL = {"null": None}


class Rerank(Api):
    title = "Cohere's rerank API"
    path = "/v1/rerank"
    task = "rerank"
    features = frozenset({"top_n", "return_documents"})
    malformed = {
        "no-query": Malformed("a request with no `query`", {"documents": ["One."]}),
        "no-documents": Malformed("a request with no `documents`", {"query": "One."}),
        "query-as-number": Malformed("a `query` that is a number", {"query": 7, "documents": ["One."]}),
        "document-as-number": Malformed("a document that is a number", {"query": "One.", "documents": [7]}),
    }
    request_fields = {
        "model": _JUDGED,
        "query": Field({"white-space": " "}, {"empty": ""}, checks=_JUDGED.checks),
        "documents": Field(
            {"objects": [{"text": "One."}, {"text": "Two."}]},
            {"empty-list": [], "empty-item": ["One.", ""]},
            checks=_JUDGED.checks,
        ),
        "top_n": Field(_NULL | {"one": 1}, {"zero": 0, "negative": -1}, checks=_JUDGED.checks),
        "return_documents": Field(_NULL | {"false": False}, checks=_JUDGED.checks),
        "rank_fields": Field({"text": ["text"]}, beside={"documents": [{"text": "One."}]}),
        "max_chunks_per_doc": Field({"one": 1}),
    }
    reply_fields = {
        **{f"results.{name}": _JUDGED for name in ("index", "relevance_score", "document.text")},
        "id": Field(reason="It is optional, and has no right value"),
        "meta": Field(reason="It belongs to Cohere's hosted service, and not to an inference server"),
    }

    def encode(self, request: Json) -> Json:
        body, text = without_chat(request)
        return body if text is None else {"query": text, "documents": [text]} | body

    def decode(self, chunks: Sequence[Chunk], *, is_stream: bool) -> Content:
        """Cohere's type has no `usage`, and other servers add OpenAI's."""
        return read_results(chunks, _results, read_usage)

    def flaws(self, content: Content, content_type: str, *, is_stream: bool) -> Iterable[str]:
        is_sorted = all(first.values >= second.values for first, second in pairwise(content.results))
        return broken_rules({"its `results` do not have the highest score first": is_sorted})


def written_ranks(results: Sequence[Result], tokens: int | None) -> str:
    """A body that holds them, for counterexamples."""
    ranks = [
        {"index": one.place, "relevance_score": one.values[0], "document": {"text": one.document}}
        for one in sorted(results, key=lambda one: one.values, reverse=True)
    ]
    return json.dumps({"results": ranks, "usage": {"prompt_tokens": tokens, "total_tokens": tokens}})


def _results(body: Json) -> Iterator[Result]:
    for item in objects(body.get("results"), "its `results`"):
        score = numbers([item.get("relevance_score")], "a `relevance_score`")
        document = as_text(dig(item, "document", "text")) or as_text(item.get("document"))
        yield Result(as_count(item.get("index")), score, document)
