"""Source weights in the Hugging Face cache, checked against the digests that the hub gave them."""

import functools
from collections.abc import Mapping
from pathlib import Path

from crux_contracts.digest import blob_id, digest_file
from crux_contracts.engines.protocol import SourceWeights, Unavailable

_LOADED = ("*.safetensors", "*.json", "*.jinja", "*.model", "merges.txt")


def cache_folder(environ: Mapping[str, str]) -> Path:
    cache = Path(environ.get("XDG_CACHE_HOME") or Path(environ.get("HOME") or Path.home(), ".cache"))
    home = Path(environ.get("HF_HOME") or cache / "huggingface")
    return Path(environ.get("HF_HUB_CACHE") or home / "hub").expanduser().absolute()


@functools.cache
def verified_snapshot(cache: Path, source: SourceWeights) -> Path:
    """The folder of exactly that revision. Nothing is downloaded."""
    snapshot = cache / f"models--{source.repo.replace('/', '--')}" / "snapshots" / source.revision
    if not (snapshot / "config.json").is_file() or not any(snapshot.glob("*.safetensors")):
        raise Unavailable(
            "its source weights are not in the Hugging Face cache; "
            f"run `hf download {source.repo} --revision {source.revision}`"
        )
    for file in sorted({file for pattern in _LOADED for file in snapshot.glob(pattern)}):
        if not _is_intact(file):
            raise Unavailable(
                f"{file.name} of {source.repo} is not what the hub sent; "
                f"run `hf download {source.repo} {file.name} --revision {source.revision} --force-download`"
            )
    return snapshot


def _is_intact(file: Path) -> bool:
    """The cache names each blob by its SHA-256, or by its git id if it is small."""
    if not file.is_symlink() or not file.is_file():
        return False
    name = file.readlink().name
    if len(name) == 64:
        return digest_file(file) == name
    return blob_id(file.read_bytes()) == name
