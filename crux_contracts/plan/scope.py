"""A profile with its names resolved. A name that matches nothing is a finding, never a smaller release."""

from collections.abc import Collection, Iterable
from functools import cached_property
from typing import Any

from crux_contracts.findings import Finding, Location
from crux_contracts.model.adapters import Override, traits_of
from crux_contracts.model.check import NamedCheck, read_checks
from crux_contracts.model.config import Config, EngineSettings
from crux_contracts.model.criteria import Criteria
from crux_contracts.model.listing import first_few
from crux_contracts.model.parse import Loaded
from crux_contracts.model.prompts import Prompt
from crux_contracts.model.readiness import NO_BASELINE, Readiness
from crux_contracts.model.request import Lane
from crux_contracts.model.surface import Surface
from crux_contracts.model.wording import did_you_mean
from crux_contracts.plan.left_out import LeftOut
from crux_contracts.project.project import Project

_NAMES_SHOWN = 12


def listing(names: Iterable[str]) -> str:
    return first_few(sorted(set(names)), _NAMES_SHOWN) or "none"


def unknown_name(what: str, name: str, known: Collection[str], location: Location) -> Finding:
    message = f"there is no {what} `{name}` (known: {listing(known)}){did_you_mean(name, known)}"
    return Finding("name-unknown", message, location)


class Scope:
    """What one profile takes from a project. Whatever goes wrong on the way gathers in `findings`.

    `untested` gathers each verb and argument that gets no cell, with the reason.
    """

    def __init__(
        self,
        project: Project,
        config: Loaded[Config],
        readiness: Loaded[Readiness],
        name: str,
        surface: Surface | None,
    ) -> None:
        self.project = project
        self.config = config
        self.readiness = readiness
        self.name = name
        self.profile = readiness.value.profiles[name]
        self.left_out = LeftOut(self.profile.leave_out)
        self.surface = surface
        self.findings: list[Finding] = []
        self.untested: dict[str, str] = {}

    def at(self, *path: str | int) -> Location:
        """A place in this profile's part of the contract."""
        return self.readiness.at("profiles", self.name, *path)

    def refuse(self, rule: str, message: str, location: Location) -> None:
        self.findings.append(Finding(rule, message, location))

    def criteria(self, **fields: Any) -> Criteria:
        return Criteria(subject=self.config.value.subject.name, overrides=self._overrides, **fields)

    @cached_property
    def _overrides(self) -> dict[str, Override]:
        config = self.config.value
        engines: dict[str, EngineSettings] = {**self.project.engines, config.subject.name: config.subject}
        traits = {name: traits_of(engine.adapter_as(name)) for name, engine in engines.items()}
        return {name: one.override for name, one in traits.items() if one.override}

    @cached_property
    def checks(self) -> list[NamedCheck]:
        found, findings = read_checks(self.readiness, self.name, self.project.files.tree)
        self.findings += findings
        return found

    @property
    def says_no_baseline(self) -> bool:
        return self.profile.baseline == NO_BASELINE and NO_BASELINE not in self.config.value.engines

    def lane(self, host: str) -> Lane:
        return "cpu" if self.config.value.hosts[host].backend == "cpu" else "gpu"

    def pick(self, axis: str, chosen: list[str] | None, known: Collection[str]) -> list[str]:
        """The chosen names that exist, once each; all that exist if the axis is left out."""
        if chosen is None:
            return list(known)
        for index, name in enumerate(chosen):
            if name not in known:
                self.findings.append(unknown_name(axis.removesuffix("s"), name, known, self.at(axis, index)))
        return [name for name in dict.fromkeys(chosen) if name in known]

    @cached_property
    def hosts(self) -> list[str]:
        return sorted(self.pick("hosts", self.profile.hosts, self.config.value.hosts))

    @cached_property
    def selectors(self) -> list[str]:
        return self.pick("models", self.profile.models, self.config.value.models)

    @cached_property
    def engines(self) -> list[str]:
        return self.pick("engines", self.profile.engines, self.config.value.engines)

    @cached_property
    def prompts(self) -> list[Prompt]:
        written = self.project.prompts.value.prompts if self.project.prompts else []
        by_id = {prompt.id: prompt for prompt in written}
        return [by_id[name] for name in self.pick("prompts", self.profile.prompts, by_id)]
