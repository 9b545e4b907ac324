"""The tiny encoders that crux.yaml names."""

from pathlib import Path

from crux_contracts.encoder.files import write_encoder
from crux_contracts.encoder.model import CONTEXT, TinyEncoder
from crux_contracts.measure.model_files import LocalModel
from crux_contracts.model.config import Config
from crux_contracts.model.inventory import ModelFile


def tiny_encoders(config: Config, folder: Path) -> list[LocalModel]:
    """Each is written below `folder`."""
    found = []
    for task in dict.fromkeys(one.encoder for one in config.models.values() if one.encoder):
        model = TinyEncoder(task)
        entry = ModelFile(file=model.name, sha256=model.digest, bytes=0, context_length=CONTEXT, encoder=task)
        found.append(LocalModel(entry, [write_encoder(model, folder / model.title)], {}))
    return found
