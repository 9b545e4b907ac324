"""A file in `evidence/hosts/`: what `measure` found on a host."""

from typing import Literal

from pydantic import Field

from crux_contracts.model.base import Closed, Count, Filled, Name, Positive, Sha256
from crux_contracts.model.request import Thinking
from crux_contracts.model.tiny import TinyName


class ModelFile(Closed):
    """`quant` is the file's own label and `tensor_types` what it really holds.

    `sha256` digests the weights, and `side_files` the files that engines read with them, such as the
    configuration and the tokenizer. A GGUF has none.
    `unreadable` says why the model is damaged or incomplete; it is listed all the same.
    A `served` model is known only by that name, which is all that its `sha256` digests.
    No selector takes a `tiny` model, whose side files include its reference logits and its damaged copy.
    """

    file: Filled
    sha256: Sha256
    side_files: Sha256 | None = None
    bytes: Count
    arch: str | None = None
    quant: str | None = None
    tensor_types: dict[str, Count] = {}
    context_length: Positive | None = None
    kv_bytes_per_token: Count | None = None
    thinking_markers: list[str] = []
    thinking_modes: list[Thinking] = []
    unreadable: str | None = None
    served: str | None = None
    tiny: TinyName | None = None


class SubjectBuild(Closed):
    """The build that the host last measured. Receipts of any other are stale. `commit` is its own word.

    `source` is no longer written, since each receipt has it. `loads` digests the libraries and imports of the
    `binary`. `variables` are those passed to it, each with a digest of its value, and `serves` digests what a
    server at a URL says of its models. `files` are those of the build that lie in the project and are no
    source. It `is_launcher` if it starts code that is not identified. Its `twins` are the comparators that
    have its files or its address.
    """

    version_line: str
    binary: Sha256
    commit: str | None = None
    source: Sha256 | None = None
    surface: Sha256 | None = None
    loads: Sha256 | None = None
    variables: dict[str, str] = {}
    serves: Sha256 | None = None
    files: dict[str, Sha256] = {}
    is_launcher: bool = False
    twins: list[Name] = []


class Hardware(Closed):
    isa: str
    gpu: str | None = None
    gpu_memory_bytes: Positive | None = None


class Inventory(Closed):
    """`first_side_files` is for receipts that name no side files. By the digest of a model's weights, it
    keeps those that the host first recorded, once they have changed or gone.
    `engines` has the build of each comparator, as it was last seen.

    `replaces` names the earlier files of this host that no longer count.
    """

    format: Literal["crux-host-inventory/v1"] = Field(alias="schema")
    host: Name
    hardware: Hardware
    subject: SubjectBuild
    models: list[ModelFile]
    engines: dict[Name, Sha256] = {}
    first_side_files: dict[Sha256, list[Sha256]] = {}
    replaces: list[str] = []

    def agrees_with(self, other: "Inventory") -> bool:
        first, second = (one.but(replaces=[], subject=one.subject.but(source=None)) for one in (self, other))
        return first.model_dump() == second.model_dump()

    def side_files_at_first(self, model: str) -> list[str]:
        held = {file.side_files for file in self.models if file.sha256 == model and file.side_files}
        return self.first_side_files.get(model) or sorted(held)
