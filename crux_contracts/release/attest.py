"""What a verdict is about, as digests, and a gate's report as an in-toto Statement that names them.

The Statement has the test-result predicate. Signing it is cosign's job.
"""

import hashlib
import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import groupby

from crux_contracts.errors import CannotJudge, UnreadableFile
from crux_contracts.findings import Report
from crux_contracts.project import paths
from crux_contracts.project.project import Project
from crux_contracts.project.source import is_litter
from crux_contracts.project.streams import openers, walk
from crux_contracts.project.tree import Tree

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


def digests(project: Project, hosts: set[str]) -> dict[str, object]:
    """`evidence` covers `crux.yaml`, `contracts/` and `evidence/`, and receipts from outside."""
    tree = project.files.tree
    config = project.files.find(paths.CONFIG) or paths.CONFIG
    contracts = dict(_of_files(tree, [config, *tree.files(paths.CONTRACTS)]))
    folders = [sorted(contracts.items()), _of_files(tree, walk(tree, paths.EVIDENCE))]
    if project.evidence.is_outside:
        outside = project.evidence.files.tree
        folders.append(_of_files(outside, walk(outside, "")))
    subjects = {}
    for host in sorted(hosts):
        if inventory := project.evidence.inventory(host):
            subjects[f"binary/{host}"] = inventory.value.subject.binary
    return {"evidence": _digest_of(folders), "contracts": contracts, "subjects": subjects}


def _of_files(tree: Tree, names: Iterable[str]) -> Iterator[tuple[str, str]]:
    for is_blob, alike in groupby(names, lambda name: name.split("/")[-2:-1] == [paths.BLOBS]):
        if is_blob:
            # A blob is named by its digest, which the gate checks where it counts.
            yield from ((name, name.rpartition("/")[2]) for name in alike)
            continue
        for name, opener in openers(tree, [name for name in alike if not is_litter(name)]):
            with suppress(UnreadableFile), opener() as stream:
                digest = hashlib.sha256()
                while piece := stream.read(1 << 18):
                    digest.update(piece)
                yield name, digest.hexdigest()


def _digest_of(folders: Iterable[Iterable[tuple[str, str]]]) -> str:
    """What `digest_data` gives for a list of mappings with sorted keys, without holding them."""
    digest = hashlib.sha256(b"[")
    for index, files in enumerate(folders):
        digest.update(b",{" if index else b"{")
        for number, (name, its) in enumerate(files):
            digest.update(f"{',' if number else ''}{json.dumps(name)}:{json.dumps(its)}".encode())
        digest.update(b"}")
    digest.update(b"]")
    return digest.hexdigest()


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
