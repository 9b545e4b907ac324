"""Copies of a real GGUF, each altered in one way, and a checkpoint that holds no real model."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import gguf


def with_zeroed_tensor(model, folder, name):
    copy = shutil.copyfile(model, folder / f"zeroed-{model.name}")
    reader = gguf.GGUFReader(copy, "r+")
    (tensor,) = [tensor for tensor in reader.tensors if tensor.name == name]
    tensor.data[...] = 0
    reader.data.flush()
    return copy


def with_wrong_pretokenizer(model, folder):
    """`don't` and runs of digits are then split as another family of models splits them."""
    return _patched(model, folder / f"pre-{model.name}", _string("smollm"), _string("falcon"))


def with_forgetful_template(model, folder):
    """The template keeps only the last message."""
    loop = b"{% for message in messages %}{% if loop.first and messages[0]['role'] != 'system' %}"
    last_only = b"{% for message in messages[-1:] %}{% if loop.first".ljust(len(loop) - 2) + b"%}"
    return _patched(model, folder / f"forgetful-{model.name}", loop, last_only)


def with_unk_token(model, folder):
    """Two spare tokens are respelt. `apr serve` loads this vocabulary only if a token is spelt `<unk>`."""
    spare = _string("<repo_name>") + _string("<reponame>")
    return _patched(
        model, folder / f"unk-{model.name}", spare, _string("<unk>") + _string("<reponame______>")
    )


def that_always_thinks(thinker, folder):
    """The template loses its switch and opens the think block itself, as those of R1 and QwQ do."""
    switch = b"enable_thinking is defined and not enable_thinking"
    closed = b" %}\n        {{- '<think>\\n\\n</think>\\n\\n'"
    opened = b"true".ljust(len(switch)) + b" %}\n        {{- '<think>\\n'".ljust(len(closed))
    return _patched(thinker, folder / f"always-{thinker.name}", switch + closed, opened)


def split(model, folder):
    tool = Path(os.environ["CRUX_LLAMA_CPP_BIN"], "llama-gguf-split")
    subprocess.run(
        [tool, "--split-max-tensors", "10", model, folder / "split"], check=True, capture_output=True
    )
    return sorted(folder.glob("split-*.gguf"))


def write_checkpoint(folder, shards=1, name="model-{:05}-of-{:05}.safetensors"):
    """Well-formed safetensors, with an empty configuration and tokenizer. Returns the shards."""
    folder.mkdir(parents=True, exist_ok=True)
    names = [name.format(n + 1, shards) for n in range(shards)] if shards > 1 else ["model.safetensors"]
    for n, file in enumerate(names):
        header = json.dumps({f"w{n}": {"dtype": "F32", "shape": [2], "data_offsets": [0, 8]}})
        (folder / file).write_bytes(_string(header) + bytes(8))
    if shards > 1:
        index = {"weight_map": {f"w{n}": file for n, file in enumerate(names)}}
        (folder / "model.safetensors.index.json").write_text(json.dumps(index))
    for file in ("config.json", "tokenizer.json"):
        (folder / file).write_text("{}")
    return [folder / file for file in names]


def _string(text):
    return len(text).to_bytes(8, "little") + text.encode()


def _patched(model, copy, old, new):
    content = model.read_bytes()
    assert len(old) == len(new) and old in content
    copy.write_bytes(content.replace(old, new, 1))
    return copy
