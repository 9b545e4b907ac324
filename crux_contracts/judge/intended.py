"""Which build a baseline is, and a cell's outcome without the changes from it that are intended."""

import re
from collections.abc import Sequence

from crux_contracts.model.intended import AcceptedChange, IntendedChange
from crux_contracts.model.inventory import EDITED
from crux_contracts.model.observation import Observation
from crux_contracts.model.version_lines import stated_commit, stated_version
from crux_contracts.outcome import BaselineChange, Outcome

NO_VERSION = "serving "
"""So starts the version line of a server at a URL that states none."""

_FOLDERS = re.compile(r"(?<!\S)[/~][^,]*/")
"""A server may list a model by its path, and the name is written to a file that is committed."""
_REPEATED = "that change was accepted against another build of this name"
_COMMIT = re.compile(r"[0-9a-f]{7}")
_RELEASE = re.compile(r"[0-9.]*[1-9][0-9.]*(\.?(a|b|-?rc\.?|post)[0-9]+)?")


def baseline_name(seen: Observation) -> str:
    """A commit or a release is the same on every machine. The digest of its files is the last resort."""
    for line in (seen.version, seen.server_version):
        if line and not line.startswith(NO_VERSION) and not EDITED.search(line):
            if commit := stated_commit(line)[0]:
                return commit[:7]
            version = stated_version(line, "version", is_file_name=" " not in line)
            if version and _RELEASE.fullmatch(version):
                return version
    return f"{_FOLDERS.sub('', str(seen.version))} ({(seen.build or 'unknown')[:12]})"


def tied_to_the_build(outcome: Outcome, baseline: Observation) -> Outcome:
    """Only a commit names one build. A main branch states one release number before and after a change, so
    there an entry also holds what the baseline had, or it would excuse the same change a second time.
    """
    if not outcome.changes:
        return outcome
    is_commit = bool(_COMMIT.fullmatch(baseline_name(baseline)))
    files = f"files_{baseline.build[:12]}" if baseline.build else None
    had = (None if is_commit else one.had if one.size is None else files for one in outcome.changes)
    changes = (one._replace(had=its) for one, its in zip(outcome.changes, had, strict=True))
    return outcome._replace(changes=tuple(changes))


def without_intended(
    outcome: Outcome, entries: Sequence[IntendedChange]
) -> tuple[Outcome, tuple[IntendedChange, ...]]:
    """Also the entries that it used. They are those for this cell and this baseline."""
    used, left, notes, is_repeated = [], [], [], False
    for change in outcome.changes:
        alike = [(one, it) for one in entries for it in one.changes if _covers(it, change)]
        if entry := next((one for one, it in alike if it.is_for(change.had)), None):
            used += [] if entry in used else [entry]
            notes.append(f"intended: {change.what}: {entry.one_line_reason}")
        else:
            left.append(change)
            is_repeated = is_repeated or bool(alike)
    if not used or outcome.otherwise is None:
        return outcome._replace(why=f"{outcome.why} ({_REPEATED})") if is_repeated else outcome, ()
    if len(left) > outcome.spare:
        failure = left[0].failure._replace(changes=tuple(left), otherwise=outcome.otherwise)
        return failure._replace(figure=outcome.figure, spare=outcome.spare), tuple(used)
    rest = outcome.otherwise
    all_notes = (*dict.fromkeys(notes), *rest.notes) if rest.correct else rest.notes
    return rest._replace(notes=all_notes, figure=outcome.figure), tuple(used)


def _covers(accepted: AcceptedChange, change: BaselineChange) -> bool:
    return change.what in accepted.names and (change.size is None or change.size <= (accepted.up_to or 0))
