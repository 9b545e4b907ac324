"""Prints, as JSON, the files that Python code imports. It runs in the program's own interpreter.

Its arguments are the folder that comes first on the import path, then pairs such as `file main.py`,
`module tool` or `code "import tool"`. Nothing that it finds is imported. An installed package is known by its
RECORD, which has the digests of its files.
"""

from __future__ import annotations

import ast
import json
import sys
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

_OURS = "crux_contracts"
_CODE = (".py", ".so", ".pyd", ".dylib")
_STARTS_PROGRAMS = {"subprocess", "pexpect", "ctypes", "cffi"}


class _Search:
    def __init__(self) -> None:
        self.files: dict[Path, None] = {}
        self.names: set[str] = set()

    def file(self, path: Path) -> None:
        if path not in self.files:
            self.files[path] = None
            with suppress(OSError):
                self.code(path.read_bytes() if path.suffix not in _CODE[1:] else b"")

    def code(self, text: str | bytes) -> None:
        with suppress(SyntaxError, ValueError, RecursionError):
            for node in ast.walk(ast.parse(text)):
                for name in _imported_by(node):
                    self.module(name)

    def module(self, dotted: str) -> None:
        """A package counts whole, since it may load its own modules by name."""
        name = dotted.partition(".")[0]
        if name in self.names:
            return
        self.names.add(name)
        spec = None
        with suppress(ImportError, ValueError):
            spec = None if name in (_OURS, *getattr(sys, "stdlib_module_names", ())) else find_spec(name)
        places = [*(spec.submodule_search_locations or filter(None, [spec.origin]))] if spec else []
        for place in map(Path, places):
            if records := _records_of(place):
                self.files.update(dict.fromkeys(records))
            else:
                for file in sorted(place.rglob("*")) if place.is_dir() else [place]:
                    if file.suffix in _CODE and file.is_file():
                        self.file(file)


def _imported_by(node: ast.AST) -> list[str]:
    if isinstance(node, ast.Import):
        return [alias.name for alias in node.names]
    if isinstance(node, ast.ImportFrom):
        return [node.module] if node.module and not node.level else []
    if isinstance(node, ast.Call) and node.args and isinstance(first := node.args[0], ast.Constant):
        called = getattr(node.func, "attr", None) or getattr(node.func, "id", None)
        return [str(first.value)] if called in ("import_module", "__import__", "run_module") else []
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
    starts = not _STARTS_PROGRAMS.isdisjoint(search.names)
    sys.stdout.write(json.dumps({"files": list(map(str, search.files)), "starts_programs": starts}))
