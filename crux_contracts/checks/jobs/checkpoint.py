"""What a GGUF lost of the checkpoint that it was made from. The two name each setting differently."""

from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

from crux_contracts.checks.jobs.checkpoint_tokenizer import tokenizer_differences
from crux_contracts.checks.jobs.metadata import (
    ARCHITECTURE,
    Difference,
    Metadata,
    difference,
    is_same,
    with_defaults,
)
from crux_contracts.plugin import chat_template, model_layout

Config = Mapping[str, Any]

_SETTINGS = {
    "context_length": "max_position_embeddings n_ctx n_positions seq_length max_seq_len",
    "embedding_length": "hidden_size n_embd",
    "block_count": "num_hidden_layers n_layer num_layers",
    "attention.head_count": "num_attention_heads n_head num_heads",
    "attention.head_count_kv": "num_key_value_heads num_kv_heads",
    "attention.key_length": "head_dim",
    "expert_count": "num_local_experts num_experts n_routed_experts",
    "expert_used_count": "num_experts_per_tok",
    "attn_logit_softcapping": "attn_logit_softcapping",
    "final_logit_softcapping": "final_logit_softcapping",
}
"""For each key of a GGUF, the names that `config.json` may have for it."""
_EPSILONS = ("attention.layer_norm_rms_epsilon", "attention.layer_norm_epsilon")
_ROPE_TENSORS = {"llama3": "rope_freqs.weight", "longrope": "rope_factors_long.weight"}
"""A GGUF holds these kinds of scaling as a tensor."""


def differences_from_checkpoint(model: Path, written: Metadata, tensors: Collection[str]) -> list[Difference]:
    config = (
        chat_template.apr_metadata(model)
        if model.suffix.lower() == ".apr"
        else model_layout.side_json(model, "config.json")
    )
    config |= config.get("text_config") or {}
    return [*tokenizer_differences(model, config, written), *_hyperparameters(config, written, tensors)]


def _hyperparameters(config: Config, written: Metadata, tensors: Collection[str]) -> Iterator[Difference]:
    prefix, effective = f"{written.get(ARCHITECTURE)}.", with_defaults(written)
    own = {key.removeprefix(prefix): value for key, value in written.items()}
    rope: Any = config.get("rope_parameters") or config.get("rope_scaling") or {}
    rope, local = rope.get("full_attention", rope), rope.get("sliding_attention", {})
    kind = rope.get("rope_type", rope.get("type"))
    allowed = _network(config, own) | _rope(config, rope, kind)
    if "rope.freq_base_swa" in own:
        allowed["rope.freq_base_swa"] = [local.get("rope_theta"), config.get("rope_local_base_freq")]
    for name, choices in allowed.items():
        stated, held = [one for one in choices if one], effective.get(prefix + name)
        # A hybrid model gives 0 for the layers to which a setting does not apply.
        held = [one for one in held if one] if isinstance(held, list) else held
        if stated and not any(is_same(one, held) for one in stated):
            yield difference(prefix + name, stated[0], own.get(name))
    if kind in _ROPE_TENSORS and _ROPE_TENSORS[kind] not in tensors:
        yield difference(_ROPE_TENSORS[kind], kind, None)


def _network(config: Config, own: Metadata) -> dict[str, list[Any]]:
    """The values that each key may have."""
    allowed = {key: [config.get(name) for name in names.split()] for key, names in _SETTINGS.items()}
    epsilon = next((key for key in _EPSILONS if key in own), _EPSILONS[0])
    names = ("rms_norm_eps", "layer_norm_eps", "layer_norm_epsilon", "norm_eps", "norm_epsilon")
    allowed[epsilon] = [config.get(name) for name in names]
    if more := config.get("num_nextn_predict_layers") or config.get("mtp_num_hidden_layers"):
        allowed["block_count"].append(config.get("num_hidden_layers", 0) + more)
    # Many configurations name a window that no layer uses.
    has_window = "sliding_attention" in (config.get("layer_types") or ())
    if has_window or config.get("sliding_window_pattern") or own.get("attention.sliding_window"):
        allowed["attention.sliding_window"] = [config.get("sliding_window")]
    if "attention.kv_lora_rank" in own:  # latent attention is stored as one wide head
        del allowed["attention.head_count_kv"], allowed["attention.key_length"]
    if any(key.startswith(("ssm.", "wkv.")) for key in own):  # a recurrent model has no limit
        allowed["context_length"].append(1 << 20)
    return allowed


def _rope(config: Config, rope: Config, kind: object) -> dict[str, list[Any]]:
    if kind == "dynamic":  # converters fold it into the base and the context length
        return {"context_length": []}
    allowed = {"rope.freq_base": [rope.get("rope_theta") or config.get("rope_theta")]}
    if kind in ("linear", "yarn"):
        return allowed | {
            "rope.scaling.type": [kind],
            "rope.scaling.factor": [rope.get("factor")],
            "rope.scaling.original_context_length": [rope.get("original_max_position_embeddings")],
        }
    return allowed | ({"rope.scaling.factor": [1]} if config and kind in (None, "default") else {})
