"""A file in `evidence/hosts/`: what `measure` found on a host."""

import re
from typing import Literal

from pydantic import Field

from crux_contracts.digest import digest_data
from crux_contracts.model.base import Closed, Count, Filled, Name, Positive, Sha256
from crux_contracts.model.config import Subject
from crux_contracts.model.encoder import EncoderTask
from crux_contracts.model.request import Thinking
from crux_contracts.model.tiny import TinyName

Origin = Literal["build", "source", "commit", "unknown"]
"""What ties a program to the source: `subject.build` made it, it is the source, or it names the commit."""

EDITED = re.compile(r"dirty|modified|[0-9a-f]{7}\.d[0-9]{8}", re.IGNORECASE)


class EchoFacts(Closed):
    """`template` is as crux.yaml names it, and `files` digests those of its files that are in the project.

    Its template `writes` these built-in cases, as in `parse/two-calls`. Checks that do not
    depend on the chat format run on the template with the lowest `rank`. If it `is_random`, it is that
    template's random model. If it `is_tokenizer`, it carries the template's tokenizer. `generated` says of
    each generated case whether the model can act it out.
    """

    template: Filled
    files: Sha256 | None = None
    writes: list[str] = []
    generated: dict[str, bool] = {}
    rank: int = 0
    is_random: bool = False
    is_tokenizer: bool = False


class ModelFile(Closed):
    """`quant` is the file's own label and `tensor_types` what it really holds.

    `sha256` digests the weights, and `side_files` the files that engines read with them, such as the
    configuration and the tokenizer. A GGUF has none.
    `unreadable` says why the model is damaged or incomplete; it is listed all the same.
    A `served` model is known only by that name, which is all that its `sha256` digests.
    The side files of a `tiny` model include its reference logits and its damaged copy.
    An `echo` model is written when it is needed, and its `sha256` digests all that it is written from.
    So is a tiny `encoder`.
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
    echo: EchoFacts | None = None
    encoder: EncoderTask | None = None


class SubjectBuild(Closed):
    """The build that the host last measured. Receipts of any other are stale. `commit` is its own word.

    `source` and `files` are no longer written. `loads` digests the libraries and imports of the `binary`.
    `variables` are those passed to it, each with a digest of its value, and `serves` digests what a
    server at a URL says of its models. It `is_launcher` if it starts code that is not identified. Its
    `twins` are the comparators that have its code or its address. `doubt` says why its `origin` is unknown.
    Older inventories have neither.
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
    origin: Origin | None = None
    doubt: str | None = None

    @property
    def is_of_a_commit(self) -> bool:
        return self.commit is not None and not EDITED.search(self.version_line)

    @property
    def is_anonymous_server(self) -> bool:
        """A server at a URL that names no commit may be another build at any time."""
        return self.binary == digest_data(self.version_line) and not self.is_of_a_commit

    @property
    def is_named_by_its_line(self) -> bool:
        """By a commit or, for a server at a URL, by a version. One that states none only lists its models."""
        return self.is_of_a_commit or (
            self.is_anonymous_server and not self.version_line.startswith("serving ")
        )

    @property
    def is_identified(self) -> bool:
        return not (self.is_anonymous_server or (self.is_launcher and self.origin in ("unknown", "source")))

    @property
    def record_key(self) -> list[str | None]:
        """Under which the machine that measured it has a record of its files."""
        return [self.binary, self.loads]

    def hides_code(self, subject: Subject) -> bool:
        """An older inventory calls it a launcher even if `binary` names what it starts."""
        return self.is_launcher and (self.origin is not None or not subject.binary)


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
