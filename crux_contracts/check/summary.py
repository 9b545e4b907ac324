"""The heading of a report on the native layout."""

from collections.abc import Sequence

from crux_contracts.check.figures import figures
from crux_contracts.check.ledger import Ledger
from crux_contracts.findings import KnownFailure

_LAYOUT = "layout: native"


def describe(ledger: Ledger, known: Sequence[KnownFailure]) -> tuple[dict[str, object], list[str]]:
    """What is being judged, as keys for JSON and as lines for people."""
    project, plan = ledger.project, ledger.plan
    if plan.profile is None or project.config is None:
        return {"layout": "native"}, [_LAYOUT]
    subject, corroboration = project.config.value.subject.name, plan.profile.corroboration
    details: dict[str, object] = {
        "layout": "native",
        "subject": subject,
        "version": project.version,
        "profile": plan.profile_name,
        "corroboration": corroboration,
        "unselected_models": plan.unselected,
        "known_failures": [one._asdict() for one in known],
    }
    version = project.version or "(no version)"
    notes = [f"{subject} {version}, profile {plan.profile_name}, corroboration {corroboration}", _LAYOUT]
    notes += [
        f"on {host} but taken by no selector: {', '.join(files)}" for host, files in plan.unselected.items()
    ]
    more, lines = figures(ledger)
    return details | more, [*notes, *lines, *(f"known failure: {one}" for one in known)]
