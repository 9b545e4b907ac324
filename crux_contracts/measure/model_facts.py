"""What a model file says about itself."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from enum import IntEnum
from pathlib import Path

from crux_contracts.documents.chat_template import read_template
from crux_contracts.documents.gguf_header import NotGguf, read_header
from crux_contracts.documents.model_layout import named_parts, shard_index, shards_in
from crux_contracts.documents.thinking import thinking_markers, thinking_modes
from crux_contracts.limits import MAX_FILE_BYTES

_KV_VALUE_BYTES = 2


def model_facts(parts: Sequence[Path]) -> dict[str, object]:
    """The fields of a `ModelFile` that come from the headers of a model's files."""
    index = shard_index(parts[0])
    promised = {*named_parts(parts[0]), *(shards_in(index) if index else ())}
    if absent := sorted(part.name for part in promised if not part.is_file()):
        return {"unreadable": f"it lacks {len(absent)} of its {len(promised)} parts, such as {absent[0]}"}
    try:
        match parts[0].suffix.lower():
            case ".gguf":
                return _gguf_facts(parts)
            case ".safetensors":
                return _safetensors_facts(parts)
            case _:
                return _thinking_facts(read_template(parts[0]))
    except NotGguf as error:
        return {"unreadable": str(error)}


def _gguf_facts(parts: Sequence[Path]) -> dict[str, object]:
    from gguf import GGMLQuantizationType, LlamaFileType

    headers = [read_header(part) for part in parts]
    metadata = headers[0].metadata
    # A part that has been renamed still says that it is one.
    if (count := _positive(metadata.get("split.count")) or len(parts)) > len(parts):
        return {"unreadable": f"it lacks {count - len(parts)} of its {count} parts"}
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
    } | _thinking_facts(template)


def _thinking_facts(template: str | None) -> dict[str, object]:
    if template is None:
        return {}
    return {"thinking_markers": thinking_markers(template), "thinking_modes": thinking_modes(template)}


def _safetensors_facts(parts: Sequence[Path]) -> dict[str, object]:
    types: Counter[str] = Counter()
    for part in parts:
        with part.open("rb") as stream:
            size = int.from_bytes(stream.read(8), "little")
            try:
                tensors = json.loads(stream.read(size if size <= MAX_FILE_BYTES else 0))
                entries = [entry for name, entry in tensors.items() if name != "__metadata__"]
                types.update(str(entry["dtype"]) for entry in entries)
                end = max((int(entry.get("data_offsets", (0, 0))[1]) for entry in entries), default=0)
            except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError):
                return {"unreadable": "it does not start with a safetensors header"}
        if 8 + size + end > part.stat().st_size:
            return {"unreadable": "it ends before its tensors do"}
    quant = max(sorted(types), key=types.__getitem__, default=None)
    return {"quant": quant, "tensor_types": dict(types)} | _thinking_facts(read_template(parts[0]))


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
