"""Evidence names no home directory."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from crux_contracts.documents.document import Document, Step, spell_path
from crux_contracts.findings import Finding, Severity
from crux_contracts.model.check import ECHO
from crux_contracts.project.files import Files
from crux_contracts.project.receipt_file import ReceiptFile

HOME = re.compile(
    r"(?:(?<![\w.~/}>)-])|(?<=file://))"
    r"(?:(?:/[\w.-]+){0,2}?/(?:home|Users)/\w[\w.@-]*|/root(?![\w.-]))"
    r"|\b[A-Za-z]:[\\/]+Users[\\/]+\w[\w.@-]*"
)
_SIGNS = (b"/home", b"/root", b"Users")
# A model may write any path it likes in a reply, and a reply has to be kept as it was.
REPLY_KEYS = ("text", "turns", "reasoning", "rendered", "exchanges", "samples")


def machine_paths(files: Files, path: str, severity: Severity) -> list[Finding]:
    """One finding for each home directory in a file, at the first place that names it."""
    documents = files.documents(path)
    # Most evidence is cleared by this alone. Without its zeros, UTF-16 spells these words as UTF-8 does.
    if not documents or not _may_name_a_home(files.tree.read(path).replace(b"\0", b"")):
        return []
    return _findings(documents, severity)


def machine_paths_in_receipts(file: ReceiptFile) -> list[Finding]:
    if not file.holds_any(_SIGNS):
        return []
    return _findings((attempt.document for attempt in file.attempts(_may_name_a_home)), "error")


def _findings(documents: Iterable[Document], severity: Severity) -> list[Finding]:
    firsts: dict[str, tuple[Document, tuple[Step, ...]]] = {}
    counts: Counter[str] = Counter()
    for document in documents:
        for home, where in _homes(document.data, (), frozenset()):
            firsts.setdefault(home, (document, where))
            counts[home] += 1
    findings = []
    for home, (document, where) in firsts.items():
        message = f"`{spell_path(where)}` names the home directory {home}"
        message += f", as do {counts[home] - 1} more values" if counts[home] > 1 else ""
        findings.append(Finding("machine-path", message, document.locate(*where), severity))
    return findings


def _may_name_a_home(content: bytes) -> bool:
    return any(word in content for word in _SIGNS)


def _homes(
    value: object, where: tuple[Step, ...], said: frozenset[str]
) -> Iterator[tuple[str, tuple[Step, ...]]]:
    """`said` holds the homes in a reply, which the output beside it repeats."""
    if isinstance(value, str):
        if "/" in value or "\\" in value:
            yield from ((home, where) for home in dict.fromkeys(HOME.findall(value)) if home not in said)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _homes(item, (*where, index), said)
    elif isinstance(value, dict):
        is_observation = len(where) == 2 and where[0] == "observations"
        replies = [value[key] for key in REPLY_KEYS if key in value] if is_observation else []
        in_replies = frozenset(home for home, _ in _homes(replies, (), said)) if replies else said
        is_found = len(where) == 3 and where[::2] == ("observations", "found")
        for key, item in value.items():
            if is_found and key == ECHO:  # It is all from a template or a case, which may name any path.
                continue
            yield from _homes(key, (*where, key), said)
            yield from _homes(item, (*where, key), in_replies if key in (*REPLY_KEYS, "stdout") else said)
