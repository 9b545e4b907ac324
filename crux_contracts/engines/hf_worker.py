"""Runs transformers for `hf.py`, in an interpreter that need not have this package.

Each line of stdin is a JSON request, and each gets one line of JSON on stdout.
"""

import functools
import json
import math
import os
import re
import sys
from typing import Any

Ask = dict[str, Any]


@functools.cache
def _tokenizer(folder: str) -> Any:
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(folder, local_files_only=True, trust_remote_code=False)


@functools.lru_cache(maxsize=1)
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


def _all_logits(ask: Ask) -> Ask:
    import numpy as np
    import torch

    model = _model(ask["folder"], ask["dtype"], ask["lane"])
    ids = ask["ids"] or list(_tokenizer(ask["folder"])(ask["messages"][-1]["content"]).input_ids)
    with torch.inference_mode():
        np.save(ask["file"], model(torch.tensor([ids], device=model.device)).logits[0].float().cpu().numpy())
    return {"ids": ids, "device": str(model.device)}


class Vocabulary:
    """Tokens by their bytes, in hexadecimal. Special tokens are one, spelt as nothing, as servers do it."""

    def __init__(self, pieces: dict[str, int], added: dict[int, tuple[str, bool]], byte_level: bool) -> None:
        printable = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
        hidden = [byte for byte in range(256) if byte not in printable]
        byte_of = {chr(byte): byte for byte in printable} | {
            chr(256 + n): byte for n, byte in enumerate(hidden)
        }
        self._special = {text.encode().hex() for text, is_special in added.values() if is_special}
        self.spellings: dict[int, str] = {}
        self.ids: dict[str, list[int]] = {}
        # A piece sorts before the byte fallback that spells the same, as a model would choose it.
        for piece, token in sorted(pieces.items(), key=lambda entry: (len(entry[0]), entry[1])):
            if token in added:
                spelling = "" if added[token][1] else added[token][0].encode().hex()
            elif byte_level and all(character in byte_of for character in piece):
                spelling = bytes(byte_of[character] for character in piece).hex()
            elif re.fullmatch(r"<0x[0-9A-F]{2}>", piece):
                spelling = piece[3:5].lower()
            else:
                spelling = piece.replace("\u2581", " ").encode().hex()
            self.spellings[token] = spelling
            self.ids.setdefault(spelling, []).append(token)

    def known(self, spelling: str) -> str:
        spelling = "" if spelling in self._special else spelling
        if spelling not in self.ids:
            raise ValueError(f"the source's vocabulary has no token {bytes.fromhex(spelling)!r}")
        return spelling

    def merged(self, top: list[tuple[str, float]]) -> dict[str, float]:
        """Part of a character can arrive as U+FFFD, which names no token. It falls to the rest."""
        masses: dict[str, float] = {}
        for spelling, logprob in top:
            if "\ufffd" not in bytes.fromhex(spelling).decode(errors="ignore"):
                masses[self.known(spelling)] = masses.get(self.known(spelling), 0) + math.exp(logprob)
        return {spelling: math.log(mass) for spelling, mass in masses.items()}


@functools.cache
def _vocabulary(folder: str) -> Vocabulary:
    tokenizer = _tokenizer(folder)
    added = {token: (one.content, one.special) for token, one in tokenizer.added_tokens_decoder.items()}
    decoder = json.loads(tokenizer.backend_tokenizer.to_str())["decoder"]
    return Vocabulary(tokenizer.get_vocab(), added, "ByteLevel" in json.dumps(decoder))


def _score(ask: Ask) -> Ask:
    """For each token of another engine's reply: the token, that engine's top list, and ours with theirs."""
    import torch

    model, vocabulary = _model(ask["folder"], ask["dtype"], ask["lane"]), _vocabulary(ask["folder"])
    prompt, reply = _ids(ask, _rendered(ask)), [vocabulary.known(token) for token, _ in ask["steps"]]
    if "" in reply[:-1]:
        raise ValueError("the reply holds a special token, which bytes cannot name")
    inputs = torch.tensor([prompt + [vocabulary.ids[token][0] for token in reply[:-1]]], device=model.device)
    with torch.inference_mode():
        rows = model(inputs, logits_to_keep=len(reply)).logits[0, -len(reply) :].double().log_softmax(-1)
    steps = []
    for token, (_, top), row in zip(reply, ask["steps"], rows, strict=True):
        theirs = vocabulary.merged(top)
        likeliest = [one for one in row.topk(ask["top"]).indices.tolist() if one in vocabulary.spellings]
        listed = [*(vocabulary.spellings[one] for one in likeliest), *theirs]
        steps.append([token, theirs, {one: row[vocabulary.ids[one]].logsumexp(0).item() for one in listed}])
    return {"prompt_tokens": len(prompt), "steps": steps}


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
    return {"logits": _logits, "all_logits": _all_logits, "score": _score, "generate": _generate}[ask["op"]](
        ask
    )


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
