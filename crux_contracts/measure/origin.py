"""Which of a build's files are its code, and whether that code is the source itself."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path
from urllib.parse import unquote, urlsplit

from crux_contracts.documents.model_layout import is_weights, json_object
from crux_contracts.measure.own_program import seen_from, top_of

INTERPRETER = re.compile(r"(python|pypy|node|bun|deno|ruby|perl|php|lua|java|(ba|da|z|k)?sh)[0-9.]*t?")
_SETTINGS = (".json", ".yaml", ".yml", ".toml", ".ini", ".cfg", ".conf", ".txt", ".jinja", ".gbnf", ".pem")


def is_code(file: Path) -> bool:
    """Not weights, settings or the interpreter that runs the code."""
    return not (is_weights(file) or file.suffix.lower() in _SETTINGS or INTERPRETER.fullmatch(file.name))


def is_in_source(file: Path, root: Path, source: Collection[str]) -> bool:
    return seen_from(root, file.resolve()).removeprefix("./") in source


def runs_from_source(
    named: Sequence[Path], loaded: Sequence[Path], root: Path, source: Collection[str]
) -> bool:
    """`named` are the files of its command and of `binary`. It may use packages that others have made."""
    top = top_of(root)
    code = [file for file in named if is_code(file) and not _is_entry_point(file)]
    code += [file for file in loaded if file.resolve().is_relative_to(top) and not _is_installed(file)]
    has_a_copy = any(_was_installed_from(file, top) for file in loaded if file.name == "RECORD")
    return bool(code) and not has_a_copy and all(is_in_source(file, root, source) for file in code)


def _is_entry_point(file: Path) -> bool:
    """A script that pip put beside an interpreter only imports the package that it starts."""
    if file.parent.name != "bin" or not file.with_name("python").exists():
        return False
    with file.open("rb") as stream:
        return stream.read(2) == b"#!"


def _is_installed(file: Path) -> bool:
    """In an environment, which may lie in the checkout."""
    marks = ("pyvenv.cfg", "conda-meta")
    return file.name == "RECORD" or any((above / mark).exists() for above in file.parents for mark in marks)


def _was_installed_from(record: Path, top: Path) -> bool:
    """`pip install .` makes a copy, which may be of an older source."""
    origin = json_object(record.with_name("direct_url.json"))
    place = Path(unquote(urlsplit(str(origin.get("url", ""))).path))
    is_editable = isinstance(info := origin.get("dir_info"), dict) and info.get("editable")
    return place.is_relative_to(top) and not is_editable
