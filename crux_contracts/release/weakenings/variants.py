"""Variants that are gone, or that ask for less."""

from collections.abc import Iterator

from crux_contracts.model.variant import VARIANTS, Variant
from crux_contracts.plan.scope import Scope
from crux_contracts.release.weakenings.requirements import Weakening, lost


def weakened(before: Scope, after: Scope) -> Iterator[Weakening]:
    """A variant is known by its flags, since a name can stay while they change."""
    profile = f"profile {after.name}"
    if before.profile.has_variants_of_the_surface and not after.profile.has_variants_of_the_surface:
        yield Weakening(f"{profile} no longer takes variants from the surface", after.at(VARIANTS))
    olds = {tuple(one.words): one for one in before.profile.written_variants.values()}
    news = {tuple(one.words): (one, at) for at, one in after.profile.written_variants.items()}
    for words, was in olds.items():
        if words not in news:
            yield Weakening(f"{profile} drops variant {was.title}", after.at(VARIANTS))
    for words, (now, index) in news.items():
        # One that is written out takes the place of the surface's own, which has no tolerance.
        usual = Variant(flags=now.flags) if before.profile.has_variants_of_the_surface else None
        at = after.at(VARIANTS, index)
        if (old := olds.get(words, usual)) is None:
            continue
        if (now.tolerance or 0) > (old.tolerance or 0):
            how = f"from {old.tolerance or 0:g} to {now.tolerance:g}"
            yield Weakening(f"{profile} widens the tolerance of variant {now.title} {how}", at)
        for glob in lost(old.cases, now.cases):
            yield Weakening(f"{profile} drops the cases {glob} of variant {now.title}", at)
        if before.profile.has_variants_of_the_surface:
            for glob in lost(now.excludes, old.excludes):
                yield Weakening(f"{profile} keeps variant {now.title} apart from {glob}", at)
            continue
        for its_words, (other, _) in news.items():
            was_paired = its_words > words and its_words in olds and not old.conflicts(olds[its_words])
            if was_paired and now.conflicts(other):
                yield Weakening(f"{profile} keeps variant {now.title} apart from {other.title}", at)
