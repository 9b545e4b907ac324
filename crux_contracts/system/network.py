"""Keeping to this machine: which addresses are its own, and how to cut a program off from the network."""

import functools
import ipaddress
import os
import shutil
import signal
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from crux_contracts.system.process import CannotStart, run

if TYPE_CHECKING:
    from psutil import Process

# Each has a server started by a daemon or on another machine, so the port is not its own.
_GO_BETWEENS = {
    "docker",
    "docker-compose",
    "podman",
    "nerdctl",
    "kubectl",
    "systemd-run",
    "ssh",
    "sudo",
    "doas",
}


def listeners(processes: Iterable["Process"], port: int | None = None) -> list["Process"]:
    """Those that listen on the port, or on any."""
    import psutil

    found = []
    for process in processes:
        with suppress(psutil.Error):
            # Each kind is a table of all the machine's sockets, which is slow to read.
            held = (one for kind in ("tcp4", "tcp6") for one in process.net_connections(kind))
            if any(one.status == psutil.CONN_LISTEN and port in (None, one.laddr.port) for one in held):
                found.append(process)
    return found


def may_serve(processes: Sequence["Process"], port: int) -> bool:
    """Whether what answers on the port can be theirs."""
    return may_work_unseen(processes) or bool(listeners(processes, port))


def may_work_unseen(processes: Sequence["Process"]) -> bool:
    """One of them has its work done by a daemon, on another machine or as another user."""
    import psutil

    for process in processes:
        with suppress(psutil.Error):
            if process.name() in _GO_BETWEENS or process.uids().effective != os.geteuid():
                return True
    return False


def asks_another(processes: Sequence["Process"]) -> bool:
    """One of them is the client of a server that is not among them, as a proxy is. Raises `psutil.Error`."""
    import psutil

    held = [one for process in processes for one in process.net_connections("tcp")]
    own = {one.laddr.port for one in held if one.status == psutil.CONN_LISTEN}
    waiting = (one for one in held if one.status in (psutil.CONN_ESTABLISHED, psutil.CONN_SYN_SENT))
    return any(one.raddr and own.isdisjoint((one.laddr.port, one.raddr.port)) for one in waiting)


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
