"""Checks and oracles of a third party, installed for one test."""

import os
import sys

from tests.support.manual import BLOCK, REPOSITORY


def manual_files():
    """The files that docs/plugins.md tells its reader to save, by name."""
    blocks = [text for _, text in BLOCK.findall((REPOSITORY / "docs/plugins.md").read_text())]
    return {text.split()[1]: text for text in blocks if text.startswith("# my-")}


def write_package(folder, module, source, **groups):
    """`groups` are `checks` and `oracles`, each a mapping of names to classes of the module."""
    (folder / f"{module}-1.dist-info").mkdir(parents=True)
    (folder / f"{module}.py").write_text(source)
    (folder / f"{module}-1.dist-info/METADATA").write_text(f"Name: {module}\nVersion: 1\n")
    (folder / f"{module}-1.dist-info/entry_points.txt").write_text(
        "".join(
            f"[crux_contracts.{group}]\n" + "".join(f"{name} = {module}:{it}\n" for name, it in named.items())
            for group, named in groups.items()
        )
    )


def install(monkeypatch, folder, module, source, **groups):
    write_package(folder, module, source, **groups)
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)
    sys.modules.pop(module, None)
