"""The order of work: a broken set-up shows early, and each engine loads each model as seldom as it can."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import TypeVar

from crux_contracts.gate.results import Record
from crux_contracts.measure.gpu_lock import needs_gpu
from crux_contracts.measure.machine import Task

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Round:
    """Tasks in a row on one model. One job or worker does them all, so each server starts once.

    After `last`, the subject is stopped, and a crash until then fails that task.
    """

    tasks: Sequence[Task]
    last: Task | None


def batches(records: Iterable[Record], *, growing: bool = False) -> Iterator[list[Record]]:
    """Every model's controls, then the rest of each model's cells, then those that have no model.

    `growing` batches have 1, 2, 4 and more cells, so the first verdicts come early and loads stay few.
    """
    for _, group in groupby(sorted(records, key=_batch), key=_batch):
        batch = list(group)
        size = 1 if growing else len(batch)
        while batch:
            yield batch[:size]
            batch, size = batch[size:], 2 * size


def in_turns(comparators: Sequence[Task], subject: Sequence[Task]) -> list[Task]:
    """The subject goes last, so that each of its results completes a receipt.

    Servers that we do not start cost nothing to switch between, so each of their cells is finished in turn.
    """
    if all(task.build is None for task in (*comparators, *subject)):
        place = {task.request.digest(): at for at, task in reversed(list(enumerate(subject)))}
        return sorted([*comparators, *subject], key=lambda task: place.get(task.request.digest(), -1))
    return [*sorted(comparators, key=_server), *sorted(subject, key=_server)]


def rounds_of(tasks: Sequence[Task], subject: str) -> list[Round]:
    rounds = []
    for _, group in groupby(tasks, key=lambda task: (task.host, task.request.model)):
        its = list(group)
        own = (one for one in reversed(its) if one.engine == subject and one.logits_after is None)
        rounds.append(Round(its, next(own, None)))
    return rounds


def in_order(tasks: Sequence[Task], ended: Iterable[tuple[Task, T]]) -> Iterator[tuple[Task, T]]:
    """Holds back each result that comes before that of an earlier task."""
    early: dict[Task, T] = {}
    due = list(reversed(tasks))
    for task, result in ended:
        early[task] = result
        while due and due[-1] in early:
            yield due[-1], early.pop(due.pop())


def _batch(record: Record) -> tuple[bool, bool, str, bool, str]:
    cell = record.planned.cell
    return (
        not record.planned.is_control,
        cell.model is None,
        cell.host,
        not (cell.model and cell.model.echo),
        cell.model.file if cell.model else "",
    )


def _server(task: Task) -> tuple[object, ...]:
    """Tasks that one warm server can answer sort together."""
    request = task.request
    alone = request.action in ("command", "run", "chat")
    arguments = [] if request.action == "command" else request.arguments
    context = 0 if request.exercise else request.context or 0  # Checks keep the order of the contract.
    variant = request.variant is not None, len(request.variant or ()), request.variant or []
    return task.engine, not needs_gpu(request), request.lane, not alone, context, arguments, variant
