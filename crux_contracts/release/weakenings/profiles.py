"""Profiles that owe less, and tags that need less."""

import re
from collections.abc import Container, Iterator, Sequence
from itertools import product

from crux_contracts.model.check import FLAGS, read_checks
from crux_contracts.model.config import ModelSelector
from crux_contracts.model.inventory import ModelFile
from crux_contracts.model.listing import first_few
from crux_contracts.model.prompts import ACTIONS
from crux_contracts.model.tiny_check import TinyCheck
from crux_contracts.plan.architectures import owed_tiny_models
from crux_contracts.plan.expectations import covers as is_about
from crux_contracts.plan.expectations import setting_of
from crux_contracts.plan.host_models import select
from crux_contracts.plan.scope import Scope
from crux_contracts.project.history import rule_for, rules_of
from crux_contracts.release.weakenings import variants
from crux_contracts.release.weakenings.requirements import (
    Requirements,
    Weakening,
    covers,
    fingerprint,
    is_weaker,
    lost,
)

_STRICTNESS = {"oracle": 0, "any": 1, "families": 2}
_SAMPLE_VERSIONS = ("0.0.0", "9.9.9")


def weakened(old: Requirements, new: Requirements, tag: str | None) -> Iterator[Weakening]:
    before, after = old.readiness.value, new.readiness.value
    for name in before.profiles:
        if name in after.profiles:
            yield from _shrinkage(old, name, new, name)
        elif not any(_owes_as_much(old, name, new, other) for other in after.profiles):
            yield Weakening(f"profile {name} dropped", new.readiness.at("profiles", key=True))
    if _is_replaced_by_less(old, before.default, new, after.default):
        change = f"default profile changed from {before.default} to {after.default}"
        yield Weakening(change, new.readiness.at("default"))
    yield from _tag_rules(old, new, tag)
    yield from _expectations(old, new)
    yield from _replaced_expectations(old, new)


def _owes_as_much(old: Requirements, was: str, new: Requirements, now: str) -> bool:
    # What the whole project has lost is reported once, and not held against each profile.
    return not any(one.change.startswith("profile ") for one in _shrinkage(old, was, new, now))


def _is_replaced_by_less(old: Requirements, was: str, new: Requirements, now: str) -> bool:
    exist = was in old.readiness.value.profiles and now in new.readiness.value.profiles
    return was != now and not (exist and _owes_as_much(old, was, new, now))


def _shrinkage(old: Requirements, was: str, new: Requirements, now: str) -> Iterator[Weakening]:
    before, after = old.scope(was), new.scope(now)
    config, prompts = new.config.value, new.project.prompts
    both_modes = ["on", "off"]
    axes: list[tuple[str, Sequence[str], Sequence[str], Container[str]]] = [
        ("host", before.hosts, after.hosts, config.hosts),
        ("engine", before.engines, after.engines, config.engines),
        (
            "prompt",
            [prompt.id for prompt in before.prompts],
            [prompt.id for prompt in after.prompts],
            [prompt.id for prompt in prompts.value.prompts] if prompts else [],
        ),
    ]
    for axis, taken, kept, existing in axes:
        for name in lost(taken, kept):
            if name in existing:
                yield Weakening(f"profile {now} drops {axis} {name}", after.at(f"{axis}s"))
    for key, taken, kept in (
        ("thinking", before.profile.thinking or both_modes, after.profile.thinking or both_modes),
        ("contexts", before.profile.contexts, after.profile.contexts),
        ("routes", before.profile.routes, after.profile.routes),
        ("apis", before.profile.apis, after.profile.apis),
        ("checks", before.profile.check_names, after.profile.check_names),
    ):
        for name in lost(taken, kept):
            yield Weakening(f"profile {now} drops {key.removesuffix('s')} {name}", after.at(key))
    yield from _verbs(old, before, new, after)
    yield from _models(before, after)
    yield from _cheaper_models(before, after)
    yield from _settings(before, after)
    yield from _check_options(before, after)
    yield from variants.weakened(before, after)
    yield from _families(before, after)
    yield from _figures(before, after)


def _check_options(before: Scope, after: Scope) -> Iterator[Weakening]:
    """Only today's checks are loaded, since one that was dropped may no longer be installed."""
    kept = set(after.profile.check_names)
    olds, mistakes = read_checks(before.readiness, before.name, before.project.files.tree, kept)
    was = {one.title: one.check for one in olds}
    for one in after.checks:
        old = was.get(one.title)
        is_unreadable = old is None and mistakes and one.name in before.profile.check_names
        if is_unreadable or (old is not None and is_weaker(one.check, old)):
            options = one.check.model_dump(mode="json", exclude_defaults=True)
            state = fingerprint([options, digest] if (digest := one.check.files_digest) else options)
            yield Weakening(f"profile {after.name} loosens check {one.title} ({state})", one.at)
    for title in lost((one.title for one in olds if one.check.label), (one.title for one in after.checks)):
        yield Weakening(f"profile {after.name} drops check {title}", after.at("checks"))


def _families(before: Scope, after: Scope) -> Iterator[Weakening]:
    """Those of tiny models, whether the profile names them or the documents claim them."""
    if not (kept := {one.name for one in after.checks if isinstance(one.check, TinyCheck)}):
        return
    olds, _ = read_checks(before.readiness, before.name, before.project.files.tree, kept)
    was, now = (
        {
            tiny.family: tiny.recipe
            for name, check, at in checks
            if isinstance(check, TinyCheck)
            for tiny in owed_tiny_models(scope, name, check, at)
        }
        for scope, checks in ((before, olds), (after, after.checks))
    )
    for family, recipe in was.items():
        if family not in now:
            yield Weakening(f"profile {after.name} drops family {family}", after.at("checks"))
        elif now[family] != recipe:
            change = f"profile {after.name} changes the recipe of {family} ({fingerprint(now[family])})"
            yield Weakening(change, after.config.at("tiny_models", key=True))


def _cheaper_models(before: Scope, after: Scope) -> Iterator[Weakening]:
    """Cells that ran on real weights, and now take the echo model or a tiny one."""
    was, now = ([scope.config.value.models[name] for name in scope.selectors] for scope in (before, after))
    if not any(not (one.template or one.tiny or one.encoder) for one in was):
        return
    names, moved = before.profile.check_names, []
    if any(one.template for one in now) and not any(one.template for one in was):
        exact = (one.name for one in after.checks if getattr(one.check, "needs_no_real_model", False))
        moved += [f"check {name} to the echo model" for name in exact if name in names]
    if before.profile.verbs == "surface" and FLAGS in lost(after.profile.check_names, names):
        moved.append("the flags of its verbs to the echo model")
    if any(one.tiny for one in now) and not any(one.tiny for one in was):
        moved.append("the verbs that answer no prompt to a tiny model")
    for what in moved:
        yield Weakening(f"profile {after.name} moves {what}", after.at("models"))


def _settings(before: Scope, after: Scope) -> Iterator[Weakening]:
    was, now = before.profile, after.profile
    if _STRICTNESS[now.corroboration] < _STRICTNESS[was.corroboration]:
        change = f"loosens corroboration from {was.corroboration} to {now.corroboration}"
        yield Weakening(f"profile {after.name} {change}", after.at("corroboration"))
    if was.baseline and not before.says_no_baseline and now.baseline != was.baseline:
        yield Weakening(f"profile {after.name} drops baseline {was.baseline}", after.at("baseline"))
    # A check or an API that is new to the profile loses nothing.
    typed = [f"{verb} command" for verb in (*ACTIONS, *before.config.value.subject.answers)]
    owed = [f"{check}/{api}/" for check in was.check_names for api in (*was.apis, "run", *typed, check)]
    owed += ["replay/"] * ("replay" in was.check_names)  # Its log chooses the APIs.
    owed += ["variants/"] * bool(was.variants)
    for pattern in lost(now.leave_out, was.leave_out):
        literal = re.split(r"[*?[]", f"{pattern.partition('@')[0]}/")[0]
        if any(one.startswith(literal) or literal.startswith(one) for one in owed):
            yield Weakening(f"profile {after.name} leaves out {pattern}", after.at("leave_out"))
    if now.timeout_s > was.timeout_s:
        change = f"raises timeout_s from {was.timeout_s} to {now.timeout_s}"
        yield Weakening(f"profile {after.name} {change}", after.at("timeout_s"))


def _figures(before: Scope, after: Scope) -> Iterator[Weakening]:
    """A host that the profile has dropped is reported once, as that."""
    hosts = [host for host in before.hosts if host in after.hosts]
    for binding in lost(_bindings(before, hosts), _bindings(after, hosts)):
        yield Weakening(f"profile {after.name} drops parity of {binding}", after.at("parity"))
    was, now = before.profile.drift, after.profile.drift
    for name in lost(was.sets if was else [], now.sets if now else []):
        yield Weakening(f"profile {after.name} drops drift set {name}", after.at("drift"))
    if was and now and was.reference != now.reference:
        change = f"takes drift against {now.reference} in place of {was.reference}"
        yield Weakening(f"profile {after.name} {change}", after.at("drift", "reference"))


def _bindings(scope: Scope, hosts: list[str]) -> list[str]:
    return [
        f"{binding.model.lower()} ({sha256[:12]}) on {host} with {binding.reference}"
        for binding in scope.profile.parity
        for sha256, host in product(binding.files, hosts)
        if host in (binding.hosts or hosts)
    ]


def _verbs(old: Requirements, before: Scope, new: Requirements, after: Scope) -> Iterator[Weakening]:
    def named(requirements: Requirements, chosen: str | list[str]) -> list[str]:
        if isinstance(chosen, str):
            return requirements.leaves
        return [
            "serve run" if verb == "serve" and "serve run" in requirements.leaves else verb for verb in chosen
        ]

    run = named(new, after.profile.verbs)
    probed = [*run, *named(new, after.profile.probes)]
    for key, taken, chosen, kept in (
        ("verbs", before.profile.verbs, after.profile.verbs, run),
        ("probes", before.profile.probes, after.profile.probes, probed),
    ):
        if taken == "surface" and "surface" not in (chosen, after.profile.verbs):
            yield Weakening(f"profile {after.name} no longer takes its {key} from the surface", after.at(key))
            continue
        for verb in lost(named(old, taken), kept):
            if new.project.surface and verb in old.leaves and verb not in new.leaves:
                yield Weakening(f"verb {verb} dropped", new.project.surface.at("commands", key=True))
            else:
                yield Weakening(f"profile {after.name} drops {key[:-1]} {verb}", after.at(key))


def _models(before: Scope, after: Scope) -> Iterator[Weakening]:
    """A model is kept if its name or its digest is. A side with no inventory is read through the other's."""
    for host in (host for host in before.hosts if host in after.hosts):
        inventories = [scope.project.evidence.inventory(host) for scope in (before, after)]
        held = [inventory.value.models for inventory in inventories if inventory]
        if not held:
            kept = [after.config.value.models[name] for name in _selectors(after, host, after.selectors)]
            for name in _selectors(before, host, before.selectors):
                if not any(_takes_all(one, before.config.value.models[name]) for one in kept):
                    yield Weakening(f"profile {after.name} drops model {name} on {host}", after.at("models"))
            continue
        owed = _marks(_taken(after, host, after.selectors, held[-1]))
        offered = _marks(_taken(after, host, list(after.config.value.models), held[-1]))
        for file in _taken(before, host, before.selectors, held[0]):
            if not _marks([file]) & offered:
                yield Weakening(f"model {file.file} dropped on {host}", after.config.at("models", key=True))
            elif not _marks([file]) & owed:
                yield Weakening(f"profile {after.name} drops model {file.file} on {host}", after.at("models"))
            elif gone := _no_longer_written(file, held[-1]):
                change = f"template {file.file} no longer writes {first_few(gone, 3)} on {host}"
                yield Weakening(change, after.config.at("models", key=True))


def _no_longer_written(was: ModelFile, held: list[ModelFile]) -> list[str]:
    """A template that can no longer write a call owes none of the cases that have one."""
    now = next((one.echo for one in held if one.echo and one.file == was.file), None)
    if not (was.echo and now):
        return []
    unfit = (name for name, fits in was.echo.generated.items() if fits and now.generated.get(name) is False)
    return [*lost(was.echo.writes, now.writes), *unfit]


def _takes_all(wider: ModelSelector, narrower: ModelSelector) -> bool:
    axes = wider.model_dump(exclude={"hosts"}, exclude_none=True)
    axes |= {"random": wider.random, "tokenizer": wider.tokenizer}  # Each gives other models, not fewer.
    if wider.file and narrower.file and covers([wider.file], narrower.file):
        del axes["file"]
    axes["random"] = wider.random  # The echo model of a template does not stand for its random model.
    return all(getattr(narrower, axis) == value for axis, value in axes.items())


def _selectors(scope: Scope, host: str, names: list[str]) -> list[str]:
    return [name for name in names if scope.config.value.models[name].applies_to(host)]


def _taken(scope: Scope, host: str, names: list[str], held: list[ModelFile]) -> list[ModelFile]:
    selectors = [scope.config.value.models[name] for name in _selectors(scope, host, names)]
    return [file for selector in selectors for file in select(selector, held)[0]]


def _marks(files: list[ModelFile]) -> set[str]:
    return {mark for file in files for mark in (file.file, file.sha256)}


def _tag_rules(old: Requirements, new: Requirements, tag: str | None) -> Iterator[Weakening]:
    """Globs cannot be compared as sets, so both lists of rules are tried on names made from the patterns."""
    before, after = rules_of(old.readiness.value), rules_of(new.readiness.value)
    patterns = [rule.pattern for rule in (*before, *after)]
    plain = [_sample(pattern, version) for pattern, version in product(patterns, _SAMPLE_VERSIONS)]
    nested = [_sample(pattern.replace("*", name, 1), "0") for pattern, name in product(patterns, plain)]
    for name in (*plain, *nested, *([tag] if tag else [])):
        was, now = rule_for(name, before), rule_for(name, after)
        if was and not now and (name in plain or name == tag):
            yield Weakening(f"tags like {was.pattern} are no longer all releases", new.readiness.at("tags"))
        elif was and now and _is_replaced_by_less(old, was.profile, new, now.profile):
            change = f"tags like {now.pattern} need profile {now.profile} in place of {was.profile}"
            yield Weakening(change, new.readiness.at("tags", after.index(now)))


def _sample(pattern: str, version: str) -> str:
    return re.sub(r"\[([^]])[^]]*\]", r"\1", pattern).replace("?", "0").replace("*", version)


def _expectations(old: Requirements, new: Requirements) -> Iterator[Weakening]:
    known = [
        (one.model_dump(exclude={"reason", "verbs"}), one.verbs) for one in old.readiness.value.expectations
    ]
    for index, one in enumerate(new.readiness.value.expectations):
        claim = one.model_dump(exclude={"reason", "verbs"})
        scopes = [verbs for its, verbs in known if its == claim]
        if None in scopes:
            continue
        words = " ".join(str(word) for word in (one.expect, one.backend, one.thinking, one.status) if word)
        for verb in lost(one.verbs or ["every verb"], (verb for verbs in scopes for verb in verbs or [])):
            about = f"{one.argument} of {verb}" if one.argument else verb
            yield Weakening(f"new expectation {words} for {about}", new.readiness.at("expectations", index))


def _replaced_expectations(old: Requirements, new: Requirements) -> Iterator[Weakening]:
    """`flags` reads the first entry for an argument, and with no surface has no cell without one."""
    before, after = old.readiness.value, new.readiness.value
    if not any(FLAGS in profile.check_names for profile in before.profiles.values()):
        return
    answering = [*ACTIONS, *old.config.value.subject.answers]
    for one in (one for one in before.expectations if one.argument):
        level = setting_of(one)
        for verb in (verb for verb in one.verbs or answering if verb in answering):
            was, now = (
                next(
                    (
                        its.but(reason="", verbs=None)
                        for its in side.expectations
                        if is_about(its, verb, level)
                    ),
                    None,
                )
                for side in (before, after)
            )
            if was and was != now and was.expect != "untested":
                change = f"expectation {was.expect} for {one.argument} no longer holds"
                yield Weakening(change, new.readiness.at("expectations", key=True))
