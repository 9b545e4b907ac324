"""Write a SmolLM2 or Qwen3 checkpoint as an F16 GGUF."""

import json
import struct
from pathlib import Path

import gguf
import numpy as np

_PRETOKENIZERS = {"llama": "smollm", "qwen3": "qwen2"}


def convert(checkpoint: Path, target: Path, name: str) -> None:
    config = _json(checkpoint / "config.json")
    arch = config["model_type"]
    writer = gguf.GGUFWriter(target, arch)
    writer.add_name(name)
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_F16)
    _describe_network(writer, config)
    _describe_tokenizer(writer, checkpoint, config)
    names = gguf.TensorNameMap(gguf.MODEL_ARCH[arch.upper()], config["num_hidden_layers"])
    rotated = {"attn_q": config["num_attention_heads"], "attn_k": config["num_key_value_heads"]}
    for source_name, weights in _tensors(checkpoint / "model.safetensors"):
        tensor_name = names.get_name(source_name, try_suffixes=[".weight"])
        if arch == "llama" and (heads := rotated.get(tensor_name.split(".")[-2])):
            weights = weights[_interleaved_rows(len(weights), heads)]
        writer.add_tensor(tensor_name, weights if weights.ndim == 1 else weights.astype(np.float16))
    save(writer)


def save(writer: gguf.GGUFWriter) -> None:
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _describe_network(writer, config):
    for add, key in (
        (writer.add_vocab_size, "vocab_size"),
        (writer.add_context_length, "max_position_embeddings"),
        (writer.add_embedding_length, "hidden_size"),
        (writer.add_block_count, "num_hidden_layers"),
        (writer.add_feed_forward_length, "intermediate_size"),
        (writer.add_head_count, "num_attention_heads"),
        (writer.add_head_count_kv, "num_key_value_heads"),
        (writer.add_layer_norm_rms_eps, "rms_norm_eps"),
    ):
        add(config[key])
    writer.add_rope_freq_base(config.get("rope_parameters", config)["rope_theta"])
    if config["model_type"] == "qwen3":
        writer.add_key_length(config["head_dim"])
        writer.add_value_length(config["head_dim"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])


def _describe_tokenizer(writer, checkpoint, config):
    tokenizer = _json(checkpoint / "tokenizer.json")
    tokens = [""] * config["vocab_size"]
    kinds = [gguf.TokenType.NORMAL] * len(tokens)
    for text, index in tokenizer["model"]["vocab"].items():
        tokens[index] = text
    for added in tokenizer["added_tokens"]:
        tokens[added["id"]] = added["content"]
        kinds[added["id"]] = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(_PRETOKENIZERS[config["model_type"]])
    writer.add_token_list(tokens)
    writer.add_token_types(kinds)
    merges = tokenizer["model"]["merges"]
    writer.add_token_merges([merge if isinstance(merge, str) else " ".join(merge) for merge in merges])
    writer.add_add_bos_token(False)
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_chat_template(_json(checkpoint / "tokenizer_config.json")["chat_template"])


def _tensors(path):
    """Each tensor as float32, by name. NumPy has no bfloat16, so the safetensors library cannot do this."""
    with path.open("rb") as stream:
        (header_bytes,) = struct.unpack("<Q", stream.read(8))
        header = json.loads(stream.read(header_bytes))
        for name in sorted(header.keys() - {"__metadata__"}):
            entry = header[name]
            if entry["dtype"] != "BF16":
                raise ValueError(f"{name} is {entry['dtype']}; only BF16 checkpoints are converted")
            start, end = entry["data_offsets"]
            stream.seek(8 + header_bytes + start)
            packed = np.frombuffer(stream.read(end - start), np.uint8)
            yield name, gguf.dequantize(packed, gguf.GGMLQuantizationType.BF16).reshape(entry["shape"])


def _interleaved_rows(rows, heads):
    """Transformers rotates row i of a head with row i + half. GGML rotates neighbouring rows."""
    size = rows // heads
    half = size // 2
    return [head * size + i + offset for head in range(heads) for i in range(half) for offset in (0, half)]


def _json(path):
    return json.loads(path.read_bytes())
