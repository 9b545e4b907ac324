"""Put the file under test into a daemon's store."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from crux_contracts.digest import digest_file
from crux_contracts.documents.model_layout import whole_model
from crux_contracts.echo.ollama_formats import ollama_format
from crux_contracts.engines.job import Job
from crux_contracts.engines.projector import projector_for
from crux_contracts.engines.protocol import Unavailable
from crux_contracts.engines.server import Running

IMPORTED = "crux"


def import_model(daemon: Running, job: Job, *, joining: bool) -> None:
    """ollama cannot load a split GGUF, so with `joining` it is given the parts as one file."""
    if job.model.suffix.lower() != ".gguf":
        raise Unavailable(f"ollama runs GGUF files, and {job.model.name} is not one")
    parts = whole_model(job.model)
    if len(parts) == 1:
        files = {
            "model.gguf": _upload(daemon, job, job.model, None if job.bench.is_ours else job.request.model)
        }
    elif joining:
        files = {"model.gguf": _upload(daemon, job, _joined(parts, job.bench.scratch / "joined.gguf"))}
    else:
        files = {part.name: _upload(daemon, job, part) for part in parts}
    if projector := projector_for(job):
        files["projector.gguf"] = _upload(daemon, job, projector)
    name = ollama_format(job.bench.echo.template.source) if job.bench.echo else None
    create(daemon, job, IMPORTED, {"files": files} | ({"renderer": name, "parser": name} if name else {}))


def create(daemon: Running, job: Job, name: str, recipe: dict[str, Any]) -> None:
    daemon.endpoint.call("/api/create", recipe | {"model": name, "stream": False}, job.remaining_s)


def _upload(daemon: Running, job: Job, file: Path, digest: str | None = None) -> str:
    """The daemon checks the upload against the digest."""
    blob = f"sha256:{digest or digest_file(file)}"
    with file.open("rb") as stream:
        daemon.endpoint.call(f"/api/blobs/{blob}", iter(partial(stream.read, 1 << 20), b""), job.remaining_s)
    return blob


def _joined(parts: Sequence[Path], target: Path) -> Path:
    from gguf import GGUFReader, GGUFWriter

    try:
        readers = [GGUFReader(part) for part in parts]
        fields = readers[0].fields
        writer = GGUFWriter(target, fields["general.architecture"].contents())
        for key, field in fields.items():
            is_ours = key.startswith(("GGUF.", "split.")) or key in (
                "general.architecture",
                "general.alignment",
            )
            if not is_ours and (value := field.contents()) != []:
                writer.add_key_value(key, value, *field.types[:2])
        for tensor in (tensor for reader in readers for tensor in reader.tensors):
            writer.add_tensor(tensor.name, tensor.data, raw_dtype=tensor.tensor_type)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()
    except (OSError, ValueError, LookupError) as error:
        raise Unavailable(f"the parts of {parts[0].name} cannot be joined for ollama: {error}") from error
    return target
