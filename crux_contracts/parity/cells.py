"""Parity and drift cells. Today's thresholds go into their criteria, so old figures are judged afresh."""

from collections.abc import Iterator
from itertools import product

from crux_contracts.findings import Location
from crux_contracts.model.criteria import Limits
from crux_contracts.model.readiness import SELF, Binding
from crux_contracts.model.request import Message, Request
from crux_contracts.model.supported import Supported, SupportedModel
from crux_contracts.parity.thresholds import Threshold, Thresholds, model_names
from crux_contracts.plan import built_in
from crux_contracts.plan.cell import Cell, OwedHost, OwedModel, SideFiles
from crux_contracts.plan.host_models import side_files_on
from crux_contracts.plan.jobs import without_thought
from crux_contracts.plan.planned import PlannedCell, PlannedJob
from crux_contracts.plan.scope import Scope, unknown_name
from crux_contracts.project import paths


def parity_cells(scope: Scope) -> Iterator[PlannedCell]:
    """One for each bound file on each of its hosts."""
    for index, binding in enumerate(scope.profile.parity):
        reference = binding.reference
        if reference is None or not _is_known(scope, reference, scope.at("parity", index, "reference"), SELF):
            continue
        for host, (number, sha256) in product(_hosts(scope, index, binding), enumerate(binding.files)):
            owed_by = scope.at("parity", index, "files", number)
            if reference == SELF and scope.lane(host) == "cpu":
                message = f"`reference: self` compares a GPU with the CPU, and {host} has no GPU"
                scope.refuse("parity-reference-unfit", message, scope.at("parity", index, "reference"))
            model = _bound_file(scope, host, sha256, owed_by)
            _refuse_other_model(scope, binding, model, owed_by)
            yield _parity(scope, host, model, reference, owed_by)


def drift_cells(scope: Scope, hosts: list[OwedHost]) -> Iterator[PlannedCell]:
    drift = scope.profile.drift
    if drift is None or not _is_known(scope, drift.reference, scope.at("drift", "reference")):
        return
    for host, name in product(hosts, dict.fromkeys(drift.sets)):
        owed_by, conversations = scope.at("drift", "sets", drift.sets.index(name)), built_in.DRIFT_SETS[name]
        for model in host.models:
            request = Request(
                action="serve",
                exercise="drift",
                lane=scope.lane(host.name),
                messages=conversations[0],
                others=conversations[1:],
                max_tokens=built_in.DRIFT_REPLY_TOKENS,
                **without_thought(model),
            )
            criteria = scope.criteria(
                owes="drift",
                comparators={drift.reference: None},
                lane=request.lane,
                turns=len(conversations),
                limits=_budget(scope, model.file, name, owed_by),
            )
            cell = Cell(f"drift/{host.name}/{model.file}/{name}", "drift", "drift", host.name, model)
            yield PlannedCell(cell, PlannedJob(request, criteria), owed_by)


def account_for_supported(scope: Scope) -> None:
    """Each supported model is bound to files, or has a written reason."""
    names = list(_supported(scope))
    stated = {binding.model.lower() for binding in scope.profile.parity}
    for name in (name for name in names if name not in stated):
        message = f"{name} is a supported model, and profile {scope.name} has no `parity` entry for it"
        scope.refuse("parity-unbound", message, scope.at("parity"))
    for index, binding in enumerate(scope.profile.parity):
        if binding.reason and binding.model.lower() not in names:
            location = scope.at("parity", index, "model")
            scope.findings.append(unknown_name("supported model", binding.model, names, location))


def _supported(scope: Scope) -> dict[str, SupportedModel]:
    loaded = scope.project.files.load(paths.SUPPORTED, Supported)
    return {model.name.lower(): model for model in loaded.value.models} if loaded else {}


def _refuse_other_model(scope: Scope, binding: Binding, model: OwedModel, owed_by: Location) -> None:
    supported = _supported(scope).get(binding.model.lower())
    if supported and _is_named(model) and not supported.is_named_in(model_names(model.file)[0]):
        message = f"{model.file} is bound to {supported.name}, and its name is not that model's"
        scope.refuse("parity-file-unfit", message, owed_by)


def _is_named(model: OwedModel) -> bool:
    """A file that no inventory lists goes by the start of its digest."""
    return not model.sha256.startswith(model.file)


def _is_known(scope: Scope, reference: str, location: Location, *also: str) -> bool:
    """The subject is always one side, so the other is never a second comparator's business."""
    known = [*scope.config.value.engines, *also]
    if reference not in known:
        scope.findings.append(unknown_name("engine", reference, known, location))
    return reference in known


def _hosts(scope: Scope, index: int, binding: Binding) -> list[str]:
    for number, host in enumerate(binding.hosts or []):
        if host not in scope.hosts:
            location = scope.at("parity", index, "hosts", number)
            scope.findings.append(unknown_name("host in this profile called", host, scope.hosts, location))
    return [host for host in scope.hosts if host in (binding.hosts or scope.hosts)]


def _bound_file(scope: Scope, host: str, sha256: str, owed_by: Location) -> OwedModel:
    """A file that its host lacks is owed all the same, under the name that it has elsewhere."""
    names = {
        other: min((file.file for file in inventory.value.models if file.sha256 == sha256), default=None)
        for other in (host, *scope.config.value.hosts)
        if (inventory := scope.project.evidence.inventory(other))
    }
    if host in names and names[host] is None:
        scope.refuse("selector-empty", f"{host} holds no file with the digest {sha256[:12]}", owed_by)
    name = next(filter(None, names.values()), sha256[:12])
    side_files = side_files_on(scope, host).get(names.get(host) or "", SideFiles())
    return OwedModel(name, sha256, None, (), (), side_files=side_files)


def _parity(scope: Scope, host: str, model: OwedModel, reference: str, owed_by: Location) -> PlannedCell:
    text = Message(role="user", content=built_in.PARITY_TEXT)
    request = Request(action="parity", lane=scope.lane(host), model=model.sha256, messages=[text])
    thresholds = _thresholds(scope)
    _, threshold = thresholds.for_model(model.file, reference) or (None, Threshold())
    if _is_named(model) and not threshold.has_limit:
        message = f"{paths.THRESHOLDS} has no threshold for {model_names(model.file)[0]} against {reference}"
        scope.refuse("threshold-missing", message, owed_by)
    criteria = scope.criteria(
        owes="parity",
        comparators={} if reference == SELF else {reference: None},
        lane=request.lane,
        limits=Limits(
            min_tokens=thresholds.min_positions,
            min_cosine=threshold.min_cosine,
            max_mean_kl=threshold.max_mean_kl,
        ),
    )
    cell = Cell(f"parity/{host}/{model.file}/{reference}", "parity", "parity", host, model)
    return PlannedCell(cell, PlannedJob(request, criteria), owed_by)


def _budget(scope: Scope, file: str, prompt_set: str, owed_by: Location) -> Limits:
    budget = _thresholds(scope).drift_budget(file, prompt_set)
    if budget is None:
        message = f"{paths.THRESHOLDS} has no drift budget for {model_names(file)[0]} on {prompt_set}"
        scope.refuse("threshold-missing", message, owed_by)
        return Limits(min_tokens=built_in.MIN_DRIFT_TOKENS)
    return Limits(
        min_tokens=built_in.MIN_DRIFT_TOKENS,
        max_mean_kl=budget.max_kl,
        max_perplexity_ratio=budget.max_perplexity_ratio,
        min_top1=budget.min_top1,
    )


def _thresholds(scope: Scope) -> Thresholds:
    loaded = scope.project.files.load(paths.THRESHOLDS, Thresholds)
    return loaded.value if loaded else Thresholds()
