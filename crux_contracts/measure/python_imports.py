"""Prints, as JSON, the files that Python code imports. It runs in the program's own interpreter.

Its arguments are the folder that comes first on the import path, then pairs such as `file main.py`,
`module tool` or `code "import tool"`. Nothing that it finds is imported. An installed package is known by its
RECORD, which has the digests of its files, and by those of the packages that it requires.
"""

from __future__ import annotations

import ast
import json
import re
import sys
from contextlib import suppress
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path

_OURS = "crux_contracts"
_NATIVE = (".so", ".pyd", ".dylib")
_LOADERS = {"subprocess", "pexpect", "ctypes", "cffi"}
_STARTING = re.compile(r"exec[lv]p?e?|system|popen|spawn[lv]p?e?|posix_spawnp?|create_subprocess_\w+")
_IMPORTING = re.compile(r"run_path|spec_from_file_location|addsitedir")
_REQUIREMENT = re.compile(r"^Requires-Dist: *([\w.-]+)(?!.*\bextra\b)", re.MULTILINE)
_LARGEST_DATA_BYTES = 1 << 20


class _Search:
    """`starts_more` and `imports_more` are set once the code does what cannot be followed."""

    def __init__(self) -> None:
        self.files: dict[Path, None] = {}
        self.starts_more = False
        self.imports_more = False
        self._names: set[str] = set()

    def file(self, path: Path) -> None:
        self.files[path] = None
        with suppress(OSError):
            self.code(path.read_bytes())

    def code(self, text: str | bytes) -> None:
        with suppress(SyntaxError, ValueError, RecursionError):
            for node in ast.walk(ast.parse(text)):
                self.starts_more = self.starts_more or _calls(node, _STARTING)
                self.imports_more = self.imports_more or _calls(node, _IMPORTING) or _is_import_path(node)
                for name in _imported_by(node):
                    self.module(name)

    def module(self, dotted: str) -> None:
        name = dotted.partition(".")[0]
        if name in self._names or name == _OURS:
            return
        self._names.add(name)
        self.starts_more = self.starts_more or name in _LOADERS
        # This worker's own imports would hide a module of the program's that has the same name.
        spec = PathFinder.find_spec(name, sys.path[:1])
        if not (spec and spec.origin):
            spec = None
            with suppress(ImportError, ValueError):
                spec = None if name in getattr(sys, "stdlib_module_names", ()) else find_spec(name)
        for place in map(
            Path, (spec.submodule_search_locations or filter(None, [spec.origin])) if spec else ()
        ):
            records = _records_of(place)
            for record in records:
                self._installed(record)
            if not records:
                self._own(place)

    def _own(self, place: Path) -> None:
        """A package counts whole, since it may load its modules and its templates by name."""
        for file in sorted(place.rglob("*")) if place.is_dir() else [place]:
            inside = file.relative_to(place.parent).parts
            if not file.is_file() or any(part == "__pycache__" or part[0] == "." for part in inside):
                continue
            if file.suffix == ".py":
                self.file(file)
            elif file.suffix in _NATIVE or file.stat().st_size <= _LARGEST_DATA_BYTES:
                self.files[file] = None

    def _installed(self, record: Path) -> None:
        if record in self.files or _key(record.parent.name) == _OURS:
            return
        self.files[record] = None
        with suppress(OSError):
            required = _REQUIREMENT.findall(record.with_name("METADATA").read_text(errors="replace"))
            for other in sorted(record.parent.parent.glob("*.dist-info/RECORD")) if required else ():
                if _key(other.parent.name) in {_key(name.replace("-", "_")) for name in required}:
                    self._installed(other)


def _key(folder: str) -> str:
    return folder.partition("-")[0].replace(".", "_").lower()


def _is_import_path(node: ast.AST) -> bool:
    return (
        isinstance(node, ast.Attribute) and node.attr == "path" and getattr(node.value, "id", None) == "sys"
    )


def _calls(node: ast.AST, names: re.Pattern[str]) -> bool:
    is_of_platform = getattr(getattr(getattr(node, "func", None), "value", None), "id", None) == "platform"
    return isinstance(node, ast.Call) and not is_of_platform and names.fullmatch(_called(node)) is not None


def _called(call: ast.Call) -> str:
    return str(getattr(call.func, "attr", None) or getattr(call.func, "id", ""))


def _imported_by(node: ast.AST) -> list[str]:
    if isinstance(node, ast.Import):
        return [alias.name for alias in node.names]
    if isinstance(node, ast.ImportFrom):
        return [node.module] if node.module and not node.level else []
    if isinstance(node, ast.Call) and node.args and isinstance(first := node.args[0], ast.Constant):
        return [str(first.value)] if _called(node) in ("import_module", "__import__", "run_module") else []
    return []


def _records_of(place: Path) -> list[Path]:
    starts = (f"\n{place.name}/", f"\n{place.name},")
    named = list(place.parent.glob(f"{place.stem}-[0-9]*.dist-info/RECORD"))
    records = named or sorted(place.parent.glob("*.dist-info/RECORD"))
    return [
        one for one in records if any(start in "\n" + one.read_text(errors="replace") for start in starts)
    ]


if __name__ == "__main__":
    sys.path[0], search = sys.argv[1], _Search()
    for kind, value in zip(sys.argv[2::2], sys.argv[3::2]):  # noqa: B905 - the interpreter may be old
        getattr(search, kind)(Path(value) if kind == "file" else value)
    more = {"starts_more": search.starts_more, "imports_more": search.imports_more}
    sys.stdout.write(json.dumps({"files": list(map(str, search.files)), **more}))
