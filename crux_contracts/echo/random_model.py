"""The random model: a small Llama with seeded weights, whose logprobs depend on every token of a prompt.

It has an echo model's vocabulary and template. It writes only small letters, and never ends a reply.

It reads a capital as its small letter, and an alias as its token. So one prompt has many spellings that are
the same to the model and differ to every cache, and a new spelling is a cold start on any server.

One letter among thousands moves its logprobs little. So one head attends only to digits, at any distance.
"""

from collections.abc import Mapping
from functools import cache, cached_property
from string import ascii_lowercase, digits

import numpy as np

from crux_contracts.digest import digest_data
from crux_contracts.echo.model import EchoModel, Shape
from crux_contracts.echo.template import Template

_REVISION = 1
"""Raise it when the same template and tokens come to give other files."""
_SEED = 26
_SHAPE = Shape(width=128, layers=2, heads=2, kv_heads=2, rope_base=10000.0)
_SCORE_SPREAD = 3.0
"""Of attention. Less would drown one token among thousands, and more would magnify rounding."""
_LOGIT_SPREAD = 2.0
_LETTERS = list(ascii_lowercase.encode())
"""Their ids, since the bytes come first."""
_CONSTANT, _NEVER = 4.0, -100.0
"""The first place of the residual stream is constant, and by it the output layer rules out other tokens."""
_IS_A_DIGIT, _SCORE_OF_A_DIGIT = 1, 32.0
"""The second place marks the digits. RoPE leaves one half of that score at 7,000 tokens back."""


class RandomModel(EchoModel):
    @cached_property
    def digest(self) -> str:
        tokens = [one.hex() for one in self.vocabulary.tokens]
        return digest_data(["random", _REVISION, self.template.model_dump(), tokens])

    @property
    def name(self) -> str:
        return f"random-{self.template.name}"

    @property
    def shape(self) -> Shape:
        return _SHAPE

    @property
    def title(self) -> str:
        return f"crux-{self.name}-{self.digest[:8]}".lower()

    @property
    def writes(self) -> list[str]:
        return []

    def tensors(self, size: int, partners: Mapping[int, int]) -> dict[str, np.ndarray]:
        # numpy promises that this generator, unlike its newer ones, never changes its numbers.
        draw, width = np.random.RandomState(_SEED), _SHAPE.width

        def matrix(rows: int, spread: float = 1.0) -> np.ndarray:
            """It leaves the first two places of the residual stream alone."""
            drawn: np.ndarray = draw.standard_normal((rows, width)) * spread / np.sqrt(width)
            drawn[:, :2] = 0
            return drawn

        kv_width = _SHAPE.kv_heads * _SHAPE.head_width
        named: dict[str, np.ndarray] = {}
        for at in range(_SHAPE.layers):
            layer = {
                **dict.fromkeys(("input_layernorm", "post_attention_layernorm"), np.ones(width)),
                "self_attn.q_proj": matrix(width, _SCORE_SPREAD),
                "self_attn.k_proj": matrix(kv_width),
                "self_attn.v_proj": matrix(kv_width),
                "self_attn.o_proj": matrix(width, 2.0).T,
                "mlp.gate_proj": matrix(width),
                "mlp.up_proj": matrix(width),
                "mlp.down_proj": matrix(width).T,
            }
            named |= {f"model.layers.{at}.{name}": one for name, one in layer.items()}
        _attend_to_digits(*(named[f"model.layers.0.self_attn.{one}_proj"] for one in "qk"))
        head = np.zeros((size, width))
        head[:, 0] = _NEVER
        head[_LETTERS] = matrix(len(_LETTERS), _LOGIT_SPREAD)
        embedding = matrix(size, np.sqrt(width))
        embedding *= np.sqrt(width) / np.linalg.norm(embedding[:, 2:], axis=1, keepdims=True)
        embedding[:, :2] = _CONSTANT, 0
        embedding[list(digits.encode()), _IS_A_DIGIT] = _CONSTANT
        embedding[list(ascii_lowercase.upper().encode())] = embedding[_LETTERS]
        for first, second in partners.items():
            embedding[max(first, second)] = embedding[min(first, second)]
        named |= {"model.embed_tokens": embedding, "model.norm": np.ones(width), "lm_head": head}
        return {f"{name}.weight": np.ascontiguousarray(one, "<f4") for name, one in named.items()}


def _attend_to_digits(query: np.ndarray, key: np.ndarray) -> None:
    """Makes the first head do so, through the pair that RoPE turns most slowly."""
    width = _SHAPE.head_width
    query[:width] = key[:width] = 0
    slowest = width // 2 - 1
    query[slowest, 0] = key[slowest, _IS_A_DIGIT] = np.sqrt(_SCORE_OF_A_DIGIT * np.sqrt(width)) / _CONSTANT


def random_model(template: Template) -> RandomModel:
    return _made(template.model_dump_json())


@cache
def _made(template: str) -> RandomModel:
    return RandomModel(Template.model_validate_json(template))
