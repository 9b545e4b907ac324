"""The tokenizers of tiny models: a small one of our own, and a real one for converters that refuse that."""

import json
import struct
from itertools import islice, product
from pathlib import Path

from crux_contracts.errors import CannotJudge

# llama.cpp's converter knows a byte-level tokenizer by the hash of its ids, so no small one can stand in.
_BORROWED = ("HuggingFaceTB/SmolLM2-135M-Instruct", "12fd25f77366fa6b3b4b768ec3050bf629380bac")
_FILES = ("tokenizer.json", "tokenizer_config.json")
# Some converters look these up by name. The tokens that they replace are never used.
_RENAMED = {
    b"<jupyter_start>": b"[gMASK]",
    b"<jupyter_text>": b"<|observation|>",
    b"<jupyter_code>": b"<|startoftext|>",
    b"<jupyter_output>": b"<unk>",
}
_NORMAL, _UNKNOWN, _CONTROL, _USER_DEFINED, _BYTE = 1, 2, 3, 4, 6
_WORDS = 512


def borrowed_tokenizer() -> Path:
    """Its folder in the hub's cache. Raises `CannotJudge`."""
    from huggingface_hub import hf_hub_download

    repo, revision = _BORROWED
    try:
        files = [hf_hub_download(repo, name, revision=revision) for name in _FILES]
    except Exception as error:  # The client's errors have no common base.
        raise CannotJudge(f"cannot get the tokenizer of {repo}: {error}") from error
    return Path(files[0]).parent


def write_renamed(borrowed: Path, folder: Path) -> Path:
    folder.mkdir()
    for name in _FILES:
        content = (borrowed / name).read_bytes()
        for old, new in _RENAMED.items():
            content = content.replace(old, new)
        (folder / name).write_bytes(content)
    return folder


def write_small(folder: Path) -> Path:
    """A SentencePiece tokenizer, in its own format and in that of transformers.

    Each word is an added token, so no engine puts a space before the prompt, whatever its family's habit.
    """
    syllables = ["".join(one) for one in product("bdgklmnt", "aio")]
    words = [f" {first}{second}" for first, second in islice(product(syllables, repeat=2), _WORDS)]
    pieces = {"<unk>": _UNKNOWN, "<s>": _CONTROL, "</s>": _CONTROL}
    pieces |= {f"<0x{byte:02X}>": _BYTE for byte in range(256)}
    # With these, the size is a multiple of 16, to which some converters pad it.
    pieces |= dict.fromkeys(["▁", "▁▁", *"bdgklmntaio"], _NORMAL)
    plain = {piece: at for at, piece in enumerate(pieces)}
    pieces |= dict.fromkeys(words, _USER_DEFINED)
    switches = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    added = {
        at: {"content": piece, **switches, "special": kind != _USER_DEFINED}
        for at, (piece, kind) in enumerate(pieces.items())
        if kind not in (_NORMAL, _BYTE)
    }
    start, text = {"SpecialToken": {"id": "<s>", "type_id": 0}}, {"Sequence": {"id": "A", "type_id": 0}}
    spaces = {"type": "Replace", "pattern": {"String": "▁"}, "content": " "}
    tokenizer = {
        "added_tokens": [{"id": at, **one} for at, one in added.items()],
        "normalizer": {"type": "Replace", "pattern": {"String": " "}, "content": "▁"},
        "post_processor": {
            "type": "TemplateProcessing",
            "single": [start, text],
            "pair": [start, text, start, {"Sequence": {"id": "B", "type_id": 0}}],
            "special_tokens": {"<s>": {"id": "<s>", "ids": [plain["<s>"]], "tokens": ["<s>"]}},
        },
        "decoder": {"type": "Sequence", "decoders": [spaces, {"type": "ByteFallback"}, {"type": "Fuse"}]},
        "model": {"type": "BPE", "byte_fallback": True, "vocab": plain, "merges": [["▁", "▁"]]},
    }
    settings = {
        "tokenizer_class": "PreTrainedTokenizerFast",
        **{"unk_token": "<unk>", "bos_token": "<s>", "eos_token": "</s>", "add_bos_token": True},
        "added_tokens_decoder": added,
    }
    folder.mkdir()
    for name, content in zip(_FILES, (tokenizer, settings), strict=True):
        (folder / name).write_text(json.dumps(content))
    (folder / "tokenizer.model").write_bytes(_sentencepiece(pieces))
    return folder


def _sentencepiece(pieces: dict[str, int]) -> bytes:
    """A `ModelProto`. The library can only train one, and would choose the pieces and their order itself."""

    def field(number: int, content: bytes) -> bytes:
        return bytes([number << 3 | 2, len(content)]) + content  # each is shorter than 128 bytes

    listed = (
        field(1, field(1, piece.replace(" ", "▁").encode()) + struct.pack("<BfBB", 0x15, 0, 0x18, kind))
        for piece, kind in pieces.items()
    )
    is_bpe, has_byte_fallback = b"\x18\x02", b"\x98\x02\x01"
    return b"".join(listed) + field(2, is_bpe + has_byte_fallback)
