"""What deriving gives for one file: how it differs from what it should be, and the bytes that fix it."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from crux_contracts.findings import Finding, Location

ChangeKind = Literal["missing", "extra", "changed"]


class Change(NamedTuple):
    """One difference. `name` is the verb, model, field or block, and `cause` is a finding's."""

    kind: ChangeKind
    name: str
    message: str
    cause: str
    location: Location

    @property
    def finding(self) -> Finding:
        return Finding(f"drift-{self.kind}", self.message, self.location, cause=self.cause)


class Manifest(NamedTuple):
    """`content` may refresh details that are not drift, such as line numbers, so call it in any case.

    `faults` are reported by every run, `if_unwritten` by one that only checks, and `if_written` by one
    that writes.
    """

    path: str
    changes: Sequence[Change]
    content: Callable[[], bytes]
    faults: Sequence[Finding] = ()
    if_unwritten: Sequence[Finding] = ()
    if_written: Sequence[Finding] = ()


def absent(path: str) -> Change:
    return Change("missing", path, f"{path} does not exist", "a derived file is absent", Location(path))
