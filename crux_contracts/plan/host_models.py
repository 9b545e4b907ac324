"""Which models each host owes cells for: its inventory, seen through the selectors of `crux.yaml`."""

from collections.abc import Callable

from crux_contracts.findings import Finding
from crux_contracts.model.check import EchoTarget
from crux_contracts.model.config import ModelSelector
from crux_contracts.model.context_rungs import DECLARED
from crux_contracts.model.inventory import ModelFile
from crux_contracts.model.tiny import family_key
from crux_contracts.plan.cell import OwedHost, OwedModel, Rung, SideFiles
from crux_contracts.plan.needles import largest_needle
from crux_contracts.plan.rungs import owed_rungs
from crux_contracts.plan.scope import Scope, listing, unknown_name
from crux_contracts.project.templates import templates_digest, tokenizers_digest
from crux_contracts.system.patterns import glob_matches

_AXES: dict[str, Callable[[str, str], bool]] = {
    "file": lambda wanted, held: wanted == held or glob_matches(wanted, held),
    "sha256": str.__eq__,
    "arch": str.__eq__,
    "quant": lambda wanted, held: wanted.upper() == held.upper(),
}


def select(selector: ModelSelector, files: list[ModelFile]) -> tuple[list[ModelFile], str | None]:
    """The files that a selector takes and, if it takes none, why."""
    if selector.tiny:
        wanted = family_key(selector.tiny), (selector.quant or "F32").upper()
        files = [
            one
            for one in files
            if one.tiny and (family_key(one.tiny.family), one.tiny.quant.upper()) == wanted
        ]
        if not files:
            return (
                [],
                f"it has no tiny model of {selector.tiny} in {wanted[1]}; run `crux-contracts models make`",
            )
        selector = selector.but(quant=None)
    files = [
        file for file in files if file.served == selector.served and bool(file.tiny) == bool(selector.tiny)
    ]
    files = [file for file in files if (file.echo and file.echo.template) == selector.template]
    files = [file for file in files if bool(file.echo and file.echo.is_random) == bool(selector.random)]
    files = [file for file in files if file.encoder == selector.encoder]
    files = [file for file in files if bool(file.echo and file.echo.is_tokenizer) == bool(selector.tokenizer)]
    for axis, matches in _AXES.items():
        if (wanted := getattr(selector, axis)) is None:
            continue
        held = [getattr(file, axis) or "unknown" for file in files]
        files = [file for file, value in zip(files, held, strict=True) if matches(wanted, value)]
        if not files:
            return [], f"no file has {axis} `{wanted}` (there is: {listing(held)})"
    return files, None if files else "it holds no model file"


def unselected_files(scope: Scope) -> dict[str, list[str]]:
    """By host, the model files that are there but that none of the profile's selectors takes."""
    found = {}
    for host in scope.hosts:
        if inventory := scope.project.evidence.inventory(host):
            held = [file for file in inventory.value.models if not file.tiny]
            taken = {
                _identity(file)
                for _, selector in _selectors(scope, host)
                for file in select(selector, held)[0]
            }
            found[host] = sorted(file.file for file in held if _identity(file) not in taken)
    return {host: files for host, files in found.items() if files}


def owed_hosts(scope: Scope) -> list[OwedHost]:
    rungs = _chosen_rungs(scope)
    hosts = [_owed_host(scope, host, rungs) for host in scope.hosts]
    _refuse_stray_selectors(scope)
    if models := [model for host in hosts for model in host.models]:
        _refuse_empty_axes(scope, models, rungs)
    return hosts


def side_files_on(scope: Scope, host: str) -> dict[str, SideFiles]:
    """By the name of each model file. Of two with one name, the first counts."""
    inventory = scope.project.evidence.inventory(host)
    if inventory is None:
        return {}
    at_first = inventory.value.side_files_at_first
    return {
        file.file: SideFiles(
            digest := file.side_files, digest is not None and digest not in at_first(file.sha256)
        )
        for file in reversed(inventory.value.models)
    }


def _identity(file: ModelFile) -> tuple[str, str]:
    return file.sha256, file.side_files or ""


def _selectors(scope: Scope, host: str) -> list[tuple[str, ModelSelector]]:
    named = [(name, scope.config.value.models[name]) for name in scope.selectors]
    return [(name, selector) for name, selector in named if selector.applies_to(host)]


def _owed_host(scope: Scope, host: str, rungs: list[Rung]) -> OwedHost:
    evidence = scope.project.evidence
    inventory = evidence.inventory(host)
    # A host not yet measured is taken to hold what the others do, so that its cells can be named.
    known = [inventory] if inventory else [evidence.inventory(other) for other in scope.config.value.hosts]
    held = [file for one in known if one for file in one.value.models]
    # The same weights with another tokenizer or configuration are another model.
    taken: dict[tuple[str, str], ModelFile] = {}
    selectors = _selectors(scope, host)
    for name, selector in selectors:
        files, why_none = select(selector, held)
        if why_none and inventory:
            scope.refuse(
                "selector-empty", f"model `{name}` on {host}: {why_none}", scope.config.at("models", name)
            )
        if inventory and selector.template and files:
            _refuse_changed_templates(scope, host, name, files[0])
        for file in sorted(files, key=lambda file: file.file):
            taken.setdefault(_identity(file), file)
    if not selectors:
        scope.refuse(
            "selector-empty", f"no entry of `models` applies to {host}", scope.config.at("hosts", host)
        )
    sides = side_files_on(scope, host)
    models = tuple(
        _owed_model(scope, host, taken[identity], rungs, sides)
        for identity in sorted(taken)
        if not (taken[identity].echo or taken[identity].tiny or taken[identity].encoder)
    )
    tiny = tuple(
        OwedModel(
            one.file,
            one.sha256,
            one.arch,
            ("off",),
            (),
            side_files=SideFiles(one.side_files, True),
            is_tiny=True,
        )
        for one in taken.values()
        if one.tiny
    )
    encoders = tuple(
        OwedModel(one.file, one.sha256, None, ("off",), (), is_tiny=True, encoder=one.encoder)
        for one in taken.values()
        if one.encoder
    )
    memory = inventory.value.hardware.gpu_memory_bytes if inventory else None
    random = tuple(
        OwedModel(
            one.file, one.sha256, None, ("off",), (), echo=EchoTarget(one.file, frozenset(), False, True)
        )
        for one in taken.values()
        if one.echo and one.echo.is_random
    )
    echoing = [one for one in taken.values() if one.echo and not one.echo.is_random]
    tokenizers = tuple(_of_a_tokenizer(one) for one in echoing if one.echo and one.echo.is_tokenizer)
    echoing = [one for one in echoing if one.echo and not one.echo.is_tokenizer]
    return OwedHost(host, models, memory, _echo_models(echoing), tiny, random, encoders, tokenizers)


def _of_a_tokenizer(file: ModelFile) -> OwedModel:
    target = EchoTarget(file.file, frozenset(file.echo.writes if file.echo else ()), False, is_tokenizer=True)
    return OwedModel(file.file, file.sha256, None, ("off",), (), echo=target)


def _echo_models(files: list[ModelFile]) -> tuple[OwedModel, ...]:
    ranked = sorted(
        ((one.echo.rank, one.file, one, one.echo) for one in files if one.echo), key=lambda one: one[:2]
    )
    if not ranked:
        return ()
    from crux_contracts.echo.cases import written_cases

    return tuple(
        OwedModel(name, file.sha256, None, ("off",), (), echo=EchoTarget(name, written_cases(facts), not at))
        for at, (_, name, file, facts) in enumerate(ranked)
    )


def _refuse_changed_templates(scope: Scope, host: str, name: str, file: ModelFile) -> None:
    digest = tokenizers_digest if file.echo and file.echo.is_tokenizer else templates_digest
    if file.echo and digest(scope.project.files.tree, file.echo.template) != file.echo.files:
        message = f"{file.echo.template} is not as it was when {host} made its echo models"
        scope.findings.append(Finding("template-changed", message, scope.config.at("models", name)))


def _owed_model(
    scope: Scope, host: str, file: ModelFile, rungs: list[Rung], sides: dict[str, SideFiles]
) -> OwedModel:
    modes = [mode for mode in ("on", "off") if mode in (file.thinking_modes or ["off"])]
    owed_modes = tuple(mode for mode in modes if mode in (scope.profile.thinking or modes))
    if not owed_modes:
        message = f"{file.file} has no thinking mode that the profile takes (it has: {listing(modes)})"
        scope.refuse("selector-empty", message, scope.at("thinking"))
    room = largest_needle(file.context_length, thinking="on" in owed_modes) if file.context_length else None
    sized = [Rung(DECLARED, room) if rung.id == DECLARED else rung for rung in rungs]
    settings = scope.config.value.hosts[host]
    return OwedModel(
        file=file.file,
        sha256=file.sha256,
        arch=file.arch,
        thinking=owed_modes,
        rungs=tuple(rung for rung in sized if rung.tokens and (room is None or 0 < rung.tokens <= room)),
        weights_bytes=file.bytes,
        kv_bytes_per_token=file.kv_bytes_per_token,
        workspace_bytes=None if settings.backend == "cpu" else settings.workspace_bytes,
        switches_thinking=len(modes) > 1,
        side_files=sides.get(file.file, SideFiles()),
    )


def _chosen_rungs(scope: Scope) -> list[Rung]:
    if not scope.profile.contexts:
        return []
    document = scope.project.context_rungs
    by_id = {rung.id: rung for rung in owed_rungs(document.value if document else None, None, long=True)}
    return [by_id[name] for name in scope.pick("contexts", scope.profile.contexts, by_id)]


def _refuse_stray_selectors(scope: Scope) -> None:
    config = scope.config
    for name in scope.selectors:
        hosts = config.value.models[name].hosts or []
        for index, host in enumerate(hosts):
            if host not in config.value.hosts:
                location = config.at("models", name, "hosts", index)
                scope.findings.append(unknown_name("host", host, config.value.hosts, location))
        if hosts and scope.profile.models and not set(hosts) & set(scope.hosts):
            scope.refuse(
                "selector-empty", f"model `{name}` is on none of the profile's hosts", scope.at("models")
            )


def _refuse_empty_axes(scope: Scope, models: list[OwedModel], rungs: list[Rung]) -> None:
    modes = {mode for model in models for mode in model.thinking}
    for mode in scope.profile.thinking or []:
        if modes and mode not in modes:
            message = f"no model has thinking `{mode}` (there is: {listing(modes)})"
            scope.refuse("selector-empty", message, scope.at("thinking"))
    fitting = {rung.id for model in models for rung in model.rungs}
    for rung in rungs:
        if rung.id not in fitting:
            message = f"context `{rung.id}` has no size, or no model has room for it"
            scope.refuse("selector-empty", message, scope.at("contexts"))
