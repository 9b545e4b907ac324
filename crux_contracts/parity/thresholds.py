"""`evidence/parity/thresholds.yaml`: how close two engines must be, and where each number came from.

The format is aprender's, with blocks of ours added. A number or a basis may be absent here:
`shapes/parity-thresholds.ttl` decides what is owed.
"""

import re
from typing import Annotated, Literal, NamedTuple

from pydantic import Field

from crux_contracts.model.base import Closed, Count, Filled, Positive, Sha256, Text, Tolerant

_QUANTIZED = re.compile(r"(.+?)[-._]((?:ud-)?(?:[it]?q[1-8](?:_[a-z0-9]{1,3}){0,3}|b?fp?(?:16|32)|mxfp4))")


def model_names(model: str) -> tuple[str, ...]:
    """The names that a model file goes by: its own, and that without the quantization. All in lower case."""
    name = re.split(r"[/\\]", model)[-1].lower()
    name = re.sub(r"\.(gguf|apr|safetensors)$", "", name)
    quantized = _QUANTIZED.fullmatch(name)
    return (name, quantized[1]) if quantized else (name,)


class RecordFile(Closed):
    """A parity record. `file` starts at the folder of the thresholds file."""

    file: Filled
    sha256: Sha256


class Spread(Closed):
    """One side of a calibration: the figure `nearest` to the threshold, and its `margin` from it."""

    n: Count
    nearest: float
    spread: float
    margin: float


class Separation(Closed):
    good: Spread
    bad: Spread


class Calibration(Closed):
    """A basis that can be recomputed from its records. `parity calibrate` writes it."""

    reference: Filled
    good: list[RecordFile]
    bad: list[RecordFile]
    cosine: Separation | None = None
    kl: Separation | None = None


class Threshold(Tolerant):
    """A record must meet every limit that is given."""

    min_cosine: float | None = None
    max_mean_kl: float | None = None
    basis: Text | Calibration | None = None

    @property
    def has_limit(self) -> bool:
        return self.min_cosine is not None or self.max_mean_kl is not None


class Place(NamedTuple):
    """What a threshold is for. None stands for any."""

    model: str | None = None
    reference: str | None = None

    @property
    def path(self) -> tuple[str, ...]:
        if self.model is None:
            return ("default",)
        return (
            ("models", self.model) if self.reference is None else ("references", self.reference, self.model)
        )


class Sentinel(RecordFile):
    """A record whose verdict is known, and which the thresholds must therefore keep giving."""

    expect: Literal["GREEN", "RED"]


class DriftBudget(Closed):
    """The most that one set of prompts may drift. `max_perplexity_ratio` bounds the ratio and its inverse."""

    max_kl: Annotated[float, Field(gt=0)]
    max_perplexity_ratio: Annotated[float, Field(gt=1)] | None = None
    min_top1: Annotated[float, Field(gt=0, le=1)] | None = None
    basis: Text | None = None


class Thresholds(Tolerant):
    """An entry replaces `default` as a whole.

    `references` is keyed by reference, then by model; `drift` by model, then by prompt set.
    """

    format: Literal["apr-parity-thresholds/v1"] = Field("apr-parity-thresholds/v1", alias="schema")
    min_positions: Positive = 64
    host_tolerance: Annotated[float, Field(ge=0, lt=1)] = 0.001
    default: Threshold | None = None
    models: dict[str, Threshold] | None = None
    references: dict[str, dict[str, Threshold]] = {}
    sentinels: list[Sentinel] = []
    drift: dict[str, dict[str, DriftBudget]] = {}

    @property
    def entries(self) -> dict[Place, Threshold]:
        """The default first."""
        entries = {Place(): self.default} if self.default else {}
        for reference, models in ((None, self.models or {}), *self.references.items()):
            entries |= {Place(model, reference): entry for model, entry in models.items()}
        return entries

    def for_model(self, model: str, reference: str | None) -> tuple[Place, Threshold] | None:
        """The model's entry for this reference, else its entry for any, else the default."""
        entries = self.entries
        for against in (reference, None):
            keys = [place.model for place in entries if place.model and place.reference == against]
            if key := _key_for(model, keys):
                return Place(key, against), entries[Place(key, against)]
        return (Place(), self.default) if self.default else None

    def drift_budget(self, model: str, prompt_set: str) -> DriftBudget | None:
        key = _key_for(model, [key for key, budgets in self.drift.items() if prompt_set in budgets])
        return self.drift[key][prompt_set] if key else None


def _key_for(model: str, keys: list[str]) -> str | None:
    """The key for this quantization, else that for the model."""
    return next((key for name in model_names(model) for key in keys if model_names(key)[0] == name), None)
