"""A finding as an entry of a file of cases, and adding it to one."""

import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from crux_contracts.apis.content import Json
from crux_contracts.apis.registry import api_names
from crux_contracts.documents.edit.emit import inline, is_nested
from crux_contracts.documents.edit.rewrite import edited, new_document
from crux_contracts.documents.json_values import dig
from crux_contracts.documents.reader import read_documents
from crux_contracts.fuzz.found import Found
from crux_contracts.fuzz.sections import SCHEMA, SECTIONS, Section
from crux_contracts.model.echo import EchoCases
from crux_contracts.model.parse import parse_content
from crux_contracts.project.tree import TypedPaths
from crux_contracts.setup.check_choice import CASES_FILE
from crux_contracts.setup.check_data import refuse_mistakes
from crux_contracts.system.atomic import CannotWrite, write_through_links
from crux_contracts.system.locks import folder_lock

_HEADER = """Cases that `crux-contracts fuzz` found. It adds to this file, and keeps your changes.
Run them with `check --cases`, or name the file in the `files` of a contract's checks."""
_MOST_LINES, _WIDTH = 10, 96


def section_of(found: Found) -> Section:
    return next(one for one in SECTIONS if one.name == found.section)


def case_to_keep(found: Found) -> Json:
    """For every template and API, unless it must name its own. Then its name does too."""
    narrowed: Json = {}
    if isinstance(found.case.get("says"), str):  # Another format reads that text in another way.
        narrowed["templates"] = found.result.template
    if found.api not in _apis_of(found):
        narrowed["apis"] = [found.api]
    parts = found.case["name"], narrowed.get("templates"), *narrowed.get("apis", ())
    name = "-".join(map(str, filter(None, parts)))
    return {"name": name, **narrowed} | {key: one for key, one in found.case.items() if key != "name"}


def _apis_of(found: Found) -> set[str]:
    """Those that run the case when a server has every API."""
    check, _ = section_of(found).check_with(found.case)
    model = found.result.planned.cell.model
    owed = check.owed_cases(api_names(), on_echo=True, on_random=bool(model and model.kind == "random"))
    return {api for api, case in owed if case.data}


def yaml_lines(case: Json) -> list[str]:
    """As an item of a list. Long values get lines of their own, as deep as ten lines allow."""
    layouts = (_lines([case], depth, "") for depth in range(2, 7))
    fitting = (one for one in layouts if len(one) <= _MOST_LINES)
    return max(fitting, key=len, default=_lines([case], 2, ""))


def _lines(value: Any, depth: int, indent: str) -> list[str]:
    lines = []
    members = value.items() if isinstance(value, dict) else ((None, one) for one in value)
    for key, item in members:
        line = f"{indent}{'-' if key is None else f'{inline(key)}:'} {inline(item)}"
        if indent and not (depth > 1 and is_nested(item) and len(line) > _WIDTH):
            lines.append(line)
        elif key is None:
            first, *rest = _lines(item, depth - 1, f"{indent}  ")
            lines += [f"{indent}- {first.lstrip()}", *rest]
        else:
            lines += [f"{indent}{inline(key)}:", *_lines(item, depth - 1, f"{indent}  ")]
    return lines


def prepare(folder: Path) -> None:
    """A folder that cannot take a finding shows now, and not after the search."""
    with _locked(folder):
        _read(folder / CASES_FILE)


def add_case(folder: Path, section: str, case: Json) -> None:
    """Unless the file has one of that name, which the user may have changed since."""
    file = folder / CASES_FILE
    with _locked(folder):
        content, data = _read(file)
        cases = data.get(section) or []
        if any(one["name"] == case["name"] for one in cases):
            return
        # The editor gives each value a line. So it places the name, and our few lines take that one's place.
        content = edited(str(file), content, data | {section: [*cases, {"name": case["name"]}]})
        content = re.sub(
            rb"(?m)^( *)- name: %b(\r?\n)" % re.escape(case["name"].encode()),
            lambda at: b"".join(at[1] + line.encode() + at[2] for line in yaml_lines(case)),
            content,
        )
        write_through_links(file, edited(str(file), content, data | {section: [*cases, case]}))


def _read(file: Path) -> tuple[bytes, dict[str, Any]]:
    """One from which every case was removed is as good as a new one."""
    content = TypedPaths().read(str(file)) if file.exists() else b""
    if not re.sub(rb"(?m)^\s*#.*", b"", content).strip():
        content = (content.rstrip() + b"\n").lstrip() + new_document(_HEADER, {"schema": SCHEMA})
    documents, _ = read_documents(str(file), content)
    data: Any = documents[0].data if documents else None
    if dig(data, "schema") != SCHEMA or any(one for key, one in data.items() if key != "schema"):
        refuse_mistakes(parse_content(str(file), content, EchoCases)[1])
    return content, {key: one for key, one in data.items() if one}


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Searches with several seeds may save to one folder at once."""
    with ExitStack() as held:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            if not os.access(folder, os.W_OK):
                raise PermissionError("the folder is read-only")
            held.enter_context(folder_lock(folder))
        except OSError as error:
            raise CannotWrite(folder / CASES_FILE, error) from error
        yield
