"""The files that make up a converter or a quantizer: those that its command names, and what they load."""

import os
import re
import sys
import tempfile
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

from crux_contracts.engines.protocol import Setup
from crux_contracts.measure.dependencies import dependencies_of
from crux_contracts.model.config import EngineSettings
from crux_contracts.models.scripts import Script, language_of
from crux_contracts.models.tools import hf_python
from crux_contracts.project.command_files import SHELL, CommandFiles, is_of_the_system, read_command
from crux_contracts.system.measured_files import links_to

_PYTHON = re.compile(r"(python|pypy)[0-9.]*t?")
# Not PYTHONPATH, on which a module of the project's could hide one that the search itself imports.
_ADD_TO_THE_PATH = """import sys
at = next((at for at, one in enumerate(sys.path) if one.endswith("-packages")), len(sys.path))
sys.path[at:at] = {!a}
"""


class ToolFiles:
    """`on_path` has the programs that were found by name. With `is_hidden`, what runs was not found.

    Interpreters are left out, and what a tool takes from the system, as they differ from host to host.
    Raises `OSError`.
    """

    def __init__(self, command: Sequence[str], root: Path) -> None:
        self.files: list[Path] = []
        self.on_path: dict[str, Path] = {}
        self._root = root
        self._folders: list[Path] = []
        found = self._read([os.path.expandvars(word).replace("{python}", hf_python()) for word in command])
        self._add(found.files, found.on_path)
        self.is_hidden = found.hides_program and not any(
            map(language_of, set(self.files) - set(found.programs))
        )
        self._asks = [pair for pair in pairwise(found.inner) if pair[0] in ("-m", "-c")]
        for file in self.files:  # It grows as it is read.
            if language_of(file):
                self._follow(Script(file, root))
        loaded = [file for file in self._loaded(found) if not is_of_the_system(file)]
        self._add([*loaded, *(link for file in loaded for link in links_to(file))], {})

    def _read(self, words: Sequence[str]) -> CommandFiles:
        def note(path: Path) -> str:
            self._folders += [path] * path.is_dir()  # as after `cd`
            return str(path)

        return read_command(words, self._root, os.environ.get("PATH", os.defpath), note)

    def _add(self, files: Sequence[Path], on_path: dict[str, Path]) -> None:
        own = (one for one in files if not (_PYTHON.fullmatch(one.name) or SHELL.fullmatch(one.name)))
        self.files += [one for one in dict.fromkeys(own) if one not in self.files]
        self.on_path |= {name: file for name, file in on_path.items() if file in self.files}

    def _follow(self, script: Script) -> None:
        started = [one for one in script.started() if not is_of_the_system(one)]
        self._add(started, {})
        self._folders += script.import_path()
        self._asks += [("-m", module) for module in script.modules()]
        for words in script.commands():
            found = self._read(words)
            self._add([one for one in found.programs if not is_of_the_system(one)], found.on_path)
            self.is_hidden |= bool(found.programs) and found.hides_program and not started

    def _loaded(self, found: CommandFiles) -> Iterator[Path]:
        environ = os.environ | found.variables
        declared = [Path(one).absolute() for one in environ.get("PYTHONPATH", "").split(os.pathsep) if one]
        search = dict.fromkeys(map(str, [*self._folders, *declared, *[self._root] * bool(self._asks)]))
        python = [file for file in found.programs if _PYTHON.fullmatch(file.name)][:1]
        with tempfile.TemporaryDirectory(prefix="crux-") as workspace:
            Path(workspace, "sitecustomize.py").write_text(_ADD_TO_THE_PATH.format(list(search)))

            def ask(programs: Sequence[Path], *command: str) -> list[Path]:
                settings, env = (
                    EngineSettings(command=list(command) or None),
                    environ | {"PYTHONPATH": workspace},
                )
                return dependencies_of(
                    programs, Setup("tool", settings, self._root, Path(workspace), env)
                ).files

            files = ask([*python, *self.files])
            files += [file for pair in dict.fromkeys(self._asks) for file in ask(python, "{python}", *pair)]
            interpreters = set(ask(python or [Path(sys.executable)]))
        return (file for file in files if file not in interpreters)
