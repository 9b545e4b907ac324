"""Which files make up a model: the parts of its weights, and the side files that engines read with them."""

import json
import os
import re
from pathlib import Path
from typing import Any

MODEL_SUFFIXES = (".gguf", ".safetensors", ".apr")
PART = re.compile(r"-\d{5}-of-(\d{5})(\.\w+)$")
PROJECTOR = "mmproj-"
TINY_NOTE, TINY_REFERENCE, TINY_CONTROL = "tiny.json", "reference.npy", "control"
"""What `models make` puts beside a tiny model. The last is a folder, which holds the damaged copy."""
TINY_LOCK, TINY_DRAFT = ".lock", ".making-"
"""The lock of `models make`, and the prefix of a folder in which it is at work or was killed."""

_WEIGHTS = (
    *MODEL_SUFFIXES,
    ".bin",
    ".pt",
    ".pth",
    ".ckpt",
    ".onnx",
    ".npz",
    ".npy",
    ".h5",
    ".engine",
    ".ggml",
)
_FOLDER_DEPTH = 3
"""A hub's cache has its files in `snapshots/REVISION/`."""
_INDEX = ".safetensors.index.json"
# By name, since the folder may also hold a README, results or other models.
_SIDE_FILE = re.compile(
    r"(\w+_)?config\.json|params\.json|(added_tokens|special_tokens_map|tekken)\.json"
    r"|tokenizer[\w.-]*\.(json|model(\.\w+)?)|vocab\.(json|txt|bpe)|merges\.txt|[\w.-]+\.tiktoken"
    r"|(spiece|sentencepiece[\w.]*)\.model|chat_template\.(jinja|json)"
    r"|(modeling|configuration|tokenization)_\w+\.py"
)


def json_object(path: Path) -> dict[str, Any]:
    """Empty if the file is absent or holds anything else."""
    try:
        data = json.loads(path.read_bytes()) if path.is_file() else None
    except (OSError, ValueError, RecursionError):
        return {}
    return data if isinstance(data, dict) else {}


def side_file(model: Path, name: str) -> Path:
    """apr prefers `STEM.config.json` to `config.json`, and likewise for the others."""
    own = model.with_name(f"{model.stem}.{name}")
    return own if own.is_file() else model.with_name(name)


def side_json(model: Path, name: str) -> dict[str, Any]:
    return json_object(side_file(model, name))


def named_parts(model: Path) -> list[Path]:
    """The parts that a name such as `NAME-00001-of-00003.gguf` promises, whether they exist or not."""
    if (found := PART.search(model.name)) is None:
        return [model]
    stem, count, suffix = model.name[: found.start()], found[1], found[2]
    # A few publishers count from 0.
    first = 0 if model.with_name(f"{stem}-00000-of-{count}{suffix}").exists() else 1
    numbers = range(first, first + int(count))
    return sorted({model, *(model.with_name(f"{stem}-{n:05}-of-{count}{suffix}") for n in numbers)})


def shard_index(model: Path) -> Path | None:
    """The index that lists this file among a checkpoint's shards."""
    if model.suffix.lower() != ".safetensors":
        return None
    return next((one for one in sorted(model.parent.glob(f"*{_INDEX}")) if model in shards_in(one)), None)


def shards_in(index: Path) -> list[Path]:
    places = json_object(index).get("weight_map")
    names = {name for name in places.values() if isinstance(name, str)} if isinstance(places, dict) else set()
    return [index.parent / name for name in sorted(names) if "/" not in name and "\0" not in name]


def side_files(model: Path) -> list[Path] | None:
    """None for a GGUF, which holds all of its model. Raises `OSError`."""
    if model.suffix.lower() == ".gguf":
        return None
    own = f"{model.stem}."
    found = {file for file in model.parent.iterdir() if _SIDE_FILE.fullmatch(file.name.removeprefix(own))}
    found.update(model.parent.glob("additional_chat_templates/*.jinja"))
    if index := shard_index(model):
        found.update([index, *shards_in(index)])
    return sorted(file for file in found.difference(named_parts(model)) if file.is_file())


def projector_beside(model: Path) -> Path:
    """Where a GGUF's projector for images is, if it has one. llama.cpp's converter names it so."""
    return model.with_name(f"{PROJECTOR}{model.name}")


def is_projector(file: Path) -> bool:
    """Whether it is that of a model beside it, and so no model itself."""
    name = file.name.removeprefix(PROJECTOR)
    return name != file.name and file.with_name(name).is_file()


def tiny_note(folder: Path) -> dict[str, Any]:
    """Empty unless the folder is a tiny model's. Anyone may have a file of that name."""
    note = json_object(folder / TINY_NOTE)
    return note if note.get("schema") == "crux-tiny-model/v1" else {}


def tiny_files(model: Path) -> list[Path]:
    """Those that are there, if it is a tiny model."""
    if not tiny_note(model.parent):
        return []
    beside = (model.with_name(TINY_NOTE), model.with_name(TINY_REFERENCE))
    return [file for file in (*beside, *sorted(model.parent.glob(f"{TINY_CONTROL}/*"))) if file.is_file()]


def whole_model(model: Path) -> list[Path]:
    """Every file of the model that is there. `model` is a file of weights, or a shard index."""
    first = next(iter(shards_in(model)), model) if model.name.endswith(_INDEX) else model
    parts = [part for part in named_parts(first) if part.is_file()]
    return list(dict.fromkeys([*parts, model, *(side_files(first) or [])]))


def is_weights(file: Path) -> bool:
    return file.suffix.lower() in _WEIGHTS


def weights_folder(folder: Path, *, is_named: bool) -> list[Path]:
    """All files but logs and hidden ones, if the folder holds weights or `is_named` as a model's."""
    files: list[Path] = []
    for place, folders, names in os.walk(folder, followlinks=True):
        is_deepest = len(Path(place).relative_to(folder).parts) + 1 >= _FOLDER_DEPTH
        folders[:] = [] if is_deepest else sorted(one for one in folders if not one.startswith((".", "__")))
        files += [Path(place, one) for one in sorted(names) if one[0] != "." and not one.endswith(".log")]
    return list(filter(Path.is_file, files)) if is_named or any(map(is_weights, files)) else []
