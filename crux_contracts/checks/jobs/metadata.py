"""What a written GGUF lost of its source's tokenizer, chat template and hyperparameters."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypedDict

from crux_contracts.plugin import digest_data, first_few, gguf_header

Metadata = Mapping[str, Any]

ARCHITECTURE, TEMPLATE, TOKENIZER = "general.architecture", "tokenizer.chat_template", "tokenizer.ggml."

# They describe the file, its origin or its quantization, and no engine runs the model by them.
_MAY_CHANGE = re.compile(
    r"general\.(?!architecture$|type$|sampling\.|license).*|split\..*|.*(quantiz|imatrix).*"
)
_NAMES = {
    r"general\.architecture": "the architecture",
    r"tokenizer\.chat_template.*": "the chat template",
    r"tokenizer\.ggml\.tokens": "the tokens",
    r"tokenizer\.ggml\.merges": "the merges",
    r"tokenizer\.ggml\.pre": "the pre-tokenizer",
    r"tokenizer\.ggml\.eo[stm]_token_id": "the end token",
    r"tokenizer\.ggml\.bos_token_id": "the start token",
    r"tokenizer\..*_token_id": "a special token",
    r"tokenizer\.ggml\.token_type": "the token types",
    r"tokenizer\..*": "a tokenizer setting",
    r"[^.]*\.context_length": "the context length",
    r".*\brope.*": "a rope setting",
    r".*": "a setting",
}
_ADDS_A_START_TOKEN = ("llama3", "llama-v3", "llama-bpe", "falcon3", "falcon-h1", "pixtral", "tekken")
_ENGINES_DIFFER_ON = ("rope.freq_base", "rope.scaling.type", "add_bos_token", "add_space_prefix")
"""Another engine may have another default for these, so they must stay."""
_FLOAT32_ROUNDING = 1e-6
_LONGEST_TEXT = 40
_SHOWN = 8


class Difference(TypedDict):
    """Each value is spelt in a few words, and is None where there is none."""

    key: str
    source: str | None
    written: str | None


def read_metadata(file: Path) -> Metadata:
    """Raises `NotGguf` and `OSError`."""
    return gguf_header.read_header(file, whole=gguf_header.read_header(file).metadata).metadata


def differences_from_gguf(source: Metadata, written: Metadata) -> Iterator[Difference]:
    """A key that is only in the written file counts if an engine runs the model by it."""
    before, after = with_defaults(source), with_defaults(written)
    counted = (f"{source.get(ARCHITECTURE)}.", TOKENIZER, TEMPLATE)
    added = [key for key in written if key.startswith(counted) and not key.endswith("padding_token_id")]
    for key in dict.fromkeys([*source, *added]):
        is_lost = (
            key not in written and source[key] not in (False, "none") and key.endswith(_ENGINES_DIFFER_ON)
        )
        if is_lost or not (_MAY_CHANGE.fullmatch(key) or is_same(before.get(key), after.get(key))):
            yield difference(key, source.get(key), written.get(key))


def with_defaults(metadata: Metadata) -> Metadata:
    """With what llama.cpp takes for an absent key. To spell that out, or to omit it, is no change."""
    arch, count = metadata.get(ARCHITECTURE), len(_as_list(metadata.get(gguf_header.TOKENS)))
    own = {key.removeprefix(f"{arch}."): value for key, value in metadata.items()}
    heads, width = own.get("attention.head_count"), own.get("embedding_length")
    head_width = width // heads if isinstance(width, int) and isinstance(heads, int) and heads else None
    network = {
        "vocab_size": count,
        "attention.head_count_kv": heads,
        "attention.key_length": head_width,
        "attention.value_length": head_width,
        "attention.causal": True,
        "attention.sliding_window": 0,
        "expert_count": 0,
        "expert_used_count": 0,
        "rope.dimension_count": own.get("attention.key_length", head_width),
        "rope.freq_base": 10000,
        "rope.scaling.type": "linear" if "rope.scaling.factor" in own else "none",
        "rope.scaling.factor": 1,
        "rope.scaling.original_context_length": own.get("context_length"),
        "rope.scaling.finetuned": False,
    }
    kind, pre = metadata.get(f"{TOKENIZER}model"), metadata.get(f"{TOKENIZER}pre")
    tokenizer = {
        "pre": "default",
        "scores": [0] * count,
        "token_type": [1] * count,
        "add_bos_token": kind in ("llama", "bert") or pre in _ADDS_A_START_TOKEN,
        "add_eos_token": kind == "t5",
        "add_sep_token": kind == "bert",
        "add_space_prefix": kind == "llama",
    }
    return {
        "general.type": "model",
        **{f"{arch}.{key}": value for key, value in network.items()},
        **{TOKENIZER + key: value for key, value in tokenizer.items()},
        **metadata,
    }


def is_same(one: object, other: object) -> bool:
    """A setting that every layer shares may be written once."""
    if one == other:
        return True
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(is_same, one, other))
    if isinstance(one, list) or isinstance(other, list):
        values, single = (one, other) if isinstance(one, list) else (_as_list(other), one)
        return all(is_same(value, single) for value in values) and bool(values or single is None)
    if isinstance(one, int | float) and isinstance(other, int | float) and float in (type(one), type(other)):
        return math.isclose(one, other, rel_tol=_FLOAT32_ROUNDING) or (math.isnan(one) and math.isnan(other))
    return False


def difference(key: str, source: object, written: object) -> Difference:
    if isinstance(source, list) and isinstance(written, list) and len(source) == len(written):
        for at, pair in enumerate(zip(source, written, strict=True)):
            if not is_same(*pair):
                return Difference(key=key, source=f"{_spelt(pair[0])} at index {at}", written=_spelt(pair[1]))
    return Difference(key=key, source=_spelt(source), written=_spelt(written))


def describe(differences: Sequence[Difference]) -> str:
    """The gravest come first."""
    ranked = sorted(differences, key=lambda one: list(_NAMES).index(_pattern_of(one["key"])))
    return "it " + first_few([_described(one) for one in ranked], _SHOWN)


def _described(one: Difference) -> str:
    what = f"{_NAMES[_pattern_of(one['key'])]} ({one['key']})"
    if one["written"] is None:
        return f"lost {what}"
    if one["source"] is None:
        return f"added {what} as {one['written']}"
    return f"changed {what} from {one['source']} to {one['written']}"


def _pattern_of(key: str) -> str:
    return next(pattern for pattern in _NAMES if re.fullmatch(pattern, key, re.DOTALL))


def _spelt(value: object) -> str | None:
    if isinstance(value, list):
        return f"{len(value)} values"
    if isinstance(value, str) and len(value) > _LONGEST_TEXT:
        return f"{len(value)} characters with the digest {digest_data(value)[:8]}"
    return None if value is None else f"{value:.7g}" if isinstance(value, float) else repr(value)


def _as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []
