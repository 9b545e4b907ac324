"""What the facts of upstream's receipts have in common."""

from collections.abc import Iterable

from crux_contracts.aprender.release import Release
from crux_contracts.model.upstream.stamp import Stamped

SHAPES = "upstream-release-readiness.ttl"


def lowered(verdict: str | None) -> str | None:
    return verdict.lower() if verdict else None


def is_stated(text: str | None) -> bool:
    return bool(text and text.strip())


def build(version: str, commit: str | None) -> str:
    return f"{version} at {commit[:9] if commit else 'no commit'}"


def stale_builds(release: Release, receipts: Iterable[Stamped]) -> str:
    """What the stale receipts are of, beside what they should be of."""
    stale = {build(each.version, each.apr_sha) for each in receipts if not release.is_fresh(each)}
    return f"{', '.join(sorted(stale))}, not {build(release.version, release.receipts_commit)}"
