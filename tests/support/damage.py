"""Five ways to break a SmolLM2 GGUF that still loads."""

import shutil

import numpy as np
from gguf import GGUFReader

_TENSORS = {
    "zero-output-norm": ("output_norm.weight", 0),
    "nan-attention-norm": ("blk.5.attn_norm.weight", np.nan),
    "zero-feed-forward": ("blk.11.ffn_down.weight", 0),
    "zero-attention-output": ("blk.15.attn_output.weight", 0),
}
KINDS = (*_TENSORS, "rope-base")


def damaged_copy(model, kind, copy):
    shutil.copyfile(model, copy)
    reader = GGUFReader(copy, "r+")
    if kind == "rope-base":
        reader.fields["llama.rope.freq_base"].parts[-1][0] = 100
    else:
        name, value = _TENSORS[kind]
        next(tensor for tensor in reader.tensors if tensor.name == name).data[...] = value
    reader.data.flush()
    return copy
