"""A model's own chat template, from wherever its format keeps it."""

import json
import struct
from pathlib import Path
from typing import Any

from crux_contracts.documents.gguf_header import TOKENS, read_header
from crux_contracts.documents.model_layout import side_json
from crux_contracts.limits import MAX_FILE_BYTES

_KEY = "tokenizer.chat_template"
# The magic, and the offset and size of the JSON metadata.
_APR_HEADER = struct.Struct("<4s8xQI")


def read_template(model: Path) -> str | None:
    """Raises `NotGguf` and `OSError`."""
    match model.suffix.lower():
        case ".safetensors" | ".json":
            found = _beside(model)
        case ".apr":
            metadata = apr_metadata(model)
            found = metadata.get(_KEY) or metadata.get("chat_template")
        case _:
            found = read_header(model).metadata.get(_KEY)
    return found if isinstance(found, str) and found else None


def read_named_templates(model: Path) -> dict[str, str]:
    """A checkpoint's further templates, such as `tool_use`."""
    listed = side_json(model, "tokenizer_config.json").get("chat_template")
    named = {one["name"]: one["template"] for one in listed} if isinstance(listed, list) else {}
    for file in model.parent.glob("additional_chat_templates/*.jinja"):
        named[file.stem] = file.read_bytes().decode(errors="replace")
    return {name: template for name, template in sorted(named.items()) if name != "default"}


def read_end_token(model: Path) -> str | None:
    """Empty if the model names none, and None if it names one that it does not spell."""
    match model.suffix.lower():
        case ".safetensors" | ".json":
            token = side_json(model, "tokenizer_config.json").get("eos_token") or ""
            token = token.get("content") if isinstance(token, dict) else token
            return token if isinstance(token, str) else None
        case ".apr":
            metadata = apr_metadata(model)
            tokens, index = metadata.get("tokenizer.vocabulary"), metadata.get("tokenizer.eos_token_id")
        case _:
            metadata = read_header(model, whole=[TOKENS]).metadata
            tokens, index = metadata.get(TOKENS), metadata.get("tokenizer.ggml.eos_token_id")
    if not isinstance(index, int):
        return ""
    return str(tokens[index]) if isinstance(tokens, list) and 0 <= index < len(tokens) else None


def _beside(model: Path) -> object:
    if (file := model.with_name("chat_template.jinja")).is_file():
        return file.read_bytes().decode(errors="replace")
    found = side_json(model, "tokenizer_config.json").get("chat_template")
    if isinstance(found, list):
        named = (one for one in found if isinstance(one, dict) and one.get("name") == "default")
        found = next(named, {}).get("template")
    return found or side_json(model, "chat_template.json").get("chat_template")


def apr_metadata(model: Path) -> dict[str, Any]:
    """Empty for a layout other than version 2's."""
    with model.open("rb") as stream:
        try:
            magic, offset, size = _APR_HEADER.unpack(stream.read(_APR_HEADER.size))
            if magic != b"APR\0" or size > MAX_FILE_BYTES or offset > model.stat().st_size:
                return {}
            stream.seek(offset)
            metadata = json.loads(stream.read(size))
        except (struct.error, ValueError, RecursionError):
            return {}
    return metadata if isinstance(metadata, dict) else {}
