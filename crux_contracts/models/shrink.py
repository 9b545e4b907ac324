"""A real or a default configuration, made small. A stated head size stays, as other settings follow it."""

from collections.abc import Collection, Mapping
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

# The rest is for default configurations alone, so that a checkpoint's recipe keeps giving the same model.
_MORE = {
    **dict.fromkeys(("head_dim", "v_head_dim", "qk_nope_head_dim", "query_pre_attn_scalar"), 32),
    **dict.fromkeys(("linear_head_dim", "linear_key_head_dim", "linear_value_head_dim"), 32),
    **dict.fromkeys(("qk_rope_head_dim", "hc_lowrank", "router_hidden_size"), 16),
    **dict.fromkeys(("ffn_hidden_size", "dense_intermediate_size"), 256),
    **dict.fromkeys(("intermediate_size_mlp", "moe_shared_expert_intermediate_size"), 128),
    **dict.fromkeys(("moe_k", "num_experts_per_token"), 2),
    "moe_num_experts": 8,
    "num_dense_layers": 1,
    "linear_num_heads": 4,
    "d_model": 64,
    "n_heads": 4,
    **dict.fromkeys(("n_layers", "attn_layer_period"), 2),
    "attn_layer_offset": 1,
    "num_kv_shared_layers": 0,
    "max_position_embeddings": 2048,
    # A state-space layer is twice as wide as the model, and its heads must fill it.
    "mamba_d_ssm": 128,
    **dict.fromkeys(("num_heads", "mamba_n_heads", "mamba_num_heads"), 4),
    **dict.fromkeys(("state_size", "ssm_state_size", "mamba_d_state", "chunk_size", "mamba_chunk_size"), 16),
    **dict.fromkeys(("time_step_rank", "mamba_dt_rank"), 4),
    "n_groups": 2,
}
_STATED = {
    **dict.fromkeys(("mamba_d_head", "mamba_head_dim"), 32),
    # An engine could ignore a factor of 1 unseen, and some others make every token as likely as the next.
    **dict.fromkeys(("logit_scale", "logits_scaling", "lm_head_multiplier", "residual_multiplier"), 0.8),
    "embedding_multiplier": 2.0,
    "attention_multiplier": 0.2,
}
# Some defaults leave these out, and then have no experts or cannot be built.
_IF_ABSENT = {"n_routed_experts": 8, "num_experts_per_tok": 2, "n_shared_experts": 1, "head_dim": _HEAD_SIZE}
_KEPT = ("rope_parameters", "rope_scaling", "num_key_value_heads")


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


def shrink_defaults(values: Mapping[str, Any], derived: Collection[str]) -> dict[str, Any]:
    """transformers works the `derived` settings out again, from the small sizes."""
    small: dict[str, Any] = {
        key: min(value, _MORE[key]) if key in _MORE and as_count(value) else value
        for key, value in shrink(values).items()
        if key not in derived or (key in _KEPT and value)
    }
    if isinstance(small.get("intermediate_size"), list):
        small["intermediate_size"] = _MOST["intermediate_size"]
    heads = next(filter(None, (as_count(values.get(key)) for key in _HEADS)), None)
    if "head_dim" in small and heads and values["head_dim"] * heads == values.get("hidden_size"):
        small["head_dim"] = _HEAD_SIZE  # Converters take for granted what holds in every checkpoint.
    rope = small.get("rope_parameters") or {}
    if rope.get("rope_type") == "yarn":
        small["max_position_embeddings"] = int(rope["factor"] * _SCALED_RANGE)
    small |= {key: value for key, value in _IF_ABSENT.items() if values.get(key, value) is None}
    return small | {key: value for key, value in _STATED.items() if key in values}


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
