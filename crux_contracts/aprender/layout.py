"""`validate` of a whole checkout in upstream's layout. No release is named, so no cell is owed."""

from crux_contracts.aprender.release import no_project
from crux_contracts.check.file import check_file
from crux_contracts.check.named import documents_below
from crux_contracts.findings import Report
from crux_contracts.model.formats import Format, recognise
from crux_contracts.project import paths
from crux_contracts.project.files import Files


def validate_checkout(files: Files) -> Report:
    """Every document below `contracts/` and `evidence/` that is in a known format, each by itself."""
    documents = [*documents_below(files, paths.CONTRACTS), *documents_below(files, paths.EVIDENCE)]
    findings = [finding for path in documents for finding in check_file(files, path, named=False)]
    known = sum(
        any(isinstance(recognise(each), Format) for each in files.documents(path)) for path in documents
    )
    if not (known or files.findings):
        raise no_project()
    notes = [
        f"Upstream's layout: checked {known} of {len(documents)} documents; the rest are in no known format.",
        "`crux-contracts gate --release-version VERSION --release-commit SHA` looks for the owed receipts.",
    ]
    return Report(
        [*files.findings, *findings], details={"layout": "upstream", "documents": known}, notes=notes
    )
