"""A model's tensors, as the `gguf` package reads them."""

import json
import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

from crux_contracts.plugin import model_layout

if TYPE_CHECKING:
    from gguf import GGUFReader, ReaderTensor
    from numpy.typing import NDArray

_ROWS_COMPARED = 64


def gguf_parts(model: Path) -> list["GGUFReader"]:
    from gguf import GGUFReader

    return [GGUFReader(part) for part in model_layout.whole_model(model)]


def gguf_tensors(model: Path) -> dict[str, "ReaderTensor"]:
    return {tensor.name: tensor for part in gguf_parts(model) for tensor in part.tensors}


def values_of(tensor: "ReaderTensor", most_rows: int | None = None) -> "NDArray[Any]":
    """With `most_rows`, of rows that are spread from the first to the last."""
    import numpy as np
    from gguf import GGMLQuantizationType, dequantize

    rows = tensor.data.reshape(-1, tensor.data.shape[-1])
    if most_rows:
        rows = rows[np.linspace(0, len(rows) - 1, min(most_rows, len(rows))).astype(int)]
    is_packed = rows.dtype == np.uint8 and tensor.tensor_type != GGMLQuantizationType.I8
    return dequantize(rows, tensor.tensor_type) if is_packed else rows.astype(np.float32)


def relative_error(written: "ReaderTensor", source: "ReaderTensor") -> float:
    """The size of the difference over that of the source. A tensor of zeros has 1."""
    import numpy as np

    ours, theirs = (values_of(one, _ROWS_COMPARED).astype(float) for one in (written, source))
    error = float(np.linalg.norm(ours - theirs) / (np.linalg.norm(theirs) or 1))
    return round(error, 4) if math.isfinite(error) else 1e9


def checkpoint_weights(model: Path) -> int:
    """How many values a safetensors checkpoint holds."""
    count = 0
    for file in (one for one in model_layout.whole_model(model) if one.suffix.lower() == ".safetensors"):
        with file.open("rb") as stream:
            header = json.loads(stream.read(int.from_bytes(stream.read(8), "little")))
        count += sum(math.prod(one["shape"]) for name, one in header.items() if name != "__metadata__")
    return count
