"""What a written GGUF must keep of its source, besides the weights."""

import json
import struct

import pytest

from crux_contracts.checks.jobs.checkpoint import differences_from_checkpoint
from crux_contracts.checks.jobs.metadata import describe, differences_from_gguf

TEMPLATE = "{% for one in messages %}{{ one.content }}<|end|>{% endfor %}"
GGUF = {
    "general.architecture": "llama",
    "general.name": "Ferry",
    "general.license": "mit",
    "general.file_type": 1,
    "general.sampling.temp": 0.5,
    "llama.context_length": 4096,
    "llama.embedding_length": 64,
    "llama.attention.head_count": 4,
    "llama.attention.head_count_kv": 4,
    "llama.attention.layer_norm_rms_epsilon": 9.999999747378752e-06,
    "llama.attention.sliding_window": 512,
    "llama.rope.freq_base": 100000.0,
    "llama.rope.scaling.type": "yarn",
    "llama.rope.scaling.factor": 4.0,
    "llama.rope.scaling.original_context_length": 1024,
    "tokenizer.ggml.model": "gpt2",
    "tokenizer.ggml.pre": "smollm",
    "tokenizer.ggml.tokens": ["<s>", "<|end|>", "a", "b", "ab"],
    "tokenizer.ggml.token_type": [3, 3, 1, 1, 1],
    "tokenizer.ggml.merges": ["a b"],
    "tokenizer.ggml.bos_token_id": 0,
    "tokenizer.ggml.eos_token_id": 1,
    "tokenizer.ggml.add_bos_token": True,
    "tokenizer.chat_template": TEMPLATE,
    "tokenizer.chat_template.tool_use": "tools",
}
CHECKPOINT = {
    "config.json": {
        "max_position_embeddings": 4096,
        "hidden_size": 64,
        "num_attention_heads": 4,
        "rms_norm_eps": 1e-5,
        "sliding_window": 512,
        "layer_types": ["sliding_attention"],
        "rope_theta": 100000,
        "rope_scaling": {"type": "yarn", "factor": 4, "original_max_position_embeddings": 1024},
        "eos_token_id": 0,
    },
    "tokenizer.json": {
        "model": {"vocab": {"a": 2, "b": 3, "ab": 4}, "merges": [["a", "b"]]},
        "pre_tokenizer": {"type": "ByteLevel"},
        "added_tokens": [
            {"id": 0, "content": "<s>", "special": True},
            {"id": 1, "content": "<|end|>", "special": True},
        ],
    },
    "tokenizer_config.json": {
        "bos_token": "<s>",
        "eos_token": {"content": "<|end|>"},
        "pad_token": "<s>",
        "add_bos_token": True,
        "chat_template": [
            {"name": "default", "template": TEMPLATE},
            {"name": "tool_use", "template": "tools"},
        ],
    },
}


def written(changes):
    return {key: value for key, value in (GGUF | changes).items() if value is not None}


def checkpoint(folder, **config):
    for name, content in CHECKPOINT.items():
        (folder / name).write_text(json.dumps(content | (config if name == "config.json" else {})))
    return folder / "model.safetensors"


@pytest.fixture(params=["gguf", "checkpoint"])
def differences(request, tmp_path):
    if request.param == "gguf":
        return lambda changes: list(differences_from_gguf(GGUF, written(changes)))
    return lambda changes: differences_from_checkpoint(checkpoint(tmp_path), written(changes), ())


@pytest.mark.parametrize(
    ("key", "value", "said"),
    [
        ("tokenizer.chat_template", None, "lost the chat template"),
        ("tokenizer.chat_template", TEMPLATE[:-1], "changed the chat template"),
        ("tokenizer.chat_template.tool_use", None, "lost the chat template"),
        ("tokenizer.ggml.tokens", None, "lost the tokens"),
        ("tokenizer.ggml.tokens", ["<s>", "<|end|>", "a", "b"], "from 5 values to 4 values"),
        ("tokenizer.ggml.tokens", ["<s>", "<|end|>", "a", "b", "ba"], "from 'ab' at index 4 to 'ba'"),
        ("tokenizer.ggml.token_type", None, "lost the token types"),
        ("tokenizer.ggml.token_type", [3, 1, 1, 1, 1], "changed the token types"),
        ("tokenizer.ggml.merges", None, "lost the merges"),
        ("tokenizer.ggml.merges", ["b a"], "changed the merges"),
        ("tokenizer.ggml.pre", None, "lost the pre-tokenizer"),
        ("tokenizer.ggml.eos_token_id", None, "lost the end token"),
        ("tokenizer.ggml.eos_token_id", 0, "from 1 to 0"),
        ("tokenizer.ggml.bos_token_id", 3, "changed the start token"),
        ("tokenizer.ggml.add_bos_token", None, "lost a tokenizer setting"),
        ("llama.context_length", 2048, "the context length (llama.context_length) from 4096 to 2048"),
        ("llama.rope.freq_base", None, "lost a rope setting"),
        ("llama.rope.scaling.type", None, "lost a rope setting"),
        ("llama.rope.scaling.factor", 2.0, "from 4 to 2"),
        ("llama.rope.scaling.original_context_length", None, "lost a rope setting"),
        ("llama.attention.sliding_window", None, "lost a setting"),
        ("llama.attention.layer_norm_rms_epsilon", 1e-6, "from 1e-05 to 1e-06"),
    ],
)
def test_each_loss_is_named(differences, key, value, said):
    found = differences({key: value})
    assert ([one["key"] for one in found], said in describe(found)) == ([key], True)


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"general.file_type": 15, "general.quantization_version": 2, "general.name": None},
        {"quantize.imatrix.file": "i.dat", "split.count": 0, "general.parameter_count": 9},
        {"llama.attention.head_count_kv": None, "llama.vocab_size": 5, "llama.rope.dimension_count": 16},
        {"llama.attention.head_count": [4, 4], "tokenizer.ggml.scores": [0.0] * 5},
        {"llama.attention.layer_norm_rms_epsilon": 1e-5, "tokenizer.ggml.add_eos_token": False},
    ],
)
def test_what_runs_the_same_is_no_loss(differences, changes):
    assert differences(changes) == []


@pytest.mark.parametrize(
    "changes",
    [
        {"general.license": None},
        {"general.sampling.temp": None},
        {"tokenizer.ggml.pre": "qwen2"},
        {"tokenizer.ggml.eot_token_id": 2},
        {"llama.final_logit_softcapping": 30.0},
    ],
)
def test_of_a_gguf_every_other_key_counts_too(changes):
    assert [one["key"] for one in differences_from_gguf(GGUF, written(changes))] == list(changes)


def test_a_rope_base_must_stay_even_where_it_is_llama_cpps_default():
    source = written({"llama.rope.freq_base": 10000.0})
    assert "lost a rope" in describe(
        list(differences_from_gguf(source, written({"llama.rope.freq_base": None})))
    )


def test_a_vocabulary_stays_out_of_the_receipt():
    source = GGUF | {
        "tokenizer.ggml.tokens": list(map(str, range(50_000))),
        "tokenizer.chat_template": "x" * 9000,
    }
    assert len(json.dumps(list(differences_from_gguf(source, GGUF)))) < 500


def test_llama_3s_rope_scaling_must_be_there_as_a_tensor(tmp_path):
    model = checkpoint(tmp_path, rope_scaling={"rope_type": "llama3", "factor": 8})
    assert differences_from_checkpoint(model, GGUF, ["rope_freqs.weight"]) == []
    assert "lost a rope setting (rope_freqs.weight)" in describe(differences_from_checkpoint(model, GGUF, []))


def test_a_window_that_no_layer_uses_may_be_left_out(tmp_path):
    model = checkpoint(tmp_path, layer_types=["full_attention"])
    assert differences_from_checkpoint(model, written({"llama.attention.sliding_window": None}), ()) == []


def test_the_end_of_a_turn_may_be_named_beside_the_end_of_a_text(tmp_path):
    both = written({"tokenizer.ggml.eos_token_id": 0, "tokenizer.ggml.eot_token_id": 1})
    assert differences_from_checkpoint(checkpoint(tmp_path), both, ()) == []


def test_aprs_own_format_is_a_source_too(tmp_path):
    held = {"max_position_embeddings": 8192, "chat_template": "x", "tokenizer.vocabulary": ["<s>", "</s>"]}
    content = json.dumps(held).encode()
    (model := tmp_path / "m.apr").write_bytes(struct.pack("<4s8xQI", b"APR\0", 24, len(content)) + content)
    keys = {one["key"] for one in differences_from_checkpoint(model, GGUF, ())}
    assert {"llama.context_length", "tokenizer.chat_template", "tokenizer.ggml.tokens"} <= keys
