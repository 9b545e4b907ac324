"""The cells of a profile's `variants`: a few cases of other checks, for each start with more flags."""

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations

from crux_contracts import entry_points
from crux_contracts.documents.json_values import dig
from crux_contracts.findings import Location
from crux_contracts.judge.api_check import ApiCheck
from crux_contracts.model.check import CASE, Case, NamedCheck, check_class, types_commands
from crux_contracts.model.criteria import CheckCase, Varied
from crux_contracts.model.readiness import cell_matches
from crux_contracts.model.variant import (
    NO_SUCH_FLAG,
    PLAIN,
    QUICK,
    SURFACE,
    VARIANTS,
    Variant,
    mistakes_in,
    together,
    why_no_variants,
)
from crux_contracts.plan.cell import Cell, OwedHost, OwedModel
from crux_contracts.plan.covering import combined
from crux_contracts.plan.flag_cases import server_variants
from crux_contracts.plan.planned import PlannedCell, PlannedJob
from crux_contracts.plan.scope import Scope
from crux_contracts.plan.sendable import UNSENDABLE, refuse_unsafe_case

_QUICK = {
    "echo": (
        "echo",
        "variants/repeats",
        "parse/reasoning-text-and-call",
        "grammar/format/enum",
        "max-tokens/max_tokens",
        "usage/text",
        "seed",
        "logprobs/whole",
        "stop/inside-a-word",
        "unicode/every-length",
        "stream/white-space",
        "repeat",
        "sampling/temperature-1",
        "sampling/frequency_penalty",
        "concurrent/streamed",
        "state/cut-middle",
        "hang-up",
    ),
    "random": (
        "variants/numbers",
        "state/same-start",
        "state/one-token",
        "state/batch",
        "state/length/512",
        "state/after-cancel",
    ),
    "real": ("variants/numbers",),
}
"""For each kind of model, one case of each thing that a flag may break. They use the profile's first API."""
_FALSE_FLAG = [f"--{NO_SUCH_FLAG}"]

CasesOf = Callable[[NamedCheck, OwedHost, OwedModel], list[tuple[Case, CheckCase]]]
"""Those of a check's cases on a model that the profile does not leave out."""
Varying = tuple[PlannedCell, Case, OwedModel]
"""A cell, and the case and the model by which `leave_out` may name it."""


def variant_cells(scope: Scope, hosts: list[OwedHost], cases_of: CasesOf) -> Iterator[Varying]:
    subject = scope.config.value.subject
    if VARIANTS in scope.profile.check_names:
        scope.refuse(
            "value-invalid", "`variants` is a key of the profile, beside `checks`", scope.at("checks")
        )
    if not scope.profile.variants:
        return
    if why := why_no_variants(subject.adapter_as(subject.name), None if subject.url else subject.command):
        scope.refuse(UNSENDABLE, f"`variants` cannot be run: {why}", scope.at(VARIANTS))
        return
    written, has_more = scope.profile.written_variants, scope.profile.has_variants_of_the_surface
    for at, why in mistakes_in(list(written.values()), has_more=has_more):
        scope.refuse("value-invalid", why, scope.at(VARIANTS, list(written)[at]))
    for host in hosts:
        yield from _Host(scope, host, cases_of).cells()


class _Host:
    def __init__(self, scope: Scope, host: OwedHost, cases_of: CasesOf) -> None:
        self._scope, self._host, self._cases_of = scope, host, cases_of
        self._places = {
            one.title: scope.at(VARIANTS, at) for at, one in scope.profile.written_variants.items()
        }
        self._groups = list(scope.profile.written_variants.values())
        if scope.profile.has_variants_of_the_surface:
            found = server_variants(scope, host)
            if not found:
                message = (
                    f"`variants: {SURFACE}` needs a surface whose server has a switch that keeps the reply"
                )
                scope.refuse("selector-empty", message, scope.at(VARIANTS))
            written = {one.title: one for one in self._groups}
            for one in (one for one in found if written.get(one.title, one).words != one.words):
                message = f"`{one.title}` is the surface's variant `{one.flags}`; give yours another `name`"
                scope.refuse("value-invalid", message, self._places[one.title])
            self._groups += [one for one in found if one.title not in written]
        self._used: set[str] = set()
        self._has_a_control = False

    def cells(self) -> Iterator[Varying]:
        host, groups = self._host, self._groups
        pairs = combinations(enumerate(groups), 2)
        conflicts = frozenset((at, its_at) for (at, one), (its_at, its) in pairs if one.conflicts(its))
        rows = [*([one] for one in groups), *combined([[None, one] for one in groups], conflicts)]
        models = (*host.echo_models, *host.random_models, *host.models)
        for model in models if groups else ():
            self._refuse_files_for_a_served_model(model)
            for named in self._checks():
                yield from self._of_a_check(named, model, rows)
        for group in groups if models or host.encoders or host.tiny_models else ():
            for glob in (one for one in group.cases if one not in self._used):
                message = f"`{glob}` names no case that can run under a variant; write it like `stop/chat/*`"
                self._scope.refuse("case-unused", message, self._place([group]))

    def _checks(self) -> list[NamedCheck]:
        """With the profile's options, where it has the check too."""
        scope, installed = self._scope, entry_points.installed(entry_points.CHECKS)
        globs = [glob for one in self._groups for glob in one.cases]
        names = [one.partition("/")[0] for listed in (*_QUICK.values(), globs) for one in listed]
        named = {
            name: NamedCheck(name, check_class(name).model_construct(), scope.at(VARIANTS))
            for name in names
            if name in installed
            and not any(one.is_required() for one in check_class(name).model_fields.values())
        }
        named |= {one.name: one for one in reversed(scope.checks)}
        return [one for one in named.values() if isinstance(one.check, ApiCheck)]

    def _of_a_check(
        self, named: NamedCheck, model: OwedModel, rows: Sequence[Sequence[Variant]]
    ) -> Iterator[Varying]:
        plain = {
            case.name: asked
            for case, asked in self._cases_of(named, self._host, model)
            if not types_commands(case.request) and self._takes(self._groups, asked, model)
        }
        is_owed = any(one.name == named.name for one in self._scope.checks)
        if self._host.echo_models and not model.echo and getattr(named.check, "needs_no_real_model", False):
            is_owed = False
        # A case that fails with no flags is reported by its own cell, or else by the one that is added here.
        for name, asked in plain.items():
            if model.kind == "echo":
                plain[name] = _with_flags(asked, [])
                yield self._planned(named, model, [], plain[name], asked if is_owed else None)
            elif not is_owed:
                yield self._planned(named, model, [], asked, None)
        if plain and not self._has_a_control:
            self._has_a_control, first = True, next(iter(plain.values()))
            yield self._planned(named, model, [], _with_flags(first, _FALSE_FLAG), first, is_control=True)
        for row in rows if plain else ():
            whole, cases = together(row), plain
            if whole.tolerance and (loose := named.check.tolerating(whole.tolerance)) != named.check:
                listed = self._cases_of(named._replace(check=loose), self._host, model)
                cases = {case.name: asked for case, asked in listed}
            for name, without in plain.items():
                if self._takes(row, without, model):
                    yield self._planned(named, model, row, _with_flags(cases[name], whole.words), without)

    def _takes(self, groups: Sequence[Variant], asked: CheckCase, model: OwedModel) -> bool:
        api, name = (dig(asked.request.options, CASE, key) or "" for key in ("api", "name"))
        is_first = api == self._scope.profile.apis[0] and not _is_a_further_template(model)
        short = f"{asked.name}/{name}".rstrip("/")
        is_quick = is_first and any(cell_matches(one, short) for one in _QUICK.get(model.kind, ()))
        is_quick = is_quick or _is_the_projects_own(asked)
        globs = (glob for one in groups for glob in one.cases)
        found = {one for one in globs if (is_quick if one == QUICK else _names(one, asked))}
        self._used |= found
        return bool(found)

    def _planned(
        self,
        named: NamedCheck,
        model: OwedModel,
        row: Sequence[Variant],
        asked: CheckCase,
        without: CheckCase | None,
        *,
        is_control: bool = False,
    ) -> Varying:
        scope, request = self._scope, asked.request
        refuse_unsafe_case(scope, named, request, ())
        api, name = (dig(request.options, CASE, key) for key in ("api", "name"))
        parts = api, together(row).title if row else PLAIN, "" if asked.name == VARIANTS else asked.name, name
        case = "/".join(filter(None, (api, NO_SUCH_FLAG) if is_control else parts))
        group = f"{VARIANTS}/{self._host.name}/{model.file}"
        cell = Cell(f"{group}/{case}", "check", VARIANTS, self._host.name, model, case=case, group=group)
        criteria = scope.criteria(
            owes="check",
            check=asked,
            lane=request.lane if named.check.on_device and not is_control else None,
            variant=Varied(groups=list(row), case=_name_of(asked), without=without, is_control=is_control),
        )
        planned = PlannedCell(cell, PlannedJob(request, criteria), self._place(row))
        return planned, Case(request, case, part_of=""), model

    def _place(self, row: Sequence[Variant]) -> Location:
        return (len(row) == 1 and self._places.get(row[0].title)) or self._scope.at(VARIANTS)

    def _refuse_files_for_a_served_model(self, model: OwedModel) -> None:
        inventory = self._scope.project.evidence.inventory(self._host.name)
        held = inventory.value.models if inventory else ()
        for group in self._groups if any(one.served and one.sha256 == model.sha256 for one in held) else ():
            if why := group.without_a_file:
                self._scope.refuse(UNSENDABLE, why, self._place([group]))


def _is_a_further_template(model: OwedModel) -> bool:
    return model.echo is not None and not (model.echo.is_first or model.echo.is_random)


def _is_the_projects_own(asked: CheckCase) -> bool:
    """It may be there for a bug that only a variant shows, with any template and API."""
    return asked.files is not None and dig(asked.request.options, CASE, "data") is not None


def _with_flags(asked: CheckCase, words: list[str]) -> CheckCase:
    return asked.but(request=asked.request.but(variant=words))


def _names(glob: str, asked: CheckCase) -> bool:
    """A check that has one cell is named by `check/*` too."""
    return cell_matches(glob, _name_of(asked)) or glob == f"{asked.name}/*"


def _name_of(asked: CheckCase) -> str:
    """As `leave_out` and `--only` have it."""
    api, name = (dig(asked.request.options, CASE, key) for key in ("api", "name"))
    return "/".join(filter(None, (asked.name, api, name)))
