"""Keeping to this machine: which addresses are its own, and how to cut a program off from the network."""

import functools
import ipaddress
import os
import shutil
import signal
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from crux_contracts.system.process import CannotStart, run


def is_loopback(host: str) -> bool:
    """No name is looked up: only `localhost` is taken at its word."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class Isolation(NamedTuple):
    words: tuple[str, ...]
    is_bubblewrap: bool

    def around(self, command: Sequence[str], read_only: Sequence[Path] = ()) -> list[str]:
        """`command` with no network. Only bubblewrap can also make files read-only."""
        binds = [("--ro-bind", str(path), str(path)) for path in read_only if self.is_bubblewrap]
        return [*self.words, *(word for bind in binds for word in bind), "--", *command]

    def status(self, reported: int) -> int:
        """Bubblewrap reports a signal as a shell does. A crash must not read as a refusal."""
        return 128 - reported if self.is_bubblewrap and 128 < reported < 128 + signal.NSIG else reported


@functools.cache
def find_isolation(search_path: str = os.defpath) -> Isolation | None:
    """The first tool on `search_path` that really works here: many containers forbid namespaces."""
    for tool, options in (
        ("bwrap", ("--dev-bind", "/", "/", "--unshare-net")),
        ("unshare", ("--user", "--map-root-user", "--net")),
    ):
        if program := shutil.which(tool, path=search_path):
            isolation = Isolation((str(Path(program).absolute()), *options), tool == "bwrap")
            try:
                trial = run(isolation.around(["/bin/sh", "-c", ":"]), cwd=Path("/"), env={}, timeout_s=30)
            except CannotStart:
                continue
            if trial.status == 0:
                return isolation
    return None
