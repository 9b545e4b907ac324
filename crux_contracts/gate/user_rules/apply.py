"""The rules that a project adds under `rules:` in crux.yaml."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from crux_contracts.documents.document import Step
from crux_contracts.findings import Finding
from crux_contracts.model.config import Config
from crux_contracts.model.parse import Loaded
from crux_contracts.project import paths
from crux_contracts.project.project import Project
from crux_contracts.project.tree import files_matching
from crux_contracts.shacl.apply import Alike, members
from crux_contracts.shacl.node import Node


def check_user_rules(project: Project, nodes: Sequence[Node | Alike]) -> list[Finding]:
    """`nodes` are those that our own checks stated. Faults of syntax gather in `project.files.findings`."""
    config = project.config
    if config is None:
        return []
    return [*_shapes(project, config, nodes), *_unlisted_shapes(project, config), *_schemas(project, config)]


def _unlisted_shapes(project: Project, config: Loaded[Config]) -> list[Finding]:
    files = project.files
    listed = {files.find(path.removeprefix("./")) for path in config.value.rules.shapes}
    message = "these shapes are not applied, because `rules.shapes` in crux.yaml does not name their file"
    return [
        Finding("own-rule-idle", message, document.locate("shapes", key=True), "warning")
        for path in files.tree.files(paths.CONTRACTS)
        if path.endswith((".yaml", ".yml")) and path not in listed and "/." not in path
        for document in files.documents(path)
        if isinstance(document.data, dict) and "shapes" in document.data
    ]


def _shapes(project: Project, config: Loaded[Config], nodes: Sequence[Node | Alike]) -> list[Finding]:
    if not config.value.rules.shapes:
        return []
    from crux_contracts.gate.user_rules.shapes import apply_shape_file
    from crux_contracts.gate.user_rules.vocabulary import DOCUMENT_CLASSES, document_nodes

    @cache
    def nodes_of(kind: str) -> list[Node]:
        if kind in DOCUMENT_CLASSES:
            return document_nodes(project, kind)
        # A known failure excuses a cell from the shipped shapes alone.
        kinds = (kind, "KnownFailureCell") if kind == "ReleaseCell" else (kind,)
        return [replace(one, kind=kind) for node in nodes if node.kind in kinds for one in members(node)]

    findings = []
    for index, named in enumerate(config.value.rules.shapes):
        if path := project.files.find(named):
            findings += apply_shape_file(project.files, path, nodes_of)
        else:
            findings.append(_absent(config, named, "shapes", index))
    return findings


def _schemas(project: Project, config: Loaded[Config]) -> list[Finding]:
    if not config.value.rules.schemas:
        return []
    from crux_contracts.gate.user_rules.schemas import apply_schema

    findings = []
    for index, rule in enumerate(config.value.rules.schemas):
        selected: dict[str, None] = {}
        for number, pattern in enumerate(rule.files):
            matched = _selected(project, pattern)
            selected |= dict.fromkeys(matched)
            if not matched:
                location = config.at("rules", "schemas", index, "files", number)
                findings.append(Finding("own-rule-idle", f"no file matches `{pattern}`", location))
        if path := project.files.find(rule.path):
            for schema in project.files.documents(path):
                findings += apply_schema(project.files, schema, list(selected))
        else:
            findings.append(_absent(config, rule.path, "schemas", index, "path"))
    return findings


def _selected(project: Project, pattern: str) -> list[str]:
    """A rule about `lab.json` or `lab.jsonl` also holds for those names with a stamp."""
    tree = project.files.tree
    stem, _, suffix = pattern.rpartition(".")
    stamped = (
        files_matching(tree, f"{stem}{paths.STAMP_MARK}*.{suffix}") if suffix in ("json", "jsonl") else []
    )
    ours = [path for path in stamped if path.startswith((f"{paths.HOSTS}/", f"{paths.RECEIPTS}/"))]
    return sorted({*files_matching(tree, pattern), *ours} - project.evidence.inventories[0].replaced)


def _absent(config: Loaded[Config], path: str, *where: Step) -> Finding:
    return Finding("own-rule-invalid", f"there is no file {path}", config.at("rules", *where))
