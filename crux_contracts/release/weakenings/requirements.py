"""One weakening, and the two projects between which it is found."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self, TypeVar

from crux_contracts.digest import digest_data
from crux_contracts.findings import Location
from crux_contracts.model.config import Config
from crux_contracts.model.parse import Loaded
from crux_contracts.model.readiness import Readiness
from crux_contracts.plan.scope import Scope
from crux_contracts.project.project import Project
from crux_contracts.project.source import selects

T = TypeVar("T")


class Weakening(NamedTuple):
    """`change` is what a contract must quote to explain it, so its wording is part of the format."""

    change: str
    location: Location


@dataclass(frozen=True)
class Requirements:
    """A project whose configuration and contract are both well formed."""

    project: Project
    config: Loaded[Config]
    readiness: Loaded[Readiness]

    @classmethod
    def of(cls, project: Project) -> Self | None:
        config, readiness = project.config, project.readiness
        return cls(project, config, readiness) if config and readiness else None

    def scope(self, profile: str) -> Scope:
        surface = self.project.surface
        return Scope(self.project, self.config, self.readiness, profile, surface.value if surface else None)

    @cached_property
    def leaves(self) -> list[str]:
        return [leaf.key for leaf in self.project.surface.value.leaves] if self.project.surface else []


def lost(old: Iterable[T], new: Iterable[T]) -> list[T]:
    kept = set(new)
    return [one for one in dict.fromkeys(old) if one not in kept]


def covers(patterns: list[str], pattern: str) -> bool:
    """Whether `patterns` take all that `pattern` does, tried on a shallow and a deep path with odd names."""
    samples = [re.sub(r"[*?]|\[[^]]*\]", "\0~\0", re.sub(r"\*\*/?", deep, pattern)) for deep in ("", "*/*/")]
    return pattern in patterns or all(selects(patterns, re.sub(r"(^|/)$", r"\1~", path)) for path in samples)


def fingerprint(data: object) -> str:
    """Names the new state of something whose direction cannot be told, so one reason covers one edit."""
    return digest_data(data)[:8]


def is_weaker(now: Any, was: Any) -> bool:
    """Asks a check or an oracle. One that cannot say counts as weaker."""
    try:
        return bool(now != was and now.weaker_than(was))
    except Exception:
        return True
