"""A fleet on dask.distributed. Dask carries the tasks; receipts are judged and written here."""

import itertools
import math
import queue
import time
import uuid
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from crux_contracts import __version__
from crux_contracts.errors import CannotJudge
from crux_contracts.measure import worker
from crux_contracts.measure.machine import HostScan, Lost, Statement, Task, TaskResult
from crux_contracts.measure.order import rounds_of
from crux_contracts.measure.placing import Homes, Placing
from crux_contracts.model.config import Config
from crux_contracts.project.source import changes, subject_source
from crux_contracts.project.tree import FolderTree
from crux_contracts.system.network import is_loopback

_CONNECT_S = 15
_POLL_S = 0.25
_LOOK_S = 1
_KILLS_WORKERS = Lost("worker-unfit", "one worker after another was lost in the same task")
_DOCS_HINT = "docs/fleet.md shows how to start a fleet with TLS."


def resource(host: str) -> str:
    """What a worker declares, as `--resources crux:HOST=1`. A task takes all of it, so one runs at a time."""
    return f"crux:{host}"


def is_encrypted(address: str) -> bool:
    """Raises `CannotJudge` for an address beyond loopback without TLS: whoever reaches Dask can run code."""
    try:
        parts = urlsplit(address if "://" in address else f"tcp://{address}")
        machine, port = parts.hostname, parts.port
    except ValueError:
        machine = port = None
    if (
        not (machine and port and parts.scheme in ("tcp", "tls"))
        or parts.netloc.count("@")
        or parts.path.strip("/")
    ):
        raise CannotJudge(f"--scheduler {address} is not tls://HOST:PORT, or tcp://127.0.0.1:PORT")
    if parts.scheme != "tls" and not is_loopback(machine):
        raise CannotJudge(f"{address} is not on loopback, so it must be a tls:// address", _DOCS_HINT)
    return parts.scheme == "tls"


@contextmanager
def open_fleet(root: Path, config: Config, address: str, wait_s: float) -> Iterator["Fleet"]:
    encrypted = is_encrypted(address)
    try:
        from distributed import Client, Security
    except ImportError as error:
        raise CannotJudge("--scheduler needs Dask", "pip install distributed") from error
    security = Security(require_encryption=True) if encrypted else None
    if security and not (security.tls_ca_file and security.tls_client_cert):
        raise CannotJudge("Dask is given no CA file or no client certificate for TLS", _DOCS_HINT)
    try:
        client = Client(
            address, security=security, timeout=_CONNECT_S, set_as_default=False, direct_to_workers=False
        )
    except (OSError, RuntimeError) as error:
        raise CannotJudge(
            f"the scheduler at {address} cannot be reached: {error.__cause__ or error}"
        ) from error
    with client:
        fleet = Fleet(client, root, config, wait_s)
        try:
            yield fleet
        finally:
            fleet.close()


class Fleet:
    def __init__(self, client: Any, root: Path, config: Config, wait_s: float) -> None:
        self._client = client
        self._root = root
        self._config = config
        self._wait_s = wait_s
        self._order = worker.Order(
            uuid.uuid4().hex, __version__, config.model_dump_json(exclude_defaults=True)
        )
        self._numbers = itertools.count()
        self._used: set[str] = set()
        self._homes: Homes = {}

    def scan(self, hosts: Sequence[str]) -> Mapping[str, HostScan | Lost]:
        deadline = time.monotonic() + self._wait_s
        while not all((present := self._workers(hosts)).values()) and time.monotonic() < deadline:
            time.sleep(_POLL_S)
        # Each worker is asked, and not one for each host, so that one that differs is named before any work.
        asked = {
            host: {address: self._submit(worker.scan, host, host, workers=[address]) for address in addresses}
            for host, addresses in present.items()
        }
        own = subject_source(FolderTree(self._root), self._config.subject)
        return {host: self._agreed(host, futures, own) for host, futures in asked.items()}

    def statement(self, host: str, baseline: str | None) -> Statement | Lost:
        said: Statement | Lost = self._answer(self._submit(worker.statement, host, (host, baseline)), host)
        return said

    def forget_samples(self, host: str, journal: Path) -> None:
        self._answer(self._submit(worker.forget_samples, host, (host, journal), priority=1), host)

    def run(self, tasks: Sequence[Task]) -> Iterator[tuple[Task, TaskResult | Lost]]:
        """Dask would scatter a round over a host's workers, so each is given to one that is free."""
        placing = Placing(rounds_of(tasks, self._config.subject.name), self._homes)
        ended: queue.SimpleQueue[Any] = queue.SimpleQueue()
        asked: dict[Any, Task] = {}
        last_seen = dict.fromkeys((task.host for task in tasks), time.monotonic())
        present: dict[str, list[str]] = {}
        checked = -math.inf
        while placing.has_work:
            if (now := time.monotonic()) - checked >= _LOOK_S:
                checked, present = now, self._workers(list(last_seen))
                last_seen |= {host: now for host, addresses in present.items() if addresses}
                left, given_up = placing.without_the_lost(present)
                if stranded := [future for future, task in asked.items() if task in left]:
                    self._client.cancel(stranded)
                asked = {future: task for future, task in asked.items() if task not in left}
                yield from ((task, _KILLS_WORKERS) for task in given_up)
                for host in (host for host, seen in last_seen.items() if now - seen > self._wait_s):
                    yield from ((task, self._no_worker(host)) for task in placing.give_up(host))
            for address, its in placing.for_the_free(present):
                for index, task in enumerate(its.tasks):
                    step = task, task is its.last
                    future = self._submit(worker.do, task.host, step, workers=[address], priority=-index)
                    asked[future] = task
                    future.add_done_callback(ended.put)
            future, answer = self._next(ended, asked)
            if answer is not None:
                placing.finish(task := asked.pop(future))
                yield task, answer
                future.release()

    def close(self) -> None:
        with suppress(Exception):  # A worker that cannot be reached frees its GPU by itself.
            if present := [one for listed in self._workers(list(self._used)).values() for one in listed]:
                self._client.run(worker.finish, self._order, workers=list(set(present)), on_error="ignore")

    def _submit(self, function: Callable[..., object], host: str, argument: object, **placing: object) -> Any:
        self._used.add(host)
        key = f"crux-{function.__name__}-{self._order.run}-{next(self._numbers)}"
        parcel = worker.Parcel(self._order, argument)
        return self._client.submit(function, parcel, key=key, resources={resource(host): 1}, **placing)

    def _workers(self, hosts: Sequence[str]) -> dict[str, list[str]]:
        try:
            workers = self._client.scheduler_info(n_workers=-1)["workers"]
        except (OSError, KeyError) as error:
            raise self._scheduler_gone() from error
        if self._client.status != "running":
            raise self._scheduler_gone()
        return {
            host: sorted(
                name for name, facts in workers.items() if facts["resources"].get(resource(host), 0) >= 1
            )
            for host in hosts
        }

    def _scheduler_gone(self) -> CannotJudge:
        return CannotJudge(
            "the scheduler was lost", "The receipts so far are kept. Restart it, and measure again."
        )

    def _answer(self, future: Any, host: str, only: str | None = None) -> Any:
        """`Lost` once the host is too long without a worker, or the `only` one that may run it is gone."""
        ended: queue.SimpleQueue[Any] = queue.SimpleQueue()
        future.add_done_callback(ended.put)
        last_seen = time.monotonic()
        while (answer := self._next(ended, [future])[1]) is None:
            addresses = self._workers([host])[host]
            if only in addresses if only else addresses:
                last_seen = time.monotonic()
            elif only or time.monotonic() - last_seen > self._wait_s:
                return self._no_worker(host)
        return answer

    def _next(self, ended: "queue.SimpleQueue[Any]", awaited: Container[Any]) -> tuple[Any, Any]:
        """A future with its result, which is None if none comes soon."""
        with suppress(queue.Empty):
            if (future := ended.get(timeout=_POLL_S)) in awaited:
                # One is pending again if its worker died with the result.
                if future.status != "pending" and (answer := self._result(future)) is not None:
                    return future, answer
                future.add_done_callback(ended.put)
        return None, None

    def _result(self, future: Any) -> object:
        """None if it has to be waited for again."""
        try:
            return future.result(timeout=_CONNECT_S)
        except TimeoutError:
            return None
        except Exception as error:
            self._workers([])
            return Lost("worker-unfit", f"a worker failed: {type(error).__name__}: {error}"[:400])

    def _no_worker(self, host: str) -> Lost:
        return Lost("worker-missing", f"no worker has declared {resource(host)} for {self._wait_s:g} s")

    def _agreed(
        self, host: str, futures: Mapping[str, Any], source: dict[str, str] | None
    ) -> HostScan | Lost:
        """The scan that all of a host's workers give, if it is of this checkout's source."""
        scans: dict[str, HostScan] = {}
        for address, future in futures.items():
            answer = self._answer(future, host, only=address)
            if not isinstance(answer, Lost):
                scans[address] = answer
            elif answer.rule != "worker-missing":
                return Lost(answer.rule, f"{address}: {answer.why}")
        if not scans:
            return self._no_worker(host)
        first, scan = next(iter(scans.items()))
        for address, other in scans.items():
            if moved := changes(source or {}, other.source or {}):
                return Lost("worker-unfit", f"the source on {address} is not this checkout's: {moved}")
            if parts := [name for name in HostScan._fields if getattr(other, name) != getattr(scan, name)]:
                return Lost("worker-unfit", f"{first} and {address} have different {' and '.join(parts)}")
        return scan
