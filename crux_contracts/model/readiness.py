"""`contracts/release-readiness.yaml`: what a release owes."""

import math
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from crux_contracts.findings import KnownFailure
from crux_contracts.model.base import Closed, Filled, Limit, Name, Positive, Regex, Sha256, Text
from crux_contracts.model.cell_patterns import MOST_NAMES, count_of, expanded, matcher
from crux_contracts.model.intended import IntendedChanges
from crux_contracts.model.placeholders import SCRATCH
from crux_contracts.model.request import Corroboration, Lane, Thinking
from crux_contracts.model.variant import SURFACE, Variant, Variants
from crux_contracts.model.versions import is_version

Names = Annotated[list[Name], Field(min_length=1)]
Route = Literal["/v1/chat/completions", "/v1/completions", "/api/chat", "/api/generate"]
CheckEntry = Name | Annotated[dict[Name, dict[str, Any] | None], Field(min_length=1, max_length=1)]
"""`name`, or `{name: {options}}`."""
DriftSet = Literal["conversations", "long-prompts"]

Proof = Literal["build", "gpu-use", "gpu-memory", "finish", "stream", "replies"]
UNPROVEN: dict[Proof, str] = {
    "build": "which build was measured",
    "gpu-use": "that the GPU was used",
    "gpu-memory": "how much GPU memory is used",
    "finish": "that no reply was cut off",
    "stream": "that a streamed reply is the whole one",
    "replies": "that every verb's text is right",
}

SELF = "self"
NO_BASELINE = "none"
LAST_TAG = "last-tag"
ANY_TEXT = "..."
_GAP = re.compile(r"(?<![\w.])\.\.\.")
"""After a word, the dots are a program's own, as in `Loading... failed`."""


class Binding(Closed):
    """A model's parity: its `files` by digest, each compared with `reference` on each of `hosts`.

    The reference is an engine, or `self` for the subject on the CPU. A supported model that has no parity
    takes a `reason` instead.
    """

    model: Filled
    files: list[Sha256] = []
    hosts: Names | None = None
    reference: Name | None = None
    reason: Filled | None = None

    @model_validator(mode="after")
    def _binds_or_says_why_not(self) -> Self:
        if self.reason and (self.files or self.hosts or self.reference):
            raise ValueError("`reason` is for a model that is bound nowhere, so it stands alone")
        if not self.reason and not (self.files and self.reference):
            raise ValueError("a model needs `files` and a `reference`, or else a `reason`")
        return self


class DriftSets(Closed):
    """The prompt sets whose replies `reference` scores, for each of the profile's models."""

    reference: Name
    sets: Annotated[list[DriftSet], Field(min_length=1)]


class Profile(Closed):
    """A named set of owed cells. An axis that is left out takes all there is; `contexts` takes none.

    `baseline` is an engine, such as the previous release, whose server gets the checks' requests too. It is
    `last-tag` to have that release built from its tag, and else a first release says `none`.

    The `checks` run on each of `apis`, but for the cases that `leave_out` names, as in
    `max-tokens/chat/max_completion_tokens/*`. A model that cannot stop thinking gets `thinking_tokens` for
    it.

    `variants` are more flags with which the server must give the same results. `surface`, alone or among
    them, stands for each switch of the server's verb that keeps the reply.
    """

    verbs: Literal["surface"] | list[Filled]
    probes: Literal["surface"] | list[Filled] = []
    hosts: Names | None = None
    models: Names | None = None
    engines: list[Name] | None = None
    prompts: Names | None = None
    thinking: Annotated[list[Thinking], Field(min_length=1)] | None = None
    contexts: list[Name] = []
    routes: Annotated[list[Route], Field(min_length=1)] = ["/v1/chat/completions"]
    checks: list[CheckEntry] = []
    variants: Variants = []
    apis: Names = ["chat"]
    leave_out: list[Filled] = []
    thinking_tokens: Positive | None = None
    baseline: Name | None = None
    parity: list[Binding] = []
    drift: DriftSets | None = None
    corroboration: Corroboration = "any"
    timeout_s: Positive = 600

    @property
    def check_names(self) -> list[str]:
        return [entry if isinstance(entry, str) else next(iter(entry)) for entry in self.checks]

    @property
    def written_variants(self) -> dict[int, Variant]:
        """By their place in the list."""
        listed = enumerate(() if isinstance(self.variants, str) else self.variants)
        return {
            at: Variant(flags=one) if isinstance(one, str) else one for at, one in listed if one != SURFACE
        }

    @property
    def has_variants_of_the_surface(self) -> bool:
        return isinstance(self.variants, str) or SURFACE in self.variants


class Expectation(Closed):
    """What an argument is meant to do, where that is not "give the same answer, and change the output".

    `argument` is `--flag` or `--option=value`. Without `verbs` the expectation holds for every verb.
    `untested` gives the reason why an argument has no cell or, with no `argument`, why the `verbs` have none
    from the surface.

    The rest is for the check `flags`. The reply comes as `json`, or `streams` in pieces. The argument `shows`
    a `pattern` that a run without it lacks, or `hides` one. That is sought `in` the `output`, the `reply`,
    the model's `prompt`, a file such as `{scratch}/trace.json`, or the response of a route such as
    `/metrics`. Both runs get the arguments `beside`, and the `inputs` as files in `{scratch}`. An argument
    that `needs` a GPU has a cell only on one.
    """

    expect: Literal[
        "backend",
        "thinking",
        "exits",
        "no-change",
        "refused",
        "no-seed",
        "untested",
        "shows",
        "hides",
        "json",
        "streams",
    ]
    reason: Filled
    argument: Filled | None = None
    verbs: Annotated[list[Filled], Field(min_length=1)] | None = None
    backend: Lane | None = None
    thinking: Thinking | None = None
    status: Annotated[int, Field(ge=1, le=255)] | None = None
    pattern: Regex | None = None
    place: Filled = Field("output", alias="in")
    beside: list[Filled] = []
    inputs: dict[Name, Text] = {}
    needs: Literal["gpu"] | None = None

    @model_validator(mode="after")
    def _has_what_it_needs(self) -> Self:
        for key, owner in (("backend", "backend"), ("thinking", "thinking")):
            if (getattr(self, key) is None) == (self.expect == owner):
                raise ValueError(f"`{key}` goes with `expect: {owner}`, and only with it")
        if self.status and self.expect != "refused":
            raise ValueError("`status` goes with `expect: refused`, and only with it")
        if self.expect == "no-seed" and (self.argument or not self.verbs):
            raise ValueError("`expect: no-seed` takes `verbs` and no `argument`")
        if self.expect == "untested" and not (self.argument or self.verbs):
            raise ValueError("`expect: untested` needs `verbs` or an `argument`")
        if self.expect not in ("no-seed", "untested") and not self.argument:
            raise ValueError(f"`expect: {self.expect}` needs an `argument`")
        return self

    @model_validator(mode="after")
    def _says_what_to_look_for(self) -> Self:
        if self.looks and self.pattern is None:
            raise ValueError(f"`expect: {self.expect}` needs a `pattern`")
        if self.pattern and not (self.looks or self.expect in ("refused", "exits")):
            raise ValueError("`pattern` goes with `expect: shows`, `hides`, `refused` or `exits`")
        if self.place != "output" and not self.looks:
            raise ValueError("`in` goes with `expect: shows` or `hides`")
        is_file = self.place.startswith(SCRATCH) and ".." not in self.place.split("/")
        if not (self.place in ("output", "reply", "prompt") or self.place.startswith("/") or is_file):
            raise ValueError(
                "`in` is output, reply, prompt, a file in {scratch}, or a route such as /metrics"
            )
        return self

    @property
    def needs_the_echo_model(self) -> bool:
        has_more = self.pattern or self.beside or self.inputs or self.needs
        return bool(has_more) or self.expect in ("json", "streams")

    @property
    def looks(self) -> bool:
        return self.expect in ("shows", "hides")


class TagRule(Closed):
    """Tags that match the glob `pattern` are releases and need `profile`. The first match counts."""

    pattern: Filled
    profile: Name


class WeakeningEntry(Closed):
    """The written reason for one weakening, or for several, each named as `diff` names it."""

    change: Filled | Annotated[list[Filled], Field(min_length=1)]
    reason: Filled

    @property
    def changes(self) -> list[str]:
        return [self.change] if isinstance(self.change, str) else self.change


class KnownEntry(Closed):
    """What a contract's known failures share with those of `check`."""

    cells: Filled | Annotated[list[Filled], Field(min_length=1)]
    shows: Filled
    issue: Filled | None = None
    until: Filled | None = None
    flaky: bool = False
    at_most: Limit | None = None
    at_least: Limit | None = None

    @field_validator("until")
    @classmethod
    def _is_a_version(cls, until: str | None) -> str | None:
        if until is not None and not is_version(until):
            raise ValueError(f"`{until}` is not a version, such as 1.2.0")
        return until

    @field_validator("cells")
    @classmethod
    def _can_be_listed(cls, cells: str | list[str]) -> str | list[str]:
        if sum(map(count_of, [cells] if isinstance(cells, str) else cells)) > MOST_NAMES:
            raise ValueError(f"its braces stand for more than {MOST_NAMES} ids; use `*`")
        return cells

    @property
    def patterns(self) -> list[str]:
        return [self.cells] if isinstance(self.cells, str) else self.cells

    @property
    def globs(self) -> list[str]:
        return [one for pattern in self.patterns for one in expanded(pattern)]

    def names(self, ids: Sequence[str]) -> bool:
        """`ids` are a cell's own, and any that it shares with the other cases of its check."""
        return any(map(matcher(*self.patterns), ids))

    def is_in(self, text: str) -> bool:
        """Whether `text` holds `shows`. Spacing is ignored, since terminals and YAML both fold lines."""
        rest = " ".join(text.split())
        for piece in filter(None, _GAP.split(" ".join(self.shows.split()))):
            _, found, rest = rest.partition(piece)
            if not found:
                return False
        return True

    @property
    def bounds(self) -> tuple[float, float]:
        return self.at_least or 0, math.inf if self.at_most is None else self.at_most

    def allows(self, figure: float | None) -> bool:
        """An entry with a limit covers only a cell that has a figure."""
        if figure is None:
            return self.at_most is None and self.at_least is None
        return self.bounds[0] <= max(figure, 0) <= self.bounds[1]

    def excuses(self, verdict: str) -> bool:
        return verdict == "RED" or (verdict == "FLAKY" and self.flaky)

    def covering(self, cells: Sequence[str]) -> KnownFailure:
        shows = " ".join(self.shows.split())
        return KnownFailure(self.patterns, shows, self.issue, self.until, cells, self.flaky)


class KnownFailureEntry(KnownEntry):
    """RED cells that may be released while their failure holds the text `shows`, before version `until`.

    `cells` are globs on cell ids, in which `*` also matches `/`, and `{a,b}` either name. In `shows`, `...`
    stands for any text. `issue` is a URL, or a file of the project.
    A `flaky` failure comes and goes, so its entry also covers FLAKY cells and may name GREEN ones.
    `at_most` and `at_least` limit the figure of a cell that has one, in the unit that its report shows.
    """

    issue: Filled
    until: Filled


class UnprovenEntry(Closed):
    """A proof that cannot be had on these `hosts`, by default on any. Every verdict repeats it."""

    proof: Proof
    reason: Filled
    hosts: Names | None = None

    def __str__(self) -> str:
        where = f" on {', '.join(self.hosts)}" if self.hosts else ""
        return f"nothing shows {UNPROVEN[self.proof]}{where}: {' '.join(self.reason.split())}"


def cell_matches(pattern: str, cell: str) -> bool:
    """An id matches itself even if it holds `[`."""
    return cell == pattern or fnmatchcase(cell, pattern)


class Readiness(Closed):
    format: Literal["crux-release-readiness/v1"] = Field(alias="schema")
    default: Name
    profiles: Annotated[dict[Name, Profile], Field(min_length=1)]
    expectations: list[Expectation] = []
    tags: list[TagRule] = []
    weakenings: list[WeakeningEntry] = []
    known_failures: list[KnownFailureEntry] = []
    unproven: list[UnprovenEntry] = []
    intended_changes: IntendedChanges = []

    def unproven_on(self, host: str) -> list[Proof]:
        return sorted({one.proof for one in self.unproven if one.hosts is None or host in one.hosts})
