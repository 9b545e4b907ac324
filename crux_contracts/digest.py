"""SHA-256, the identity of models, binaries, sources and requests."""

import hashlib
import json
from pathlib import Path

_CANONICAL = json.JSONEncoder(sort_keys=True, separators=(",", ":"), allow_nan=False, check_circular=False)


def digest_bytes(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def digest_file(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def canonical_json(data: object) -> str:
    """The same text whatever the order of the keys and whatever the platform."""
    return _CANONICAL.encode(data)


def digest_data(data: object) -> str:
    return digest_bytes(canonical_json(data).encode())


def blob_id(content: bytes, algorithm: str = "sha1") -> str:
    """What git calls a file with this content."""
    return hashlib.new(algorithm, b"blob %d\0%s" % (len(content), content), usedforsecurity=False).hexdigest()
