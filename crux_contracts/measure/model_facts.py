"""What a model file says about itself."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from enum import IntEnum
from pathlib import Path

from crux_contracts.documents.gguf_header import NotGguf, read_header
from crux_contracts.limits import MAX_FILE_BYTES
from crux_contracts.model.request import Thinking

_THINKING_MARKERS = ("enable_thinking", "<think>", "</think>")
_KV_VALUE_BYTES = 2


def model_facts(parts: Sequence[Path]) -> dict[str, object]:
    """The fields of a `ModelFile` that come from the headers of a model's files."""
    try:
        match parts[0].suffix.lower():
            case ".gguf":
                return _gguf_facts(parts)
            case ".safetensors":
                return _safetensors_facts(parts)
            case _:
                return {}
    except NotGguf as error:
        return {"unreadable": str(error)}


def _gguf_facts(parts: Sequence[Path]) -> dict[str, object]:
    from gguf import GGMLQuantizationType, LlamaFileType

    headers = [read_header(part) for part in parts]
    metadata = headers[0].metadata
    arch, label = metadata.get("general.architecture"), metadata.get("general.file_type")
    own = {key.removeprefix(f"{arch}."): value for key, value in metadata.items()}
    types = sum((header.tensor_types for header in headers), Counter[int]())
    template = str(metadata.get("tokenizer.chat_template") or "")
    return {
        "arch": arch if isinstance(arch, str) else None,
        "quant": _name(LlamaFileType, label) if isinstance(label, int) else None,
        "tensor_types": dict(sorted((_name(GGMLQuantizationType, kind), n) for kind, n in types.items())),
        "context_length": _positive(own.get("context_length")),
        "kv_bytes_per_token": _kv_bytes_per_token(own),
        "thinking_markers": [marker for marker in _THINKING_MARKERS if marker in template],
        "thinking_modes": _thinking_modes(template),
    }


def _safetensors_facts(parts: Sequence[Path]) -> dict[str, object]:
    types: Counter[str] = Counter()
    for part in parts:
        with part.open("rb") as stream:
            size = int.from_bytes(stream.read(8), "little")
            try:
                tensors = json.loads(stream.read(size if size <= MAX_FILE_BYTES else 0))
                types.update(str(entry["dtype"]) for name, entry in tensors.items() if name != "__metadata__")
            except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
                return {"unreadable": "it does not start with a safetensors header"}
    return {"quant": max(sorted(types), key=types.__getitem__, default=None), "tensor_types": dict(types)}


def _name(names: type[IntEnum], number: int) -> str:
    try:
        return names(number).name.removeprefix("MOSTLY_").removeprefix("ALL_")
    except ValueError:
        return f"type-{number}"


def _positive(value: object) -> int | None:
    return value if type(value) is int and value > 0 else None


def _kv_bytes_per_token(own: Mapping[str, object]) -> int | None:
    """The size of a 16-bit cache of keys and values, over all layers."""
    layers, heads = _positive(own.get("block_count")), _positive(own.get("attention.head_count"))
    width = _positive(own.get("embedding_length"))
    head_width = width // heads if width and heads else None
    key = _positive(own.get("attention.key_length")) or head_width
    value = _positive(own.get("attention.value_length")) or head_width
    kv_heads = own.get("attention.head_count_kv", heads)
    if isinstance(kv_heads, list):
        total = sum(_positive(count) or 0 for count in kv_heads)
    else:
        total = (_positive(kv_heads) or 0) * (layers or 0)
    return total * (key + value) * _KV_VALUE_BYTES if total and key and value else None


def _thinking_modes(template: str) -> list[Thinking]:
    if "enable_thinking" in template:
        return ["on", "off"]
    # A template may name the tag only to strip it from earlier turns; one that opens it always thinks.
    _, found, opening = template.rpartition("add_generation_prompt")
    return ["on"] if found and "<think>" in opening and "</think>" not in opening else ["off"]
