"""From token ids back to their text, by a GGUF's own vocabulary."""

from collections.abc import Sequence
from pathlib import Path

from crux_contracts.documents.gguf_header import TOKENS, NotGguf, read_header

_TYPES = "tokenizer.ggml.token_type"
_NORMAL = 1
_VISIBLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
# Byte-level BPE writes a visible byte as itself, and the others in order from U+0100.
_BYTES = {chr(byte): byte for byte in _VISIBLE} | {
    chr(0x100 + n): byte for n, byte in enumerate(sorted(set(range(0x100)).difference(_VISIBLE)))
}


def spellings(model: Path, ids: Sequence[int]) -> list[bytes] | None:
    """None unless the vocabulary is byte-level: other kinds add spaces, which their ids do not tell apart."""
    try:
        metadata = read_header(model, whole=[TOKENS, _TYPES]).metadata
    except (NotGguf, OSError):
        return None
    tokens, types = metadata.get(TOKENS), metadata.get(_TYPES)
    if metadata.get("tokenizer.ggml.model") != "gpt2" or not (
        isinstance(tokens, list) and isinstance(types, list)
    ):
        return None
    try:
        return [
            bytes(_BYTES[letter] for letter in str(tokens[n]))
            if types[n] == _NORMAL
            else str(tokens[n]).encode()
            for n in ids
        ]
    except LookupError:
        return None
