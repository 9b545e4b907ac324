"""Builds tiny models and their reference logits, in an interpreter that need not have this package.

Each line of stdin is a JSON request, and each gets one line of JSON on stdout.
"""

import contextlib
import functools
import gc
import importlib.metadata
import inspect
import json
import os
import re
import runpy
import sys
import tempfile
import traceback
import zlib
from pathlib import Path
from types import SimpleNamespace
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
_EXPERT_BIAS_SPREAD = 0.05
# The logarithms of the rates at which a recurrent state fades: over the whole prompt, or within one token.
_SLOW_FADE, _FAST_FADE = -3.0, 6.0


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
        if re.fullmatch(r" [a-z]{4,}", text) and tokenizer.encode(text, add_special_tokens=False).ids == [
            token
        ]:
            words[text] = token
        if len(words) == _WORDS:
            break
    return words


@functools.cache
def _vision() -> Any:
    return SimpleNamespace(**runpy.run_path(str(Path(__file__).with_name("vision_worker.py"))))


def _model_class(ask: Ask) -> Any:
    import transformers

    return transformers.AutoModelForImageTextToText if ask["vision"] else transformers.AutoModelForCausalLM


def _classes(ask: Ask) -> Ask:
    """The class of each model type that predicts text, and holds no other model."""
    from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES as NAMES

    return {"classes": {kind: name for kind, name in NAMES.items() if "ConditionalGeneration" not in name}}


def _version(ask: Ask) -> Ask:
    """With no import of transformers, which takes seconds."""
    return {"version": importlib.metadata.version("transformers")}


def _config_class(model_type: str) -> Any:
    from transformers import CONFIG_MAPPING

    if model_type not in CONFIG_MAPPING:
        raise ValueError(f"this transformers has no model type `{model_type}`")
    return CONFIG_MAPPING[model_type]


def _defaults(ask: Ask) -> Ask:
    """The default configuration, and the settings that transformers works out from the others."""
    from transformers import PretrainedConfig

    kind, common = _config_class(ask["model_type"]), PretrainedConfig().to_dict()
    stated = {name: one.default for name, one in inspect.signature(kind.__init__).parameters.items()}
    values = {key: value for key, value in kind().to_dict().items() if key not in common}
    return {"values": values, "derived": [key for key in values if stated.get(key) is None]}


def _build(ask: Ask) -> Ask:
    """Writes the checkpoint, and its damaged copy."""
    import torch

    kind = _config_class(ask["model_type"])
    plain, tokenizer = kind(), _tokenizer(ask["tokenizer"])
    sizes = {key: size for key, size in _SIZES.items() if hasattr(plain, key)}
    settings = {kind.attribute_map.get(key, key): value for key, value in (sizes | ask["config"]).items()}
    vocabularies = ["vocab_size", *(key for key in vars(plain) if key.startswith("vocab_size_"))]
    of_tokens = dict.fromkeys(vocabularies, tokenizer.get_vocab_size()) | ask["special_tokens"]
    config = kind(**_vision().settings(ask, _SIZES | of_tokens) if ask["vision"] else settings | of_tokens)
    with torch.device("meta"):
        shapes = {name: one.numel() for name, one in _model_class(ask).from_config(config).named_parameters()}
    if sum(shapes.values()) > _MOST_WEIGHTS:
        largest = max(shapes, key=shapes.__getitem__)
        raise ValueError(f"it would have {sum(shapes.values()):,} weights, the most in {largest}")
    torch.manual_seed(ask["seed"])
    model = _model_class(ask).from_config(config, dtype=torch.float32)
    _fill(model, ask["seed"], list(_words(ask["tokenizer"]).values()))
    if ask["vision"]:
        _vision().balance(model)
    if ask["is_from_defaults"]:  # The other recipes must go on giving the bytes that receipts name.
        _fill_biases_of_experts(model)
        _set_fade(model, _SLOW_FADE)
    _save(model, Path(ask["folder"]), ask["tokenizer"])
    control = _suited_control(model) if ask["control"] == "auto" else ask["control"]
    _save_damaged(model, Path(ask["damaged"]), control, ask["tokenizer"], ask["is_from_defaults"])
    for folder in (ask["folder"], ask["damaged"]) if ask["vision"] else ():
        _vision().finish(Path(folder), ask["vision"])
    unknown = [key for key in ask["config"] if not (key in vars(plain) or hasattr(plain, key))]
    return {"unknown": unknown, "control": control}


def _fill_biases_of_experts(model: Any) -> None:
    """Most are no parameters, and an engine could leave out a bias of zeros unseen."""
    for name, bias in model.state_dict().items():
        if name.endswith(("e_score_correction_bias", "expert_bias")):
            noise = np.random.default_rng(zlib.crc32(name.encode())).standard_normal(bias.shape)
            bias.numpy()[...] = noise * _EXPERT_BIAS_SPREAD


def _set_fade(model: Any, rate: float) -> bool:
    """False if it has no recurrent state. With transformers' first values, the state adds next to nothing."""
    found = False
    for name, parameter in model.named_parameters():
        noise = np.random.default_rng(zlib.crc32(name.encode())).standard_normal(parameter.shape) / 2
        if name.endswith("A_log"):
            parameter.detach().numpy()[...], found = noise + rate, True
        elif name.endswith(("dt_bias", "dt_proj.bias")):
            parameter.detach().numpy()[...] = noise
    return found


def _suited_control(model: Any) -> str:
    """The damage to the part that most sets it apart from a plain transformer."""
    weights = {name: one.detach().numpy() for name, one in model.named_parameters()}
    if any(name.endswith("A_log") for name in weights):
        return "lost-state"
    if "sliding_attention" in (getattr(model.config, "layer_types", None) or ()):
        return "sliding-window"
    return "swapped-experts" if _to_swap(weights, "swapped-experts") else "swapped-layers"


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
    for source in Path(tokenizer).glob("tokenizer*"):
        # GLM's converter looks this token up, and the one that it replaces is never used.
        (folder / source.name).write_bytes(source.read_bytes().replace(b"<empty_output>", b"<|user|>"))
    file = folder / "tokenizer_config.json"
    settings = json.loads(file.read_bytes())
    settings.setdefault("add_bos_token", False)  # or each engine has its own default
    settings.pop("chat_template", None)  # or apr wraps the raw prompt in it
    # For these, transformers swaps in the family's own tokenizer class, unless the file has an `auto_map`.
    if model.config.model_type in getattr(tokenization_auto, "MODELS_WITH_INCORRECT_HUB_TOKENIZER_CLASS", ()):
        settings["auto_map"] = [None, None]
    file.write_text(json.dumps(settings, indent=2))


def _save_damaged(model: Any, folder: Path, control: str, tokenizer: str, swaps_all: bool = False) -> None:
    weights = {name: one.detach().numpy() for name, one in model.named_parameters()}
    pairs = _to_swap(weights, control, swaps_all)
    for one, other in pairs:
        one[...], other[...] = other.copy(), one.copy()
    has_lost_state = control == "lost-state" and _set_fade(model, _FAST_FADE)
    _save(model, folder, tokenizer)
    file = folder / "config.json"
    config = json.loads(file.read_bytes())
    damaged = _scaled(config, *_SCALED[control]) if control in _SCALED else config
    if damaged == config and not (pairs or has_lost_state):
        raise ValueError(f"it has nothing for `control: {control}` to damage")
    file.write_text(json.dumps(damaged, indent=2))


def _to_swap(weights: dict[str, Any], control: str, swaps_all: bool = False) -> list[tuple[Any, Any]]:
    pairs = []
    for name, one in weights.items():
        if control == "swapped-experts" and re.search("expert|moe", name) and one.ndim == 3:
            pairs += list(zip(one[::2], one[1::2], strict=False))[: None if swaps_all else 1]
        twin = weights.get(name.replace(".0.", ".1.", 1), one)
        is_damaged = control == "swapped-layers" or (control == "swapped-vision-layers" and ".vis" in name)
        if is_damaged and twin is not one and twin.shape == one.shape:
            pairs.append((one, twin))
    return pairs


def _scaled(config: dict[str, Any], key: str, factor: float) -> dict[str, Any]:
    inner = {name: _scaled(one, key, factor) for name, one in config.items() if isinstance(one, dict)}
    return config | inner | ({key: config[key] * factor} if config.get(key) else {})


def _reference(ask: Ask) -> Ask:
    """Each step runs over the whole text, so the reference owes nothing to a KV cache."""
    import torch
    import transformers

    model = (
        _model_class(ask)
        .from_pretrained(
            ask["folder"], dtype=torch.float32, attn_implementation="eager", local_files_only=True
        )
        .eval()
    )
    if ask["rows"]:
        _replace_rows(model, ask["rows"])
    if ask["vision"]:
        model = _vision().Seeing(model, ask)
    words = _words(ask["tokenizer"])
    spelt = {token: text for text, token in words.items()}
    texts = torch.tensor(
        np.random.default_rng(ask["seed"]).choice(list(spelt), (_CANDIDATES, _PROMPT_TOKENS))
    )
    for start in _tokenizer(ask["tokenizer"]).encode("").ids:
        texts[:, 0], spelt[start], words = start, "", words | {"": start}
    margins = torch.full((_CANDIDATES,), torch.inf)
    with torch.inference_mode():
        for _ in range(ask["tokens"]):
            with _routing_margins() if ask["is_from_defaults"] else contextlib.nullcontext() as of_routing:
                logits = model(texts, use_cache=False, logits_to_keep=1).logits
            top = logits[:, -1].topk(2)
            margins = margins.minimum(top.values[:, 0] - top.values[:, 1])
            texts = torch.cat([texts, top.indices[:, :1]], dim=1)
        # Rounding is least likely to change the reply whose closest choice is the clearest.
        usable = [row for row in range(_CANDIDATES) if all(map(spelt.get, texts[row, 1:].tolist()))]
        if not usable:
            raise ValueError("its logits are too even or not finite, so it has no reply to compare")
        usable.sort(key=lambda row: -float(margins[row]))
        if of_routing is not None:
            usable = sorted(usable[: _CANDIDATES // 2], key=lambda row: -float(of_routing.margins[row]))
        ids = texts[usable[0]]
        np.save(ask["file"], model(ids[None, :-1], use_cache=False).logits[0].float().numpy())
    text = [spelt[token] for token in ids.tolist()]
    return {
        "prompt": text[:_PROMPT_TOKENS],
        "reply": text[_PROMPT_TOKENS:],
        "words": words,
        "made_with": f"transformers {transformers.__version__}",
        **(model.note() if ask["vision"] else {}),
    }


def _routing_margins() -> Any:
    """Notes each candidate's closest choice of experts. A cache in half precision can tip a near tie."""
    import torch

    class Margins(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
        margins = torch.full((_CANDIDATES,), torch.inf)

        def __torch_function__(self, call: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
            result = call(*args, **kwargs or {})
            if call in (torch.topk, torch.Tensor.topk):
                scores, chosen = args[0].sort(descending=True).values, result[0].shape[-1]
                if chosen < scores.shape[-1] and len(scores) % _CANDIDATES == 0:
                    gaps = (scores[..., chosen - 1] - scores[..., chosen]) / scores.std()
                    self.margins = self.margins.fmin(gaps.reshape(_CANDIDATES, -1).amin(1))
            return result

    return Margins()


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


def _script(ask: Ask) -> Ask:
    """Runs a script in a copy of this process, which spares it the imports. Nothing of it stays."""
    import torch  # noqa: F401
    from transformers import AutoConfig, AutoTokenizer  # noqa: F401

    gc.freeze()  # or the copy's first collection would touch, and so copy, every page
    with tempfile.TemporaryFile() as output:
        if (child := os.fork()) == 0:
            status = 1
            try:
                status = _as_main(ask["words"], output.fileno())
            finally:
                os._exit(status)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        output.seek(0)
        return {"status": status, "output": output.read().decode(errors="replace")}


def _as_main(words: list[str], output: int) -> int:
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(output, 1)
    os.dup2(output, 2)
    sys.argv, sys.path[0] = words, str(Path(words[0]).resolve().parent)
    for name in [name for name in sys.modules if name.partition(".")[0] == "gguf"]:
        del sys.modules[name]  # The converter brings its own.
    try:
        runpy.run_path(words[0], run_name="__main__")
    except SystemExit as end:
        if not isinstance(end.code, int | None):
            sys.stderr.write(f"{end.code}\n")
        return end.code if isinstance(end.code, int) else int(end.code is not None)
    except Exception:
        traceback.print_exc()
        return 1
    finally:
        sys.stdout.flush()
        sys.stderr.flush()
    return 0


_OPS = {
    "classes": _classes,
    "version": _version,
    "defaults": _defaults,
    "build": _build,
    "reference": _reference,
    "script": _script,
}


def main() -> None:
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # whatever a library prints must not be taken for a reply
    for line in sys.stdin:
        ask = json.loads(line)
        try:
            reply = _OPS[ask["op"]](ask)
        except ImportError as error:
            reply = {"lacks": str(error)}
        except Exception as error:
            reply = {"error": str(error) if type(error) is ValueError else f"{type(error).__name__}: {error}"}
        replies.write(json.dumps(reply) + "\n")
        replies.flush()


if __name__ == "__main__":
    main()
