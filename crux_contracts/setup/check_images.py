"""What `check` says where a command leaves most of `images` untested."""

from collections.abc import Container
from pathlib import Path

from crux_contracts.documents.model_layout import projector_beside
from crux_contracts.model.placeholders import MODEL
from crux_contracts.setup.targets import PROJECTOR_HINT, Target

_ONLY_THE_REFUSAL = "`images` tested only that a text model refuses one."


def unseen_images(checks: Container[str], target: Target, weights: Path | None) -> list[str]:
    if "images" not in checks or not target.takes_a_model:
        return []
    if target.takes_a_projector:
        if weights and weights.is_file() and not (file := projector_beside(weights)).is_file():
            return [f"{weights.name} got no projector, since there is no {file.name} beside it"]
        return []
    if any(MODEL in word for word in target.command):
        return [f"{_ONLY_THE_REFUSAL} {PROJECTOR_HINT}"]
    return [] if weights else [f"{_ONLY_THE_REFUSAL} Add a model that sees with --weights."]
