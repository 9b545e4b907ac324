"""`evidence/crux/verb-correspondence.yaml`: what does each verb's job in each engine, or why nothing does.

Whether an answer is complete is for `shapes/verb-correspondence.ttl` to decide.
"""

from functools import cached_property
from typing import Literal, Self

from pydantic import ConfigDict, Field, model_validator

from crux_contracts.model.base import Count, Filled, Sha256, Text, Tolerant

NO_ARGUMENT = "<none>"
"""As a key of `args`: an engine's flag with no argument of the subject behind it."""

POSITIONAL = "<positional>"
"""As a value of `args`: the engine takes this without a flag."""


class Answer(Tolerant):
    """`none` with a reason, or a counterpart: one of `binary`, `subcommand` and `api`, with `args`.

    `args` maps the subject's spelling of an argument to the engine's.
    """

    none: Text | None = None
    binary: Filled | None = None
    subcommand: Filled | None = None
    api: Filled | None = None
    args: dict[Filled, Filled] = Field(default_factory=dict)

    @property
    def is_none(self) -> bool:
        return "none" in self.model_fields_set

    @property
    def is_blank(self) -> bool:
        """Whether this is a `none` whose reason is still to be written."""
        return self.is_none and not (self.none or "").strip()

    @property
    def locators(self) -> list[str]:
        return [name for name in (self.binary, self.subcommand, self.api) if name is not None]

    @property
    def is_counterpart(self) -> bool:
        return not self.is_none and bool(self.locators)


class Entry(Tolerant):
    """Named by `key` or by `verb`. `comparator: none` gives `reason` to each engine that has no answer."""

    model_config = ConfigDict(
        json_schema_extra={
            "anyOf": [
                {"required": [name], "properties": {name: {"type": "string"}}} for name in ("key", "verb")
            ]
        }
    )

    key: Filled | None = None
    verb: Filled | None = None
    aliases: list[Text] = Field(default_factory=list)
    foreign: bool = False
    hidden: bool = False
    judged_by: Literal["golden", "task"] | None = None
    modes: list[Filled] = Field(default_factory=list)
    comparators: dict[Filled, Answer] = Field(default_factory=dict)
    comparator: Literal["none"] | None = None
    reason: Text | None = None

    @model_validator(mode="after")
    def _has_one_name(self) -> Self:
        if self.key is None and self.verb is None:
            raise ValueError("an entry needs `key` or `verb`, the name of its command")
        if self.key and self.verb and self.key != self.verb:
            raise ValueError(f"`key` says {self.key!r} but `verb` says {self.verb!r}")
        return self

    @property
    def name(self) -> str:
        return self.key or self.verb or ""

    @property
    def counterparts(self) -> dict[str, Answer]:
        return {engine: answer for engine, answer in self.comparators.items() if answer.is_counterpart}

    def answer(self, engine: str) -> Answer | None:
        if engine not in self.comparators and self.comparator == "none":
            return Answer(none=self.reason)
        return self.comparators.get(engine)


class SurfaceNote(Tolerant):
    """The surface that the file was derived from."""

    source: Text | None = None
    sha256: Sha256 | None = None
    leaves: Count | None = None


class Correspondence(Tolerant):
    format: Literal["crux-verb-correspondence/v1"] = Field(alias="schema")
    surface: SurfaceNote | None = None
    engines: list[Filled]
    rule: Text | None = None
    verbs: list[Entry]

    @cached_property
    def _by_name(self) -> dict[str, Entry]:
        return {entry.name: entry for entry in reversed(self.verbs)}

    def entry(self, key: str) -> Entry | None:
        return self._by_name.get(key)
