"""A real checkpoint's `config.json`, made small. A stated head size stays, as other settings follow it."""

from collections.abc import Mapping
from typing import Any

from crux_contracts.documents.json_values import as_count

_LAYERS = ("num_hidden_layers", "n_layer")
_HEADS = ("num_attention_heads", "n_head")
_HEAD_SIZE = 16
_MOST = {
    **dict.fromkeys(("hidden_size", "n_embd"), 64),
    **dict.fromkeys(_HEADS, 4),
    **dict.fromkeys(("intermediate_size", "n_inner", "ffn_dim", "block_ff_dim"), 128),
    **dict.fromkeys(("shared_expert_intermediate_size", "shared_intermediate_size"), 128),
    "moe_intermediate_size": 64,
    **dict.fromkeys(("num_experts", "num_local_experts", "n_routed_experts"), 8),
    **dict.fromkeys(("num_experts_per_tok", "n_group", "linear_num_key_heads"), 2),
    "linear_num_value_heads": 4,
    **dict.fromkeys(("topk_group", "first_k_dense_replace"), 1),
    **dict.fromkeys(("q_lora_rank", "kv_lora_rank"), 32),
    **dict.fromkeys(("num_nextn_predict_layers", "mtp_num_hidden_layers"), 0),
    "sliding_window": 16,
}
_DROPPED = (
    "architectures",
    "auto_map",
    "model_type",
    "quantization_config",
    "vocab_size",
    "dtype",
    "torch_dtype",
)
_PERIODS = ("sliding_window_pattern", "_sliding_window_pattern", "full_attention_interval")
_SCALED_RANGE = 32


def shrink(real: Mapping[str, Any]) -> dict[str, Any]:
    was = next(filter(None, (as_count(real.get(key)) for key in _LAYERS)), 2)
    lists = {key: one for key, one in real.items() if isinstance(one, list) and len(one) == was > 1}
    layers = min(was, _layers_of_every_kind(real, lists))
    small = {
        key: min(value, _MOST[key]) if key in _MOST and as_count(value) else value
        for key, value in real.items()
        if key not in _DROPPED and not key.endswith("_token_id")
    }
    small |= {key: layers for key in _LAYERS if key in real} | {
        key: one[:layers] for key, one in lists.items()
    }
    heads = next(filter(None, (as_count(real.get(key)) for key in _HEADS)), None)
    if groups := as_count(real.get("num_key_value_heads")):
        small["num_key_value_heads"] = 4 if groups == heads else min(groups, 2)
    for key in ("rope_scaling", "rope_parameters"):
        if isinstance(rope := real.get(key), dict):
            small[key] = _rope(rope)
    return small


def _layers_of_every_kind(real: Mapping[str, Any], lists: Mapping[str, list[Any]]) -> int:
    firsts = [one.index(kind) + 1 for one in lists.values() for kind in one]
    return max(2, *firsts, *(as_count(real.get(key)) or 0 for key in _PERIODS))


def _rope(rope: Mapping[str, Any]) -> dict[str, Any]:
    """Scaling that starts past the end of the prompt would change nothing."""
    if "long_factor" in rope:
        return {key: one[: _HEAD_SIZE // 2] if isinstance(one, list) else one for key, one in rope.items()}
    return {
        key: _SCALED_RANGE if key == "original_max_position_embeddings" else one for key, one in rope.items()
    }
