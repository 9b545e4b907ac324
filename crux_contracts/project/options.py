"""The options that name a release. Every command imports this, so it stays light."""

from dataclasses import dataclass

from crux_contracts.errors import CannotJudge


@dataclass(frozen=True)
class UpstreamOptions:
    """The flags for an aprender checkout. Paths start at the project, and may lead out of it."""

    release_version: str | None = None
    release_commit: str | None = None
    receipts_commit: str | None = None
    receipts: str | None = None
    kernel_receipts: str | None = None
    tokenizer_receipts: str | None = None
    crux_receipts: str | None = None
    dogfood_receipt: str | None = None
    surface: str | None = None


def refuse_options(where: str, **options: object) -> None:
    """An option that would be ignored is refused, since a user could trust it."""
    if given := [f"--{name.replace('_', '-')}" for name, value in options.items() if value is not None]:
        raise CannotJudge(f"{', '.join(given)} cannot be used {where}")
