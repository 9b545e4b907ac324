"""A test double of transformers. Its checkpoints hold the table that `tiny_double` reads."""

import json
import os
import sys
from pathlib import Path

import numpy as np

from tests.support.tiny import PROMPT_TOKENS, REPLY_TOKENS, logits
from tests.support.tiny_double import MARK, WORDS

MODEL_TYPES = ("llama", "qwen2", "bloom", "gpt_neox", "mpt", "newformer", "rwkv")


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
