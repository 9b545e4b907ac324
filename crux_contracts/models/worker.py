"""Builds tiny models and their reference logits, in an interpreter that need not have this package.

Each line of stdin is a JSON request, and each gets one line of JSON on stdout.
"""

import functools
import json
import os
import re
import sys
import zlib
from pathlib import Path
from typing import Any

import numpy as np

Ask = dict[str, Any]

_SIZES = {
    "hidden_size": 64,
    "intermediate_size": 128,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 2048,
}
_SCALED = {"rope-base": ("rope_theta", 0.01), "sliding-window": ("sliding_window", 8)}
_MOST_WEIGHTS = 100_000_000
_PROMPT_TOKENS = 48
_CANDIDATES = 24
_WORDS = 512
# At these sizes, attention is far from even and a word's logit has a spread of about 3.
_GAIN, _WORD_LENGTH, _OTHER_LENGTH, _BIAS_SPREAD = 1.2, 3.0, 0.6, 0.15


@functools.cache
def _tokenizer(folder: str) -> Any:
    from tokenizers import Tokenizer

    return Tokenizer.from_file(str(Path(folder, "tokenizer.json")))


@functools.cache
def _words(folder: str) -> dict[str, int]:
    """Plain words of one token, which every engine reads and spells alike."""
    tokenizer, words = _tokenizer(folder), dict[str, int]()
    for token in range(tokenizer.get_vocab_size()):
        text = tokenizer.decode([token])
        if re.fullmatch(r" [a-z]{4,}", text) and tokenizer.encode(text).ids == [token]:
            words[text] = token
        if len(words) == _WORDS:
            break
    return words


def _build(ask: Ask) -> Ask:
    """Writes the checkpoint, and its damaged copy."""
    import torch
    from transformers import CONFIG_MAPPING, AutoModelForCausalLM

    if ask["model_type"] not in CONFIG_MAPPING:
        raise ValueError(f"this transformers has no model type `{ask['model_type']}`")
    kind = CONFIG_MAPPING[ask["model_type"]]
    plain, tokenizer = kind(), _tokenizer(ask["tokenizer"])
    sizes = {key: size for key, size in _SIZES.items() if hasattr(plain, key)}
    settings = {kind.attribute_map.get(key, key): value for key, value in (sizes | ask["config"]).items()}
    config = kind(**settings | {"vocab_size": tokenizer.get_vocab_size()} | ask["special_tokens"])
    with torch.device("meta"):
        shapes = {
            name: one.numel() for name, one in AutoModelForCausalLM.from_config(config).named_parameters()
        }
    if sum(shapes.values()) > _MOST_WEIGHTS:
        largest = max(shapes, key=shapes.__getitem__)
        raise ValueError(f"it would have {sum(shapes.values()):,} weights, the most in {largest}")
    torch.manual_seed(ask["seed"])
    model = AutoModelForCausalLM.from_config(config, dtype=torch.float32)
    _fill(model, ask["seed"], list(_words(ask["tokenizer"]).values()))
    _save(model, Path(ask["folder"]), ask["tokenizer"])
    _save_damaged(model, Path(ask["damaged"]), ask["control"], ask["tokenizer"])
    return {"unknown": [key for key in ask["config"] if not hasattr(plain, key)]}


def _fill(model: Any, seed: int, words: list[int]) -> None:
    """Only the words have large embeddings, so a reply is plain text that does not end."""
    embeddings = (model.get_input_embeddings().weight, model.get_output_embeddings().weight)
    for name, parameter in model.named_parameters():
        weights = parameter.detach().numpy()
        noise = np.random.default_rng([seed, zlib.crc32(name.encode())]).standard_normal(
            weights.shape, np.float32
        )
        if any(parameter is one for one in embeddings):
            lengths = np.full((len(weights), 1), _OTHER_LENGTH)
            lengths[words] = _WORD_LENGTH
            weights[...] = noise * lengths / weights.shape[-1] ** 0.5
        elif weights.ndim > 1:
            weights[...] = noise * _GAIN / weights.shape[-1] ** 0.5
        else:  # A norm of all ones or a bias of zeros could be left out unseen.
            weights += noise * _BIAS_SPREAD


def _save(model: Any, folder: Path, tokenizer: str) -> None:
    from transformers.models.auto import tokenization_auto

    model.save_pretrained(folder)
    for name in ("tokenizer.json", "tokenizer_config.json"):
        # GLM's converter looks this token up, and the one that it replaces is never used.
        content = Path(tokenizer, name).read_bytes().replace(b"<empty_output>", b"<|user|>")
        (folder / name).write_bytes(content)
    file = folder / "tokenizer_config.json"
    settings = json.loads(file.read_bytes()) | {"add_bos_token": False}  # or each engine has its own default
    del settings["chat_template"]  # or apr wraps the raw prompt in it
    # For these, transformers swaps in the family's own tokenizer class, unless the file has an `auto_map`.
    if model.config.model_type in getattr(tokenization_auto, "MODELS_WITH_INCORRECT_HUB_TOKENIZER_CLASS", ()):
        settings["auto_map"] = [None, None]
    file.write_text(json.dumps(settings, indent=2))


def _save_damaged(model: Any, folder: Path, control: str, tokenizer: str) -> None:
    pairs = _to_swap({name: one.detach().numpy() for name, one in model.named_parameters()}, control)
    for one, other in pairs:
        one[...], other[...] = other.copy(), one.copy()
    _save(model, folder, tokenizer)
    file = folder / "config.json"
    config = json.loads(file.read_bytes())
    damaged = _scaled(config, *_SCALED[control]) if control in _SCALED else config
    if damaged == config and not pairs:
        raise ValueError(f"it has nothing for `control: {control}` to damage")
    file.write_text(json.dumps(damaged, indent=2))


def _to_swap(weights: dict[str, Any], control: str) -> list[tuple[Any, Any]]:
    pairs = []
    for name, one in weights.items():
        if control == "swapped-experts" and re.search("expert|moe", name) and one.ndim == 3:
            pairs.append((one[0], one[1]))
        twin = weights.get(name.replace(".0.", ".1.", 1), one)
        if control == "swapped-layers" and twin is not one and twin.shape == one.shape:
            pairs.append((one, twin))
    return pairs


def _scaled(config: dict[str, Any], key: str, factor: float) -> dict[str, Any]:
    inner = {name: _scaled(one, key, factor) for name, one in config.items() if isinstance(one, dict)}
    return config | inner | ({key: config[key] * factor} if config.get(key) else {})


def _reference(ask: Ask) -> Ask:
    """Each step runs over the whole text, so the reference owes nothing to a KV cache."""
    import torch
    import transformers

    model = transformers.AutoModelForCausalLM.from_pretrained(
        ask["folder"], dtype=torch.float32, attn_implementation="eager", local_files_only=True
    ).eval()
    if ask["rows"]:
        _replace_rows(model, ask["rows"])
    words = _words(ask["tokenizer"])
    spelt = {token: text for text, token in words.items()}
    texts = torch.tensor(
        np.random.default_rng(ask["seed"]).choice(list(spelt), (_CANDIDATES, _PROMPT_TOKENS))
    )
    margins = torch.full((_CANDIDATES,), torch.inf)
    with torch.inference_mode():
        for _ in range(ask["tokens"]):
            top = model(texts, use_cache=False, logits_to_keep=1).logits[:, -1].topk(2)
            margins = margins.minimum(top.values[:, 0] - top.values[:, 1])
            texts = torch.cat([texts, top.indices[:, :1]], dim=1)
        # Rounding is least likely to change the reply whose closest choice is the clearest.
        usable = [row for row in range(_CANDIDATES) if set(texts[row].tolist()) <= spelt.keys()]
        if not usable:
            raise ValueError("its logits are too even or not finite, so it has no reply to compare")
        ids = texts[max(usable, key=lambda row: float(margins[row]))]
        np.save(ask["file"], model(ids[None, :-1], use_cache=False).logits[0].float().numpy())
    text = [spelt[token] for token in ids.tolist()]
    return {
        "prompt": text[:_PROMPT_TOKENS],
        "reply": text[_PROMPT_TOKENS:],
        "words": words,
        "made_with": f"transformers {transformers.__version__}",
    }


def _replace_rows(model: Any, file: str) -> None:
    """Puts the dequantized weights into the model.

    A converter renames, joins, splits and reorders tensors, but keeps each row's values together, and no two
    random rows are alike. So a row is found by its sorted values, and no family needs a table of names.
    """
    rows: dict[bytes, tuple[str, Any]] = {}
    with np.load(file) as tensors:
        for name in tensors.files:
            pair = tensors[name]
            before, after = np.take_along_axis(pair, pair[:1].argsort(), -1)
            rows |= {one.tobytes(): (name, other) for one, other in zip(before, after, strict=True)}
    for parameter in model.parameters():
        weights = parameter.detach().numpy()
        for view in (weights, weights.swapaxes(-1, -2)) if weights.ndim > 1 else ():
            for index in np.ndindex(view.shape[:-1]):
                row, order = view[index], view[index].argsort()
                if found := rows.pop(row[order].tobytes(), None):
                    row[order] = found[1]
    if rows:
        name = next(iter(rows.values()))[0]
        raise ValueError(f"the converter changes the rows of {name}, so a quantized copy has no reference")


def main() -> None:
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # whatever a library prints must not be taken for a reply
    for line in sys.stdin:
        ask = json.loads(line)
        try:
            reply = {"build": _build, "reference": _reference}[ask["op"]](ask)
        except ImportError as error:
            reply = {"lacks": str(error)}
        except Exception as error:
            reply = {"error": str(error) if type(error) is ValueError else f"{type(error).__name__}: {error}"}
        replies.write(json.dumps(reply) + "\n")
        replies.flush()


if __name__ == "__main__":
    main()
