"""Writes a tiny encoder as a GGUF file, and as a checkpoint for transformers."""

import json
from pathlib import Path
from typing import Any

import gguf
from safetensors.numpy import save

from crux_contracts.encoder.model import (
    CONTEXT,
    EPSILON,
    HEADS,
    IDS,
    LAYERS,
    SPECIAL,
    TOKENS,
    WIDTH,
    TinyEncoder,
    weights,
)

_HEAD = {"pooler.dense": "cls", "classifier": "cls.output"}
"""The layers that only a reranker uses, with their names in a GGUF."""


def write_encoder(model: TinyEncoder, folder: Path) -> Path:
    """Returns the GGUF file. The folder itself is the checkpoint."""
    folder.mkdir(parents=True, exist_ok=True)
    _write_gguf(model, file := folder / f"{model.title}.gguf")
    if model.task == "embed":
        tensors = {name: one for name, one in weights().items() if not name.startswith("classifier")}
    else:
        tensors = {("" if "classifier" in name else "bert.") + name: one for name, one in weights().items()}
    (folder / "model.safetensors").write_bytes(save(tensors, {"format": "pt"}))
    for name, content in _side_files(model).items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(json.dumps(content))
    return file


def _write_gguf(model: TinyEncoder, path: Path) -> None:
    writer, kinds = gguf.GGUFWriter(path, "bert"), gguf.TokenType
    writer.add_name(model.name)
    writer.add_file_type(gguf.LlamaFileType.ALL_F32)
    writer.add_context_length(CONTEXT)
    writer.add_embedding_length(WIDTH)
    writer.add_feed_forward_length(2 * WIDTH)
    writer.add_block_count(LAYERS)
    writer.add_head_count(HEADS)
    writer.add_layer_norm_eps(EPSILON)
    writer.add_causal_attention(False)
    writer.add_pooling_type(gguf.PoolingType.MEAN if model.task == "embed" else gguf.PoolingType.RANK)
    writer.add_tokenizer_model("bert")
    writer.add_token_type_count(2)
    writer.add_token_list(list(map(_spelt, TOKENS)))
    writer.add_token_types([kinds.CONTROL if one in SPECIAL.values() else kinds.NORMAL for one in TOKENS])
    for name, token in (SPECIAL | {"bos": SPECIAL["cls"], "eos": SPECIAL["sep"]}).items():
        key = {"pad": "padding", "unk": "unknown", "sep": "seperator"}.get(name, name)  # as GGUF spells it
        writer.add_uint32(f"tokenizer.ggml.{key}_token_id", IDS[token])
    writer.add_add_bos_token(True)
    writer.add_add_eos_token(True)
    writer.add_bool("tokenizer.ggml.add_sep_token", False)  # or two come between a query and its document
    names = gguf.TensorNameMap(gguf.MODEL_ARCH.BERT, LAYERS)
    for name, tensor in weights().items():
        layer, _, part = name.rpartition(".")
        if layer not in _HEAD or model.task == "rerank":
            writer.add_tensor(f"{_HEAD.get(layer) or names.get_name(layer)}.{part}", tensor)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _spelt(token: str) -> str:
    """A GGUF marks the start of a word, where WordPiece marks the rest."""
    if token in SPECIAL.values():
        return token
    return token[2:] if token.startswith("##") else f"\u2581{token}"


def _side_files(model: TinyEncoder) -> dict[str, Any]:
    config = {
        "model_type": "bert",
        "hidden_size": WIDTH,
        "intermediate_size": 2 * WIDTH,
        "num_hidden_layers": LAYERS,
        "num_attention_heads": HEADS,
        "hidden_act": "gelu",
        "layer_norm_eps": EPSILON,
        "max_position_embeddings": CONTEXT,
        "type_vocab_size": 2,
        "vocab_size": len(TOKENS),
        "pad_token_id": IDS[SPECIAL["pad"]],
        "torch_dtype": "float32",
    }
    files = {
        "tokenizer.json": _tokenizer(),
        "tokenizer_config.json": {
            "tokenizer_class": "BertTokenizer",
            "do_lower_case": True,
            "model_max_length": CONTEXT,
            **{f"{name}_token": token for name, token in SPECIAL.items()},
        },
    }
    if model.task == "rerank":
        labels = {"id2label": {"0": "LABEL_0"}, "label2id": {"LABEL_0": 0}}
        return files | {"config.json": config | labels | {"architectures": ["BertForSequenceClassification"]}}
    modules = {"": "Transformer", "1_Pooling": "Pooling", "2_Normalize": "Normalize"}
    return files | {
        "config.json": config | {"architectures": ["BertModel"]},
        "modules.json": [
            {"idx": at, "name": str(at), "path": path, "type": f"sentence_transformers.models.{kind}"}
            for at, (path, kind) in enumerate(modules.items())
        ],
        "1_Pooling/config.json": {
            "word_embedding_dimension": WIDTH,
            "pooling_mode_mean_tokens": True,
            "pooling_mode_cls_token": False,
        },
    }


def _tokenizer() -> dict[str, Any]:
    as_written = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    steps = dict.fromkeys(("clean_text", "handle_chinese_chars", "lowercase"), True)
    ends = {name: [SPECIAL[name], IDS[SPECIAL[name]]] for name in ("cls", "sep")}
    return {
        "version": "1.0",
        "added_tokens": [
            {"id": IDS[one], "content": one, "special": True, **as_written} for one in SPECIAL.values()
        ],
        "normalizer": {"type": "BertNormalizer", "strip_accents": None, **steps},
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": {"type": "BertProcessing", **ends},
        "decoder": {"type": "WordPiece", "prefix": "##", "cleanup": True},
        "model": {
            "type": "WordPiece",
            "unk_token": SPECIAL["unk"],
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
            "vocab": IDS,
        },
    }
