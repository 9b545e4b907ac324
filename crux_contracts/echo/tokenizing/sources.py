"""Reads the tokenizers that come with what `--template` names."""

import json
from functools import cache
from pathlib import Path
from typing import NamedTuple

from crux_contracts.documents.gguf_header import NotGguf
from crux_contracts.documents.json_values import as_text
from crux_contracts.documents.model_layout import json_object
from crux_contracts.echo.sources import BUILT_IN, hub_folder, plain_name
from crux_contracts.echo.tokenizing.built_in import built_in_form
from crux_contracts.echo.tokenizing.gguf_form import GgufForm, read_form
from crux_contracts.echo.tokenizing.kinds import COMMON
from crux_contracts.echo.tokenizing.library import Untestable
from crux_contracts.errors import CannotJudge

_FILE, _CONFIG, _KIND = "tokenizer.json", "tokenizer_config.json", "gguf_kind"


class Source(NamedTuple):
    """`text` is its tokenizer.json, and `kind` what a GGUF calls it, if that is known."""

    name: str
    text: str
    kind: str | None = None

    def files(self) -> dict[str, bytes]:
        """By their paths, those from which it is read again."""
        texts = {_FILE: self.text} | ({_CONFIG: json.dumps({_KIND: self.kind}) + "\n"} if self.kind else {})
        return {f"{self.name}/{name}": text.encode() for name, text in texts.items()}


def read_tokenizers(named: str, folder: Path) -> tuple[dict[str, Source], list[str]]:
    """By how `--template` would name each alone, and why others cannot be tested. A Jinja file has none."""
    path = folder / Path(named).expanduser()
    if named.partition("/")[0] == BUILT_IN and not path.exists():
        kinds = {f"{BUILT_IN}/{one.name}": one.name for one in COMMON}
        return {at: _built_in(one) for at, one in kinds.items() if named.rstrip("/") in (BUILT_IN, at)}, []
    if path.is_dir() and not _is_a_checkpoint(path):
        inside = sorted(one for one in path.iterdir() if not one.name.startswith("."))
        places = {f"{named.rstrip('/')}/{one.name}": (one, one) for one in inside}
    elif path.exists():
        is_a_part = path.suffix.lower() in (".json", ".safetensors") or path.name == "chat_template.jinja"
        place = path.parent.resolve() if is_a_part else path
        places = {named: (place, place.resolve() if place.is_dir() else place)}
    elif hub := hub_folder(named):
        places = {named: (hub[0], Path(hub[1]))}
    else:
        raise CannotJudge(f"there is no tokenizer at {named}", "Give a GGUF, a checkpoint or a hub name.")
    found, reasons = {}, []
    for origin, (place, called) in places.items():
        name = plain_name(called.stem if place.is_file() else called.name)
        try:
            if _is_a_checkpoint(place):
                found[origin] = _of_a_checkpoint(place, name)
            elif place.suffix.lower() == ".gguf":
                found[origin] = _of_a_form(name, read_form(place))
        except (Untestable, NotGguf, OSError, UnicodeError) as error:
            reasons.append(not_tested(name, getattr(error, "strerror", None) or error))
    return found, reasons


def not_tested(name: str, why: object) -> str:
    return f"the tokenizer of {name} cannot be tested: {why}"


def _is_a_checkpoint(path: Path) -> bool:
    return (path / _FILE).is_file() or (path / _CONFIG).is_file()


def _of_a_checkpoint(folder: Path, name: str) -> Source:
    if not (folder / _FILE).is_file():
        raise Untestable(f"it has no {_FILE}")
    kind = as_text(json_object(folder / _CONFIG).get(_KIND))
    return Source(name, (folder / _FILE).read_text("utf-8-sig"), kind)


def _of_a_form(name: str, form: GgufForm) -> Source:
    return Source(name, form.text(), form.kind.name)


@cache
def _built_in(name: str) -> Source:
    return _of_a_form(name, built_in_form(next(one for one in COMMON if one.name == name)))
