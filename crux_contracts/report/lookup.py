"""The rule or the cell that a user named, or what they probably meant."""

import heapq
import shlex
from collections.abc import Sequence

from crux_contracts.errors import CannotJudge
from crux_contracts.findings import CellResult, Report
from crux_contracts.model.mistakes import closest
from crux_contracts.report.printable import one_line
from crux_contracts.report.wording import summary
from crux_contracts.rules import Rule, catalogue

_MOST_SUGGESTIONS = 5
_SHORTLIST = 50


def find_rule(name: str) -> Rule:
    rules = catalogue()
    if name in rules:
        return rules[name]
    hint = "`crux-contracts explain` lists the rules, and `crux-contracts plan` the cells"
    raise CannotJudge(f"there is no rule `{one_line(name)}`", _suggestion(name, list(rules)) or hint)


def find_cell(name: str, report: Report) -> CellResult:
    for cell in report.cells:
        if cell.id == name:
            return cell
    if not report.cells:
        raise CannotJudge(f"the project owes no cell ({one_line(summary(report))})", "crux-contracts gate")
    hint = "`crux-contracts plan` lists the cells; another --profile may owe this one"
    suggestion = _suggestion(name, [cell.id for cell in report.cells])
    raise CannotJudge(f"no cell `{one_line(name)}` is owed", suggestion or hint)


def _suggestion(name: str, known: Sequence[str]) -> str | None:
    meant = [each for each in known if name.lower() in each.lower()]
    if not meant:
        # Comparing letter by letter is slow, so only the ids that share the most parts get that far.
        parts = set(name.split("/"))
        if len(parts) > 1:
            known = heapq.nlargest(
                _SHORTLIST, known, key=lambda each: len(parts.intersection(each.split("/")))
            )
        meant = list(filter(None, [closest(name, known)]))
    if not meant:
        return None
    listed = " or ".join(one_line(shlex.quote(each)) for each in meant[:_MOST_SUGGESTIONS])
    more = f" (or one of {len(meant) - _MOST_SUGGESTIONS} more)" if len(meant) > _MOST_SUGGESTIONS else ""
    return f"did you mean {listed}{more}?"
