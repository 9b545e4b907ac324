"""What a new project takes for its subject's source.

To watch a file needlessly costs a run of `measure`. To overlook one lets a broken commit be tagged. So a
file is left out only where it is plainly a document or belongs to CI.
"""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path, PurePosixPath

from crux_contracts.errors import UnreadableFile
from crux_contracts.measure.own_program import top_of
from crux_contracts.model.config import Source
from crux_contracts.project.source import is_source, selects
from crux_contracts.project.tree import FolderTree
from crux_contracts.system.worktree import working_entries

_TOOLS = (
    *(".github", ".gitlab", ".gitlab-ci.yml", ".circleci", ".ci", ".buildkite", ".forgejo", ".woodpecker"),
    *(".travis.yml", "azure-pipelines.yml", "Jenkinsfile", ".pre-commit-config.yaml", ".husky", ".gitignore"),
    ".crux",
)
_ALWAYS_DOCUMENTS = ("**/README.md", "README*", "CHANGELOG*", "LICENSE*")
# A page whose name is not in capitals could as well be a prompt or a template.
_USUALLY_DOCUMENTS = ("docs", "doc", "[A-Z][A-Z]*.md")
_PAGE = re.compile(r"[^/]+\.(md|rst|adoc)")
_READ_BY_PROGRAMS = re.compile(r"prompt|template|system", re.IGNORECASE)
_BUILD_FILES = (
    *("Cargo.toml", "pyproject.toml", "setup.py", "CMakeLists.txt", "Makefile", "meson.build", "go.mod"),
    *("package.json", "build.zig"),
)
_COMMENT = re.compile(rb"^[ \t]*(?:#(?![ \t]*(?:include|embed)\b)|//(?!go:embed)|/?\*).*", re.MULTILINE)
_WORD = re.compile(rb"[\w./-]+")
_LARGEST_READ = 1 << 20


def choose_source(folder: Path, command: Sequence[str], *, known_as: str | None = None) -> Source | None:
    """None for a subject that is built elsewhere. `known_as` is the name of one that others publish too.

    `command` is relative to `folder`. Nothing shows where a program on the PATH or behind a URL was built. So
    any source in a checkout is taken for its own, unless it is a published engine that no build file names.
    """
    folder, top = folder.resolve(), top_of(folder)
    named = [Path(os.path.normpath(folder / word)) for word in command if os.sep in word]
    own = [file for file in named if file.is_relative_to(top) and os.path.isfile(file)]  # noqa: PTH113
    builds = [folder / name for name in _BUILD_FILES if (folder / name).is_file()]
    if known_as:
        is_here = any(known_as.encode() in file.read_bytes() for file in builds)
    else:
        is_here = bool(builds) or (top / ".git").exists()
    if not (own or is_here):
        return None
    found = [_source_in(folder, folder, own)]
    base = Path(os.path.commonpath([folder, *own]))
    if base != folder or (found == [None] and (base := top) != folder):
        found.append(_source_in(base, folder, own))
    parts = [source for source in found if source]
    include = [pattern for source in parts for pattern in source.include]
    return Source(include=include, exclude=[one for part in parts for one in part.exclude]) if parts else None


def _source_in(base: Path, folder: Path, programs: Sequence[Path]) -> Source | None:
    """As seen from the project's `folder`, which is `base` or lies below it. None if there is none."""
    up = "../" * len(folder.relative_to(base).parts)
    files = [path for path in _files(base) if not (up and (base / path).is_relative_to(folder))]
    inside = [file.relative_to(base).as_posix() for file in programs if file.is_relative_to(base)]
    exclude = _exclusions(base, files, inside)
    has_source = any(not selects(exclude, path) for path in files)
    return Source(include=[f"{up}**"], exclude=[up + one for one in exclude]) if has_source else None


def usual_exclusions() -> list[str]:
    return [*_ALWAYS_DOCUMENTS, *_USUALLY_DOCUMENTS, *_TOOLS]


def _files(folder: Path) -> list[str]:
    def is_wanted(path: str) -> bool:
        return is_source(path, Source()) and not path.lower().endswith(".gguf")

    return sorted(working_entries(folder, is_wanted)) if folder.is_dir() else []


def _exclusions(folder: Path, files: Sequence[str], programs: Collection[str]) -> list[str]:
    usual = usual_exclusions()
    pages = [path for path in files if _PAGE.fullmatch(path) and not selects(usual, path)]
    doubtful = [
        path
        for path in files
        if selects([*_USUALLY_DOCUMENTS], path) and not selects([*_ALWAYS_DOCUMENTS], path)
    ]
    code = [path for path in files if path not in pages and not selects(usual, path)]
    needed = {*programs, *_named_in(folder, code, [*doubtful, *pages])}
    needed |= {path for path in (*doubtful, *pages) if "/" not in path and _READ_BY_PROGRAMS.search(path)}
    patterns = [*usual, *map(_as_pattern, pages)]
    return list(dict.fromkeys(one for pattern in patterns for one in _sparing(pattern, files, needed)))


def _named_in(folder: Path, code: Sequence[str], documents: Sequence[str]) -> set[str]:
    """The documents that the code names outside its comments, as it does those that it reads."""
    tree, words = FolderTree(folder), set[str]()
    for path in code if documents else ():
        try:
            content = tree.read(path) if (folder / path).stat().st_size <= _LARGEST_READ else b""
        except (OSError, UnreadableFile):
            continue
        if not path.endswith((".md", ".rst")):
            words.update(word.decode() for word in set(_WORD.findall(_COMMENT.sub(b"", content))))
    endings = {
        word.split("/", skipped)[-1] for word in words for skipped in range(min(word.count("/"), 8) + 1)
    }
    bare = words - {PurePosixPath(path).name for path in code}
    return {path for path in documents if path in endings or PurePosixPath(path).name in bare}


def _sparing(pattern: str, files: Sequence[str], needed: Collection[str]) -> Iterator[str]:
    """Patterns for all that `pattern` selects, apart from the `needed` files."""
    if not any(selects([pattern], path) for path in needed):
        yield pattern
        return
    kept = {place for path in needed for place in (PurePosixPath(path), *PurePosixPath(path).parents)}
    for path in (PurePosixPath(path) for path in files if selects([pattern], path)):
        if free := [place for place in (path, *path.parents) if place not in kept]:
            yield _as_pattern(str(free[-1]))


def _as_pattern(path: str) -> str:
    return re.sub(r"[*?[]", r"[\g<0>]", path)
