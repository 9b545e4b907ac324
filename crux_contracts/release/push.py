"""What the hooks do: judge each release tag of a push at its own commit."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from crux_contracts.errors import CannotJudge
from crux_contracts.findings import Finding, Report
from crux_contracts.project.commit import CommitTree
from crux_contracts.project.project import open_project, open_receipts
from crux_contracts.release.gate import gate_tag
from crux_contracts.release.history import History
from crux_contracts.release.names import DEFAULT_PATTERN, rule_for
from crux_contracts.system.git import Repository
from crux_contracts.system.patterns import glob_matches

_TAGS = "refs/tags/"


class Update(NamedTuple):
    """A ref by its name on the remote, which need not be its local one, and the object it is to point at."""

    ref: str
    new: str


class Judged(NamedTuple):
    tag: str
    report: Report
    tree: CommitTree | None = None


def read_updates(lines: str) -> list[Update]:
    """A pre-push hook's input. The local side comes first and may hold spaces: `HEAD@{1 day ago}`."""
    fields = [line.rsplit(" ", 3) for line in lines.split("\n") if line.strip()]
    if any(len(line) != 4 for line in fields):
        raise CannotJudge("this input is not what git gives a pre-push hook")
    return [Update(ref, new) for _, new, ref, _ in fields]


def judge_push(repository: Repository, updates: Iterable[Update], receipts: Path | None) -> Iterator[Judged]:
    """Branches, other tags and deletions are left alone."""
    history = History(repository)
    for ref, new in updates:
        if not ref.startswith(_TAGS) or not new.strip("0"):
            continue
        name, commit = ref.removeprefix(_TAGS), repository.commit(new)
        rules = history.rules_in_force(commit)
        if not (rule_for(name, rules) if rules else glob_matches(DEFAULT_PATTERN, name)):
            continue
        if commit is None:
            yield Judged(name, Report([Finding("tag-project-missing", f"{name} does not point at a commit")]))
            continue
        tree = CommitTree(repository, commit)
        try:
            report = gate_tag(open_project(tree, open_receipts(receipts)), name, rules)
        except CannotJudge as error:
            report = Report.declining(error)
        yield Judged(name, report, tree)
