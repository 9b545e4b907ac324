"""Programs that write git's hooks themselves, and so would undo one of ours."""

import re
from pathlib import Path

from crux_contracts.findings import Finding
from crux_contracts.system.atomic import write_atomic
from crux_contracts.system.git import Repository

HUSKY_SCRIPT = "crux-contracts.sh"

_HUSKY_CALL = f"""\
# Gates release tags, and then hands git's input on to the lines below.
crux_refs=$(cat)
printf '%s\\n' "$crux_refs" | sh "$(dirname "$0")/{HUSKY_SCRIPT}" "$@" || exit
exec <<CRUX_REFS
$crux_refs
CRUX_REFS
[ -n "$crux_refs" ] || exec </dev/null
""".encode()
_CALLS_US = re.compile(rb"^[^#\n]*" + re.escape(HUSKY_SCRIPT.encode()), re.MULTILINE)
# Up to version 8, a hook starts by loading husky, which runs the whole file again.
_PREAMBLE = re.compile(rb"(?:#!.*\n)?(?:\s*\. .*/husky\.sh\"?\r?\n)?")
_OTHER_LANGUAGE = re.compile(rb"#!(?!.*\b(?:ba|da|z|k)?sh\b)")
_REWRITERS = ("lefthook", "simple-git-hooks", "overcommit", "husky", "yorkie")


def husky_folder(work_tree: Path, hooks: Path) -> Path | None:
    """The tracked folder of the hooks that husky runs, whether or not it has been set up in this clone.

    husky 9 points git at `_` in that folder, and writes `_` anew at each `npm install`. Earlier ones point
    git at the folder itself.
    """
    folder = hooks.parent if hooks.name == "_" else hooks
    if folder == hooks and not (hooks / "_/husky.sh").is_file():
        folder = work_tree / ".husky"
    return folder if folder.is_dir() or hooks.name == "_" else None


def is_shell_script(hook: Path) -> bool:
    return not (hook.is_file() and _OTHER_LANGUAGE.match(hook.read_bytes()))


def call_from_husky(hook: Path) -> None:
    """The call comes first, since the user's own lines may read all of git's input, or exit."""
    content = hook.read_bytes() if hook.is_file() else b"#!/bin/sh\n"
    if not _CALLS_US.search(content):
        preamble = _PREAMBLE.match(content)
        at = preamble.end() if preamble else 0
        write_atomic(hook, content[:at] + _HUSKY_CALL + content[at:])
    hook.chmod(hook.stat().st_mode | 0o111)


def replacement_warnings(repository: Repository, hook: Path) -> list[Finding]:
    """For a hook of ours that lies where git runs it."""
    if (top := repository.work_tree) is None:
        return []
    signs = [file.name.encode() for file in top.glob("*")]
    neighbours = [*hook.parent.glob("pre-*"), *hook.parent.glob("commit-msg"), top / "package.json"]
    signs += [file.read_bytes() for file in neighbours if file != hook and file.is_file()]
    rewriters = [name for name in _REWRITERS if any(name.encode() in sign for sign in signs)]
    if rewriters:
        why = f"{rewriters[0]} writes the hooks of this repository, and may replace this one"
    elif _is_ignored(repository, top, hook):
        why = f"git ignores {hook.relative_to(top)}, so a program may write that folder anew"
    else:
        return []
    return [Finding("hook-may-be-replaced", why, severity="warning")]


def _is_ignored(repository: Repository, top: Path, hook: Path) -> bool:
    return hook.is_relative_to(top) and bool(
        repository.read("ls-files", "--others", "--ignored", "--exclude-standard", "--", str(hook))
    )
