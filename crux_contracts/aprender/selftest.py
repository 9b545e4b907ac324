"""Damage to the receipts of upstream's layout."""

from collections.abc import Iterator

from crux_contracts.aprender.gate import Judged
from crux_contracts.aprender.plan import required_hosts
from crux_contracts.aprender.release import Release
from crux_contracts.documents.document import Document, Step
from crux_contracts.release.selftest.damage import DELETED, Damage, replace_file, set_value
from crux_contracts.release.selftest.overlay import Edits

_OTHER_COMMIT = "f" * 40


def row_damages(judged: Judged, release: Release) -> Iterator[Damage]:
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
