"""The needle's size by a real tokenizer, and a real model finding it."""

import pytest

from crux_contracts.judge.needle import needle_messages
from crux_contracts.model.request import Needle
from tests.support.engines import Driven, need_engine, real_model

pytestmark = pytest.mark.engines


def test_a_needle_is_just_over_its_size_and_is_found(tmp_path):
    need_engine("llama.cpp")
    with Driven("llama.cpp", tmp_path, model=real_model(), threads=1) as llama:
        for size in (64, 1000, 8000):
            (message,) = needle_messages(Needle(tokens=size, secret="7391"))
            assert size <= len(llama.ask("tok", message.content).ids) <= size + 16
        assert "7391" in llama.ask("serve", needle=Needle(tokens=512, secret="7391"), max_tokens=32).text
