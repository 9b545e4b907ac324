"""What the text of a script says that it starts and loads, besides its imports. Nothing here runs it."""

import ast
import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

_SUFFIXES = (".py", ".sh", ".js", ".mjs", ".ts", ".rb", ".pl")
_HEAD_BYTES = 100
_COMMENT = re.compile(r"(^|\s)#.*")
_WORD = re.compile(r"[\w.+/-]+")
_COMMAND = re.compile(r"(?:^|[;&|]|\b(?:then|else|do)\s)([^;&|\n]+)", re.MULTILINE)
_CHANGES_THE_PATH = re.compile(r"sys\.path|addsitedir|PYTHONPATH|\bcd\s")


def language_of(file: Path) -> str | None:
    """The suffix of a script, which its first line may imply. It is `#!` for an unknown language."""
    if file.suffix in _SUFFIXES:
        return file.suffix
    with suppress(OSError), file.open("rb") as stream:
        if (line := stream.readline(_HEAD_BYTES)).startswith(b"#!"):
            return ".py" if b"python" in line else ".sh" if re.search(rb"sh\b", line) else "#!"
    return None


class Script:
    """Its paths may start at its own folder or at `root`."""

    def __init__(self, file: Path, root: Path) -> None:
        self._here, self._root = file.resolve().parent, root
        self._text = file.read_text(errors="replace")
        language, code = language_of(file), _COMMENT.sub("", self._text)
        self._shell = code if language == ".sh" else ""
        self._words = _strings(self._text) if language == ".py" else _WORD.findall(code)

    def started(self) -> list[Path]:
        """The scripts and programs that it names by a path."""
        named = filter(os.path.isfile, _places(self._words, [self._here, self._root]))
        return [one for one in named if one.suffix in _SUFFIXES or os.access(one, os.X_OK)]

    def commands(self) -> list[list[str]]:
        """Roughly, each command of a shell script, less the arguments that are paths."""
        lines = filter(None, map(str.split, _COMMAND.findall(self._shell)))
        return [[first, *(one for one in rest if not re.search("^[.~]|/", one))] for first, *rest in lines]

    def modules(self) -> list[str]:
        """Those that it may give to `python -m`."""
        return [word for option, word in pairwise(self._words) if option == "-m"]

    def import_path(self) -> list[Path]:
        """With the folders that it may add, as llama.cpp's converter adds `gguf-py`."""
        if not _CHANGES_THE_PATH.search(self._text):
            return [self._here]
        above = (one for one in self._here.parents if one.is_relative_to(self._root))
        folders = [self._here, *above, self._root]
        for _ in range(2):  # as in `ROOT / "tools" / "lib"`
            folders = list(dict.fromkeys([*folders, *filter(os.path.isdir, _places(self._words, folders))]))
        return folders


def _strings(code: str) -> list[str]:
    with suppress(SyntaxError, ValueError, RecursionError):
        constants = (one.value for one in ast.walk(ast.parse(code)) if isinstance(one, ast.Constant))
        return [one for one in constants if isinstance(one, str) and _WORD.fullmatch(one)]
    return []


def _places(words: Iterable[str], folders: Sequence[Path]) -> list[Path]:
    """A slash at the start may follow a variable, as in `$HERE/convert.py`."""
    names = [
        name for word in words if word.strip("/") for name in (word, word.lstrip("/"), word.partition("/")[2])
    ]
    places = (os.path.normpath(folder / name) for name in dict.fromkeys(names) for folder in folders)
    return list(map(Path, dict.fromkeys(places)))
