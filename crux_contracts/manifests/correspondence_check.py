"""The verb correspondence: its facts for `shapes/verb-correspondence.ttl`, and its joins with a surface.

`derive` needs none of this, and starts sooner without it.
"""

import re
from collections.abc import Iterator

from crux_contracts.documents.document import Step
from crux_contracts.findings import Finding
from crux_contracts.manifests.correspondence import engine_changes, entry_changes, repeated_entries
from crux_contracts.manifests.surface import snapshot_beside
from crux_contracts.model.correspondence import NO_ARGUMENT, Answer, Correspondence, Entry
from crux_contracts.model.parse import Loaded
from crux_contracts.model.surface import Surface
from crux_contracts.model.wording import did_you_mean
from crux_contracts.project import paths
from crux_contracts.project.files import Files
from crux_contracts.shacl.apply import apply_shapes
from crux_contracts.shacl.node import Node

_NO_REASON = re.compile(r"[\W\d]*(?:(?i:todo|tbd|fixme|none)\W*|(?:TODO|TBD|FIXME)\b.*)?", re.DOTALL)


def check(loaded: Loaded[Correspondence], files: Files, *, gate: bool) -> list[Finding]:
    """In its place in a project, the file is also held against the snapshot and `crux.yaml`."""
    path = loaded.document.file
    comparators = _comparators(files) if path == files.find(paths.CORRESPONDENCE) else None
    return check_against(loaded, comparators, snapshot_beside(files, path, paths.CORRESPONDENCE))


def check_against(
    loaded: Loaded[Correspondence], comparators: list[str] | None, snapshot: Loaded[Surface] | None
) -> list[Finding]:
    """With None for both, the file is held only to itself."""
    nodes = [_file_node(loaded, compares=comparators != [], has_surface=snapshot is not None)]
    for index, entry in enumerate(loaded.value.verbs):
        nodes += _entry_nodes(loaded, index, entry)
    return [
        *repeated_entries(loaded),
        *apply_shapes("verb-correspondence.ttl", nodes),
        *(change.finding for change in engine_changes(loaded, comparators or [])),
        *(against_surface(loaded, snapshot) if snapshot else []),
    ]


def against_surface(loaded: Loaded[Correspondence] | None, surface: Loaded[Surface]) -> list[Finding]:
    """One entry for each leaf and no other, a true header, and mapped flags that the verb really has."""
    findings = [change.finding for change in entry_changes(loaded, surface)]
    return [*findings, *_unknown_flags(loaded, surface.value)] if loaded else findings


def _comparators(files: Files) -> list[str] | None:
    if not files.find(paths.CONFIG):
        return None  # so that checking the file alone does not pay for the import
    from crux_contracts.model.config import Config

    config = files.load(paths.CONFIG, Config)
    return list(config.value.engines) if config else None


def _unknown_flags(loaded: Loaded[Correspondence], surface: Surface) -> Iterator[Finding]:
    for index, entry in enumerate(loaded.value.verbs):
        if not entry.counterparts or (command := surface.command(entry.name)) is None:
            continue
        known = [spelling for argument in surface.arguments(command) for spelling in argument.spellings]
        for engine, answer in entry.counterparts.items():
            for flag in answer.args:
                if flag != NO_ARGUMENT and flag not in known:
                    message = (
                        f"`{entry.name}` has no argument {flag} to map to {engine}{did_you_mean(flag, known)}"
                    )
                    location = loaded.at("verbs", index, "comparators", engine, "args", flag, key=True)
                    yield Finding("mapped-flag-unknown", message, location)


def _file_node(loaded: Loaded[Correspondence], *, compares: bool, has_surface: bool) -> Node:
    """With a surface at hand, the header's count is held against that and not against the entries."""
    engines, verbs, note = loaded.value.engines, loaded.value.verbs, loaded.value.surface
    leaves = note.leaves if note and not has_surface else None
    entries = len({entry.name for entry in verbs})
    places: dict[str, tuple[Step, ...]] = {"hasEntries": ("verbs",), "countsEntries": ("surface", "leaves")}
    return Node(
        "Correspondence",
        "the correspondence",
        {
            "listsEngines": bool(engines) if compares else None,
            "repeatedEngine": tuple(sorted({name for name in engines if engines.count(name) > 1})),
            "hasEntries": bool(verbs),
            "countsEntries": None if leaves is None else leaves == entries,
        },
        lambda predicate: loaded.at(*places.get(predicate, ("engines",))),
        notes={"countsEntries": f"it says {leaves}, and there are {entries}"},
    )


def _entry_nodes(loaded: Loaded[Correspondence], index: int, entry: Entry) -> Iterator[Node]:
    engines = loaded.value.engines
    answers = {engine: entry.answer(engine) for engine in (*engines, *entry.comparators)}
    unlisted = tuple(engine for engine in entry.comparators if engine not in engines)
    is_mapped = any(not answer.is_none for answer in entry.comparators.values())
    places = {
        "unlistedEngine": ("comparators", *unlisted[:1]),
        "judgesNothing": ("judged_by",),
        "contradictsShorthand": ("comparator",),
    }
    yield Node(
        "Verb",
        f"`{entry.name}`",
        {
            "unansweredEngine": tuple(engine for engine, answer in answers.items() if answer is None),
            "unlistedEngine": unlisted,
            "lacksJudge": bool(entry.counterparts) and entry.judged_by is None,
            "judgesNothing": not is_mapped and entry.judged_by is not None,
            "contradictsShorthand": is_mapped and entry.comparator is not None,
        },
        lambda predicate: loaded.at("verbs", index, *places.get(predicate, ()), key=True),
    )
    for engine, answer in answers.items():
        if answer is not None:
            place = ("comparators", engine) if engine in entry.comparators else ("reason",)
            yield _answer_node(loaded, ("verbs", index, *place), f"`{entry.name}` in {engine}", answer)


def _answer_node(loaded: Loaded[Correspondence], place: tuple[Step, ...], name: str, answer: Answer) -> Node:
    if not answer.is_none:
        facts = {"locators": len(answer.locators)}
        return Node("Counterpart", name, facts, lambda _: loaded.at(*place, key=True))
    return Node(
        "NoCounterpart",
        name,
        {
            "givesReason": not _NO_REASON.fullmatch(answer.none or ""),
            "alsoMaps": bool(answer.locators or answer.args),
        },
        lambda _: loaded.at(*place, "none", key=True),
    )
