"""The causes of a failure, and whether the known failures have one."""

import re
from collections.abc import Sequence

from crux_contracts.judge.causes import shared_text, wording
from crux_contracts.model.known_file import KnownCases
from crux_contracts.model.readiness import ANY_TEXT, cell_matches
from crux_contracts.setup.check_run import CheckResult

_BESIDE_THE_POINT = re.compile(
    r"^(?:when the model writes|where ordinary tokens) [^,]*, (?=a valid request gets status 4)"
    r"|^where ordinary tokens [^,]*, (?=in a call's arguments, (?:[a-z ]+ becomes|a number changes))"
    r"|(?<=^when the model writes )(?:a call|several calls)"
    r"|(?<=^a tool's )(?:name|description|parameter)"
    r"|(?:(?<=enforced in )|(?<=gets through ))(?:`response_format`|a strict tool)"
)
"""Words in which the messages of one bug differ. A refusal comes before the model writes anything, a type
follows from the schema, and one grammar serves both formats and tools."""


def cause_of(reason: str) -> str:
    """With `...` for all that differs from case to case."""
    general = _BESIDE_THE_POINT.sub(lambda found: ANY_TEXT * bool(found.start()), reason)
    return shared_text([wording(general, is_dictated=False)])


def reasons_of(result: CheckResult) -> Sequence[str]:
    return (result.judgement.subject.faults or [result.why]) if result.has_failed else []


class KnownCauses:
    """An entry names written cases, and never a generated one. So its cause counts for its whole template."""

    def __init__(self, entries: Sequence[KnownCases]) -> None:
        self._entries = [
            (one, one.but(shows=cause_of(one.shows)), {_template_in(glob) for glob in one.globs})
            for one in entries
            if one.verdict == "RED" and one.allows(None)
        ]

    def entry_for(self, result: CheckResult, reason: str) -> KnownCases | None:
        for entry, general, templates in self._entries:
            is_about_it = entry.names(result.planned.cell.ids) or any(
                one and cell_matches(one, result.template or "") for one in templates
            )
            if is_about_it and (entry.is_in(reason) or general.shows == cause_of(reason)):
                return entry
        return None


def _template_in(glob: str) -> str | None:
    """A cell's id is `check/host/template/api/case`. A shorter glob covers only the cells that it names."""
    parts = glob.split("/")
    return parts[2] if len(parts) > 3 else None
