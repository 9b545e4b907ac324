"""A gate's report as an in-toto Statement with the test-result predicate. Signing it is cosign's job."""

from crux_contracts.errors import CannotJudge
from crux_contracts.findings import Report

_STATEMENT = "https://in-toto.io/Statement/v1"
_TEST_RESULT = "https://in-toto.io/attestation/test-result/v0.1"
_CONTEXT = (
    "version",
    "profile",
    "corroboration",
    "tag",
    "weakenings",
    "known_failures",
    "unconfirmed_cells",
    "unmeasured_in_wider_profiles",
    "failed_in_wider_profiles",
)


def statement(report: Report) -> dict[str, object]:
    """The subjects are the commit, if one was judged, and the binaries that were measured."""
    details = report.details
    digests = details.get("digests")
    named = digests if isinstance(digests, dict) else {}
    commit = details.get("commit")
    subjects: list[dict[str, object]] = (
        [{"name": "commit", "digest": {"gitCommit": commit}}] if commit else []
    )
    subjects += _descriptors(named.get("subjects", {}))
    if named and not subjects:
        subjects = _descriptors({"evidence": named["evidence"]})
    if report.declined is not None or not subjects:
        raise CannotJudge(f"there is nothing to attest: {report.declined or 'no project was judged'}")
    passed = [cell.id for cell in report.cells if cell.state == "passed"]
    warned = {finding.cell for finding in report.findings if finding.severity == "warning"}.intersection(
        passed
    )
    result = "WARNED" if warned or report.covered else "PASSED"
    context = {key: details[key] for key in _CONTEXT if details.get(key) is not None}
    evidence = {"digest": {"sha256": named["evidence"]}} if named else {"digest": {"gitCommit": commit}}
    return {
        "_type": _STATEMENT,
        "subject": subjects,
        "predicateType": _TEST_RESULT,
        "predicate": {
            "result": result if report.verdict == "pass" else "FAILED",
            "configuration": [
                {"name": "evidence", **evidence, "annotations": {**context, "counts": report.counts}},
                *_descriptors(named.get("contracts", {})),
            ],
            "passedTests": [cell for cell in passed if cell not in warned],
            "warnedTests": [cell for cell in passed if cell in warned],
            "failedTests": [cell.id for cell in report.cells if cell.state != "passed"],
        },
    }


def _descriptors(digests: dict[str, str]) -> list[dict[str, object]]:
    return [{"name": name, "digest": {"sha256": digest}} for name, digest in digests.items()]
