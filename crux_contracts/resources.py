"""Where the shipped `schemas/` and `shapes/` are."""

from pathlib import Path
from typing import Literal

_PACKAGE = Path(__file__).parent


def shipped(folder: Literal["schemas", "shapes"]) -> Path:
    """A wheel holds the folder inside the package; an editable install finds it in the checkout."""
    packaged = _PACKAGE / folder
    return packaged if packaged.is_dir() else _PACKAGE.parent / folder
