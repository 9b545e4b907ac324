"""Runs under the interpreter that has transformers, so it imports nothing of ours."""

import json
import sys


def main() -> None:
    import numpy as np
    import torch
    from transformers import AutoModelForCausalLM

    job = json.load(sys.stdin)
    model = AutoModelForCausalLM.from_pretrained(job["repo"], revision=job["revision"], dtype=torch.float32)
    with torch.no_grad():
        np.save(sys.argv[1], model.eval()(torch.tensor([job["tokens"]])).logits[0].numpy())


if __name__ == "__main__":
    main()
