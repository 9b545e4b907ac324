"""Which of the owed cells a run takes. A name that matches nothing is never a quiet success."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import NamedTuple, Self

from crux_contracts.errors import CannotJudge
from crux_contracts.gate.results import CellResults, Record
from crux_contracts.model.config import Config
from crux_contracts.model.wording import did_you_mean
from crux_contracts.plan.cell import Cell
from crux_contracts.plan.host_models import select
from crux_contracts.plan.scope import listing

_SHA_PREFIX = re.compile(r"[0-9a-fA-F]{8,64}")


class NoMatch(CannotJudge):
    """A flag's `value` selects nothing."""

    value = ""


class Shard(NamedTuple):
    """Part `number`, counted from 1, of `parts`."""

    number: int
    parts: int

    @classmethod
    def parse(cls, text: str) -> Self:
        found = re.fullmatch(r"([0-9]{1,6})/([0-9]{1,6})", text)
        if not found or not 1 <= int(found[1]) <= int(found[2]):
            raise CannotJudge(f"--shard {text} is not I/N with I from 1 to N", "Write it like --shard 2/3.")
        return cls(int(found[1]), int(found[2]))

    def __str__(self) -> str:
        return f"{self.number}of{self.parts}"


@dataclass(frozen=True)
class Selection:
    """A cell is taken if it matches some value of every axis that has any."""

    hosts: Sequence[str] = ()
    models: Sequence[str] = ()
    verbs: Sequence[str] = ()
    cells: Sequence[str] = ()
    shard: Shard | None = None

    def chosen_hosts(self, config: Config, owing: Sequence[str], *, all_by_default: bool) -> list[str]:
        """`owing` are the hosts of the profile."""
        for host in self.hosts:
            if host not in owing:
                why = (
                    "the profile leaves that host out"
                    if host in config.hosts
                    else "crux.yaml has no such host"
                )
                raise _no_match("--host", host, why, owing)
        if not self.hosts and not all_by_default and len(config.hosts) > 1:
            raise CannotJudge(
                "crux.yaml has several hosts, and nothing says which this machine is",
                f"Add --host with one of: {listing(owing)}.",
            )
        return list(dict.fromkeys(self.hosts or owing))

    def take(self, results: CellResults, hosts: Sequence[str]) -> list[Record]:
        records = [record for record in results.records if record.planned.cell.host in hosts]
        shard_of = _shards((record.planned.cell for record in records), self.shard)
        axes: list[tuple[str, Sequence[str], Callable[[str], Callable[[Cell], bool]], str]] = [
            ("--model", self.models, lambda name: _model_test(name, results, hosts), "model"),
            ("--verb", self.verbs, lambda verb: lambda cell: f"{cell.verb} ".startswith(f"{verb} "), "verb"),
            ("--cell", self.cells, lambda text: lambda cell: any(_fits(one, text) for one in cell.ids), "id"),
        ]
        for flag, values, test_for, field in axes:
            taken: set[str] = set()
            for value in values:
                test = test_for(value)
                if not (found := {one.planned.cell.id for one in records if test(one.planned.cell)}):
                    known = {name for one in records if (name := getattr(one.result, field))}
                    raise _no_match(flag, value, "it matches no owed cell", sorted(known))
                taken |= found
            records = [one for one in records if not values or one.planned.cell.id in taken]
        number = self.shard.number if self.shard else 1
        return [record for record in records if shard_of[_share(record.planned.cell)] == number]


def _share(cell: Cell) -> tuple[str, str]:
    return cell.host, cell.model.sha256 if cell.model else "~"


def _shards(cells: Iterable[Cell], shard: Shard | None) -> dict[tuple[str, str], int]:
    """Models are dealt out by digest, then the cells that have none, whatever is measured already."""
    shares = sorted(set(map(_share, cells)))
    parts, first = shard.parts if shard else 1, dict[str, int]()
    return {
        share: (index - first.setdefault(share[0], index)) % parts + 1 for index, share in enumerate(shares)
    }


def _fits(text: str, pattern: str) -> bool:
    return text == pattern or fnmatchcase(text, pattern)


def _model_test(name: str, results: CellResults, hosts: Sequence[str]) -> Callable[[Cell], bool]:
    """`name` is an entry of `models` in crux.yaml, a file name or pattern, or the start of a digest."""
    project = results.project
    held = [file for host in hosts if (one := project.evidence.inventory(host)) for file in one.value.models]
    if selector := project.config and project.config.value.models.get(name):
        files = select(selector, held)[0]
    else:
        prefix = name.lower() if _SHA_PREFIX.fullmatch(name) else "none"
        files = [file for file in held if _fits(file.file, name) or file.sha256.startswith(prefix)]
    digests = {file.sha256 for file in files}
    return lambda cell: cell.model is not None and cell.model.sha256 in digests


def _no_match(flag: str, value: str, why: str, known: Sequence[str]) -> CannotJudge:
    hint = "`crux-contracts plan` lists the cells." if flag == "--cell" else f"There is: {listing(known)}."
    error = NoMatch(f"{flag} {value}: {why}{did_you_mean(value, known)}", hint)
    error.value = value
    return error
