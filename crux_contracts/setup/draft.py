"""A project that is about to be written: what its templates are filled in with, and its files."""

import json
import os
import re
import shlex
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from crux_contracts.apis.registry import CHAT
from crux_contracts.errors import CannotJudge
from crux_contracts.findings import Report
from crux_contracts.measure.manifests import derive
from crux_contracts.model.config import Source
from crux_contracts.model.intended import IntendedChange
from crux_contracts.model.version_lines import stated_commit, stated_version
from crux_contracts.project import paths
from crux_contracts.resources import shipped
from crux_contracts.setup.accept import with_entries
from crux_contracts.system.atomic import write_atomic

if TYPE_CHECKING:
    from jinja2 import Environment

TEMPLATES = Path(__file__).with_name("templates")
SCHEMAS = {paths.CONFIG: "project", paths.READINESS: "release-readiness", paths.PROMPTS: "prompts"}

Settings = Mapping[str, Any]

_DERIVED = (paths.SURFACE, paths.RATCHET, paths.CORRESPONDENCE, paths.SUPPORTED)
_BUILD_ID = re.compile(r"\b[0-9a-f]{7,40}\b")
_RELEASE = re.compile(r"[0-9.]*[1-9][0-9.]*")
FIRST_VERSION = "0.1.0"


@dataclass(frozen=True)
class Draft:
    """`settings`, `engines`, `models` and `checks` hold keys as the YAML has them.

    `left_out` says, by name, why a check is not among `checks`, and `cases_left_out` does so for cases.
    `copies` are datasets, templates and cases by their paths.
    `source` is None for a subject that is built elsewhere. `unproven` has the reason for each proof that
    cannot be had.
    """

    subject: str
    version: str
    settings: Settings
    models: Mapping[str, Settings]
    engines: Mapping[str, Settings] = field(default_factory=dict)
    verbs: Sequence[str] = ()
    checks: Mapping[str, Settings] = field(default_factory=dict)
    left_out: Mapping[str, str] = field(default_factory=dict)
    cases_left_out: Mapping[str, str] = field(default_factory=dict)
    apis: Sequence[str] = (CHAT,)
    thinking_tokens: int | None = None
    baseline: str | None = None
    timeout_s: int | None = None
    copies: Mapping[str, bytes] = field(default_factory=dict)
    source: Source | None = None
    backend: str = "cpu"
    unproven: Mapping[str, str] = field(default_factory=dict)
    intended_changes: Sequence[IntendedChange] = ()
    tiny_models: Settings | None = None

    def files(self) -> dict[str, bytes]:
        names = [name for name in SCHEMAS if self.verbs or name != paths.PROMPTS]
        files = {name: filled(f"project/{name}", vars(self)) for name in names}
        files[paths.READINESS] = with_entries(paths.READINESS, files[paths.READINESS], self.intended_changes)
        return files | dict(self.copies)


def release_number(version_line: str, name: str, *, is_file_name: bool = False) -> str:
    return stated_version(version_line, name, is_file_name=is_file_name) or FIRST_VERSION


def pin(version_line: str, name: str, *, is_file_name: bool = False) -> str:
    """Every build between two releases has the same development version, so there the commit is pinned."""
    version = stated_version(version_line, name, is_file_name=is_file_name)
    if version:
        return version if _RELEASE.fullmatch(version) else stated_commit(version_line)[0] or version
    build = _BUILD_ID.search(version_line)
    return build[0] if build else version_line


def filled(template: str, values: Mapping[str, object]) -> bytes:
    return _templates().get_template(template).render(values).encode()


@cache
def _templates() -> "Environment":
    """One for all drafts, since it keeps what it has compiled."""
    import jinja2

    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES), trim_blocks=True, keep_trailing_newline=True
    )
    templates.filters["yaml"] = _in_flow_style
    return templates


def entry_name(model: str) -> str:
    """A key of `models` in crux.yaml."""
    return re.sub(r"[^a-z0-9._+-]+", "-", model.lower()).strip("._+-") or "model"


def refuse_to_overwrite(folder: Path, names: Collection[str] = SCHEMAS.keys(), by: str = "init") -> None:
    wanted = [*_with_schemas(names), *_DERIVED]
    wanted += [name.replace(".yaml", ".yml") for name in wanted if name.endswith(".yaml")]
    if present := [name for name in wanted if os.path.lexists(folder / name)]:
        raise CannotJudge(
            f"{folder / present[0]} exists already, and `{by}` overwrites nothing", "Give it a new folder."
        )


def write_files(
    folder: Path, files: Mapping[str, bytes], found: Sequence[str] = (), measure_flags: Sequence[str] = ()
) -> Report:
    """With schemas and manifests. The notes say what was written, what was `found`, and what is next."""
    for name in _with_schemas(files):
        write_atomic(folder / name, files.get(name) or (shipped("schemas") / Path(name).name).read_bytes())
    derived = derive(folder)
    tool = ["crux-contracts", *([] if folder.resolve() == Path.cwd() else ["-C", str(folder)])]
    steps = [f"  {shlex.join([*tool, *words])}" for words in (["measure", *measure_flags], ["gate"])]
    notes = [f"wrote {', '.join(files)} and the manifests in {paths.EVIDENCE}/", *found, "next:", *steps]
    return Report(derived.findings, details={"files": _with_schemas(files)}, notes=notes)


def _with_schemas(names: Collection[str]) -> list[str]:
    return [*names, *(f".crux/schemas/{SCHEMAS[name]}.json" for name in names if name in SCHEMAS)]


def _key(name: str) -> str:
    is_plain = re.fullmatch(r"(?!(?i:true|false|null)$)[A-Za-z_][\w-]*", name, re.ASCII)
    return name if is_plain else _in_flow_style(name)


def _in_flow_style(value: object) -> str:
    """On one line, with each text quoted and each plain key bare."""
    if isinstance(value, Mapping):
        return f"{{{', '.join(f'{_key(key)}: {_in_flow_style(item)}' for key, item in value.items())}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(_in_flow_style, value))}]"
    return json.dumps(value, ensure_ascii=not str(value).isprintable())
