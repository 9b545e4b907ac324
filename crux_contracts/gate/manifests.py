"""The manifests and generated blocks against the snapshot and the documents. Nothing is run."""

from functools import cache

from crux_contracts.findings import Finding
from crux_contracts.manifests import blocks
from crux_contracts.manifests.derivation import Manifests
from crux_contracts.manifests.manifest import Manifest
from crux_contracts.manifests.surface import load_snapshot
from crux_contracts.model.supported import Supported
from crux_contracts.project import paths
from crux_contracts.project.project import Project, open_project


def stale_manifests(project: Project) -> list[Finding]:
    """What `derive --check` would say of the snapshot. A malformed file is in `project.files.findings`."""
    if project.config_is_malformed:
        return []
    manifests, snapshot = Manifests(project.files), load_snapshot(project.files)
    found = [*(manifests.of_surface(snapshot) if snapshot else []), *manifests.of_documents()]
    found += block_manifests(project, manifests)
    return [*unwritten(found), *manifests.idle_rules]


def unwritten(manifests: list[Manifest]) -> list[Finding]:
    """The findings of manifests that are checked and left as they are."""
    return [
        finding
        for manifest in manifests
        for finding in (
            *(change.finding for change in manifest.changes),
            *manifest.faults,
            *manifest.if_unwritten,
        )
    ]


def block_manifests(project: Project, manifests: Manifests) -> list[Manifest]:
    """Blocks speak of the files as they stand, so those are derived first."""
    files = project.files

    def surface() -> list[str]:
        loaded = load_snapshot(files)
        return blocks.surface_figures(loaded.value if loaded else None)

    def correspondence() -> list[str]:
        return blocks.correspondence_figures(project.correspondence.value if project.correspondence else None)

    def supported() -> list[str]:
        loaded = files.load(paths.SUPPORTED, Supported)
        return blocks.supported_figures(loaded.value if loaded else None)

    def receipts() -> list[str]:
        return _receipt_figures(open_project(files.tree) if project.outside else project)

    kinds = (surface, correspondence, supported, receipts)
    by_name = {kind.__name__: cache(kind) for kind in kinds if kind.__name__ in files.conventions.blocks}
    return [blocks.blocks_manifest(path, content, by_name) for path, content in manifests.markdown().items()]


def _receipt_figures(project: Project) -> list[str]:
    """Source is not judged, or every commit would change the block."""
    from crux_contracts.gate.known_failures import KnownFailures
    from crux_contracts.gate.results import results_of
    from crux_contracts.plan.owed import plan_release

    plan = plan_release(project)
    cells = []
    results = results_of(project, plan)
    for record in results.records:
        cell = record.planned.cell
        cells.append((cell.verb if cell.kind in ("prompt", "fixed", "check") else cell.kind, record.result))
    return blocks.receipt_figures(project.version, plan.profile_name, cells, KnownFailures(results).covered)
