"""A LLaVA projector with which the echo model reads a picture as four letters, the colours of its quarters.

The patch embedding averages each channel, and the encoder's layers are zero. The MLP has a unit for each
colour, which fires for that one alone and writes the embedding of its letter. The echo model's norm takes
out the size, so the noise of a JPEG or of resizing changes nothing. It has no class embedding, with
which llama.cpp loses the first patch.
"""

from pathlib import Path

import numpy as np

from crux_contracts.echo.pictures import COLOURS
from crux_contracts.echo.vocabulary import FIRST_SPECIAL
from crux_contracts.echo.weights import tensors

_SIDE, _PATCH, _WIDTH, _LAYERS = 32, 16, 16, 2
_PATCHES = (_SIDE // _PATCH) ** 2
_GAIN = 16.0
"""GELU is then as good as a hinge."""
_THRESHOLD = 1.5
"""A colour scores 3 at its own unit, and at most 1 at another."""


def write_projector(path: Path) -> None:
    """It fits every echo model, since a byte has the same id in each."""
    import gguf

    weights = _tensors()
    writer = gguf.GGUFWriter(path, "clip")
    writer.add_type(gguf.GGUFType.MMPROJ)
    writer.add_file_type(gguf.LlamaFileType.ALL_F32)
    writer.add_clip_has_vision_encoder(True)
    writer.add_clip_projector_type("mlp")
    writer.add_vision_use_gelu(True)
    writer.add_vision_image_size(_SIDE)
    writer.add_vision_patch_size(_PATCH)
    writer.add_vision_embedding_length(_WIDTH)
    writer.add_vision_feed_forward_length(_WIDTH)
    writer.add_vision_projection_dim(len(weights["mm.2.bias"]))
    writer.add_vision_block_count(_LAYERS)
    writer.add_vision_head_count(1)
    writer.add_vision_attention_layernorm_eps(1e-5)
    writer.add_vision_image_mean([0.5] * 3)
    writer.add_vision_image_std([0.5] * 3)
    for name, one in weights.items():
        writer.add_tensor(name, np.ascontiguousarray(one, "<f2" if one.ndim == 4 else "<f4"))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _tensors() -> dict[str, np.ndarray]:
    letters = tensors(FIRST_SPECIAL, {}, 1)["model.embed_tokens.weight"][list(COLOURS.encode())]
    signs = np.where(np.arange(len(COLOURS))[:, None] >> np.array([2, 1, 0]) & 1, 1.0, -1.0)
    named = {
        "v.patch_embd.weight": np.eye(_WIDTH, 3)[..., None, None] * np.ones((_PATCH, _PATCH)) / _PATCH**2,
        "v.position_embd.weight": np.zeros((_PATCHES, _WIDTH)),
        "mm.0.weight": _GAIN * signs @ np.eye(3, _WIDTH),
        "mm.0.bias": np.full(len(COLOURS), -_GAIN * _THRESHOLD),
        "mm.2.weight": letters.T / _GAIN / (3 - _THRESHOLD),
        "mm.2.bias": np.zeros(letters.shape[1]),
    }
    for layer in range(_LAYERS):
        for part in ("attn_q", "attn_k", "attn_v", "attn_out", "ffn_up", "ffn_down", "ln1", "ln2"):
            shape = (_WIDTH,) if part.startswith("ln") else (_WIDTH, _WIDTH)
            named[f"v.blk.{layer}.{part}.weight"] = np.zeros(shape)
            named[f"v.blk.{layer}.{part}.bias"] = np.zeros(_WIDTH)
    return named
