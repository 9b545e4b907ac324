"""Runs under the interpreter that has transformers, so it imports nothing of ours."""

import json
import sys


def main() -> None:
    import numpy as np
    import torch
    from transformers import AutoModelForCausalLM

    weights, results = sys.argv[1:]
    model = AutoModelForCausalLM.from_pretrained(weights, dtype=torch.float32)
    with torch.no_grad():
        np.save(results, model.eval()(torch.tensor([json.load(sys.stdin)])).logits[0].numpy())


if __name__ == "__main__":
    main()
