"""A BERT of two layers with seeded random weights, and what it gives for a text.

The reranker is the same with a head. Tests hold both against transformers, so `check` needs no torch.
"""

import hashlib
import math
import re
import string
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

from crux_contracts.digest import digest_data
from crux_contracts.encoder.texts import QUERY, WORDS
from crux_contracts.model.encoder import TINY_NAME, EncoderTask, Expected, Pooling

if TYPE_CHECKING:
    import numpy as np

WIDTH, HEADS, LAYERS, CONTEXT, EPSILON = 64, 2, 2, 512, 1e-12
SPECIAL = {"pad": "[PAD]", "unk": "[UNK]", "cls": "[CLS]", "sep": "[SEP]", "mask": "[MASK]"}

_LETTERS = [*string.ascii_lowercase, *string.digits, *"вода"]
_STARTS = dict.fromkeys([*SPECIAL.values(), *_LETTERS, *string.punctuation, "山", *WORDS, "bee", "flower"])
TOKENS = [*_STARTS, *(f"##{one}" for one in (*_LETTERS, "ing", "ell", "an"))]
IDS = {token: number for number, token in enumerate(TOKENS)}

_REVISION = 1
"""Raise it when the weights or the files change."""
_WORD = re.compile(r"[\u4e00-\u9fff]|[!-/:-@\[-`{-~]|[^\s\u4e00-\u9fff!-/:-@\[-`{-~]+")
_ATTENTION_GAIN = 1.5
"""Attention is then far from even, so the first token's state depends on the whole text."""


@dataclass(frozen=True)
class TinyEncoder:
    task: EncoderTask

    @property
    def name(self) -> str:
        return "tiny-embedder" if self.task == "embed" else "tiny-reranker"

    @property
    def digest(self) -> str:
        return digest_data([_REVISION, self.task, TOKENS])

    @property
    def title(self) -> str:
        return f"{TINY_NAME}{self.task}-{self.digest[:8]}"

    def ids(self, text: str) -> list[int]:
        """A reranker's start with those of our query."""
        query = [*_pieces(QUERY), SPECIAL["sep"]] if self.task == "rerank" else []
        return [IDS[one] for one in (SPECIAL["cls"], *query, *_pieces(text), SPECIAL["sep"])]

    def expected(self, text: str, pooling: Pooling = "mean") -> Expected:
        return _expected(self, text, pooling)


@cache
def _expected(model: TinyEncoder, text: str, pooling: Pooling) -> Expected:
    ids = model.ids(text)
    first = ids.index(IDS[SPECIAL["sep"]]) + 1
    states = _states(ids, [int(at >= first) for at in range(len(ids))])
    if model.task == "embed":
        control, values = (_pooled(one, pooling) for one in states[-2:])
        return Expected(text=text, ids=ids, values=values, control=control)
    control, values, alike = map(_scored, (*states[-2:], _states(ids, [0] * len(ids))[-1]))
    return Expected(text=text, ids=ids, values=values, control=control, one_segment=alike)


def _pieces(text: str) -> Iterator[str]:
    """WordPiece, in lower case and without accents, for as much of Unicode as our texts have."""
    plain = "".join(
        one for one in unicodedata.normalize("NFD", text.lower()) if not unicodedata.combining(one)
    )
    for word in _WORD.findall(plain):
        found: list[str] = []
        while word:
            mark = "##" if found else ""
            size = next((size for size in range(len(word), 0, -1) if mark + word[:size] in IDS), 0)
            found, word = ([*found, mark + word[:size]], word[size:]) if size else ([SPECIAL["unk"]], "")
        yield from found


@cache
def weights() -> dict[str, "np.ndarray"]:
    """As transformers names them. They come from a hash, which no version of numpy can change."""
    import numpy as np

    found = {}

    def add(name: str, shape: tuple[int, ...], spread: float, mean: float = 0) -> None:
        drawn = np.frombuffer(hashlib.shake_128(name.encode()).digest(2 * math.prod(shape)), "<i2")
        found[name] = (mean + spread * math.sqrt(3) / 2**15 * drawn).reshape(shape).astype("<f4")

    def add_linear(name: str, rows: int = WIDTH, columns: int = WIDTH, gain: float = 1) -> None:
        add(f"{name}.weight", (rows, columns), gain / math.sqrt(columns))
        add(f"{name}.bias", (rows,), 0.05)

    def add_norm(name: str) -> None:
        add(f"{name}.LayerNorm.weight", (WIDTH,), 0.1, 1)
        add(f"{name}.LayerNorm.bias", (WIDTH,), 0.05)

    for name, rows, spread in (("word", len(TOKENS), 1), ("position", CONTEXT, 0.5), ("token_type", 2, 0.2)):
        add(f"embeddings.{name}_embeddings.weight", (rows, WIDTH), spread)
    add_norm("embeddings")
    for layer in (f"encoder.layer.{number}" for number in range(LAYERS)):
        for name in ("query", "key", "value"):
            add_linear(f"{layer}.attention.self.{name}", gain=_ATTENTION_GAIN)
        add_linear(f"{layer}.attention.output.dense")
        add_linear(f"{layer}.intermediate.dense", 2 * WIDTH)
        add_linear(f"{layer}.output.dense", WIDTH, 2 * WIDTH)
        add_norm(f"{layer}.attention.output")
        add_norm(f"{layer}.output")
    add_linear("pooler.dense")
    add_linear("classifier", 1, gain=3)
    return found


def _states(ids: Sequence[int], segments: Sequence[int]) -> list["np.ndarray"]:
    """Of each token, after each layer."""
    import numpy as np

    word, position, segment = (
        weights()[f"embeddings.{name}_embeddings.weight"] for name in ("word", "position", "token_type")
    )
    states = [_normed("embeddings", word[list(ids)] + position[: len(ids)] + segment[list(segments)])]
    for layer in (f"encoder.layer.{number}" for number in range(LAYERS)):
        query, key, value = (
            _linear(f"{layer}.attention.self.{name}", states[-1]).reshape(len(ids), HEADS, -1).swapaxes(0, 1)
            for name in ("query", "key", "value")
        )
        scores = query @ key.swapaxes(1, 2) / math.sqrt(WIDTH // HEADS)
        shares = np.exp(scores - scores.max(-1, keepdims=True))
        mixed = (shares / shares.sum(-1, keepdims=True) @ value).swapaxes(0, 1).reshape(len(ids), WIDTH)
        state = states[-1] + _linear(f"{layer}.attention.output.dense", mixed)
        state = _normed(f"{layer}.attention.output", state)
        wide = _linear(f"{layer}.intermediate.dense", state)
        wide *= (1 + np.vectorize(math.erf)(wide / math.sqrt(2))) / 2
        states.append(_normed(f"{layer}.output", state + _linear(f"{layer}.output.dense", wide)))
    return states


def _linear(name: str, state: "np.ndarray") -> "np.ndarray":
    found: np.ndarray = state @ weights()[f"{name}.weight"].T + weights()[f"{name}.bias"]
    return found


def _normed(name: str, state: "np.ndarray") -> "np.ndarray":
    even = (state - state.mean(-1, keepdims=True)) / (state.var(-1, keepdims=True) + EPSILON) ** 0.5
    found: np.ndarray = even * weights()[f"{name}.LayerNorm.weight"] + weights()[f"{name}.LayerNorm.bias"]
    return found


def _pooled(states: "np.ndarray", pooling: Pooling) -> list[float]:
    vector = {"mean": states.mean(0), "cls": states[0], "last": states[-1]}[pooling].tolist()
    length = math.hypot(*vector)
    return [one / length for one in vector]


def _scored(states: "np.ndarray") -> list[float]:
    import numpy as np

    return [float(_linear("classifier", np.tanh(_linear("pooler.dense", states[0])))[0])]
