"""`check --variant`: its entries as a profile has them, and the fewest flags that show each failure."""

import glob
import json
import os
import shlex
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from crux_contracts.documents.reader import read_documents
from crux_contracts.errors import CannotJudge
from crux_contracts.judge.variants import never_started
from crux_contracts.measure.own_program import seen_from
from crux_contracts.measure.runner import Options
from crux_contracts.measure.selection import Selection
from crux_contracts.model.criteria import Varied
from crux_contracts.model.listing import first_few
from crux_contracts.model.variant import (
    NO_SUCH_FLAG,
    QUICK,
    VARIANTS,
    Variant,
    mistakes_in,
    together,
    why_no_variants,
)
from crux_contracts.project.command_files import read_command
from crux_contracts.setup.check_choice import Choice
from crux_contracts.setup.check_data import first_mistake
from crux_contracts.setup.check_options import CheckOptions
from crux_contracts.setup.check_run import CheckResult, run_checks
from crux_contracts.setup.draft import Draft
from crux_contracts.setup.targets import Target

_EXAMPLE = """Write it as "--flash-attn on", or as '{flags: "-ctk q8_0", tolerance: 0.3, basis: "..."}'."""
_FIGURES = ("dataset", "replay", "memory", "speed")
"""These checks give a figure, and no result that must stay the same."""
_MOST_TRIES = 24
"""Of smaller sets of flags, for one failure. Each is a start of the server."""


def variants_of(given: CheckOptions, target: Target) -> list[Variant]:
    """A mistake shows here, before any server is started."""
    found = list(map(_read, given.variants))
    named = [one for one in given.only if one.partition("/")[0] != VARIANTS]
    if not found and len(named) < len(given.only):
        raise CannotJudge(f"`{VARIANTS}` needs --variant", _EXAMPLE)
    settings = target.settings()
    if found and (why := why_no_variants(settings["adapter"], settings.get("command"))):
        raise CannotJudge(f"--variant cannot be used: {why}")
    if found and "gentle" in settings:
        raise CannotJudge("--gentle is for a server in use, and --variant starts its own")
    mistakes = [why for _, why in mistakes_in(found)]
    mistakes += [why for one in found if not target.takes_a_model and (why := one.without_a_file)]
    if mistakes:
        raise CannotJudge(f"--variant: {mistakes[0]}")
    if not (found and named):
        return found
    cases = [one if "/" in one else f"{one}/*" for one in named if one.partition("/")[0] not in _FIGURES]
    cases += [QUICK] * (len(named) < len(given.only))
    if not cases:
        raise CannotJudge(f"`{named[0]}` does not run under a variant", f"Add --only {VARIANTS}.")
    return [one if "cases" in one.model_fields_set else one.but(cases=cases) for one in found]


def _read(typed: str | Mapping[str, Any]) -> Variant:
    entry: object = typed
    if isinstance(typed, str) and typed.lstrip().startswith("{"):
        documents, findings = read_documents("variant.yaml", typed.encode())
        if findings:
            raise CannotJudge(f"--variant is not YAML: {findings[0].message}", _EXAMPLE)
        entry = documents[0].data
    elif isinstance(typed, str):
        entry = {"flags": typed}
    try:
        return Variant.model_validate(entry)
    except ValidationError as error:
        mistake = error.errors()[0]
        key = "" if mistake["type"] == "value_error" else f"`{mistake['loc'][0]}`: "
        why = "it is empty" if mistake["type"] == "string_pattern_mismatch" and "flags" in key else None
        raise CannotJudge(f"--variant: {why or key + first_mistake(mistake)}", _EXAMPLE) from None


def with_variants(choice: Choice, variants: Sequence[Variant]) -> Choice:
    """A draft writes this entry of its checks as the profile's key."""
    return choice._replace(checks={**choice.checks, VARIANTS: _written(variants)}) if variants else choice


def needs_the_random_model(variants: Sequence[Variant]) -> bool:
    return any(case.partition("/")[0] in (QUICK, VARIANTS, "state") for one in variants for case in one.cases)


def seen_from_project(checks: dict[str, Any], project: Path) -> dict[str, Any]:
    """Paths in a saved project start from its folder."""

    def respelt(variant: Variant) -> Variant:
        spell, path = partial(seen_from, project), os.environ.get("PATH", "")
        words = read_command(["{python}", *variant.words], Path.cwd(), path, spell).words[1:]
        return variant if words == variant.words else variant.but(flags=shlex.join(words))

    if VARIANTS not in checks:
        return checks
    listed = (_read(one) for one in checks[VARIANTS]["entries"])
    return {**checks, VARIANTS: _written(list(map(respelt, listed)))}


def _written(variants: Sequence[Variant]) -> dict[str, Any]:
    entries = (one.model_dump(exclude_defaults=True) for one in variants)
    return {"entries": [one if len(one) > 1 else one["flags"] for one in entries]}


def repeating(varied: Varied, choice: Choice) -> list[str]:
    """The options of `check` that run one case again. Any variant brings the one with no flags along."""
    whole = together(varied.groups or [_read(choice.checks[VARIANTS]["entries"][0])])
    name, api, case = [*varied.case.split("/", 2), ""][:3]
    only = f"{VARIANTS}/{api}/*/{case}" if name == VARIANTS else varied.case
    only = f"{VARIANTS}/{api}/{NO_SUCH_FLAG}" if varied.is_control else only
    return ["--variant", as_typed(whole), "--api", api, "--only", only]


def as_typed(variant: Variant) -> str:
    """The value of --variant."""
    entry = variant.model_dump(include={"flags", "tolerance", "basis"}, exclude_none=True)
    return json.dumps(entry) if len(entry) > 1 else variant.flags


class _Start(NamedTuple):
    """One case on one model, under these `groups` of flags."""

    where: tuple[str, str]
    groups: list[Variant]
    result: CheckResult


def with_smallest_sets(
    results: Sequence[CheckResult], draft: Draft, options: Options, is_known: Callable[[CheckResult], bool]
) -> tuple[list[CheckResult], list[str]]:
    """Each new failure gets a note that names the fewest flags seen to show it. Also gives those notes."""
    starts = [
        _Start((model.file, varied.case), varied.groups, one)
        for one in results
        if (varied := one.planned.job.criteria.variant)
        and varied.groups
        and (model := one.planned.cell.model)
    ]
    failed = [one for one in starts if one.result.has_failed]
    narrowed: list[list[Variant]] = []
    by_flags: dict[str, list[_Start]] = defaultdict(list)
    for start in (one for one in failed if not is_known(one.result)):
        is_unstarted = never_started(start.result.seen)
        alike = (one for one in failed if one.where == start.where)
        seen = [one.groups for one in alike if never_started(one.result.seen) == is_unstarted]
        least = min((one for one in (*narrowed, *seen) if _is_part(one, start.groups)), key=len)
        if len(least) > 2 and least not in narrowed:
            passed = [one.groups for one in starts if one.where == start.where and one.result.word == "GREEN"]
            narrowed.append(least := _narrowed(least, passed, start.where, draft, options))
        by_flags[together(least).flags].append(start._replace(groups=least))
    notes = {one.result.cell: _note_on(shown) for shown in by_flags.values() for one in shown}
    return [_noted(one, notes.get(one.cell)) for one in results], list(dict.fromkeys(notes.values()))


def _note_on(shown: Sequence[_Start]) -> str:
    groups = shown[0].groups
    flags = together(groups).flags
    if not all(never_started(one.result.seen) for one in shown):
        cases = first_few(list(dict.fromkeys(one.where[1] for one in shown)), 4)
        return f"the smallest set of flags that was seen to fail is `{flags}`, in {cases}"
    if len(groups) == 1:
        return f"the server does not start with `{flags}`, so nothing was learnt of those flags"
    hint = f"if they exclude each other, give {groups[0].title} the key `excludes: [{groups[-1].title}]`"
    return f"the server starts with each part of `{flags}`, and not with the whole; {hint}"


def _noted(result: CheckResult, note: str | None) -> CheckResult:
    if note is None:
        return result
    outcome = result.judgement.subject
    return replace(
        result, judgement=result.judgement._replace(subject=outcome._replace(notes=(*outcome.notes, note)))
    )


def _is_part(groups: Sequence[Variant], whole: Sequence[Variant]) -> bool:
    return all(one in whole for one in groups)


def _narrowed(
    row: list[Variant], passed: Sequence[list[Variant]], key: tuple[str, str], draft: Draft, options: Options
) -> list[Variant]:
    """Tries its pairs, then its triples, and so on. One that was part of a row that passed is not tried."""
    model, case = key
    left = _MOST_TRIES
    for size in range(2, len(row)):
        parts = [
            list(part)
            for part in combinations(row, size)
            if not any(_is_part(part, other) for other in passed)
        ][:left]
        left -= len(parts)
        tries = {
            f"part-{at}": together(part).but(name=f"part-{at}", excludes=["*"], cases=[case])
            for at, part in enumerate(parts)
        }
        if not tries:
            continue
        # The run keeps its checks, since its models need them, and measures only these cells.
        again = replace(draft, checks={**draft.checks, VARIANTS: _written(list(tries.values()))})
        cells = Selection(cells=[f"{VARIANTS}/*/{glob.escape(model)}/*/part-*"])
        results = run_checks(again, replace(options, selection=cells), lambda *_: None, fail_fast=True)
        for one in results:
            if one.has_failed and (varied := one.planned.job.criteria.variant):
                return parts[list(tries).index(varied.groups[0].title)]
    return row
