"""What a quantizer did to each tensor, as the `gguf` package reads it."""

from pathlib import Path
from typing import Any

import numpy as np
from gguf import GGUFReader, dequantize

from crux_contracts.models.tools import NotMade


def write_changed_rows(full: Path, quantized: Path, rows: Path) -> None:
    """Writes the rows of each tensor whose type changed, as a pair: before, and after."""
    before = {tensor.name: tensor for tensor in GGUFReader(full).tensors}
    changed: dict[str, Any] = {}
    for tensor in GGUFReader(quantized).tensors:
        source = before.get(tensor.name)
        if source is None or source.n_elements != tensor.n_elements:
            raise NotMade(f"the quantizer changed the name or the size of {tensor.name}")
        if tensor.tensor_type != source.tensor_type:
            pair = (source.data, dequantize(tensor.data, tensor.tensor_type))
            changed[tensor.name] = np.stack([one.reshape(-1, source.data.shape[-1]) for one in pair])
    np.savez(rows, **changed)
