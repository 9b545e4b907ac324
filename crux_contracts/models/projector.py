"""The projector of a tiny model that sees, which the converter writes in a second run."""

from collections.abc import Sequence
from pathlib import Path

from crux_contracts.documents.model_layout import projector_beside
from crux_contracts.measure.model_facts import model_facts
from crux_contracts.models.tools import NotMade, Tools

_FLAG = "--mmproj"


def write_projector(converter: Sequence[str], checkpoint: Path, model: Path, tools: Tools) -> None:
    file = projector_beside(model)
    tools.write(f"converter, with {_FLAG},", [*converter, _FLAG], checkpoint, file, "F32")
    if model_facts([file]).get("arch") != "clip":
        raise NotMade(f"with {_FLAG} at the end of its command, the converter must write a projector")
