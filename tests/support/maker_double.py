"""A test double of transformers. Its checkpoints hold the table that `tiny_double` reads."""

import json
import os
import sys
import zlib
from pathlib import Path

import numpy as np

from tests.support.tiny_double import MARK, OTHERS, WORDS

MODEL_TYPES = ("llama", "qwen2", "bloom", "gpt_neox", "mpt", "newformer", "rwkv")
PROMPT_TOKENS, REPLY_TOKENS = 48, 7


def logits(seed):
    """The likeliest word is 2 ahead of the next."""
    random = np.random.default_rng(zlib.crc32(seed.encode()))
    rows = [
        [*random.permutation([3, *np.linspace(-2, 1, len(WORDS) - 1)]), *[-9] * len(OTHERS)]
        for _ in range(54)
    ]
    return np.array(rows, dtype=np.float32)


def build(ask):
    for folder, seed in ((ask["folder"], "llama"), (ask["damaged"], "damaged")):
        Path(folder).mkdir()
        Path(folder, "table").write_bytes(MARK + json.dumps(logits(seed).tolist()).encode())
        if ask["is_from_defaults"]:
            is_small = Path(ask["tokenizer"], "tokenizer.model").exists()
            Path(folder, "kind").write_text(f"{ask['model_type']} {'small' if is_small else 'borrowed'}")
    return {"unknown": [], "control": "swapped-layers"}


def classes(ask):
    return {"classes": {kind: f"{kind.title()}LM" for kind in MODEL_TYPES}}


def version(ask):
    return {"version": os.environ.get("DOUBLE_VERSION", "1")}


def defaults(ask):
    return {"values": {"hidden_size": 4096}, "derived": []}


def reference(ask):
    np.save(ask["file"], table := logits("llama"))
    return {
        "prompt": (WORDS * 3)[:PROMPT_TOKENS],
        "reply": [WORDS[at] for at in table[-REPLY_TOKENS:].argmax(1)],
        "words": {word: at for at, word in enumerate(WORDS)},
        "made_with": "a double",
    }


if __name__ == "__main__":
    for ask in map(json.loads, sys.stdin):
        print(json.dumps(globals()[ask["op"]](ask)), flush=True)
