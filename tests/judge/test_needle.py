import re

import pytest

from crux_contracts.digest import digest_bytes
from crux_contracts.judge.degenerate import degeneracy
from crux_contracts.judge.needle import needle_messages
from crux_contracts.model.request import Needle


def prompt(tokens):
    (message,) = needle_messages(Needle(tokens=tokens, secret="7391"))
    return message.content


@pytest.mark.parametrize("tokens", [12, 13, 512, 8000, 131072])
def test_words_and_stops_alone_reach_the_size(tokens):
    assert tokens <= len(re.findall(r"\w+|[.?]", prompt(tokens))) < tokens + 5


def test_the_secret_is_there_once_in_the_middle():
    before, after = prompt(4096).split("7391")
    assert abs(len(before) - len(after)) < 60


def test_an_echo_of_it_is_no_answer():
    assert degeneracy(prompt(256))


def test_the_text_is_part_of_the_protocol():
    assert digest_bytes(prompt(512).encode())[:16] == "663c6033950b86f2"
