"""What names a release in upstream's layout. Every command imports this, so it imports nothing."""

from dataclasses import dataclass


@dataclass(frozen=True)
class UpstreamOptions:
    """Upstream's flags. Paths start at the project, and may lead out of it."""

    release_version: str | None = None
    release_commit: str | None = None
    receipts_commit: str | None = None
    receipts: str | None = None
    kernel_receipts: str | None = None
    tokenizer_receipts: str | None = None
    crux_receipts: str | None = None
    dogfood_receipt: str | None = None
    surface: str | None = None
