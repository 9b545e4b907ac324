"""Copy a SmolLM2 GGUF under labels that apr 0.72.3 accepts. The weights and every token's id stay the same.

apr knows no pre-tokenizer named `smollm`, and its server loads no vocabulary that lacks `<unk>`.
"""

from pathlib import Path

import gguf
from convert import save

_KEYS = gguf.Keys.Tokenizer
# A control token from SmolLM2's code corpus, which no conversation uses.
_SPARE = "<repo_name>"


def relabel(source: Path, target: Path) -> None:
    reader = gguf.GGUFReader(source)
    # The reader lists the header's counts as fields too.
    fields = {key: field for key, field in reader.fields.items() if not key.startswith("GGUF.")}
    values = {key: field.contents() for key, field in fields.items()}
    values[_KEYS.PRE] = "qwen2"
    values[_KEYS.LIST] = ["<unk>" if token == _SPARE else token for token in values[_KEYS.LIST]]
    writer = gguf.GGUFWriter(target, values.pop(gguf.Keys.General.ARCHITECTURE))
    for key, value in values.items():
        writer.add_key_value(key, value, *fields[key].types)
    for tensor in reader.tensors:
        writer.add_tensor(tensor.name, tensor.data, raw_dtype=tensor.tensor_type)
    save(writer)
