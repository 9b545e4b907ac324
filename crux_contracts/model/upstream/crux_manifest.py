"""One line of upstream's CRUX manifest: one run of one engine. Its output lies in the files that it names."""

from typing import Literal

from crux_contracts.aprender.crux.formats import Key
from crux_contracts.model.base import Filled, Tolerant
from crux_contracts.model.request import Lane


class ManifestLine(Tolerant):
    """Any row. What else it must hold depends on its kind."""

    kind: Filled


class ManifestRow(Key):
    """A published row may have had its files dropped, which leaves their paths null."""

    kind: Literal["gen", "tok", "tmpl", "greedy"]
    engine: Filled
    refused: str | None = None
    backend: Lane | None = None
    rc: int | None = None
    stdout: str | None = None
    stderr: str | None = None
    ids: str | None = None
    rendered: str | None = None
    tokens: str | None = None
    prompt_source: str | None = None


class GenerationRow(ManifestRow):
    verb: Filled
    thinking: Filled
    backend: Lane
