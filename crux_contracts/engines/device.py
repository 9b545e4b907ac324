"""Where work ran, from what the engine said and what the driver saw."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from crux_contracts.documents.json_values import as_text
from crux_contracts.documents.model_layout import is_weights
from crux_contracts.model.observation import Device
from crux_contracts.model.request import Lane
from crux_contracts.system.gpu import CAN_HIDE, Listed

_GPU_NAME = re.compile(r"gpu|cuda|rocm|hip|metal|mps|vulkan|wgpu|xpu", re.IGNORECASE)


class Placement(NamedTuple):
    """The lane that was asked for, and whether the child is started with no GPU in sight."""

    lane: Lane
    hides_gpus: bool


NO_GPU = Placement("cpu", hides_gpus=True)


def reported_device(said: object, asked: Lane, *, fell_back: bool = False) -> Device | None:
    """From a name such as `cpu` or `cuda:0 NVIDIA L4`. A name that is neither kind proves nothing."""
    name = as_text(said)
    if name is None:
        return None
    if name.lower().startswith("cpu"):
        return Device(lane="cpu", known_by="report", detail=name, fell_back=fell_back or asked == "gpu")
    if _GPU_NAME.match(name):
        return Device(lane="gpu", known_by="report", detail=name, fell_back=fell_back)
    return None


def settle_device(
    placement: Placement, said: Device | None, listed: Listed | None, model_bytes: int | None = None
) -> Device | None:
    """Evidence of having left the lane outweighs evidence of having kept it."""
    if said and said.lane != placement.lane:
        return said
    if listed is None:
        is_hidden = said is None and placement.hides_gpus and CAN_HIDE
        return Device(lane="cpu", known_by="hidden") if is_hidden else said
    if said and said.lane == "gpu" and said.known_by != "driver":
        device = said.but(confirmed=True)
    else:
        amount = "" if listed.held_bytes is None else f" with {listed.held_bytes >> 20} MiB"
        device = Device(lane="gpu", known_by="driver", detail=f"nvidia-smi lists the process{amount}")
    return device.but(held_bytes=listed.held_bytes, model_bytes=model_bytes)


def weights_bytes(files: Iterable[Path]) -> int | None:
    """A folder may hold the same weights in two formats, and only one is loaded."""
    by_format: Counter[str] = Counter()
    for file in filter(is_weights, files):
        by_format[file.suffix] += file.stat().st_size
    return max(by_format.values(), default=None)
