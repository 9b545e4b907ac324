"""How each field of each API is tested, for `explain apis` and the manual."""

from collections.abc import Iterator, Mapping

from crux_contracts.apis.api import Field
from crux_contracts.apis.registry import api_named, api_names

_PREFACE = (
    "Each field of the makers' published types has a case, or a reason for none. The check "
    "[`fields`](checks.md#fields) sends each value that is named here, and the checks in the last column "
    "judge what the field does or holds.\n`make docs` writes this page."
)


def fields_markdown() -> str:
    blocks = ["# Fields", _PREFACE]
    for name in api_names():
        api = api_named(name)
        blocks.append(f"## {name}")
        blocks.append("\n".join(_request_rows(api.request_fields)))
        blocks.append("\n".join(_reply_rows(api.reply_fields)))
    return "\n\n".join(blocks) + "\n"


def _request_rows(fields: Mapping[str, Field]) -> Iterator[str]:
    yield "| Request field | Legal values | Values past a limit | Judged by, or why not |\n|---|---|---|---|"
    for names, (legal, illegal, judged) in _grouped(fields):
        yield f"| {names} | {legal} | {illegal} | {judged} |"


def _reply_rows(fields: Mapping[str, Field]) -> Iterator[str]:
    yield "| Reply field | Judged by, or why not |\n|---|---|"
    for names, (*_, judged) in _grouped(fields):
        yield f"| {names} | {judged} |"


def _grouped(fields: Mapping[str, Field]) -> list[tuple[str, tuple[str, str, str]]]:
    """Fields that are tested alike share a row."""
    rows: dict[tuple[str, str, str], list[str]] = {}
    for name, field in fields.items():
        judged = "; ".join(filter(None, (", ".join(f"`{one}`" for one in field.checks), field.reason)))
        rows.setdefault((", ".join(field.legal), ", ".join(field.illegal), judged), []).append(f"`{name}`")
    return [(", ".join(names), row) for row, names in rows.items()]
