"""The kinds of tokenizer that a GGUF can name, each as the `tokenizers` library would be told it."""

from collections.abc import Sequence
from typing import NamedTuple

from crux_contracts.echo.template import Json

SPACE = "\N{LOWER ONE EIGHTH BLOCK}"
"""How SentencePiece writes a space."""

_ENDINGS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_OPENER = r"[^\r\n\p{L}\p{N}]?"
_SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"
_SIGNS = r" ?[^\s\p{L}\p{N}]+"
_UPPER, _LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_GPT2 = rf"'s|'t|'re|'ve|'m|'ll|'d| ?\p{{L}}+| ?\p{{N}}+|{_SIGNS}|\s+(?!\S)|\s+"
_THREE_DIGITS, _DIGIT = r"\p{N}{1,3}", r"\p{N}"


class Kind(NamedTuple):
    """`model` and `name` are a GGUF's `tokenizer.ggml.model` and `.pre`.

    Each of its `patterns` in turn cuts the text. If it `takes_whole_words`, a piece that is a token skips
    the merges.
    """

    name: str
    patterns: Sequence[str] = ()
    takes_whole_words: bool = False
    model: str = "gpt2"

    @property
    def is_byte_level(self) -> bool:
        return self.model == "gpt2"

    def steps(self, prefix: str = "never") -> Json:
        """For tokenizer.json. SentencePiece adds a space by `prefix`: `always`, `first` or `never`."""
        if self.is_byte_level:
            as_bytes = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False}
            as_bytes |= {"use_regex": False}
            cuts = [
                {"type": "Split", "pattern": {"Regex": one}, "behavior": "Isolated", "invert": False}
                for one in self.patterns
            ]
            return {
                "pre_tokenizer": {"type": "Sequence", "pretokenizers": [*cuts, as_bytes]},
                "decoder": as_bytes,
            }
        decoders = [_replacing(SPACE, " "), {"type": "ByteFallback"}, {"type": "Fuse"}]
        steps: Json = {"decoder": {"type": "Sequence", "decoders": decoders}}
        if prefix == "first":
            marks = {"type": "Metaspace", "replacement": SPACE, "prepend_scheme": prefix, "split": False}
            return steps | {"pre_tokenizer": marks}
        adding = [{"type": "Prepend", "prepend": SPACE}] * (prefix == "always")
        return steps | {"normalizer": {"type": "Sequence", "normalizers": [*adding, _replacing(" ", SPACE)]}}


def _replacing(old: str, new: str) -> Json:
    return {"type": "Replace", "pattern": {"String": old}, "content": new}


def _by_letters(digits: str) -> list[str]:
    return [rf"{_ENDINGS}|{_OPENER}\p{{L}}+|{digits}|{_SIGNS}[\r\n]*|{_SPACES}"]


def _by_capitals(digits: str, ending: str = "") -> list[str]:
    words = f"{_OPENER}{_UPPER}*{_LOWER}+{ending}|{_OPENER}{_UPPER}+{_LOWER}*{ending}"
    return [rf"{words}|{digits}|{_SIGNS}[\r\n/]*|{_SPACES}"]


_WITH_MARKS = _ENDINGS + "|" + _OPENER + r"[\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|" + _SPACES
_DEEPSEEK = r"[!-/:-@\[-`{-~][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+| ?[\p{P}\p{S}]+[\r\n]*|" + _SPACES

SENTENCEPIECE = Kind("sentencepiece", model="llama")
COMMON = (
    Kind("gpt-2", [_GPT2]),
    Kind("smollm", [_DIGIT, _GPT2]),
    Kind("llama-bpe", _by_letters(_THREE_DIGITS), True),
    Kind("qwen2", _by_letters(_DIGIT)),
    Kind("qwen35", [_WITH_MARKS]),
    Kind("deepseek-v3", [_THREE_DIGITS, "[\u4e00-\u9fa5\u3040-\u30ff]+", _DEEPSEEK]),
    Kind("tekken", _by_capitals(_DIGIT), True),
    Kind("gpt-4o", _by_capitals(_THREE_DIGITS, f"{_ENDINGS}?")),
    SENTENCEPIECE,
    Kind("gemma4", model="gemma4"),
)
"""We build a small vocabulary for each."""

KINDS = (
    *COMMON,
    *(Kind(name, [_GPT2]) for name in ("mpt", "olmo", "phi-2")),
    *(Kind(name, [_DIGIT, _GPT2]) for name in ("starcoder", "refact", "command-r")),
    *(Kind(name, _by_letters(_THREE_DIGITS)) for name in ("dbrx", "smaug-bpe")),
    *(Kind(name, _by_letters(_DIGIT)) for name in ("stablelm2", "deepseek-r1-qwen")),
    Kind("llama4", _by_capitals(_THREE_DIGITS, f"{_ENDINGS}?")),
)
