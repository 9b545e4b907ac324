"""Runs transformers for `hf.py`, in an interpreter that need not have this package.

Each line of stdin is a JSON request, and each gets one line of JSON on stdout.
"""

import functools
import json
import os
import sys
from typing import Any

Ask = dict[str, Any]


@functools.cache
def _tokenizer(folder: str) -> Any:
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(folder, local_files_only=True, trust_remote_code=False)


@functools.cache
def _model(folder: str, dtype: str, lane: str) -> Any:
    import torch
    from transformers import AutoModelForCausalLM

    wanted = getattr(torch, dtype)
    model, loading = AutoModelForCausalLM.from_pretrained(
        folder, dtype=wanted, local_files_only=True, trust_remote_code=False, output_loading_info=True
    )
    # transformers only warns of these, and then generates from random weights.
    if absent := [*loading["missing_keys"], *loading["mismatched_keys"]]:
        raise ValueError(f"the checkpoint does not fill {len(absent)} weights, such as {min(absent)}")
    if model.dtype != wanted:
        raise ValueError(f"the weights were loaded as {model.dtype}, not {dtype}")
    if lane == "gpu" and torch.cuda.is_available():
        return model.to("cuda").eval()
    if lane == "gpu" and torch.backends.mps.is_available():
        return model.to("mps").eval()
    return model.eval()


def _rendered(ask: Ask) -> str:
    switch = {} if ask["thinks"] is None else {"enable_thinking": ask["thinks"]}
    tokenizer = _tokenizer(ask["folder"])
    return str(
        tokenizer.apply_chat_template(ask["messages"], add_generation_prompt=True, tokenize=False, **switch)
    )


def _ids(ask: Ask, text: str) -> list[int]:
    return list(_tokenizer(ask["folder"])(text, add_special_tokens=False).input_ids)


def _logits(ask: Ask) -> Ask:
    import torch

    model = _model(ask["folder"], ask["dtype"], ask["lane"])
    inputs = torch.tensor([_ids(ask, _rendered(ask)) + ask["generated"]], device=model.device)
    with torch.inference_mode():
        return {"logits": model(inputs).logits[0, -1].float().tolist()}


def _generate(ask: Ask) -> Ask:
    import torch

    model, tokenizer = _model(ask["folder"], ask["dtype"], ask["lane"]), _tokenizer(ask["folder"])
    prompt = _ids(ask, _rendered(ask))
    inputs = torch.tensor([prompt], device=model.device)
    # A checkpoint's generation_config may ask for sampling or a penalty that no other engine applies.
    decoding: Ask = {"do_sample": ask["temperature"] > 0, "repetition_penalty": 1.0, "num_beams": 1}
    if decoding["do_sample"]:
        decoding |= {"temperature": ask["temperature"], "top_k": ask["top_k"] or 0, "top_p": 1.0}
        torch.manual_seed(ask["seed"])
    with torch.inference_mode():
        output = model.generate(
            inputs, attention_mask=torch.ones_like(inputs), max_new_tokens=ask["budget"], **decoding
        )
    ids = output[0, len(prompt) :].tolist()
    ends = model.generation_config.eos_token_id
    spoken = ids[:-1] if ids[-1] in (ends if isinstance(ends, list) else [ends]) else ids
    return {
        # Special tokens are kept: think tags may be among them, and a damaged model may give nothing else.
        "text": tokenizer.decode(spoken, skip_special_tokens=False),
        "ids": ids,
        "prompt_tokens": len(prompt),
        "device": str(model.device),
    }


def _answer(ask: Ask) -> Ask:
    if ask["op"] == "tok":
        return {"ids": _ids(ask, ask["messages"][-1]["content"])}
    if ask["op"] == "tmpl":
        return {"rendered": _rendered(ask)}
    return _logits(ask) if ask["op"] == "logits" else _generate(ask)


def main() -> None:
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # whatever a library prints must not be taken for a reply
    for line in sys.stdin:
        try:
            reply = _answer(json.loads(line))
        except Exception as error:
            reply = {"error": f"{type(error).__name__}: {error}"}
        replies.write(json.dumps(reply) + "\n")
        replies.flush()


if __name__ == "__main__":
    main()
