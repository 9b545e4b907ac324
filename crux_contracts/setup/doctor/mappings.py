"""One engine's column of the correspondence, checked against the engine itself."""

import shutil
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from crux_contracts.engines.protocol import Engine, Setup
from crux_contracts.engines.registry import make_engine
from crux_contracts.findings import Finding, Location
from crux_contracts.model.config import EngineSettings
from crux_contracts.model.correspondence import POSITIONAL, Answer, Correspondence
from crux_contracts.model.parse import Loaded
from crux_contracts.setup.doctor.probe import EXISTS, Program, Sighting


class CheckedName(NamedTuple):
    """A binary, subcommand or flag that a mapping names."""

    engine: str
    verb: str
    name: str
    sighting: Sighting
    location: Location

    @property
    def finding(self) -> Finding | None:
        answer, why = self.sighting
        if answer == "absent":
            message = f"`{self.verb}` is mapped to `{self.name}`, which {self.engine} does not have: {why}"
            return Finding("mapping-false", message, self.location)
        if answer == "cannot tell":
            message = f"cannot tell whether {self.engine} has `{self.name}`: {why}"
            return Finding("mapping-untold", message, self.location, "warning")
        return None


class Mappings:
    """An `api` is descriptive text, so there is nothing in it to look for."""

    def __init__(self, loaded: Loaded[Correspondence], setup: Setup, engine: Engine) -> None:
        self._loaded, self._setup, self._engine = loaded, setup, engine
        self._adapter = setup.settings.adapter_as(setup.name)
        self._own = Program(setup.name, engine, setup.workspace)
        self._tools: dict[str, Program | Sighting] = dict.fromkeys((setup.name, self._adapter), self._own)

    def checked(self) -> Iterator[CheckedName]:
        engine = self._setup.name
        for index, entry in enumerate(self._loaded.value.verbs):
            if (answer := entry.counterparts.get(engine)) and (answer.binary or answer.subcommand):
                for name, sighting, place in self._sightings(answer):
                    location = self._loaded.at("verbs", index, "comparators", engine, *place)
                    yield CheckedName(engine, entry.name, name, sighting, location)

    def _sightings(self, answer: Answer) -> Iterator[tuple[str, Sighting, tuple[str, ...]]]:
        program = self._tool(answer.binary) if answer.binary else self._own
        words = (answer.subcommand or "").split()
        name = " ".join([answer.binary or self._setup.name, *words])
        sighting = program if isinstance(program, Sighting) else program.subcommand(words)
        yield name, sighting, ("binary" if answer.binary else "subcommand",)
        if isinstance(program, Program) and sighting.answer != "absent":
            for ours, theirs in answer.args.items():
                if theirs != POSITIONAL:
                    found = program.flag(words, theirs) if sighting == EXISTS else sighting
                    yield f"{name} {theirs}", found, ("args", ours)

    def _tool(self, name: str) -> Program | Sighting:
        if name not in self._tools:
            self._tools[name] = self._find_tool(name)
        return self._tools[name]

    def _find_tool(self, name: str) -> Program | Sighting:
        """Only beside the engine's own program: one elsewhere on the PATH is not of the pinned build."""
        programs = self._engine.programs()
        if not programs:
            return Sighting("cannot tell", "the engine has no program on this machine")
        if name == programs[0].name:
            return self._own
        found = None if "/" in name or "\0" in name else shutil.which(str(programs[0].parent / name))
        if found is None:
            return Sighting("absent", f"there is no such program beside {programs[0].name}")
        setup = replace(self._setup, name=name, settings=EngineSettings(adapter="command", command=[found]))
        return Program(name, make_engine(setup), setup.workspace)
