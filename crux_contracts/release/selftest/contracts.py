"""Damage to what native receipts are checked against: source, inventories and contracts."""

from collections.abc import Iterator
from functools import partial

from crux_contracts.gate.results import CellResults, source_listing
from crux_contracts.release.selftest.damage import DELETED, OTHER_DIGEST, Damage, replace_file, set_value


def contract_damages(results: CellResults) -> Iterator[Damage]:
    if any(record.current for record in results.records):
        for path in source_listing(results.project) or {}:
            if results.project.files.tree.exists(path):
                yield replace_file("source-edited", path, b"edited after it was measured\n")
    for part in (_inventories, _readiness, _oracles):
        yield from part(results)


def _inventories(results: CellResults) -> Iterator[Damage]:
    for host in results.plan.hosts:
        inventory = results.project.evidence.inventory(host)
        measured = [
            one.planned.cell for one in results.records if one.current and one.planned.cell.host == host
        ]
        if inventory is None or not measured:
            continue
        document = inventory.document
        every = [
            path for found in results.project.evidence.inventories for path in found.by_host.get(host, ())
        ]
        yield Damage("inventory-deleted", document.file, partial(dict.fromkeys, every), document.locate)
        yield set_value("subject-rebuilt", host, document, ["subject", "binary"], OTHER_DIGEST)
        used = {cell.model.sha256 for cell in measured if cell.model}
        for index, model in enumerate(inventory.value.models):
            if model.sha256 in used:
                target = f"{model.file} on {host}"
                yield set_value("model-replaced", target, document, ["models", index, "sha256"], OTHER_DIGEST)
                yield set_value("model-unlisted", target, document, ["models", index], DELETED, weakens=True)


def _readiness(results: CellResults) -> Iterator[Damage]:
    config, readiness = results.project.config, results.project.readiness
    profile, name = results.plan.profile, results.plan.profile_name
    if not (config and readiness and profile and name):
        return
    document = readiness.document
    yield replace_file("contract-deleted", document.file, None)
    if profile.corroboration != "oracle":
        path = ["profiles", name, "corroboration"]
        yield set_value("corroboration-loosened", name, document, path, "oracle", weakens=True)
    for index, verb in enumerate([] if profile.verbs == "surface" else profile.verbs):
        yield set_value(
            "verb-dropped", verb, document, ["profiles", name, "verbs", index], DELETED, weakens=True
        )
    for key, names in (("host", config.value.hosts), ("engine", config.value.engines)):
        for dropped in names:
            yield set_value(
                f"{key}-dropped", dropped, config.document, [f"{key}s", dropped], DELETED, weakens=True
            )
    if results.source is not None:
        path = ["subject", "source"]
        yield set_value("source-disowned", "the subject", config.document, path, "elsewhere", weakens=True)


def _oracles(results: CellResults) -> Iterator[Damage]:
    prompts = results.project.prompts
    if prompts is None:
        return
    answered = {
        record.planned.prompt.id
        for record in results.records
        if record.verdict == "GREEN" and record.planned.prompt and record.planned.job.criteria.oracle
    }
    for index, prompt in enumerate(prompts.value.prompts):
        path: list[str | int] = ["prompts", index, "oracle"]
        if prompt.id in answered:
            oracle = {"type": "contains", "any": ["an answer that nobody gave"]}
            yield set_value("expected-answer-changed", prompt.id, prompts.document, path, oracle)
        if prompt.oracle and prompt.oracle.type == "contains":
            looser = [*prompt.oracle.model_dump()["any"], "any other answer"]
            yield set_value(
                "oracle-loosened", prompt.id, prompts.document, [*path, "any"], looser, weakens=True
            )
