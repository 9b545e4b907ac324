"""The projector that a server is given beside its model, for a cell that sends images."""

from collections.abc import Sequence
from pathlib import Path

from crux_contracts.documents.model_layout import projector_beside
from crux_contracts.engines.job import Job
from crux_contracts.model.placeholders import takes_a_projector, with_projector
from crux_contracts.system.atomic import write_atomic


def with_its_projector(words: Sequence[str], job: Job) -> list[str]:
    file = projector_for(job) if takes_a_projector(words) else None
    return with_projector(words, str(file) if file else None)


def projector_for(job: Job) -> Path | None:
    """Other cells get none, since a server may turn off parts of its cache for a model that has one."""
    if not job.request.with_projector or job.bench.model is None:
        return None
    file = projector_beside(job.model)
    if job.bench.echo and not file.exists():
        from crux_contracts.echo.projector import write_projector

        write_projector(draft := job.bench.scratch / file.name)
        write_atomic(file, draft.read_bytes())
    return file if file.is_file() else None
