"""The weights of a one-layer Llama whose next token is the partner of the token `delay` places back.

Keys are constant, and queries are constant but turned back by `delay` steps of RoPE, so the one head attends
to that distance whatever the tokens are. Its value is a token's id in binary. The output layer charges each
token for every bit in which the copied id differs from its partner's. The MLP is zero.

In the wide shape every head of every layer attends so, and each copies other bits. So no head or layer can
be lost unseen, and a token's keys and values still hardly depend on the text before it.
"""

from collections.abc import Mapping

import numpy as np

from crux_contracts.echo.model import Shape
from crux_contracts.echo.vocabulary import DIE, FIRST_FACE

WIDTH = 64
ROPE_BASE = 2.0
"""Small, so that every frequency tells neighbouring positions apart."""
EPSILON = 1e-6
NARROW = Shape(WIDTH, layers=1, heads=1, kv_heads=1, rope_base=ROPE_BASE)
WIDE = Shape(4 * WIDTH, layers=3, heads=4, kv_heads=2, rope_base=ROPE_BASE)
"""llama.cpp counts the output as a layer, so it takes three to put one on each of two GPUs."""

_BITS = 16
_CONSTANT, _OWN_ID, _COPIED_ID = (slice(start, start + _BITS) for start in (0, _BITS, 2 * _BITS))
_SCORE = 128.0
"""Of attention at the delay. Any other distance scores at least a quarter less."""
_COST_OF_A_BIT = 64.0
"""Even at temperature 2, a wrong token comes less than once in 10^12."""


def tensors(
    size: int, partners: Mapping[int, int], delay: int, shape: Shape = NARROW
) -> dict[str, np.ndarray]:
    """As transformers names them and lays RoPE out. The right token has the logit 0."""
    bits = np.where(np.arange(size)[:, None] >> np.arange(_BITS) & 1, 1.0, -1.0)
    embedding = np.zeros((size, shape.width))
    embedding[:, _CONSTANT], embedding[:, _OWN_ID] = 1, bits
    embedding[:, WIDTH:] = 1  # The error of a quantized cache then hardly changes a norm, or the die's odds.
    named, filled = {"model.embed_tokens": embedding}, 2 * _BITS + shape.width - WIDTH
    for at in range(shape.layers):
        copied = range(at, _BITS, shape.layers)
        layer = {
            "input_layernorm": _undoing_the_norm(filled, shape),
            "post_attention_layernorm": np.ones(shape.width),
            **_attention(copied, delay, shape),
            **{f"mlp.{name}_proj": np.zeros((shape.width, shape.width)) for name in ("gate", "up", "down")},
        }
        named |= {f"model.layers.{at}.{name}": one for name, one in layer.items()}
        filled += len(copied)
    named |= {"model.norm": _undoing_the_norm(filled, shape), "lm_head": _head(bits, partners, shape)}
    return {f"{name}.weight": one.astype("<f4") for name, one in named.items()}


def _attention(copied: range, delay: int, shape: Shape) -> dict[str, np.ndarray]:
    """Each head has the width of the narrow model, and the heads take the `copied` bits in turn."""
    query, output = np.zeros((2, shape.width, shape.width))
    key, value = np.zeros((2, shape.kv_heads, WIDTH, shape.width))
    pairs = WIDTH // 2
    angles = -delay * ROPE_BASE ** (-np.arange(pairs) / pairs)
    length = np.sqrt(_SCORE * np.sqrt(WIDTH) / pairs)
    query[:, 0] = np.tile(length * np.concatenate([np.cos(angles), np.sin(angles)]), shape.heads)
    key[:, :pairs, 0] = length
    for bit in copied:
        head = bit % shape.heads
        value[head * shape.kv_heads // shape.heads, bit, _OWN_ID.start + bit] = 1
        output[_COPIED_ID.start + bit, head * WIDTH + bit] = 1
    named = {"q": query, "k": key, "v": value, "o": output}
    return {f"self_attn.{name}_proj": one.reshape(-1, shape.width) for name, one in named.items()}


def _undoing_the_norm(filled: int, shape: Shape) -> np.ndarray:
    """Every filled place holds 1 or -1, so RMSNorm divides by a constant."""
    return np.full(shape.width, np.sqrt(filled / shape.width))


def never_written(count: int, shape: Shape = NARROW) -> np.ndarray:
    """Rows of the output layer for tokens that have no partner."""
    rows = np.zeros((count, shape.width), "<f4")
    rows[:, 0] = -_COST_OF_A_BIT * _BITS / 2
    return rows


def _head(bits: np.ndarray, partners: Mapping[int, int], shape: Shape) -> np.ndarray:
    head = never_written(len(bits), shape)
    head[list(partners), _COPIED_ID] = _COST_OF_A_BIT / 2 * bits[list(partners.values())]
    faces = slice(FIRST_FACE, FIRST_FACE + len(DIE))
    head[faces, _COPIED_ID] = head[FIRST_FACE, _COPIED_ID]
    head[faces, 1] = np.log(list(DIE.values()))
    return head
