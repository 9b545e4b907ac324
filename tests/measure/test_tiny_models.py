"""`models list`, and what `models make` settles before it needs torch."""

import json
import sys

import pytest

from crux_contracts.models.shrink import shrink, shrink_defaults

CONVERTER = ("--converter", "convert {input} {output}")


def test_list_needs_no_project(cli, tmp_path):
    families = [
        one["family"] for one in cli("-C", tmp_path, "models", "list", "--format", "json").json["recipes"]
    ]
    assert {"llama", "qwen2", "qwen2.5", "qwen3", "qwen3.5"} <= set(families)


def test_a_projects_recipe_stands_in_for_ours(tiny):
    tiny.config["tiny_models"] = {"recipes": {"Qwen3_MoE": {"from_config": "config.json"}}}
    tiny.save()
    listed = {one["family"]: one for one in tiny.run("models", "list").json["recipes"]}
    assert ("qwen3-moe" in listed, listed["Qwen3_MoE"]["from_config"]) == (False, "config.json")


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["--arch", "lama"], "did you mean `llama`"),
        (["--quant", "f32"], "F32 needs a converter"),
        (["--quant", "q8_0", *CONVERTER], "Q8_0 needs a quantizer"),
        (["--arch", "llama", "--quant", "Q4_K_M", *CONVERTER], "wide enough for Q4_K_M"),
        (["--converter", "convert {input}"], "lacks {output}"),
        (["--converter", "convert '{input}"], "--converter: No closing quotation"),
        (["--arch", "llama", *CONVERTER], "notes.txt is in the way"),
    ],
)
def test_make_refuses_before_it_changes_anything(cli, tmp_path, monkeypatch, words, said):
    monkeypatch.setenv("CRUX_HF_PYTHON", sys.executable)
    (own := tmp_path / "llama-f32/notes.txt").parent.mkdir()
    own.write_text("mine")
    result = cli("-C", tmp_path, "models", "make", ".", *words)
    assert (result.code, said in result.stderr, sorted(tmp_path.rglob("*"))) == (2, True, [own.parent, own])


@pytest.mark.parametrize(
    ("content", "said"), [(None, "config.json"), ("{", "config.json:1"), ("[]", "has no `model_type`")]
)
def test_a_bad_config_is_named(tiny, content, said):
    tiny.config["tiny_models"] = {"recipes": {"mine": {"from_config": "config.json"}}}
    tiny.save()
    if content:
        (tiny.root / "config.json").write_text(content)
    result = tiny.run("models", "make", "out", "--arch", "mine")
    assert (result.code, said in result.stderr) == (2, True)
    tiny.owe(families=["mine"])
    assert any(said in one["message"] for one in tiny.run("plan").errors)


def test_a_machine_that_cannot_make_models_keeps_those_that_it_has(tiny, monkeypatch):
    python = tiny.folder / "python"
    python.write_text('#!/bin/sh\nread ask; echo \'{"lacks": "no torch"}\'; read never\n')
    python.chmod(0o755)
    monkeypatch.setenv("CRUX_HF_PYTHON", str(python))
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda repo, name, revision: name)
    result = tiny.run("models", "make", tiny.models, *CONVERTER)
    assert (result.code, "need torch" in result.stderr, (tiny.llama / "model.gguf").exists()) == (
        2,
        True,
        True,
    )


def test_a_recipe_has_one_origin(tiny):
    tiny.config["tiny_models"] = {"recipes": {"mine": {"config": {}}}}
    tiny.save()
    assert "takes one of `model_type`" in json.dumps(tiny.run("models", "make", "out").errors)


def test_shrinking_keeps_what_makes_a_family_differ():
    real = {
        "model_type": "x",
        "vocab_size": 262144,
        "eos_token_id": [1, 106],
        "quantization_config": {"bits": 4},
    }
    real |= {
        "hidden_size": 2560,
        "num_hidden_layers": 36,
        "num_attention_heads": 32,
        "num_key_value_heads": 8,
    }
    real |= {"layer_types": ["sliding", "sliding", "full"] * 12, "sliding_window": 1024, "num_experts": 128}
    kept = {"head_dim": 128, "tie_word_embeddings": True, "attn_logit_softcapping": 50.0, "n_inner": None}
    rope = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 32768}
    assert shrink(real | kept | {"rope_scaling": rope}) == kept | {
        "hidden_size": 64,
        "num_hidden_layers": 3,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "layer_types": ["sliding", "sliding", "full"],
        "sliding_window": 16,
        "num_experts": 8,
        "rope_scaling": rope | {"original_max_position_embeddings": 32},
    }


@pytest.mark.parametrize(("groups", "left"), [(32, 4), (1, 1)])
def test_shrinking_keeps_plain_and_multi_query_heads(groups, left):
    assert shrink({"num_attention_heads": 32, "num_key_value_heads": groups})["num_key_value_heads"] == left


def test_shrinking_defaults_leaves_to_transformers_what_it_derives():
    values = {"hidden_size": 4096, "num_attention_heads": 32, "head_dim": 128, "num_hidden_layers": 8}
    values |= {"layer_types": ["linear", "linear", "linear", "full"] * 2, "mamba_d_state": 256}
    values |= {"num_experts_per_tok": None, "logit_scale": 0.0625, "max_position_embeddings": 131072}
    rope = {"rope_type": "yarn", "factor": 16.0, "original_max_position_embeddings": 8192}
    derived = ["layer_types", "num_experts_per_tok", "rope_parameters"]
    assert shrink_defaults(values | {"rope_parameters": rope}, derived) == {
        "hidden_size": 64,
        "num_attention_heads": 4,
        "head_dim": 16,
        "num_hidden_layers": 4,
        "mamba_d_state": 16,
        "num_experts_per_tok": 2,
        "logit_scale": 0.8,
        "max_position_embeddings": 512,
        "rope_parameters": rope | {"original_max_position_embeddings": 32},
    }
