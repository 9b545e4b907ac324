"""The APIs that embed and rerank, held against their makers' types."""

import base64
import json
import struct
from importlib.util import find_spec
from typing import TypedDict, get_type_hints

import ollama
import pytest
from ollama._types import EmbedRequest
from openai import types

from crux_contracts.apis.content import Chunk
from crux_contracts.apis.registry import api_named
from tests.apis.maker_types import table_faults
from tests.support.needs import need


def coheres_types():
    """Its request has no type but the parameters of a method."""
    need(find_spec("cohere"), "engines", "cohere is not installed; install the dev extra")
    from cohere import Client, RerankResponse

    fields = get_type_hints(Client.rerank)
    del fields["return"], fields["request_options"]
    return TypedDict("RerankRequest", fields), RerankResponse


@pytest.mark.parametrize(
    ("name", "maker_types"),
    [
        ("embeddings", lambda: (types.EmbeddingCreateParams, types.CreateEmbeddingResponse)),
        ("ollama-embed", lambda: (EmbedRequest, ollama.EmbedResponse)),
        ("rerank", coheres_types),
    ],
)
def test_every_field_has_a_case_or_a_reason(name, maker_types):
    api, (request, reply) = api_named(name), maker_types()
    assert table_faults(api.request_fields, request, nested=False) == []
    assert table_faults(api.reply_fields, reply, nested=True) == []


def decoded(name, body):
    return api_named(name).decode([Chunk(0, json.dumps(body).encode())], is_stream=False)


def test_base64_holds_little_endian_floats():
    packed = base64.b64encode(struct.pack("<2f", 0.5, -2)).decode()
    [result] = decoded("embeddings", {"data": [{"index": 3, "embedding": packed}]}).results
    assert (result.place, result.values, result.is_base64) == (3, (0.5, -2), True)


@pytest.mark.parametrize("odd", [None, [], [None], [True], ["1"], [[1.0]], [10**400], "", "é", "AAA=", {}])
def test_what_is_no_vector_or_score_is_a_failure(odd):
    assert decoded("embeddings", {"data": [{"index": 0, "embedding": odd}]}).failure
    assert decoded("ollama-embed", {"embeddings": [odd]}).failure
    assert decoded("rerank", {"results": [{"index": 0, "relevance_score": odd}]}).failure
