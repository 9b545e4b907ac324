"""A test double of transformers. Its checkpoints hold the table that `tiny_double` reads."""

import json
import sys
from pathlib import Path

import numpy as np

from tests.support.tiny import PROMPT_TOKENS, REPLY_TOKENS, logits
from tests.support.tiny_double import MARK, WORDS


def build(ask):
    for folder, seed in ((ask["folder"], "llama"), (ask["damaged"], "damaged")):
        Path(folder).mkdir()
        Path(folder, "table").write_bytes(MARK + json.dumps(logits(seed).tolist()).encode())
    return {"unknown": []}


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
        print(json.dumps({"build": build, "reference": reference}[ask["op"]](ask)), flush=True)
