"""Parity records and thresholds to damage. The figures are test doubles."""

import json

from crux_contracts.digest import digest_file


def raw_record(cosine=0.999, *, rows=64, kl=0.001, model="./tiny-instruct-q8_0.gguf"):
    """`cosine` is that of position 3; the others are higher."""
    metrics = [
        {"position": at, "token_id": at, "cosine_similarity": cosine if at == 3 else 1.0, "kl_divergence": kl}
        for at in range(rows)
    ]
    return {"model": model, "tokens": rows, "parity": True, "metrics": metrics}


def own_record(cosine=0.999, *, host="lab", reference="hf", sha256="a" * 64):
    positions = [
        {"position": at, "token_id": at, "cosine": cosine if at == 3 else 1.0, "kl": 0.0, "same_top1": True}
        for at in range(64)
    ]
    return {
        "schema": "crux-parity-record/v1",
        "model": {"file": "tiny-instruct-q8_0.gguf", "sha256": sha256},
        "host": host,
        "subject": {"engine": "llama.cpp", "version": "1"},
        "reference": {"engine": reference, "version": "1"},
        "tokens": 64,
        "positions": positions,
    }


def thresholds(**blocks):
    default = {"min_cosine": 0.98, "basis": "a test"}
    return {"schema": "apr-parity-thresholds/v1", "min_positions": 64, "default": default, **blocks}


def put(path, data):
    """As JSON, which is YAML too."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(data if isinstance(data, str) else json.dumps(data, indent=1))
    return path


def sentinel(path, expect):
    return {"file": path.name, "sha256": digest_file(path), "expect": expect}
