"""The version in what a program prints for `--version`."""

import re

_NUMBER = re.compile(r"(?<![0-9.])[0-9]+(?:\.[0-9]+)+")
_REST = re.compile(r"(?:\.?(?:alpha|beta|rc|a|b|dev|post)[0-9]+)*(?:-[0-9A-Za-z]+(?:[.-][0-9A-Za-z]+)*)?")
_PLATFORM = re.compile(
    r"[.-](?:x86|x64|amd64|i[36]86|aarch64|arm(?:64|v[0-9])|linux|darwin|macos|apple|win(?:32|64|dows)|musl)(?![a-z]).*",
    re.IGNORECASE,
)
_TIME = re.compile(r"[0-9]{1,2}:[0-9]{2}:[0-9]{2}(?:\.[0-9]+)?|^\[ *[0-9]+\.[0-9]+s?\]")
_LOG_LINE = re.compile(r"\W*(?i:trace|debug|info|note|warn|warning|error)\b|.*\w+Warning: ")
_ASIDE = re.compile(r"\([^()]*\)")
_SET_APART = re.compile(r"(?:^|[-_])v?[0-9]+(?:\.[0-9]+){2,}")
_COMMIT = re.compile(r"(?:\((?:commit:? |git:? ?|rev )?|\bcommit:? )([0-9a-f]{7,40})\b")
_COMMIT_AS_SUFFIX = re.compile(r"(?:\bb[0-9]+-|[-+]g)([0-9a-f]{7,40})\b")
_ANNOUNCED = r"[\s:=,/_\"'-]*(?:(?:version|ver|release)[\s:=.\"']*)?v?"


def version_line(output: str, name: str) -> str:
    """Logs and banners may come before the line that matters. `output` is not blank."""
    lines = [line.strip() for line in output.splitlines() if line.strip()]
    plain = [line for line in lines if not (_LOG_LINE.match(line) or _TIME.search(line))]
    named = [line for line in (*plain, *lines) if _after(_whole(name), line)]
    headed = [line for line in plain if _after(r"^(?=version\b)", line)]
    return (named or headed or plain or lines)[0]


def stated_version(line: str, name: str, *, is_file_name: bool = False) -> str | None:
    """The program's own, where the line also gives that of a compiler or a library. None if it has none.

    The line of a server that we start `is_file_name`. That may hold the number of a model or an interpreter,
    as `serve-llama-3.1.sh` does, so a number counts only after the program's name or with three parts.
    """
    if is_file_name and not _after(_whole(name), line):
        if (apart := _SET_APART.search(line)) is None:
            return None
        line = line[apart.start() :].lstrip("-_")
    line = _TIME.sub("", line)
    bare = _ASIDE.sub("", line)
    starts = (_whole(name), r"\b(?=version\b)", r"(?<![\w.])")
    found = [_after(start, text) for text in (bare, line) for start in starts]
    if (number := next(filter(None, found), None) or _NUMBER.search(line)) is None:
        return None
    rest = _REST.match(number.string, number.end())
    return number[0] + _PLATFORM.sub("", rest[0] if rest else "")


def stated_commit(line: str) -> tuple[str | None, bool]:
    """Also whether the line says outright that it is one, unlike `b9222-3c585b3` or `1.2+g3c585b3`."""
    if found := _COMMIT.search(line):
        return found[1], True
    found = _COMMIT_AS_SUFFIX.search(line)
    return found[1] if found else None, False


def _whole(name: str) -> str:
    return rf"(?<!\w){re.escape(name)}"


def _after(start: str, line: str) -> re.Match[str] | None:
    found = re.search(rf"{start}{_ANNOUNCED}(?={_NUMBER.pattern})", line, re.IGNORECASE)
    return found and _NUMBER.match(line, found.end())
