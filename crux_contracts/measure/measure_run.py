"""From the cells that are due to their receipts, each stored the moment that it is complete."""

from collections import defaultdict
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from crux_contracts.digest import digest_data
from crux_contracts.engines.divergence import cosine
from crux_contracts.engines.protocol import SourceWeights
from crux_contracts.entry_points import is_built_in
from crux_contracts.gate.flakes import baseline_of
from crux_contracts.gate.gaps import failures_so_far, open_gaps
from crux_contracts.gate.results import CellResults, Record
from crux_contracts.judge.cell import judge_cell
from crux_contracts.judge.judgement import Judgement
from crux_contracts.judge.sequences import first_difference
from crux_contracts.measure.comparator_cache import (
    ComparatorCache,
    keep_logits,
    observation_key,
    recall_logits,
)
from crux_contracts.measure.machine import HostScan, Lost, Machine, Sampling, Task, TaskResult
from crux_contracts.measure.order import batches, in_order, in_turns
from crux_contracts.measure.progress import Forecast, Listener, Progress
from crux_contracts.measure.store import Store
from crux_contracts.model.adapters import traits_of
from crux_contracts.model.comparison import SampledCheck
from crux_contracts.model.config import Config
from crux_contracts.model.observation import Observation
from crux_contracts.model.receipt import PROTOCOL, Receipt, job_of
from crux_contracts.model.request import Request
from crux_contracts.model.variant import WITHOUT


@dataclass(eq=False)
class _Sheet:
    """A cell on its way to a receipt."""

    record: Record
    tasks: dict[str, Task] = field(default_factory=dict)
    outcomes: dict[str, TaskResult] = field(default_factory=dict)


class MeasureRun:
    """With `again`, comparators are asked anew and nothing that they said before is used.

    On the `unidentified` hosts, the subject may be another build than it was at the last attempt.
    If it `keeps_order`, cells are closed in the order of a single job, however many there are.
    """

    def __init__(
        self,
        results: CellResults,
        config: Config,
        scans: Mapping[str, HostScan],
        machine: Machine,
        store: Store,
        *,
        timeout_s: float,
        again: bool,
        unidentified: Container[str] = (),
        may_stop_early: bool = False,
        keeps_receipts: bool = True,
        keeps_order: bool = False,
    ) -> None:
        self._keeps_order = keeps_order
        self._keeps_receipts = keeps_receipts
        self._unidentified = unidentified
        self._may_stop_early = may_stop_early
        self.measured: set[str] = set()
        self.lost: dict[str, Lost] = {}
        self.reused: set[str] = set()
        self._results = results
        self._config = config
        self._scans = scans
        self._machine = machine
        self._store = store
        self._timeout_s = timeout_s
        self._again = again
        self._comparators = ComparatorCache(results.project.evidence, store.folder.parent)
        self._asked: dict[str, Task] = {}
        self._keys: dict[Task, str] = {}
        self._awaiting: dict[Task, list[_Sheet]] = defaultdict(list)

    def run(self, due: Sequence[Record], listener: Listener) -> None:
        due = [record for record in due if self._is_held(record)]
        tasks = [
            task for batch in batches(due, growing=self._may_stop_early) for task in self._prepare(batch)
        ]
        forecast = Forecast(tasks)

        def tell(sheet: _Sheet, task: Task, why: str | None, judgement: Judgement | None = None) -> None:
            counts = len(self.measured), len(due), forecast.seconds_left()
            cell, verdict = sheet.record.planned.cell.id, judgement.verdict if judgement else None
            seen = {name: outcome.observation for name, outcome in sheet.outcomes.items()}
            listener(
                Progress(cell, task.engine, verdict, why, *counts, judgement, seen, sheet.record.planned)
            )

        ended = self._machine.run(tasks)
        for task, outcome in in_order(tasks, ended) if self._keeps_order else ended:
            sheets = self._awaiting.pop(task)
            if isinstance(outcome, Lost):
                forecast.note(task, 0)
                self.lost |= {sheet.record.planned.cell.id: outcome for sheet in sheets}
                continue
            forecast.note(task, _seconds(outcome) * (1 + task.request.twice))
            if task in self._keys:
                outcome = self._stamped(task, outcome)
                self._comparators.hold(self._keys[task], outcome)
                tell(sheets[0], task, outcome.observation.refused)
            if task.reference and outcome.reference:
                theirs = outcome
                for reference in task.references:
                    theirs = theirs.reference or TaskResult(asked=False)
                    sheets[0].outcomes[reference.engine] = self._stamped(reference, theirs)
                against = {"against": self._keys[task.reference]}
                outcome = replace(outcome, observation=outcome.observation.model_copy(update=against))
            for sheet in sheets:
                sheet.outcomes[WITHOUT if sheet.tasks.get(WITHOUT) is task else task.engine] = outcome
                if len(sheet.outcomes) == len(sheet.tasks):
                    judgement = self._close(sheet)
                    tell(sheet, task, "; ".join(judgement.reasons), judgement)

    def _prepare(self, batch: Sequence[Record]) -> list[Task]:
        comparators, subject = [], []
        by_request: dict[str, Task] = {}
        for record in batch:
            sheet, job = _Sheet(record), record.planned.job
            own = sheet.tasks[job.criteria.subject] = self._task(record, job.criteria.subject, job.request)
            if job.criteria.check and isinstance(check := job.criteria.check.check, SampledCheck):
                own = sheet.tasks[own.engine] = replace(own, sampling=self._sampling(record, check))
            if own.sampling or job.criteria.has_references:
                for name in reversed(job.criteria.comparators):
                    own = replace(own, reference=self._reference(sheet, name, own.reference))
                sheet.tasks[own.engine] = own
            else:
                for name in job.criteria.comparators:
                    comparators += self._ask_comparator(sheet, name)
            subject.append(own)
            self._awaiting[own].append(sheet)
            by_request[job.request_digest] = own
        for own in list(subject):
            subject += self._ask_without(self._awaiting[own][0], by_request)
        return in_turns(comparators, subject)

    def _ask_without(self, sheet: _Sheet, by_request: dict[str, Task]) -> list[Task]:
        """For a variant's cell, the same case without its flags. One run of that serves every variant."""
        criteria = sheet.record.planned.job.criteria
        if not (criteria.variant and (case := criteria.variant.without)):
            return []
        own = sheet.tasks[criteria.subject]
        new = replace(
            own, request=case.request, criteria=own.criteria and criteria.but(check=case, variant=None)
        )
        task = sheet.tasks[WITHOUT] = by_request.setdefault(case.request.digest(), new)
        self._awaiting[task].append(sheet)
        return [new] if task is new else []

    def _is_held(self, record: Record) -> bool:
        """A file that is bound by its digest is owed even on a host that lacks it."""
        cell = record.planned.cell
        return cell.model is None or any(
            one.sha256 == cell.model.sha256 for one in self._scans[cell.host].models
        )

    def _sampling(self, record: Record, check: SampledCheck) -> Sampling:
        planned, criteria = record.planned, record.planned.job.criteria
        inputs = self._results.freshness.inputs(planned)
        if check.is_timed:
            lines = self._results.flakes.of_build(planned, inputs)
        else:
            lines = [record.current] if record.current else []
        earlier = [
            (seen, baseline_of(line.value, criteria.subject))
            for line in lines
            if (seen := line.value.observations.get(criteria.subject))
        ]
        journal = digest_data([str(self._store.folder), planned.cell.id, inputs.model_dump()])
        return Sampling(check, earlier, self._again or planned.cell.host in self._unidentified, journal)

    def _reference(self, sheet: _Sheet, name: str, following: Task | None) -> Task:
        """It is never reused. Parity's is on the CPU, so that hosts share a yardstick."""
        job = sheet.record.planned.job
        request = job.request if job.criteria.check else job.request.but(lane="cpu")
        task = sheet.tasks[name] = replace(self._task(sheet.record, name, request), reference=following)
        self._keys[task] = observation_key(task, self._config.engines[name], self._scans[task.host].hardware)
        return task

    def _ask_comparator(self, sheet: _Sheet, name: str) -> list[Task]:
        """The task that this adds to the run: none if its result is known, or is asked for already."""
        record = sheet.record
        job = record.planned.job
        request = job.criteria.check.for_comparators if job.criteria.check else job.request.for_comparator()
        if request.tests:  # The negative control is run with the subject's tests alone.
            request = request.model_copy(
                update={"tests": request.tests.model_copy(update={"negative": None})}
            )
        task = self._task(record, name, request)
        key = observation_key(task, self._config.engines[name], self._scans[task.host].hardware)
        if task.build:
            task = replace(task, version=self._comparators.version(key))
        is_new = key not in self._asked
        task = sheet.tasks[name] = self._asked.get(key, task)
        self._keys[task] = key
        if is_new and (known := self._known(record, name, key)):
            sheet.outcomes[name] = known
            self.reused.add(key)
            return []
        self._asked[key] = task
        self._awaiting[task].append(sheet)
        return [task] if is_new else []

    def _known(self, record: Record, name: str, key: str) -> TaskResult | None:
        # A server at a URL may be another build by now. `greedy` needs logits, which are not stored.
        is_url = self._scans[record.planned.cell.host].builds.get(name) is None
        needs_logits = record.verdict == "UNMEASURED" and record.planned.job.request.action == "greedy"
        if self._again or is_url or needs_logits:
            return None
        outcome = record.judgement.comparators.get(name) if record.judgement else None
        failed_this_cell = outcome is not None and not outcome.answered and record.verdict == "UNJUDGED"
        return self._comparators.waiting(key) or (
            None if failed_this_cell else self._comparators.recorded(key)
        )

    def _task(self, record: Record, engine: str, request: Request) -> Task:
        host = record.planned.cell.host
        pinned = self._results.project.pinned_weights(request.model) if request.model else None
        settings = self._config.engines.get(engine, self._config.subject)
        reads_the_file = traits_of(settings.adapter_as(engine)).reads_the_file
        loads_source = settings.takes_a_checkpoint_as(engine) or not reads_the_file
        weights = SourceWeights(*pinned) if pinned and loads_source else None
        build, side_files = self._scans[host].builds.get(engine), record.planned.side_files.digest
        criteria = record.planned.job.criteria
        judge = criteria.check.check if criteria.check else criteria.oracle
        # A worker need not have a plug-in that only judges.
        needed = criteria if judge and is_built_in(judge) else None
        return Task(
            host, engine, build, request, self._timeout_s, weights, side_files=side_files, criteria=needed
        )

    def _stamped(self, task: Task, outcome: TaskResult) -> TaskResult:
        stamps = {
            "pin": self._config.engines[task.engine].pin,
            "key": self._keys[task] if outcome.asked else None,
        }
        return replace(outcome, observation=outcome.observation.model_copy(update=stamps))

    def _close(self, sheet: _Sheet) -> Judgement:
        planned = sheet.record.planned
        criteria = planned.job.criteria
        observations = {name: sheet.outcomes[name].observation for name in sheet.tasks}
        if planned.job.request.action == "greedy":
            observations |= self._with_cosines(sheet, criteria.subject, observations)
        judgement = judge_cell(criteria, observations)
        if self._keeps_receipts:
            self._write_receipt(sheet, observations, judgement)
        self.measured.add(planned.cell.id)
        if journal := sheet.outcomes[criteria.subject].journal:
            self._machine.forget_samples(planned.cell.host, journal)
        for name in criteria.comparators:
            self._comparators.drop(self._keys[sheet.tasks[name]])
        return judgement

    def _write_receipt(
        self, sheet: _Sheet, observations: Mapping[str, Observation], judgement: Judgement
    ) -> None:
        planned = sheet.record.planned
        criteria = planned.job.criteria
        inputs, attempts = self._results.freshness.inputs(planned), sheet.record.own_attempts
        receipt = {
            "schema": "crux-receipt/v1",
            "cell": planned.cell.id,
            "attempt": sheet.record.next_attempt,
            "version": self._store.folder.name,
            "host": planned.cell.host,
            "protocol": PROTOCOL,
            "measured_at": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
            "inputs": inputs,
            "observations": observations,
            "verdict": judgement.stored_verdict,
            "criteria": planned.job.criteria_digest,
            "failed_before": failures_so_far(attempts, criteria, job_of(planned.cell.host, inputs)),
            "mends": open_gaps(attempts) or None,
        }
        for outcome in sheet.outcomes.values():
            self._store.write_blobs(outcome.blobs)
        self._store.append(Receipt.model_validate(receipt))

    def _with_cosines(
        self, sheet: _Sheet, subject: str, observations: Mapping[str, Observation]
    ) -> dict[str, Observation]:
        """The comparators' observations, with the cosine where each parts from the subject."""
        own = observations[subject].ids or []
        partings = {
            name: at
            for name, seen in observations.items()
            if (at := first_difference(tuple(own), tuple(seen.ids or ()))) is not None
            and at < min(len(own), len(seen.ids or ()))
        }
        asked = {at: self._logits(sheet.tasks[subject], own[:at]) for at in sorted(set(partings.values()))}
        if crash := next(
            (one.observation for one in asked.values() if one.observation.status is not None), None
        ):
            return {
                subject: observations[subject].but(
                    status=crash.status, fault=crash.fault, stderr=crash.stderr
                )
            }
        ours, found = {at: one.logits for at, one in asked.items()}, {}
        for name, at in partings.items():
            task, left = sheet.tasks[name], ours[at]
            key = self._keys[task]
            right = recall_logits(key, at)
            # The cosine seldom decides, so a comparator that this run did not need is not started for it.
            if (
                left
                and right is None
                and key in self._asked
                and (right := self._logits(task, own[:at]).logits)
            ):
                keep_logits(key, at, right)
            if left and right:
                found[name] = observations[name].model_copy(update={"divergence_cosine": cosine(left, right)})
        return found

    def _logits(self, task: Task, generated: list[int]) -> TaskResult:
        [(_, outcome)] = self._machine.run([replace(task, logits_after=generated)])
        return TaskResult() if isinstance(outcome, Lost) else outcome


def _seconds(outcome: TaskResult) -> float:
    return (outcome.observation.seconds or 0) + (_seconds(outcome.reference) if outcome.reference else 0)
