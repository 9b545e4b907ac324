"""`measure`: identify the hosts, find what is missing or stale, and fill it in."""

from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from crux_contracts.errors import CannotJudge
from crux_contracts.findings import Finding, Report, has_errors
from crux_contracts.gate.results import CellResults, Record, results_of
from crux_contracts.measure.at_once import AtOnce, at_once
from crux_contracts.measure.identity import identify, is_as_recorded, is_in_force, own_version, source_of
from crux_contracts.measure.local_host import LocalHost, open_local_host
from crux_contracts.measure.machine import HostScan, Lost, Machine, Statement
from crux_contracts.measure.measure_run import MeasureRun
from crux_contracts.measure.mending import is_damaged, mend
from crux_contracts.measure.next_version import as_version, next_version, write_version
from crux_contracts.measure.progress import Listener
from crux_contracts.measure.selection import Selection
from crux_contracts.measure.store import Store, needs_stamps
from crux_contracts.measure.summary import summarise
from crux_contracts.model.config import Config
from crux_contracts.model.parse import Loaded
from crux_contracts.model.readiness import LAST_TAG
from crux_contracts.plan.owed import Plan, plan_release
from crux_contracts.project import paths
from crux_contracts.project.project import Project, open_project
from crux_contracts.project.source import source_files
from crux_contracts.project.tree import FolderTree

WORKER_WAIT_S = 60.0


@dataclass(frozen=True)
class Options:
    """`receipts` is a folder to write in place of `evidence/`, and `scheduler` the address of a fleet.

    With `as_typed_in`, servers start in that folder with the user's own environment, and may be of any
    version, and only the listener gets the results. If it `may_stop_early`, the first cells are finished
    before the baseline is asked the rest. A `version` is first written to crux.yaml.

    `jobs` is the most servers to run at once, and `say` gets a line if there are fewer. If it `keeps_order`,
    the listener gets the results in the same order for any number of jobs.
    """

    selection: Selection = field(default_factory=Selection)
    profile: str | None = None
    again: bool = False
    model_folders: Sequence[Path] = ()
    receipts: Path | None = None
    scheduler: str | None = None
    worker_wait_s: float = WORKER_WAIT_S
    as_typed_in: Path | None = None
    summarises: bool = True
    """Whether the report has the cells, for which every receipt is judged once more."""
    may_stop_early: bool = False
    version: str | None = None
    jobs: int | None = None
    say: Callable[[str], None] = field(default=lambda _: None)
    keeps_order: bool = False


def measure(root: Path, options: Options, listener: Listener = lambda _: None) -> Report:
    """Raises `CannotJudge` where the run cannot begin or go on. What was stored by then is kept."""
    project = _open(root, options)
    if not project.has_config:
        raise CannotJudge(f"there is no {paths.CONFIG} here", "`crux-contracts init` writes one.")
    plan = plan_release(project, options.profile)
    if project.config is None or not plan.hosts or _mistakes(project):
        return Report(_mistakes(project) or plan.findings)
    selection, asked = options.selection, options.version and as_version(options.version)
    hosts = selection.chosen_hosts(project.config.value, plan.hosts, all_by_default=bool(options.scheduler))
    version = asked or next_version(
        project, partial(_stated_version, root, project.config.value, options, hosts)
    )
    if version and version != project.version:
        write_version(root, project, version)
        report = measure(root, replace(options, version=version), listener)
        return replace(report, notes=[f"{paths.CONFIG} now has the version {version}", *report.notes])
    if project.version is None:
        raise CannotJudge(
            "the version being released is not known",
            "Declare `subject.version` in crux.yaml, or use --version.",
        )
    config, baseline = project.config, plan.profile.baseline if plan.profile else None
    if unusable := [one for one in plan.findings if one.rule == "last-tag-unusable"]:
        return Report(unusable)
    if baseline == LAST_TAG:  # No other profile waits for its build.
        config = replace(config, value=config.value.but(engines=project.engines))
    stamped = options.receipts is None and needs_stamps(project, root)
    shard = selection.shard and str(selection.shard)
    store = Store(root, options.receipts, project.version, shard, stamped=stamped)
    with _machine(root, config.value, options) as machine:
        return _Run(root, options, config, machine, store, baseline).go(project, hosts, listener)


@contextmanager
def planned_host(root: Path, options: Options) -> Iterator[tuple[Plan, LocalHost, HostScan]]:
    """For a caller that runs tasks of its own making: this machine, and the cells that it owes."""
    project = _open(root, options)
    if project.config is None or project.version is None or _mistakes(project):
        raise CannotJudge("; ".join(one.message for one in _mistakes(project)))
    store = Store(root, None, project.version, None, stamped=False)
    with open_local_host(root, project.config.value, options.model_folders, options.as_typed_in) as host:
        machine = AtOnce(host, project.config.value.subject.name, 1, options.say)
        plan, scan = _Run(root, options, project.config, machine, store, None).first_host(project)
        yield plan, host, scan


def _stated_version(root: Path, config: Config, options: Options, hosts: Sequence[str]) -> str | None:
    with _machine(root, config, options) as machine:
        machine.scan(hosts[:1])  # It builds the subject.
        statement = machine.statement(hosts[0], None)
    if isinstance(statement, Lost):
        raise CannotJudge(f"the subject's version is not known: {statement.why}", "Give it with --version.")
    return own_version(config.subject, statement)


def _open(root: Path, options: Options) -> Project:
    return open_project(FolderTree(root), FolderTree(options.receipts) if options.receipts else None)


def _mistakes(project: Project) -> list[Finding]:
    """The errors in what a run works from. Damaged evidence is what it is there to replace."""
    evidence = (f"{paths.RECEIPTS}/", f"{paths.HOSTS}/")
    return [
        finding
        for finding in project.files.findings
        if finding.severity == "error"
        and not (finding.location and finding.location.file.startswith(evidence))
    ]


@contextmanager
def _machine(root: Path, config: Config, options: Options) -> Iterator[Machine]:
    if options.scheduler is None:
        with (
            open_local_host(root, config, options.model_folders, options.as_typed_in) as host,
            at_once(host, config.subject.name, options.jobs, options.say) as machine,
        ):
            yield machine
    else:
        from crux_contracts.measure.fleet import open_fleet

        with open_fleet(root, config, options.scheduler, options.worker_wait_s) as fleet:
            yield fleet


class _Run:
    def __init__(
        self,
        root: Path,
        options: Options,
        config: Loaded[Config],
        machine: Machine,
        store: Store,
        baseline: str | None,
    ) -> None:
        self._baseline = baseline
        self._root = root
        self._options = options
        self._config = config
        self._machine = machine
        self._store = store
        self._scans: dict[str, HostScan] = {}
        self._findings: list[Finding] = []

    def go(self, project: Project, hosts: Sequence[str], listener: Listener) -> Report:
        for host, scan in self._machine.scan(hosts).items():
            if isinstance(scan, Lost):
                self._lose(host, scan)
            else:
                self._scans[host] = scan
        self._store.repair()
        config = self._config.value
        if self._scans and all(is_as_recorded(project, config, *one) for one in self._scans.items()):
            plan = plan_release(project, self._options.profile)  # anew: another run may be at work
            results = self._results(project, plan)
            records = self._selected(results)
            if not (self._due(records) or is_damaged(results, self._scans)):
                return summarise(records, [*self._findings, *plan.findings])
        for host in list(self._scans):
            self._record(project, host)
        if not self._scans:
            return summarise([], self._findings)
        results = self._read()
        if mended := mend(results, self._scans, self._store):
            self._findings += mended
            results = self._read()
        return self._measure(results, listener)

    def first_host(self, project: Project) -> tuple[Plan, HostScan]:
        [(host, scan)] = self._machine.scan(list(self._config.value.hosts)[:1]).items()
        assert isinstance(scan, HostScan), scan
        self._scans[host] = scan
        self._record(project, host)
        plan = plan_release(_open(self._root, self._options), self._options.profile)
        if errors := [one.message for one in (*self._findings, *plan.findings) if one.severity == "error"]:
            raise CannotJudge("; ".join(errors))
        return plan, scan

    def _read(self) -> CellResults:
        project = _open(self._root, self._options)
        return self._results(project, plan_release(project, self._options.profile))

    def _measure(self, results: CellResults, listener: Listener) -> Report:
        options, plan = self._options, results.plan
        assert plan.profile is not None
        inventories = {host: results.project.evidence.inventory(host) for host in self._scans}
        unidentified = {
            host for host, one in inventories.items() if one and not one.value.subject.is_identified
        }
        measuring = MeasureRun(
            results,
            self._config.value,
            self._scans,
            self._machine,
            self._store,
            timeout_s=plan.profile.timeout_s,
            again=options.again,
            unidentified=unidentified,
            may_stop_early=options.may_stop_early,
            keeps_receipts=not options.as_typed_in,
            keeps_order=options.keeps_order,
        )
        records = self._selected(results)
        if mistakes := _mistakes(results.project):
            return summarise([], [*self._findings, *mistakes])
        measuring.run(self._due(records, unidentified), listener)
        if options.as_typed_in or not options.summarises:
            return Report([*self._findings, *plan.findings])
        stored = Project(results.project.files, _open(self._root, options).outside)
        return summarise(
            self._selected(self._results(stored, plan)),
            [*self._findings, *plan.findings],
            measured=len(measuring.measured),
            reused=len(measuring.reused),
            lost=measuring.lost,
        )

    def _record(self, project: Project, host: str) -> None:
        """Writes the host's inventory, or else takes the host out of the run."""
        statement = self._machine.statement(host, self._baseline)
        if isinstance(statement, Lost):
            return self._lose(host, statement)
        identity = identify(self._root, project, self._config, host, self._scans[host], statement)
        findings = [] if self._options.as_typed_in else [*identity.findings, *self._unmet_pin(statement)]
        self._findings += findings
        if has_errors(findings):
            del self._scans[host]
            return None
        self._store.write_blobs(identity.blobs)
        if not is_in_force(project, identity.inventory):
            self._store.write_inventory(identity.inventory, project.evidence.inventories[-1].in_force(host))
        return self._refuse_receipts_in_source()

    def _unmet_pin(self, statement: Statement) -> list[Finding]:
        """Without its baseline, no cell that is compared with it could pass."""
        name = self._baseline or ""
        settings, line = self._config.value.engines.get(name), statement.baseline_version
        if settings is None or line is None or settings.pin in line:
            return []
        message = f"the baseline {name} is pinned to `{settings.pin}`, and says `{line}`"
        return [Finding("pin-unmet", message, self._config.at("engines", name, "pin"))]

    def _refuse_receipts_in_source(self) -> None:
        root, folder, source = self._root.resolve(), self._options.receipts, self._config.value.subject.source
        if folder and source != "elsewhere" and folder.resolve().is_relative_to(root):
            files = source_files(FolderTree(root), source)
            if any((root / file).is_relative_to(folder.resolve()) for file in files):
                raise CannotJudge(
                    f"{folder} counts as source, so each receipt written there would make the others stale",
                    "Choose a folder outside the project, or have git ignore this one.",
                )

    def _lose(self, host: str, loss: Lost) -> None:
        self._scans.pop(host, None)
        message = f"{loss.why}; the cells of {host} were not measured"
        self._findings.append(Finding(loss.rule, message, self._config.at("hosts", host, key=True)))

    def _results(self, project: Project, plan: Plan) -> CellResults:
        return results_of(project, plan, source_of(next(iter(self._scans.values()))), afresh=True)

    def _selected(self, results: CellResults) -> list[Record]:
        plan, hosts = results.plan, list(self._scans)
        if any(planned.cell.host in hosts for planned in plan.cells):
            return self._options.selection.take(results, hosts)
        if not has_errors(plan.findings):
            raise CannotJudge(f"profile `{plan.profile_name}` owes no cell on {', '.join(hosts)}")
        return []

    def _due(self, records: Sequence[Record], unidentified: Container[str] = ()) -> list[Record]:
        """A build that is not identified may have changed, so all of its cells are asked again."""
        again = self._options.again
        return [
            one for one in records if again or one.needs_measuring or one.planned.cell.host in unidentified
        ]
