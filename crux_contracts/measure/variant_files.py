"""The files for `{draft}` and `{lora}` in a variant, made from the GGUF or the checkpoint that is served."""

import json
import re
import shutil
import struct
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from crux_contracts.documents.model_layout import named_parts
from crux_contracts.engines.protocol import Unavailable

_RANK, _SEED = 8, 26
_MLP_OUTPUT = re.compile(r".*?\.(\d+)\.(?:ffn_down(?:_exps)?|mlp\.down_proj)\.weight")
_ATTENTION_OUTPUT = re.compile(r".*?\.(\d+)\.(?:attn_output|self_attn\.o_proj)\.weight")


def write_draft(model: Path, folder: Path) -> Path:
    """A copy that lacks its last MLP, and so often picks another token. In every type, zero bytes are 0."""
    _, (file, start, size, _) = _last(_MLP_OUTPUT, model, "{draft}")
    folder.mkdir(parents=True, exist_ok=True)
    for other in [*model.iterdir()] if model.is_dir() else named_parts(model):
        if other != file and not (folder / other.name).is_symlink():
            (folder / other.name).symlink_to(other.resolve())
    with Path(shutil.copyfile(file, folder / file.name)).open("r+b") as copy:
        copy.seek(start)
        copy.write(bytes(size))
    return folder if model.is_dir() else folder / model.name


def write_lora(model: Path, folder: Path) -> Path:
    """It is strong enough to spoil every reply, so it shows unless its scale is 0."""
    name, (*_, (rows, columns)) = _last(_ATTENTION_OUTPUT, model, "{lora}")
    draw = np.random.RandomState(_SEED)
    first, second = (draw.standard_normal(shape).astype("<f4") for shape in ((_RANK, columns), (rows, _RANK)))
    folder.mkdir(parents=True, exist_ok=True)
    if model.is_dir():
        from safetensors.numpy import save_file

        stem = f"base_model.model.{name.removesuffix('.weight')}"
        weights = {f"{stem}.lora_A.weight": first, f"{stem}.lora_B.weight": second}
        save_file(weights, folder / "adapter_model.safetensors", {"format": "pt"})
        layer = int(_ATTENTION_OUTPUT.sub(r"\1", name))
        config = {"peft_type": "LORA", "task_type": "CAUSAL_LM", "r": _RANK, "lora_alpha": _RANK}
        config |= {"target_modules": ["o_proj"], "layers_to_transform": [layer]}
        (folder / "adapter_config.json").write_text(json.dumps(config))
        return folder
    import gguf

    from crux_contracts.documents.gguf_header import read_header

    writer = gguf.GGUFWriter(folder / "lora.gguf", str(read_header(model).metadata["general.architecture"]))
    writer.add_type(gguf.GGUFType.ADAPTER)
    writer.add_string(gguf.Keys.Adapter.TYPE, "lora")
    writer.add_float32(gguf.Keys.Adapter.LORA_ALPHA, _RANK)
    writer.add_tensor(f"{name}.lora_a", first)
    writer.add_tensor(f"{name}.lora_b", second)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return folder / "lora.gguf"


_Place = tuple[Path, int, int, tuple[int, ...]]
"""A tensor's file, its first byte, its size in bytes, and its shape."""


def _last(pattern: re.Pattern[str], model: Path, what: str) -> tuple[str, _Place]:
    places = dict(_in_a_checkpoint(model) if model.is_dir() else _in_a_gguf(model))
    layers = {name: int(found[1]) for name in places if (found := pattern.fullmatch(name))}
    if not layers:
        raise Unavailable(f"we cannot make {what} from the tensors of this model; name a file of your own")
    name = max(layers, key=layers.__getitem__)
    return name, places[name]


def _in_a_gguf(model: Path) -> Iterable[tuple[str, _Place]]:
    import gguf

    for file in named_parts(model):
        for one in gguf.GGUFReader(file).tensors:
            yield one.name, (file, one.data_offset, one.n_bytes, tuple(map(int, reversed(one.shape))))


def _in_a_checkpoint(folder: Path) -> Iterable[tuple[str, _Place]]:
    """The library does not say where a tensor lies."""
    for file in sorted(folder.glob("*.safetensors")):
        with file.open("rb") as stream:
            [length] = struct.unpack("<Q", stream.read(8))
            header = json.loads(stream.read(length))
        for name, one in header.items():
            if name != "__metadata__":
                start, end = one["data_offsets"]
                yield name, (file, 8 + length + start, end - start, tuple(one["shape"]))
