"""A document to a model, or to one located finding for each mistake in it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

from pydantic import BaseModel, ValidationError

from crux_contracts.documents.document import Document, Step
from crux_contracts.documents.reader import read_documents
from crux_contracts.findings import Finding, Location
from crux_contracts.system.headroom import require_headroom

M = TypeVar("M", bound=BaseModel)


@dataclass(slots=True, eq=False)
class Loaded(Generic[M]):
    value: M
    document: Document

    def at(self, *path: Step, key: bool = False) -> Location:
        """`path` holds the keys as the file spells them (`schema`, not `format`) and list indexes."""
        return self.document.locate(*path, key=key)


def parse(document: Document, model: type[M]) -> tuple[Loaded[M] | None, list[Finding]]:
    return parse_part(document, (), document.data, model)


def parse_part(
    document: Document, path: Sequence[Step], data: object, model: type[M]
) -> tuple[Loaded[M] | None, list[Finding]]:
    """`data` is what the document holds at `path`."""
    try:
        return Loaded(model.model_validate(data), document), []
    except ValidationError as error:
        from crux_contracts.model.mistakes import find_mistakes
        from crux_contracts.model.wording import describe

        mistakes = find_mistakes(model, error.errors(include_url=False))
        findings = [describe(replace(mistake, path=(*path, *mistake.path)), document) for mistake in mistakes]
    # The rest of a document of another format or version is not ours to criticise.
    findings = [finding for finding in findings if finding.rule == "schema-unknown"] or findings
    return None, sorted(findings, key=lambda finding: finding.location or ())


def parse_content(file: str, content: bytes, model: type[M]) -> tuple[Loaded[M] | None, list[Finding]]:
    """The one document of YAML or JSON that is in no tree, such as what a program printed."""
    documents, findings = read_documents(file, content)
    require_headroom()
    return parse(documents[0], model) if documents else (None, findings)
