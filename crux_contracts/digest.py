"""SHA-256, the identity of models, binaries, sources and requests."""

import hashlib
import json
from pathlib import Path


def digest_bytes(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def digest_file(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def digest_data(data: object) -> str:
    """The digest of JSON data, whatever the order of its keys and whatever the platform."""
    return digest_bytes(json.dumps(data, sort_keys=True, separators=(",", ":"), allow_nan=False).encode())


def blob_id(content: bytes, algorithm: str = "sha1") -> str:
    """What git calls a file with this content."""
    return hashlib.new(algorithm, b"blob %d\0%s" % (len(content), content), usedforsecurity=False).hexdigest()
