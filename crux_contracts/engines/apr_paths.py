"""The path by which apr will load a model."""

import re
import shutil
from pathlib import Path

from crux_contracts.digest import digest_data
from crux_contracts.documents.model_layout import shard_index, shards_in, whole_model
from crux_contracts.engines.protocol import Unavailable


def loadable(model: Path, workspace: Path, *, generates: bool) -> Path:
    """apr refuses a path with two dots in a row anywhere.

    To generate it needs a sharded checkpoint's index, which verbs such as `inspect` do not take.
    """
    index = shard_index(model) if generates else None
    entry = (index if index and len(shards_in(index)) > 1 else model).absolute()
    if ".." not in str(entry):
        return entry
    folder = workspace.resolve() / f"model-{digest_data(str(entry))[:12]}"
    try:
        shutil.rmtree(folder, ignore_errors=True)
        for file in whole_model(entry):
            name = str(file.relative_to(entry.parent))
            # Both names, as an index lists its shards by their own.
            for link in {folder / name, folder / _single_dots(name)}:
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(file)
    except OSError as error:
        raise Unavailable(f"cannot give {model.name} a path that apr accepts: {error.strerror}") from error
    return folder / _single_dots(entry.name)


def _single_dots(name: str) -> str:
    return re.sub(r"\.(?=\.)", "_", name)
