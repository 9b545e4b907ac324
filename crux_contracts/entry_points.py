"""Loading checks, oracles and APIs by name, from installed packages alone.

The gate runs in server hooks, on commits that anyone may push, so nothing in a project's folder is imported.
"""

import inspect
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, TypeVar, TypeVarTuple

from crux_contracts.errors import CannotJudge
from crux_contracts.outcome import Outcome, unmeasured

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

CHECKS = "crux_contracts.checks"
ORACLES = "crux_contracts.oracles"
APIS = "crux_contracts.apis"

T = TypeVar("T")
Ts = TypeVarTuple("Ts")


def installed(group: str) -> list[str]:
    """The names, without importing any of them."""
    return sorted(_entry_points(group))


def built_in(group: str) -> list[str]:
    found = _entry_points(group)
    return [name for name in sorted(found) if all(_is_ours(point.module) for point in found[name])]


def load(group: str, name: str, base: type[T]) -> type[T]:
    """`name` is one of those installed. Raises `CannotJudge`."""
    first, *others = _entry_points(group)[name]
    if others:
        raise CannotJudge(f"`{name}` is both {first.value} and {others[0].value}", "Uninstall one of them.")
    try:
        with _without_working_folder():
            found = first.load()
    except MemoryError:
        raise
    except (Exception, SystemExit) as error:
        raise CannotJudge(f"the plug-in `{name}` ({first.value}) did not load: {_told(error)}") from error
    if not (inspect.isclass(found) and issubclass(found, base)):
        raise CannotJudge(f"the plug-in `{name}` ({first.value}) is not a subclass of {base.__name__}")
    if lacking := sorted(getattr(found, "__abstractmethods__", ())):
        raise CannotJudge(f"the plug-in `{name}` ({first.value}) does not define {', '.join(lacking)}")
    return found


def judged_by(name: str, judge: Callable[[*Ts], Outcome], *arguments: *Ts) -> Outcome:
    """A plug-in's own fault costs its cell, and is never a pass."""
    try:
        outcome: object = judge(*arguments)
    except (Exception, SystemExit) as error:
        return unmeasured(failure_of(name, error))
    if not isinstance(outcome, Outcome):
        return unmeasured(f"the plug-in `{name}` returned {outcome!r:.40}, which is not an Outcome")
    return outcome


def failure_of(name: str, error: BaseException) -> str:
    return f"the plug-in `{name}` failed: {_told(error)}"


def is_built_in(plugin: object) -> bool:
    return _is_ours(type(plugin).__module__)


def _is_ours(module: str) -> bool:
    return module.startswith(f"{__package__}.")


def _told(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"


def _entry_points(group: str) -> dict[str, list["EntryPoint"]]:
    return _scan(tuple(sys.path)).get(group, {})


@cache
def _scan(_search_path: tuple[str, ...]) -> dict[str, dict[str, list["EntryPoint"]]]:
    from importlib.metadata import entry_points

    with _without_working_folder():
        points = entry_points()
    found: dict[str, dict[str, list[EntryPoint]]] = {CHECKS: {}, ORACLES: {}, APIS: {}}
    for group, by_name in found.items():
        for point in points.select(group=group):
            by_name.setdefault(point.name, []).append(point)
    return found


@contextmanager
def _without_working_folder() -> Iterator[None]:
    """`python -c` and relative entries of PYTHONPATH search the working folder, which is the project's."""
    whole = sys.path
    sys.path = [entry for entry in whole if os.path.isabs(entry)]  # noqa: PTH117 - it runs for each cell
    try:
        yield
    finally:
        sys.path = whole
