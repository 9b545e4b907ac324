"""What `check` says where a command leaves most of `images` untested."""

from collections.abc import Container

from crux_contracts.model.placeholders import MODEL
from crux_contracts.setup.targets import PROJECTOR_HINT, Target


def unseen_images(checks: Container[str], target: Target) -> list[str]:
    lacks_it = any(MODEL in word for word in target.command) and not target.takes_a_projector
    note = f"`images` tested only that a text model refuses one. {PROJECTOR_HINT}"
    return [note] if "images" in checks and lacks_it else []
