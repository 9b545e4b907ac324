import math

import pytest

from crux_contracts.engines.hf_worker import Vocabulary

ADDED = {0: ("<|end|>", True), 1: ("<pad>", True), 2: ("<think>", False)}
SPECIAL = {text: token for token, (text, _) in ADDED.items()}


def test_byte_level_pieces_are_known_by_their_bytes():
    vocabulary = Vocabulary(SPECIAL | {"Ġthe": 3, "Ċ": 4, "Ã©": 5, "Ã": 6}, ADDED, byte_level=True)
    spelt = [bytes.fromhex(vocabulary.spellings[token]) for token in range(7)]
    assert spelt == [b"", b"", b"<think>", b" the", b"\n", "é".encode(), b"\xc3"]


def test_a_sentencepiece_piece_comes_before_its_byte_fallback():
    vocabulary = Vocabulary({"<0x41>": 3, "A": 4, "▁é": 5}, {}, byte_level=False)
    assert vocabulary.ids == {b"A".hex(): [4, 3], " é".encode().hex(): [5]}


def test_special_tokens_are_one_however_a_server_spells_them():
    vocabulary = Vocabulary(SPECIAL | {"a": 3}, ADDED, byte_level=True)
    top = {b"": 0.25, b"<|end|>": 0.25, b"a": 0.125, "\ufffd".encode(): 0.1}
    merged = vocabulary.merged([(token.hex(), math.log(share)) for token, share in top.items()])
    assert merged == pytest.approx({"": math.log(0.5), "61": math.log(0.125)})
    with pytest.raises(ValueError, match="no token b'b'"):
        vocabulary.merged([("62", -1.0)])
