"""Ways to break a SmolLM2 GGUF that still loads. Each multiplies one tensor or setting."""

import shutil

import numpy as np
from gguf import GGUFReader

_ROPE_BASE = "llama.rope.freq_base"
KINDS = {
    "zero-output-norm": ("output_norm.weight", 0),
    "nan-attention-norm": ("blk.5.attn_norm.weight", np.nan),
    "zero-feed-forward": ("blk.11.ffn_down.weight", 0),
    "zero-attention-output": ("blk.15.attn_output.weight", 0),
    "rope-base": (_ROPE_BASE, 0.001),
}
SUBTLE_KINDS = {
    "rope-base-halved": (_ROPE_BASE, 0.5),
    "attention-norm-low": ("blk.15.attn_norm.weight", 0.9),
    "rope-base-low": (_ROPE_BASE, 0.9),
}


def damaged_copy(model, kind, copy):
    name, factor = (KINDS | SUBTLE_KINDS)[kind]
    reader = GGUFReader(shutil.copyfile(model, copy), "r+")
    values = {tensor.name: tensor.data for tensor in reader.tensors}
    values[_ROPE_BASE] = reader.fields[_ROPE_BASE].parts[-1]
    values[name][...] = values[name] * factor
    reader.data.flush()
    return copy
