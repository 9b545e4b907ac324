"""A contract in aprender's style: obligations, and the tests of each.

It is held to the rules of `apr pv validate`, under its ids. Some of what that leaves unchecked is a warning.
"""

import re
from collections.abc import Iterable, Iterator
from typing import Annotated, Literal, NamedTuple, TypeVar

from pydantic import AliasChoices, BeforeValidator, Field, model_validator

from crux_contracts.documents.document import Step, spell_path
from crux_contracts.documents.scalars import as_typed
from crux_contracts.findings import Finding, Location
from crux_contracts.model.base import Count, Tolerant
from crux_contracts.model.parse import Loaded
from crux_contracts.model.wording import did_you_mean
from crux_contracts.project.files import Files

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


_WARNINGS = ("SCHEMA-006", "SCHEMA-009", "SCHEMA-012", "SCHEMA-013", "contract-")
_BLOCKS = (
    *Contract.model_fields,
    *("kernel_structure", "simd_dispatch", "enforcement", "type_invariants", "requires", "ensures"),
    *("coq_spec", "beat", "falsification", "falsification_conditions"),
)
_COMPETITORS = (
    *("apr-qa-playbook", "autogluon", "burn", "ecosystem", "hf-kernels-community", "huggingface", "jena"),
    *("linfa", "llama_cpp", "none", "ollama", "openclaw", "openclip", "pulp-free-chat", "pytorch", "vllm"),
)
_ONLY_ON_TYPES = (
    ("SCHEMA-014", "requires", ("postcondition",)),
    ("SCHEMA-015", "applies_to_phase", ("loop_invariant", "loop_variant")),
    ("SCHEMA-016", "parent_contract", ("subcontract",)),
)
_KINDS_WITH_OWN_RULES = ("beat-benchmark", "kaizen", "simulation")


class _Fault(NamedTuple):
    """`complaint` continues a sentence that starts with the path."""

    rule: str
    path: tuple[Step, ...]
    complaint: str


def check(loaded: Loaded[Contract], files: Files, *, gate: bool) -> list[Finding]:
    contract = loaded.value
    parts = (_metadata, _top_level, _kernel, _obligations, _tests, _harnesses, _intake, _summary, _discharges)
    lenient = (*_WARNINGS, "VS-COUNT-001") if contract.metadata.kind == "schema" else _WARNINGS
    return [
        Finding(
            fault.rule,
            f"`{spell_path(fault.path)}` {fault.complaint}",
            loaded.at(*fault.path, key=len(fault.path) == 1),
            "warning" if fault.rule.startswith(lenient) else "error",
        )
        for part in parts
        for fault in part(contract)
    ]


def _repeats(rule: str, block: str, key: str, values: Iterable[str | None]) -> Iterator[_Fault]:
    firsts: dict[str, int] = {}
    for index, value in enumerate(values):
        if value is not None and firsts.setdefault(value, index) != index:
            yield _Fault(rule, (block, index, key), f"repeats that of `{block}[{firsts[value]}]`")


def _metadata(contract: Contract) -> Iterator[_Fault]:
    metadata = contract.metadata
    if not metadata.references:
        yield _Fault("SCHEMA-001", ("metadata", "references"), "cites nothing")
    if not metadata.version:
        yield _Fault("SCHEMA-002", ("metadata", "version"), "is empty")
    if metadata.kind in _KINDS_WITH_OWN_RULES:
        complaint = f"is {metadata.kind}, whose own rules are not applied here"
        yield _Fault("contract-kind-unchecked", ("metadata", "kind"), complaint)
    if metadata.kind == "pattern" and not contract.proof_obligations:
        yield _Fault(
            "contract-no-obligation", ("proof_obligations",), "has none, so this pattern promises nothing"
        )


def _top_level(contract: Contract) -> Iterator[_Fault]:
    for key in contract.model_extra or ():
        if key == "kind":
            yield _Fault("SCHEMA-018", (key,), "is read only under `metadata`")
        elif key not in _BLOCKS and (meant := [block for block in _BLOCKS if _stems(block) & _stems(key)]):
            yield _Fault(
                "SCHEMA-019", (key,), f"is not a block and would be ignored; did you mean `{meant[0]}`?"
            )


def _stems(key: str) -> set[str]:
    letters = re.sub("[^A-Za-z0-9]", "", key).lower()
    return {letters, letters.removesuffix("s"), letters.removesuffix("es")}


def _kernel(contract: Contract) -> Iterator[_Fault]:
    if not contract.is_kernel:
        return
    declared = "kind" in contract.metadata.model_fields_set
    lacks = "has none, and a kernel needs one" + (
        "" if declared else " (kernel is the default `metadata.kind`)"
    )
    equations = contract.equations or {}
    if not equations:
        yield _Fault("SCHEMA-003", ("equations",), lacks)
    for name, equation in equations.items() if isinstance(equations, dict) else enumerate(equations):
        if not equation.formula:
            yield _Fault("SCHEMA-004", ("equations", name, "formula"), "is empty")
    for block in ("proof_obligations", "falsification_tests", "kani_harnesses"):
        if not getattr(contract, block):
            yield _Fault("PROVABILITY-001", (block,), lacks)
    tests, obligations = len(contract.falsification_tests or ()), len(contract.proof_obligations or ())
    if tests < obligations:
        yield _Fault(
            "PROVABILITY-001", ("falsification_tests",), f"has {tests}, for {obligations} obligations"
        )
    if contract.qa_gate is None:
        yield _Fault("SCHEMA-013", ("qa_gate",), "is absent")


def _obligations(contract: Contract) -> Iterator[_Fault]:
    block, obligations = "proof_obligations", contract.proof_obligations or []
    yield from _repeats("SCHEMA-006", block, "formal", (obligation.formal for obligation in obligations))
    yield from _repeats("contract-id-repeated", block, "id", (obligation.id for obligation in obligations))
    for index, obligation in enumerate(obligations):
        for rule, key, complaint in _obligation(obligation, contract.metadata):
            yield _Fault(rule, (block, index, key), complaint)


def _obligation(obligation: ProofObligation, metadata: Metadata) -> Iterator[tuple[str, str, str]]:
    if not obligation.property:
        yield "SCHEMA-005", "property", "is empty"
    for rule, key, types in _ONLY_ON_TYPES:
        if getattr(obligation, key) is not None and obligation.type not in types:
            yield rule, key, f"belongs on a {' or '.join(types)}, and this one's type is {obligation.type}"
    parents = (None, *(metadata.depends_on or ()))
    if obligation.type == "subcontract" and obligation.parent_contract not in parents:
        yield "SCHEMA-017", "parent_contract", "is not in `metadata.depends_on`"
    not_applicable = obligation.applies_to in ("not_applicable", "N/A")
    for rule, key in (("SCHEMA-021", "na_reason"), ("SCHEMA-022", "na_owner")):
        value = getattr(obligation, key)
        if not_applicable and not (value or "").strip():
            yield rule, key, "is blank, and `applies_to: not_applicable` needs it"
        elif not not_applicable and value is not None:
            yield "SCHEMA-023", key, "goes only with `applies_to: not_applicable`"


def _tests(contract: Contract) -> Iterator[_Fault]:
    block, tests = "falsification_tests", contract.falsification_tests or []
    if block in contract.model_fields_set and not tests:
        yield _Fault("SCHEMA-024", (block,), "is written but holds no test")
    yield from _repeats("SCHEMA-007", block, "id", (test.id for test in tests))
    for index, test in enumerate(tests):
        if not test.prediction:
            yield _Fault("SCHEMA-008", (block, index, "prediction"), "is empty")
        if not test.if_fails:
            yield _Fault("SCHEMA-009", (block, index, "if_fails"), "is empty")
        for key, value in (("test_harness", test.test_harness), ("test", test.test)):
            if value is not None and not value.strip():
                yield _Fault("SCHEMA-025", (block, index, key), "is written but blank")


def _harnesses(contract: Contract) -> Iterator[_Fault]:
    block, harnesses = "kani_harnesses", contract.kani_harnesses or []
    yield from _repeats("SCHEMA-010", block, "id", (harness.id for harness in harnesses))
    for index, harness in enumerate(harnesses):
        if not harness.obligation:
            yield _Fault("SCHEMA-011", (block, index, "obligation"), "is empty")
        if harness.bound is None:
            yield _Fault("SCHEMA-012", (block, index, "bound"), "is absent")


def _intake(contract: Contract) -> Iterator[_Fault]:
    entries: list[tuple[tuple[Step, ...], Metadata | Story]] = [(("metadata",), contract.metadata)]
    entries += [(("stories", index), story) for index, story in enumerate(contract.stories or ())]
    for path, entry in entries:
        required = isinstance(entry, Story)
        if (required or entry.demand_score is not None) and entry.demand_score not in range(1, 6):
            yield _Fault("CRUX-001", (*path, "demand_score"), "must be 1 to 5")
        competitor = (entry.competitor or "").strip()
        if (required or entry.competitor is not None) and competitor not in _COMPETITORS:
            complaint = f"is not a known competitor{did_you_mean(competitor, _COMPETITORS)}"
            yield _Fault("CRUX-002", (*path, "competitor"), complaint)


def _summary(contract: Contract) -> Iterator[_Fault]:
    summary, count = contract.verification_summary, len(contract.proof_obligations or ())
    if summary and summary.total_obligations != count:
        complaint = f"is {summary.total_obligations}, but the contract has {count}"
        yield _Fault("VS-COUNT-001", ("verification_summary", "total_obligations"), complaint)


def _discharges(contract: Contract) -> Iterator[_Fault]:
    known = {
        name
        for block in ("falsification_tests", "kani_harnesses")
        for index, entry in enumerate(getattr(contract, block) or ())
        for name in (entry.id, f"{block}[{index}]")
    }
    for index, obligation in enumerate(contract.proof_obligations or ()):
        cited = obligation.discharged_by
        if cited is None:
            continue
        names = [name.strip() for name in (cited if isinstance(cited, str) else ",".join(cited)).split(",")]
        unknown = [f"`{name}`" for name in names if name and name not in known]
        if unknown or not any(names):
            complaint = f"points at no test of this contract: {', '.join(unknown) or 'it is empty'}"
            yield _Fault(
                "contract-discharge-dangling", ("proof_obligations", index, "discharged_by"), complaint
            )


def weakened(path: str, before: Loaded[Contract], after: Loaded[Contract]) -> Iterator[tuple[str, Location]]:
    """Each way in which the contract at `path` promises less than it did."""
    kept = {one.id or one.property: one for one in after.value.proof_obligations or []}
    at = after.at("proof_obligations")
    for was in before.value.proof_obligations or []:
        name = was.id or was.property
        if name not in kept:
            yield f"{path} drops obligation {name}", at
        elif was.tolerance is not None and not _is_within(kept[name].tolerance, was.tolerance):
            yield f"{path} widens the tolerance of {name} to {kept[name].tolerance or 'any'}", at
    tests = {test.id for test in after.value.falsification_tests or []}
    for name in dict.fromkeys(test.id for test in before.value.falsification_tests or []):
        if name not in tests:
            yield f"{path} drops test {name}", after.at("falsification_tests")


def _is_within(tolerance: float | None, limit: float) -> bool:
    return tolerance is not None and tolerance <= limit
