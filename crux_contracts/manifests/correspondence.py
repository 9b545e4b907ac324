"""The verb correspondence, made to follow the surface.

Deriving owns the list of entries, what they copy from the surface, and the `surface` header. Answers are
people's: one that is absent or blank gets a rule's reason or stays to do, and no other is touched. A server
of the OpenAI API needs no rule, since all that it can do is known.
"""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from crux_contracts.digest import digest_bytes
from crux_contracts.findings import Finding, Location
from crux_contracts.manifests.manifest import Change, Manifest, absent
from crux_contracts.model.correspondence import Answer, Correspondence, Entry
from crux_contracts.model.derivation import ReasonRule
from crux_contracts.model.parse import Loaded
from crux_contracts.model.surface import Command, Surface
from crux_contracts.project import paths
from crux_contracts.project.tree import Tree
from crux_contracts.system.patterns import glob_matches

_HEADER = """For each verb: what does the same job in each engine, or why nothing does.
`crux-contracts derive` adds and removes entries as the surface changes. The answers and
comments are yours, and it keeps them. An answer is `none: <reason>`, or else one of
`binary`, `subcommand` and `api`, with `args` from the subject's flags to the engine's."""

_COPIED = ("aliases", "foreign", "hidden")
_CHAT_API, _ONLY_A_SERVER = "/v1/chat/completions", "a server that only answers prompts"


class Servers(NamedTuple):
    """The `engines` that serve the OpenAI API, and the subject's own verbs that `answer` prompts."""

    engines: Collection[str] = ()
    answer: Collection[str] = ()


def rule_takes(rule: ReasonRule, command: Command) -> bool:
    return rule.foreign in (None, command.foreign) and (
        rule.keys is None or any(glob_matches(pattern, command.key) for pattern in rule.keys)
    )


def repeated_entries(loaded: Loaded[Correspondence]) -> list[Finding]:
    first: dict[str, int] = {}
    return [
        Finding(
            "verb-repeated",
            f"`{entry.name}` already has an entry, on line {loaded.at('verbs', first[entry.name]).line}",
            loaded.at("verbs", index),
        )
        for index, entry in enumerate(loaded.value.verbs)
        if first.setdefault(entry.name, index) != index
    ]


def entry_changes(loaded: Loaded[Correspondence] | None, surface: Loaded[Surface]) -> list[Change]:
    """Leaves with no entry, entries with no leaf, and a header that describes another surface."""
    where = loaded.at("verbs", key=True) if loaded else Location(paths.CORRESPONDENCE)
    changes = [
        Change("missing", leaf.key, f"`{leaf.key}` has no entry", "a verb has no correspondence entry", where)
        for leaf in surface.value.leaves
        if loaded is None or loaded.value.entry(leaf.key) is None
    ]
    if loaded is None:
        return changes
    changes += [
        Change(
            "extra",
            entry.name,
            f"`{entry.name}` is not a verb of the surface; its entry holds {_host_models(entry)}",
            "a correspondence entry has no verb",
            loaded.at("verbs", index),
        )
        for index, entry in _orphans(loaded.value, surface.value)
    ]
    return changes + _header_changes(loaded, surface)


def _orphans(correspondence: Correspondence, surface: Surface) -> list[tuple[int, Entry]]:
    leaves = {command.key for command in surface.leaves}
    return [(index, entry) for index, entry in enumerate(correspondence.verbs) if entry.name not in leaves]


def _header_changes(loaded: Loaded[Correspondence], surface: Loaded[Surface]) -> list[Change]:
    note, leaves, digest = loaded.value.surface, len(surface.value.leaves), surface.value.tree_digest()
    stale = {}
    if note and note.leaves not in (None, leaves):
        stale["leaves"] = f"says {note.leaves}, and the surface has {leaves}"
    if note and note.sha256 not in (None, digest) and note.sha256 != _printed_digest(surface):
        stale["sha256"] = f"says {str(note.sha256)[:12]}, and the surface's is {digest[:12]}"
    cause = "the correspondence describes another surface"
    return [
        Change("changed", f"surface.{name}", f"surface.{name} {how}", cause, loaded.at("surface", name))
        for name, how in stale.items()
    ]


def _printed_digest(surface: Loaded[Surface]) -> str:
    """aprender quotes the digest of what `apr` printed. It is as true as ours, until the next build."""
    return digest_bytes((json.dumps(surface.document.data, indent=2, ensure_ascii=False) + "\n").encode())


def _host_models(entry: Entry) -> str:
    engines_by_answer: dict[str, list[str]] = {}
    for engine, answer in entry.comparators.items():
        engines_by_answer.setdefault(_spelled(answer), []).append(engine)
    if entry.reason:
        engines_by_answer.setdefault(_spelled(Answer(none=entry.reason)), []).append("any engine")
    held = [f"{answer} for {', '.join(engines)}" for answer, engines in engines_by_answer.items()]
    return "; ".join(held) or "no answer"


def _spelled(answer: Answer) -> str:
    if answer.is_none:
        return f'the reason "{answer.none}"' if answer.none else "a blank reason"
    flags = ", ".join(f"{ours} as {theirs}" for ours, theirs in answer.args.items())
    return f"`{' '.join(answer.locators)}`" + (f" ({flags})" if flags else "")


@dataclass(frozen=True)
class _Deriver:
    surface: Surface
    engines: list[str]
    reasons: Sequence[ReasonRule]
    servers: Servers

    def reason(self, command: Command, engine: str) -> str:
        rules = (rule for rule in self.reasons if rule.engines is None or engine in rule.engines)
        return next((rule.reason for rule in rules if rule_takes(rule, command)), "")

    def answer(self, command: Command, engine: str) -> dict[str, str]:
        if (reason := self.reason(command, engine)) or engine not in self.servers.engines:
            return {"none": reason}
        from crux_contracts.model.prompts import ACTIONS  # it loads the oracles' models

        answers_prompts = command.takes_model and command.key in (*ACTIONS, *self.servers.answer)
        return {"api": _CHAT_API} if answers_prompts else {"none": _ONLY_A_SERVER}

    def new_answers(self, entry: Entry | None, command: Command) -> dict[str, dict[str, str]]:
        """What to write for each engine that needs an answer. A blank reason is a to-do."""
        found: dict[str, dict[str, str]] = {}
        for engine in self.engines:
            answer = entry.answer(engine) if entry else None
            if answer is None or answer.is_blank:
                new = self.answer(command, engine)
                found |= {engine: new} if answer is None or any(new.values()) else {}
        return found

    def entry(self, old: dict[str, Any], entry: Entry | None, command: Command) -> dict[str, Any]:
        stale = _stale_copies(entry, command)
        copies = {name: getattr(command, name) for name in stale if getattr(command, name)}
        name = {key: old[key] for key in ("key", "verb") if key in old}
        new = name | copies | {key: value for key, value in old.items() if key not in stale}
        if added := self.new_answers(entry, command):
            answers = dict(old.get("comparators", {}))
            for engine, answer in added.items():
                answers[engine] = answers.get(engine, {}) | answer if "none" in answer else answer
            if not new.get("judged_by") and any("api" in answer for answer in added.values()):
                new["judged_by"] = "task" if command.key == "code" else "golden"
            new["comparators"] = answers
        return new

    def document(self, loaded: Loaded[Correspondence] | None) -> dict[str, Any]:
        old: dict[str, Any] = loaded.document.data if loaded else {"schema": "crux-verb-correspondence/v1"}
        header = old.get("surface") or {}
        note = loaded.value.surface if loaded else None
        if note is None or note.sha256 != self.surface.tree_digest():
            binary = self.surface.binary
            source = f"{binary.name} {binary.version}".strip() or "the subject"
            header = header | {"source": source, "sha256": self.surface.tree_digest()}
        listed = old.get("engines", [])
        return (
            {"schema": old["schema"], "surface": None}
            | old
            | {
                "surface": header | {"leaves": len(self.surface.leaves)},
                "engines": listed + self.engines[len(listed) :],
                "verbs": self._entries(old.get("verbs", []), loaded.value.verbs if loaded else []),
            }
        )

    def _entries(self, written: list[dict[str, Any]], entries: list[Entry]) -> list[dict[str, Any]]:
        """In the order that people left them, each new one after the leaf before it."""
        name_key = "verb" if entries and all(entry.key is None for entry in entries) else "key"
        known = {entry.name for entry in entries}
        followers: dict[str | None, list[dict[str, Any]]] = {}
        previous = None
        for leaf in self.surface.leaves:
            if leaf.key in known:
                previous = leaf.key
            else:
                followers.setdefault(previous, []).append(self.entry({name_key: leaf.key}, None, leaf))
        result = followers.get(None, [])
        for old, entry in zip(written, entries, strict=True):
            if (command := self.surface.command(entry.name)) and command.leaf:
                result += [self.entry(old, entry, command), *followers.get(entry.name, [])]
        return result

    def changes(self, loaded: Loaded[Correspondence]) -> list[Change]:
        changes = []
        for index, entry in enumerate(loaded.value.verbs):
            if (command := self.surface.command(entry.name)) is None or not command.leaf:
                continue
            for name in _stale_copies(entry, command):
                message = f"`{entry.name}` must say `{name}: {json.dumps(getattr(command, name))}`"
                cause = "an entry disagrees with the surface"
                changes.append(Change("changed", entry.name, message, cause, loaded.at("verbs", index, name)))
            if engines := [name for name in self.new_answers(entry, command) if name in loaded.value.engines]:
                message = f"`{entry.name}` has no answer for {', '.join(engines)}"
                cause = "an entry lacks an answer that `derive` would add"
                changes.append(Change("changed", entry.name, message, cause, loaded.at("verbs", index)))
        return changes


def _stale_copies(entry: Entry | None, command: Command) -> list[str]:
    if entry is None:
        return list(_COPIED)
    return [name for name in _COPIED if getattr(entry, name) != getattr(command, name)]


def engine_changes(loaded: Loaded[Correspondence], engines: Sequence[str]) -> list[Change]:
    """The project's comparators that the file does not list."""
    cause = "the correspondence leaves out a comparator"
    return [
        Change("missing", name, f"`engines` does not list {name}", cause, loaded.at("engines", key=True))
        for name in engines
        if name not in loaded.value.engines
    ]


def correspondence_manifest(
    tree: Tree,
    loaded: Loaded[Correspondence] | None,
    surface: Loaded[Surface],
    engines: Sequence[str],
    reasons: Sequence[ReasonRule],
    servers: Servers,
) -> Manifest:
    """`engines` are added to those that the file lists. None is ever taken away."""
    listed = loaded.value.engines if loaded else []
    added = [name for name in engines if name not in listed]
    deriver = _Deriver(surface.value, listed + added, reasons, servers)
    path = loaded.document.file if loaded else paths.CORRESPONDENCE

    def content() -> bytes:
        from crux_contracts.documents.edit.rewrite import edited, new_document

        wanted = deriver.document(loaded)
        if loaded is None:
            return new_document(_HEADER, wanted)
        return edited(
            path, tree.read(path), wanted, lambda entry: repr(entry.get("key") or entry.get("verb"))
        )

    if loaded is None:
        return Manifest(path, [absent(path)], content)
    changes = entry_changes(loaded, surface) + engine_changes(loaded, engines) + deriver.changes(loaded)
    removals = [
        Finding("verb-removed", f"the entry of `{entry.name}` held {_host_models(entry)}", severity="warning")
        for _, entry in _orphans(loaded.value, surface.value)
    ]
    return Manifest(path, changes, content, if_written=removals)


def answers_to_do(loaded: Loaded[Correspondence]) -> list[Finding]:
    return [
        Finding(
            "answer-to-do",
            f"`{entry.name}` is still to do for {', '.join(blank)}",
            loaded.at("verbs", index),
            "warning",
        )
        for index, entry in enumerate(loaded.value.verbs)
        if (blank := [engine for engine, answer in entry.comparators.items() if answer.is_blank])
    ]
