"""Each crash of an engine's processes, also in a side run, in a rerun or between two cells."""

import threading
from collections import defaultdict
from pathlib import Path
from weakref import WeakSet

from crux_contracts.judge.run_errors import is_crash
from crux_contracts.model.observation import Observation
from crux_contracts.system.process import Child

_started: dict[Path, list[Child]] = defaultdict(list)
_servers: WeakSet[Child] = WeakSet()
_lock = threading.Lock()


def note_start(workspace: Path, child: Child) -> None:
    """An engine is known by its workspace."""
    with _lock:
        _started[workspace].append(child)


def note_ready(server: Child) -> None:
    """From now on it may not end by itself, with whatever status."""
    with _lock:
        _servers.add(server)


def with_crash(seen: Observation, workspace: Path) -> Observation:
    """`seen`, or a failure if the engine has crashed since this was last asked and `seen` does not say so."""
    with _lock:
        ended = [child for child in _started[workspace] if child.ended]
        _started[workspace] = [child for child in _started[workspace] if child not in ended]
        own = [(child, child.own_status) for child in ended if child.own_status is not None]
        crashed = [child for child, status in own if is_crash(status) or child in _servers]
    if not crashed or (seen.refused is None and seen.status == crashed[0].own_status != 0):
        return seen
    status, log = crashed[0].own_status, crashed[0].last_stderr.decode(errors="replace")
    fault = None if status else "the server ended by itself"
    return seen.but(refused=None, exceeded=None, fault=fault, status=status, stderr=log or seen.stderr)
