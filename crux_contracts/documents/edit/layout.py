"""Adding, removing and replacing YAML nodes in place, in block or flow style. No comment is dropped."""

import re
from typing import Any

from crux_contracts.documents.edit.emit import (
    TO_DO,
    below_key,
    block,
    inline,
    inline_pair,
    is_nested,
    restated,
)
from crux_contracts.documents.edit.spans import Member, Span, Splices, read_spans

_COMMENT = re.compile(r"#[^\r\n]*")
_TO_DO = re.compile(rf" +{TO_DO}(?=[\r\n])")


class Layout:
    """One round of edits to one text. No node may be edited once it, or a node around it, is gone."""

    def __init__(self, text: str, newline: str) -> None:
        self._splices = Splices(text, newline)
        self._gone: set[Span] = set()
        self.root = read_spans(self._splices.text)
        self._uncommented = self._without_comments()

    def result(self) -> str:
        self._move_lost_anchors()
        return self._splices.result()

    def replace(self, parent: Span, member: Member, value: Any) -> None:
        """Give a member a new value. Its anchor stays, so its aliases follow."""
        splices, old = self._splices, member.value
        self._gone.update(span for span in old.walk() if span is not old or span.target)
        anchor = f"&{old.anchor} " if old.anchor else ""
        head = self._member_start(parent, member)
        start, indent = old.start, splices.column(head)
        if parent.kind == "mapping":
            start, anchor = self._uncommented.index(":", member.head.end) + 1, f" {anchor}"
        end = max(start, old.end)
        comments = self._comments(start, end)
        if parent.flow:
            splices.replace(
                start, end, anchor + inline(value, in_flow=True) + self._in_flow(comments, indent)
            )
            return
        if is_nested(value) and parent.kind == "mapping":
            written, below = anchor.rstrip(), below_key(value)
        else:
            written, below = anchor + inline(value), []
        to_do = _TO_DO.match(splices.text, end)
        splices.replace(start, to_do.end() if to_do else end, written)
        splices.insert_lines(splices.next_line(end), comments + below, indent)

    def remove(self, parent: Span, member: Member, *, is_last: bool) -> None:
        """`is_last` says that members stay before this one and none after."""
        splices = self._splices
        self._gone.update(member.head.walk(), member.value.walk())
        start, end = self._member_start(parent, member), member.value.end
        indent = splices.column(start)
        if parent.flow:
            self._remove_from_flow(start, end, is_last)
            return
        end = splices.next_line(end)
        comments = [comment for comment in self._comments(start, end) if comment != TO_DO]
        if splices.text[start - indent : start].strip():  # The line's `- ` belongs to the parent.
            splices.replace(start - 1, end, splices.newline + splices.joined(comments, indent))
        else:
            splices.replace(start - indent, end, splices.joined(comments, indent))

    def add(self, parent: Span, after: Member | None, new: dict[str, Any] | list[Any]) -> None:
        """Add members after one that stays, or at the start of a list of which some item stays."""
        if parent.flow:
            self._add_to_flow(parent, after, new)
            return
        first = self._member_start(parent, parent.members[0])
        indent = self._splices.column(first)
        at = self._below(after.value.end, indent) if after else self._above(first)
        self._splices.insert_lines(at, block(new), indent)

    def _add_to_flow(self, parent: Span, after: Member | None, new: dict[str, Any] | list[Any]) -> None:
        if isinstance(new, dict):
            written = ", ".join(inline_pair(key, value) for key, value in new.items())
        else:
            written = inline(new)[1:-1]
        if after:
            self._splices.replace(after.value.end, after.value.end, f", {written}")
        else:
            at = self._uncommented.index("[", parent.start) + 1
            self._splices.replace(at, at, f"{written}, ")

    def _remove_from_flow(self, start: int, end: int, is_last: bool) -> None:
        indent = self._splices.column(start)
        if is_last:
            start = self._uncommented.rindex(",", 0, start)
        else:
            end = self._uncommented.index(",", end) + 1
            end += self._splices.text.startswith(" ", end) and self._uncommented[end + 1].strip() != ""
        self._splices.replace(start, end, self._in_flow(self._comments(start, end), indent))

    def _in_flow(self, comments: list[str], indent: int) -> str:
        return "".join(f" {comment}{self._splices.newline}{' ' * (indent + 1)}" for comment in comments)

    def _member_start(self, parent: Span, member: Member) -> int:
        if parent.kind == "list" and not parent.flow:
            return self._uncommented.rindex("-", 0, member.head.start)
        return member.head.start

    def _below(self, end: int, indent: int) -> int:
        """The line after a member, and after the comments that are indented as part of it."""
        at = self._splices.next_line(end)
        deeper = re.compile(rf" {{{indent + 1},}}#")
        while deeper.match(self._splices.text, at):
            at = self._splices.next_line(at)
        return at

    def _above(self, start: int) -> int:
        """The line of a member, or of the comments that lead it."""
        at = self._splices.line_start(start)
        while at and not self._uncommented[(above := self._splices.previous_line(at)) : at].strip():
            at = above
        return at

    def _without_comments(self) -> str:
        """The text with a space for each character of a comment."""
        text, parts, done = self._splices.text, [], 0
        scalars = [span for span in self.root.walk() if span.kind == "scalar" and span.end > span.start]
        for scalar in scalars:
            # A comment may follow the header of a block scalar.
            start = self._splices.next_line(scalar.start) if scalar.style in ("|", ">") else scalar.start
            start = min(start, scalar.end)
            parts += [_blank_comments(text[done:start]), text[start : scalar.end]]
            done = scalar.end
        return "".join(parts) + _blank_comments(text[done:])

    def _comments(self, start: int, end: int) -> list[str]:
        text, found = self._splices.text, []
        while (start := text.find("#", start, end)) >= 0:
            comment = _COMMENT.match(text, start) if self._uncommented[start] == " " else None
            found += [comment[0]] if comment else []
            start = comment.end() if comment else start + 1
        return found

    def _move_lost_anchors(self) -> None:
        """The first alias that stays takes over an anchor whose node is gone."""
        moved = set()
        for span in self.root.walk():
            target = span.target
            if target and target in self._gone and target not in moved and span not in self._gone:
                moved.add(target)
                self._splices.replace(span.start, span.end, f"&{target.anchor} {restated(target)}")


def _blank_comments(between_scalars: str) -> str:
    return _COMMENT.sub(lambda comment: " " * len(comment[0]), between_scalars)
