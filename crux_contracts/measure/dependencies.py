"""What a program loads besides its own files: shared libraries, a script's imports, and variables."""

import os
import re
import shlex
import shutil
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from crux_contracts.digest import digest_data
from crux_contracts.documents.json_values import dig, loaded
from crux_contracts.documents.model_layout import is_weights
from crux_contracts.engines.device import NO_GPU
from crux_contracts.engines.environment import child_environment, passed_names
from crux_contracts.engines.launcher import Launcher
from crux_contracts.engines.protocol import Setup
from crux_contracts.project.command_files import SHELL, CommandFiles, is_of_the_system
from crux_contracts.system.credentials import is_secret
from crux_contracts.system.process import CannotStart, run

_WORKER = Path(__file__).with_name("python_imports.py")
_TIMEOUT_S = 120
_MOST_WORDS = 4000
"""Of a command line. So many scripts come from a glob that takes their imports too."""
_HEAD_BYTES = 1 << 16
_PYTHON = re.compile(r"(python|pypy)[0-9.]*t?")
_LIBRARY = re.compile(r"=> (/.+) \(0x[0-9a-f]+\)$", re.MULTILINE)
# The system's own runtime changes with every update, and is no part of the build.
_RUNTIME = re.compile(r"(ld-|lib(c|m|mvec|dl|rt|pthread|util|resolv|gcc_s|stdc\+\+|cuda)\.so).*")
_HANDS_OVER = re.compile(
    rb"^[^#\n]*(\bexec\s+[^\s<>0-9]|\$[@*]|\$\{[@*]|\b(python[0-9.]*|node|java|ruby|perl|docker|uvx?|cargo)\s"
    rb"|--port\b)|^\s*[\"']?(\$[({\w]|[\w.~-]*/)",
    re.MULTILINE,
)
_CASE_ON_ARGUMENTS = re.compile(rb'\bcase\s+"?\$[@*]"?\s+in\b')
_FIRST_WORD = re.compile(rb"^\s*([\w.+-]+)[ \n]", re.MULTILINE)
_OTHER_SCRIPTS = (".js", ".mjs", ".ts", ".rb", ".pl", ".jar")


class Dependencies(NamedTuple):
    """`starts_more` and `imports_more` say that it has programs or modules that cannot be found."""

    files: list[Path]
    starts_more: bool = False
    imports_more: bool = False


def dependencies_of(programs: Sequence[Path], setup: Setup) -> Dependencies:
    command = command_of(setup)
    env = child_environment(setup, setup.workspace, NO_GPU) | command.variables
    heads = {file: _head(file) for file in programs if not is_weights(file)}
    scripts = [
        file for file, head in heads.items() if file.suffix == ".py" or _PYTHON.fullmatch(_runner(head).name)
    ]
    imports = _imports([*programs[:1], *command.programs], scripts, command.inner, setup, env)
    files = [*heads, *imports.files]
    binaries = [file for file in files if file.suffix != ".py" and _head(file).startswith(b"\x7fELF")]
    found = dict.fromkeys([*imports.files, *_libraries(binaries, setup, env)])
    # A version manager's `python` is a shell script that hands over to the real one.
    others = {
        file: head for file, head in heads.items() if not (file in scripts or _PYTHON.fullmatch(file.name))
    }
    return Dependencies(
        [file for file in found if file not in programs],
        imports.starts_more or command.hides_program or any(_hands_over(*one) for one in others.items()),
        imports.imports_more or any(_is_another_language(*one) for one in others.items()),
    )


def command_of(setup: Setup) -> CommandFiles:
    """Empty for an engine that names no command."""
    return Launcher(setup, setup.name).command if setup.settings.command else CommandFiles()


def passed_variables(environ: Mapping[str, str]) -> dict[str, str]:
    """A digest of the value of each that `CRUX_PASS_ENV` names. Of a secret, only that it is set."""
    return {
        name: "secret" if is_secret(name, environ[name]) else digest_data(environ[name])[:16]
        for name in sorted(passed_names(environ))
        if name in environ
    }


def _head(file: Path) -> bytes:
    with suppress(OSError), file.open("rb") as stream:
        return stream.read(_HEAD_BYTES)
    return b""


def _runner(head: bytes) -> Path:
    """The interpreter that a first line such as `#!/usr/bin/env python3` names."""
    with suppress(ValueError):
        words = shlex.split(head[2:].partition(b"\n")[0].decode()) if head.startswith(b"#!") else []
        return Path(next((one for one in words if Path(one).name != "env" and one[:1] != "-"), ""))
    return Path()


def _is_shell_script(file: Path, head: bytes) -> bool:
    return bool(SHELL.fullmatch(_runner(head).name)) or file.suffix == ".sh"


def _hands_over(file: Path, head: bytes) -> bool:
    if not _is_shell_script(file, head):
        return False
    # Looking at the arguments passes them to nobody. Each command of such a `case` gets a line of its own.
    if _CASE_ON_ARGUMENTS.search(head):
        head = re.sub(rb"(?m)^\s*#.*|[);&|]", b"\n", _CASE_ON_ARGUMENTS.sub(b"", head))
    found = (shutil.which(os.fsdecode(word)) for word in _FIRST_WORD.findall(head))
    return bool(_HANDS_OVER.search(head)) or any(one and not is_of_the_system(Path(one)) for one in found)


def _is_another_language(file: Path, head: bytes) -> bool:
    return not _is_shell_script(file, head) and (bool(_runner(head).name) or file.suffix in _OTHER_SCRIPTS)


def _imports(
    programs: Sequence[Path],
    scripts: Sequence[Path],
    command: Sequence[str],
    setup: Setup,
    env: Mapping[str, str],
) -> Dependencies:
    python = next((str(file) for file in programs if _PYTHON.fullmatch(file.name)), None)
    if python is None and scripts:
        python = shutil.which(_runner(_head(scripts[0])), path=env.get("PATH"))
    asked = [word for script in scripts for word in ("file", str(script))]
    if python:
        kinds = {"-m": "module", "-c": "code"}
        asked += next(([kinds[option], value] for option, value in pairwise(command) if option in kinds), [])
    if not asked or len(asked) > _MOST_WORDS:
        return Dependencies([])
    first = scripts[0].resolve().parent if scripts else setup.workspace
    found = loaded(
        _output([python or sys.executable, "-c", _WORKER.read_text(), str(first), *asked], setup, env)
    )
    files = [Path(file) for file in dig(found, "files") or ()]
    return Dependencies(files, dig(found, "starts_more") is not False, dig(found, "imports_more") is True)


def _libraries(binaries: Sequence[Path], setup: Setup, env: Mapping[str, str]) -> list[Path]:
    ldd = shutil.which("ldd", path=env.get("PATH")) or shutil.which("ldd")
    listed = _output([ldd, *map(str, binaries)], setup, env) if ldd and binaries else ""
    paths = (Path(path) for path in _LIBRARY.findall(listed))
    return [path.resolve() for path in paths if not _RUNTIME.fullmatch(path.name)]


def _output(command: Sequence[str], setup: Setup, env: Mapping[str, str]) -> str:
    with suppress(CannotStart):
        done = run(command, cwd=setup.workspace, env=env, timeout_s=_TIMEOUT_S, ends_by_itself=True)
        return done.stdout.decode(errors="replace")
    return ""
