"""Make a YAML file hold other data, touching only the text of what differs.

Comments, quoting, anchors, line ends and the encoding stay as they were. The result is read back and
compared with what was asked for, so an edit is either exact or refused.
"""

from collections.abc import Callable, Hashable
from difflib import SequenceMatcher
from typing import Any

from crux_contracts.documents.edit.emit import block
from crux_contracts.documents.edit.layout import Layout
from crux_contracts.documents.edit.spans import Member, Span
from crux_contracts.documents.reader import read_documents
from crux_contracts.documents.text import saved_text
from crux_contracts.errors import CannotJudge

_ROUNDS = 8

Identity = Callable[[dict[str, Any]], Hashable]


def new_document(header: str, data: dict[str, Any]) -> bytes:
    """Block-style YAML below the comment `header`."""
    return "".join(
        f"{line}\n" for line in (*(f"# {line}" for line in header.split("\n")), *block(data))
    ).encode()


def edited(file: str, content: bytes, wanted: dict[str, Any], identity: Identity = repr) -> bytes:
    """`identity` says which mapping in a list is which, so that a changed one is edited and not replaced."""
    saved = saved_text(content)
    text = saved.text
    for number in range(_ROUNDS):
        documents, _ = read_documents(file, saved.encode(text))
        if not documents:
            break
        if documents[0].data == wanted:
            return saved.encode(text)
        # An edit to an anchor changes its aliases too, often as wanted. So they wait for a later round.
        layout = Layout(text, saved.newline)
        _Round(layout, identity, unshare=number > 0).mapping(layout.root, documents[0].data, wanted)
        text = layout.result()
    raise CannotJudge(
        f"{file} is laid out in a way that cannot be edited safely, and was left as it is",
        "Write the entries that must change in plain block style, or make the change by hand.",
    )


class _Round:
    def __init__(self, layout: Layout, identity: Identity, *, unshare: bool) -> None:
        self._layout = layout
        self._identity = identity
        self._unshare = unshare

    def mapping(self, span: Span, old: dict[str, Any], new: dict[str, Any]) -> None:
        own = {member.head.text: member for member in span.members}
        inherited = old.keys() - own.keys()
        # What `<<` brings in can be overridden but not taken away, so then the merge itself has to go.
        keeps_merge = not self._unshare or inherited <= new.keys()
        staying = [member for key, member in own.items() if key in new or (key == "<<" and keeps_merge)]
        additions: dict[Member | None, dict[str, Any]] = {}
        after = staying[0] if staying else None
        for key, value in new.items():
            if key in own:
                after = own[key]
                self._member(span, after, old[key], value)
            elif key not in old or (self._unshare and not (keeps_merge and old[key] == value)):
                additions.setdefault(after, {})[key] = value
        self._apply(span, staying or span.members[:1], additions if staying else {span.members[0]: new})

    def _list(self, span: Span, old: list[Any], new: list[Any], pairs: dict[int, int]) -> None:
        members = span.members
        additions: dict[Member | None, list[Any]] = {}
        after = None
        for index, item in enumerate(new):
            if index in pairs:
                after = members[pairs[index]]
                self._member(span, after, old[pairs[index]], item)
            else:
                additions.setdefault(after, []).append(item)
        self._apply(span, [members[index] for index in pairs.values()], additions)

    def _apply(self, span: Span, staying: list[Member], additions: dict[Member | None, Any]) -> None:
        for after, new in additions.items():
            self._layout.add(span, after, new)
        kept = set(staying)
        for member in span.members:
            if member not in kept:
                self._layout.remove(span, member, is_last=member.head.start > staying[-1].head.start)

    def _member(self, parent: Span, member: Member, old: Any, new: Any) -> None:
        span = member.value
        if old == new or (span.kind == "alias" and not self._unshare):
            return
        if span.kind == "mapping" and span.children and isinstance(new, dict) and new:
            self.mapping(span, old, new)
        elif span.kind == "list" and isinstance(new, list) and (pairs := self._pairs(old, new)):
            self._list(span, old, new, pairs)
        else:
            self._layout.replace(parent, member, new)

    def _pairs(self, old: list[Any], new: list[Any]) -> dict[int, int]:
        """For each item that stays, its new index and its old one."""
        before, after = (
            [self._identity(item) if isinstance(item, dict) else repr(item) for item in items]
            for items in (old, new)
        )
        runs = SequenceMatcher(None, before, after, autojunk=False).get_matching_blocks()
        return {run.b + offset: run.a + offset for run in runs for offset in range(run.size)}
