"""A contract in upstream's style, as `apr pv validate` reads it: obligations, and the tests of each."""

from typing import Annotated, Literal, TypeVar

from pydantic import AliasChoices, BeforeValidator, Field, model_validator

from crux_contracts.documents.scalars import as_typed
from crux_contracts.model.base import Count, Tolerant

T = TypeVar("T")

Kind = Literal[
    "kernel", "registry", "pattern", "schema", "model-family", "model-family-variant", "tokenizer",
    "training-loop", "pretraining-corpus", "training-precondition-gate", "corpus-assembly", "kaizen",
    "beat-benchmark", "simulation",
]  # fmt: skip
ObligationType = Literal[
    "invariant", "equivalence", "bound", "monotonicity", "idempotency", "linearity", "symmetry",
    "associativity", "conservation", "ordering", "completeness", "soundness", "involution", "determinism",
    "roundtrip", "state_machine", "classification", "independence", "termination", "safety", "liveness",
    "precondition", "postcondition", "frame", "loop_invariant", "loop_variant", "old_state", "subcontract",
]  # fmt: skip
IntakeStatus = Literal["missing", "partial", "supported", "unclear"]


def _as_prose(value: object) -> object:
    return str(value).lower() if isinstance(value, bool) else as_typed(value)


Prose = Annotated[str, BeforeValidator(_as_prose, json_schema_input_type=str | bool)]
"""`expected: true` is a prediction like any other."""

Block = list[T] | None
"""A key with nothing under it is an empty block."""


class _Aliased(Tolerant):
    @model_validator(mode="before")
    @classmethod
    def _one_spelling_each(cls, data: object) -> object:
        for field in cls.model_fields.values():
            if isinstance(data, dict) and isinstance(field.validation_alias, AliasChoices):
                first, second = field.validation_alias.choices
                if first in data and second in data:
                    raise ValueError(f"`{first}` and `{second}` are two names for one key; keep one")
        return data


class Metadata(Tolerant):
    version: Prose
    description: Prose
    references: Block[Prose] = None
    depends_on: Block[Prose] = None
    kind: Kind = "kernel"
    registry: bool = False
    enforcement_level: Literal["basic", "standard", "strict", "proven"] | None = None
    competitor: Prose | None = None
    demand_score: int | None = None
    intake_status: IntakeStatus | None = None


class Equation(Tolerant):
    formula: Prose = ""
    domain: Prose | None = None
    codomain: Prose | None = None
    invariants: Block[Prose] = None
    preconditions: Block[Prose] = None
    postconditions: Block[Prose] = None


class Lean(Tolerant):
    theorem: Prose
    status: Literal["proved", "sorry", "wip", "not-applicable"] = "sorry"


class ProofObligation(_Aliased):
    """`discharged_by` names tests by id or as `falsification_tests[0]`, in a list or with commas."""

    id: Prose | None = None
    type: ObligationType = "invariant"
    property: Prose = Field("", validation_alias=AliasChoices("property", "statement"))
    formal: Prose | None = Field(None, validation_alias=AliasChoices("formal", "verification"))
    tolerance: float | None = None
    applies_to: Prose | None = None
    discharged_by: Prose | list[Prose] | None = None
    lean: Lean | None = None
    requires: Prose | None = None
    applies_to_phase: Prose | None = None
    parent_contract: Prose | None = None
    na_reason: Prose | None = None
    na_owner: Prose | None = None


class FalsificationTest(_Aliased):
    id: Prose
    rule: Prose = Field("", validation_alias=AliasChoices("rule", "description"))
    prediction: Prose = Field("", validation_alias=AliasChoices("prediction", "expected"))
    test: Prose | None = Field(None, validation_alias=AliasChoices("test", "command"))
    test_harness: Prose | None = None
    if_fails: Prose = Field("", validation_alias=AliasChoices("if_fails", "fails_if"))


class KaniHarness(Tolerant):
    id: Prose
    obligation: Prose
    bound: Count | None = None
    strategy: Literal["exhaustive", "stub_float", "compositional", "bounded_int", "bounded_float"] | None = (
        None
    )


class QaGate(Tolerant):
    checks: Block[Prose] = None


class VerificationSummary(Tolerant):
    total_obligations: Count


class Story(Tolerant):
    competitor: Prose | None = None
    demand_score: int | None = None
    status: IntakeStatus | None = None


class Contract(Tolerant):
    metadata: Metadata
    equations: dict[str, Equation] | list[Equation] | None = None
    proof_obligations: Block[ProofObligation] = None
    falsification_tests: Block[FalsificationTest] = None
    kani_harnesses: Block[KaniHarness] = None
    qa_gate: QaGate | None = None
    verification_summary: VerificationSummary | None = None
    stories: Block[Story] = None

    @property
    def is_kernel(self) -> bool:
        return self.metadata.kind == "kernel" and not self.metadata.registry
