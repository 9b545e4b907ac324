"""`selftest` in aprender's layout: damage to its manifests and to the receipts of a release."""

from collections.abc import Iterator
from pathlib import Path

from crux_contracts.aprender.gate import Judged, gate_release, judge_release, validate_checkout
from crux_contracts.aprender.plan import required_hosts
from crux_contracts.aprender.release import Release
from crux_contracts.documents.document import Document, Step
from crux_contracts.errors import CannotJudge
from crux_contracts.findings import Report
from crux_contracts.project.files import Conventions
from crux_contracts.project.options import UpstreamOptions
from crux_contracts.project.tree import FolderTree
from crux_contracts.release.selftest.damage import DELETED, Damage, Edits, Original, replace_file, set_value
from crux_contracts.release.selftest.manifests import malformations
from crux_contracts.release.selftest.run import Bench, Sampling, damage_report, sample

_OTHER_COMMIT = "f" * 40


def selftest(root: Path, conventions: Conventions, sampling: Sampling, options: UpstreamOptions) -> Report:
    """The manifests are held to `validate` and, if a release is named, the receipts to the gate."""
    tree = Original(FolderTree(root), conventions)
    files = tree.files({})
    bench = Bench(lambda edits, _: validate_checkout(tree.files(edits)).findings, [files])
    results = list(bench.results(sample(malformations(files), sampling)))
    if options == UpstreamOptions():
        return damage_report(results, sampling, ["no release is named, so no receipt was damaged"])
    options = _relative(options, root)
    damages = _row_damages(judge_release(files, options), Release(files, options))
    bench = Bench(lambda edits, _: gate_release(tree.files(edits), options).findings, [files])
    return damage_report([*results, *bench.results(sample(damages, sampling))], sampling, [])


def _relative(options: UpstreamOptions, root: Path) -> UpstreamOptions:
    """Only the project's own files are copied, so those that the flags name must be among them."""
    inside = {}
    for name, typed in vars(options).items():
        if typed is not None and name.endswith(("receipts", "receipt", "surface")):
            place = (root / typed).resolve()
            if not place.is_relative_to(root.resolve()):
                raise CannotJudge(f"{typed} is outside the project, where selftest damages nothing")
            inside[name] = place.relative_to(root.resolve()).as_posix()
    return UpstreamOptions(**vars(options) | inside)


def _row_damages(judged: Judged, release: Release) -> Iterator[Damage]:
    passed = {cell.id for cell in judged.report.cells if cell.state == "passed"}
    for cell, _, rows in judged.cells:
        if len(rows) != 1:
            continue
        document, place = rows[0].receipt.document, ("cells", rows[0].position)
        changes: list[tuple[str, tuple[Step, ...], object]] = [("row-deleted", place, DELETED)]
        if cell.id in passed:
            changes += [
                ("row-failed", (*place, "verdict"), "fail"),
                ("row-skipped", (*place, "verdict"), "skip"),
                ("row-without-verdict", (*place, "verdict"), None),
            ]
            if cell.model and cell.fits and cell.kind in ("fixed", "matrix") and cell.generates:
                changes += [
                    ("row-fell-back", (*place, "fallback"), True),
                    ("row-without-answer", (*place, "answer_chars"), 0),
                ]
            yield _duplicated(cell.id, document, rows[0].position)
        for kind, path, value in changes:
            yield set_value(kind, cell.id, document, path, value, cell=cell.id, variety=cell.kind)
    yield from _receipt_damages(release)


def _duplicated(cell: str, document: Document, position: int) -> Damage:
    def edits() -> Edits:
        rows = document.data["cells"]
        return set_value("", cell, document, ["cells"], [*rows, rows[position]]).edits()

    return Damage("row-duplicated", cell, edits, lambda: document.locate("cells", position), cell)


def _receipt_damages(release: Release) -> Iterator[Damage]:
    required = {host.name for host in required_hosts(release)}
    for family, receipts in (
        ("host", [one for one in release.host_receipts if one.value.host in required]),
        ("kernel", [one for one in release.kernel_receipts if one.value.host in required]),
        ("tokenizer", release.tokenizer_receipts),
    ):
        for receipt in receipts:
            document = receipt.document
            if release.is_fresh(receipt.value):
                yield replace_file(f"{family}-receipt-deleted", document.file, None)
                yield set_value(
                    f"{family}-receipt-stale", document.file, document, ["apr_sha"], _OTHER_COMMIT
                )
    if dogfood := release.dogfood_receipt:
        document = dogfood.document
        yield set_value("dogfood-stale", document.file, document, ["commit"], _OTHER_COMMIT)
        if dogfood.value.verdict == "GO":
            yield set_value("dogfood-refused", document.file, document, ["verdict"], "NO-GO")
