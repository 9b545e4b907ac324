import copy
import re
import shutil
import subprocess
from collections import Counter

import pytest

from tests.support.needs import need
from tests.support.reading import checked

SAMPLE_VERDICTS = {
    **{
        f"provable-contracts/contracts/{name}-v1.yaml": {}
        for name in (
            *("softmax-kernel", "silu-kernel", "matmul-kernel", "swiglu-kernel", "sampling-algorithms"),
            *("kv-cache-equivalence", "format-parity", "backend-dispatch", "architecture-requirements"),
        )
    },
    "provable-contracts/contracts/preprocessing-normalization-v1.yaml": {("SCHEMA-006", "warning"): 1},
    "provable-contracts/contracts/aprender/layer-parity-v1.yaml": {
        ("SCHEMA-003", "error"): 1,
        ("PROVABILITY-001", "error"): 2,
        ("SCHEMA-013", "warning"): 1,
    },
    "provable-contracts/contracts/aprender/kernel-fusion-v1.yaml": {
        ("SCHEMA-001", "error"): 1,
        ("SCHEMA-003", "error"): 1,
        ("PROVABILITY-001", "error"): 3,
    },
    "aprender/contracts/apr-gpu-cpu-parity-v1.yaml": {},
}
KERNEL = {
    "metadata": {"version": "1.0.0", "description": "Doubling", "references": ["docs/doubling.md"]},
    "equations": {"double": {"formula": "y = 2x"}},
    "proof_obligations": [
        {"id": "OB-1", "property": "even", "formal": "y % 2 = 0", "discharged_by": "falsification_tests[1]"},
        {"id": "OB-2", "statement": "grows", "discharged_by": ["F-1, F-2"]},
    ],
    "falsification_tests": [
        {"id": "F-1", "prediction": "3 gives 6", "test": "pytest -k three", "if_fails": "it adds"},
        {"id": "F-2", "expected": True, "fails_if": "it is odd"},
    ],
    "kani_harnesses": [{"id": f"K-{n}", "obligation": "unresolved", "bound": 8} for n in (1, 2)],
    "qa_gate": {"id": "Q-1"},
}
ABSENT = object()
OB, TEST, HARNESS = ("proof_obligations", 0), ("falsification_tests", 0), ("kani_harnesses", 0)
PATTERN = {("metadata", "kind"): "pattern"}
NOT_APPLICABLE = {(*OB, "applies_to"): "not_applicable", (*OB, "na_reason"): "r", (*OB, "na_owner"): "o"}
DAMAGE = [
    ("SCHEMA-001", "error", {("metadata", "references"): []}),
    ("SCHEMA-002", "error", {("metadata", "version"): ""}),
    ("SCHEMA-003", "error", {("equations",): None}),
    ("SCHEMA-004", "error", {("equations",): [{"id": "double"}]}),
    ("SCHEMA-005", "error", {(*OB, "property"): ABSENT}),
    ("SCHEMA-006", "warning", {("proof_obligations", 1, "verification"): "y % 2 = 0"}),
    ("SCHEMA-007", "error", {(*TEST, "id"): "F-2", ("proof_obligations", 1, "discharged_by"): "F-2"}),
    ("SCHEMA-008", "error", {(*TEST, "prediction"): ""}),
    ("SCHEMA-009", "warning", {(*TEST, "if_fails"): ABSENT}),
    ("SCHEMA-010", "error", {(*HARNESS, "id"): "K-2"}),
    ("SCHEMA-011", "error", {(*HARNESS, "obligation"): ""}),
    ("SCHEMA-012", "warning", {(*HARNESS, "bound"): ABSENT}),
    ("SCHEMA-013", "warning", {("qa_gate",): ABSENT}),
    ("SCHEMA-014", "error", {(*OB, "requires"): "OB-2"}),
    ("SCHEMA-015", "error", {(*OB, "applies_to_phase"): "sum"}),
    ("SCHEMA-016", "error", {(*OB, "parent_contract"): "other-v1"}),
    ("SCHEMA-017", "error", {(*OB, "parent_contract"): "other-v1", (*OB, "type"): "subcontract"}),
    ("SCHEMA-018", "error", {("kind",): "pattern"}),
    ("SCHEMA-019", "error", {("Kani-Harness",): [], ("invariants",): []}),
    ("SCHEMA-021", "error", NOT_APPLICABLE | {(*OB, "na_reason"): " "}),
    ("SCHEMA-022", "error", NOT_APPLICABLE | {(*OB, "applies_to"): "N/A", (*OB, "na_owner"): None}),
    ("SCHEMA-023", "error", {(*OB, "na_owner"): "o"}),
    (
        "SCHEMA-024",
        "error",
        PATTERN | {("falsification_tests",): [], ("proof_obligations",): [{"property": "p"}]},
    ),
    ("SCHEMA-025", "error", {(*TEST, "test"): " "}),
    ("PROVABILITY-001", "error", {("kani_harnesses",): ABSENT}),
    ("PROVABILITY-001", "error", {("proof_obligations",): [{"property": "p"}] * 3}),
    ("VS-COUNT-001", "error", {("verification_summary",): {"total_obligations": 3}}),
    (
        "VS-COUNT-001",
        "warning",
        {("verification_summary",): {"total_obligations": 3}, ("metadata", "kind"): "schema"},
    ),
    ("CRUX-001", "error", {("metadata", "demand_score"): 0}),
    ("CRUX-001", "error", {("stories",): [{"competitor": " ollama "}]}),
    ("CRUX-002", "error", {("metadata", "competitor"): "llama.cpp"}),
    ("CRUX-002", "error", {("stories",): [{"demand_score": 5}]}),
    ("contract-discharge-dangling", "warning", {(*OB, "discharged_by"): "falsification_tests[2]"}),
    ("contract-discharge-dangling", "warning", {(*OB, "discharged_by"): []}),
    ("contract-no-obligation", "warning", PATTERN | {("proof_obligations",): ABSENT}),
    ("contract-id-repeated", "warning", {(*OB, "id"): "OB-2"}),
    ("value-invalid", "error", {(*OB, "statement"): "even"}),
    ("value-invalid", "error", {(*OB, "type"): "invarient"}),
    ("key-missing", "error", {("metadata", "description"): ABSENT}),
]


def damaged(changes):
    contract = copy.deepcopy(KERNEL)
    for (*parents, key), value in changes.items():
        holder = contract
        for step in parents:
            holder = holder[step]
        if value is ABSENT:
            del holder[key]
        else:
            holder[key] = value
    return contract


def tally(findings):
    return Counter((finding.rule, finding.severity) for finding in findings)


@pytest.mark.parametrize("sample", SAMPLE_VERDICTS)
def test_real_contracts_get_their_recorded_verdicts(samples, sample):
    assert tally(checked(samples, sample)) == SAMPLE_VERDICTS[sample]


@pytest.mark.parametrize(
    "changes", [{}, NOT_APPLICABLE, {("metadata", "registry"): True, ("equations",): ABSENT}]
)
def test_a_sound_contract_has_no_finding(tmp_path, changes):
    assert checked(tmp_path, "a.yaml", damaged(changes)) == []


@pytest.mark.parametrize(("rule", "severity", "changes"), DAMAGE)
def test_each_rule_trips_alone(tmp_path, rule, severity, changes):
    assert tally(checked(tmp_path, "a.yaml", damaged(changes))) == {(rule, severity): 1}


def test_a_kind_with_rules_of_its_own_is_not_passed_in_silence(tmp_path):
    findings = checked(tmp_path, "a.yaml", damaged({("metadata", "kind"): "kaizen"}))
    assert tally(findings) == {("contract-kind-unchecked", "warning"): 1}


def test_a_repeated_key_has_aprenders_id_and_names_both_lines(tmp_path):
    (finding,) = checked(tmp_path, "a.yaml", "name: a\nmetadata: {version: 1}\nname: b\n")
    assert finding.rule == "SCHEMA-020"
    assert "lines 1 and 3" in finding.message


def test_a_finding_points_at_the_value(tmp_path):
    text = "metadata:\n  kind: registry\n  version: ''\n  description: d\n  references: [r]\n"
    assert [finding.location for finding in checked(tmp_path, "a.yaml", text)] == [("a.yaml", 3, 12)]


def assert_apr_agrees(folder, name, findings):
    need(shutil.which("apr"), "apr", "apr is not on the PATH")
    apr = subprocess.run(
        ["apr", "pv", "validate", name], cwd=folder, capture_output=True, text=True, check=False
    )
    said = re.findall(r"^\[(ERROR|WARN)\] ([A-Z0-9-]+):", apr.stdout, re.MULTILINE)
    theirs = Counter((rule, "error" if level == "ERROR" else "warning") for level, rule in said)
    assert tally(finding for finding in findings if finding.rule.isupper()) == theirs, apr.stdout + apr.stderr
    assert any(finding.severity == "error" for finding in findings) == (apr.returncode != 0)


@pytest.mark.apr
@pytest.mark.parametrize("sample", SAMPLE_VERDICTS)
def test_apr_agrees_on_real_contracts(samples, sample):
    assert_apr_agrees(samples, sample, checked(samples, sample))


@pytest.mark.apr
@pytest.mark.parametrize("changes", [{}, *(changes for _, _, changes in DAMAGE)])
def test_apr_agrees_on_each_rule(tmp_path, changes):
    assert_apr_agrees(tmp_path, "a.yaml", checked(tmp_path, "a.yaml", damaged(changes)))
