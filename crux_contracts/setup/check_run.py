"""A draft's checks, measured in a project that is thrown away, or saved. `check` and `init` both do this."""

import glob
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from crux_contracts.apis.registry import api_at
from crux_contracts.documents.json_values import dig
from crux_contracts.errors import CannotJudge
from crux_contracts.gate.refusals import must_show
from crux_contracts.judge.checks import concluded
from crux_contracts.judge.http_reply import Reply
from crux_contracts.judge.judgement import Judgement
from crux_contracts.measure.local_host import NO_ECHO
from crux_contracts.measure.progress import Progress
from crux_contracts.measure.runner import Options, measure
from crux_contracts.measure.selection import NoMatch, Selection
from crux_contracts.model.check import CASE
from crux_contracts.model.observation import Exchange, Observation
from crux_contracts.outcome import unmeasured
from crux_contracts.plan.checks import RUNS_NOWHERE
from crux_contracts.plan.planned import PlannedCell
from crux_contracts.setup.draft import Draft, write_files
from crux_contracts.system.locks import workspace

Word = Literal["GREEN", "RED", "UNSUPPORTED", "N/A", "INCONCLUSIVE", "UNMEASURED"]


@dataclass(frozen=True)
class CheckResult:
    """One cell of a check. `was_answered` says that the server had given some reply by then."""

    planned: PlannedCell
    judgement: Judgement
    seen: Observation
    was_answered: bool
    works_elsewhere: bool = False
    """The same case passes with another template, so the server does not lack its feature."""
    is_known: bool = False
    """The file of --known covers it."""
    observations: Mapping[str, Observation] = field(default_factory=dict)
    model: str | None = None
    """Set where several are checked."""

    @property
    def cell(self) -> str:
        return self.planned.cell.id

    @property
    def name(self) -> str:
        return self.planned.cell.verb

    @property
    def case(self) -> str | None:
        """Which of the check's cells it is, if it has several."""
        return self.planned.cell.case or self.family

    @property
    def family(self) -> str | None:
        return self.cell.split("/")[-2] if self.planned.job.request.with_reference else None

    @property
    def template(self) -> str | None:
        model = self.planned.cell.model
        return model.file if model and model.echo else None

    @property
    def is_on_our_model(self) -> bool:
        """We wrote it for this run, so only `check` can repeat the case."""
        model = self.planned.cell.model
        return bool(model and (model.echo or model.encoder))

    @property
    def is_api_case(self) -> bool:
        return self.planned.cell.group is not None

    @property
    def expected(self) -> str:
        return must_show(self.planned.job.criteria)

    @property
    def title(self) -> str:
        return " ".join(filter(None, (self.name, self.case, self.model and f"on {self.model}")))

    @property
    def word(self) -> Word:
        outcome, exchange = self.judgement.subject, self.exchange
        if self.judgement.verdict == "GREEN":
            return "GREEN"
        if not (self.was_answered or outcome.changes) and exchange and 300 <= (exchange.status or 0) < 500:
            return "UNMEASURED"  # The address, the model's name or the key is wrong, and not the server.
        if outcome.obstacle == "refused":
            return "RED" if self.works_elsewhere else "UNSUPPORTED"
        is_limited = exchange and (exchange.status == 429 or exchange.is_busy)
        if self.judgement.verdict == "RED" or (outcome.obstacle == "set-up" and not is_limited):
            return "RED"
        words: dict[object, Word] = {
            "not-applicable": "N/A",
            "cannot-tell": "INCONCLUSIVE",
            "noisy": "INCONCLUSIVE",
        }
        return words.get(outcome.obstacle, "UNMEASURED")

    @property
    def has_failed(self) -> bool:
        """It is RED, or the server lacks what no server may."""
        return self.word == "RED" or (self.judgement.verdict == "RED" and self.word == "UNSUPPORTED")

    @property
    def is_excused(self) -> bool:
        """An optional feature is missing, or the check does not apply."""
        return self.word in ("UNSUPPORTED", "N/A") and not self.has_failed

    @property
    def why(self) -> str:
        why = self.judgement.subject.why or "; ".join(self.judgement.reasons)
        return re.sub(r"^(cannot tell|does not apply|refused): ", "", why)

    @property
    def exchange(self) -> Exchange | None:
        """The request that shows why it is not GREEN."""
        exchanges, number = self.seen.exchanges, self.judgement.subject.exchange
        if not exchanges or self.judgement.subject.correct:
            return None
        return exchanges[-1 if number is None else number]


Listener = Callable[[Progress, CheckResult | None], None]


def run_checks(
    draft: Draft,
    options: Options,
    listener: Listener,
    *,
    fail_fast: bool = False,
    is_known: Callable[[CheckResult], bool] = lambda _: False,
) -> list[CheckResult]:
    with workspace() as folder:
        write_files(folder, draft.files())
        return measure_checks(folder, draft, options, listener, fail_fast=fail_fast, is_known=is_known)


def measure_checks(
    folder: Path,
    draft: Draft,
    options: Options,
    listener: Listener,
    *,
    fail_fast: bool = False,
    is_known: Callable[[CheckResult], bool] = lambda _: False,
) -> list[CheckResult]:
    """It stops early if the first plain request gets no reply, since the rest would only say the same."""
    has_several_models = sum("served" in one for one in draft.models.values()) > 1
    run = _Run(draft.subject, listener, fail_fast, is_known, has_several_models)
    with suppress(_Enough):
        try:
            report = measure(folder, replace(options, may_stop_early=fail_fast, keeps_order=True), run.note)
        except NoMatch as error:
            check, _, case = error.value.partition("/*/*/")
            hint = "Write it like parse/chat/two-calls. A template has only the cases that it can write."
            raise CannotJudge(f"--only {check}/{case} names no case", hint) from None
        errors = [one for one in report.findings if one.severity == "error"]
        requests = (one.planned.job.request for one in run.results)
        if options.selection.cells and any(dig(one.options, CASE, "data") for one in requests):
            # --only picks a case from a file, whose others may be for other templates and APIs.
            errors = [one for one in errors if not one.message.endswith(RUNS_NOWHERE)]
        if unasked := [one for one in errors if not run.results or one.rule == "case-unused"]:
            raise CannotJudge("; ".join(one.message for one in unasked))
    if not run.results:
        raise CannotJudge("there is no case to run")
    asked = {one.planned.job.request_digest for one in run.results}
    results = [_unless_it_hides_a_failure(one, asked) for one in run.results]
    passed = {one.title for one in results if one.template and one.word == "GREEN"}
    return [replace(one, works_elsewhere=bool(one.template) and one.title in passed) for one in results]


def _unless_it_hides_a_failure(result: CheckResult, asked: set[str]) -> CheckResult:
    """A variant leaves a failure to the case with no flags, which `--only` may have left out."""
    criteria, judgement = result.planned.job.criteria, result.judgement
    without = criteria.variant and criteria.variant.without
    if not (judgement.is_vacuous and without) or without.request.digest() in asked:
        return result
    why = f"cannot tell: {judgement.subject.notes[0]}, and --only leaves out the case that would say why"
    return replace(result, judgement=concluded(criteria, unmeasured(why, "cannot-tell"), {}))


def named_cases(only: Sequence[str], checks: Iterable[str]) -> Selection:
    """Of `--only`, in which a check may be followed by the API and the case, with globs."""
    cases = [one.partition("/") for one in only if "/" in one]
    whole = [f"{name}/*" for name in checks if name in only or name not in [one[0] for one in cases]]
    return Selection(cells=[*(f"{name}/*/*/{case}" for name, _, case in cases), *whole] if cases else ())


def without_unsupported(
    draft: Draft, results: Sequence[CheckResult], also: Callable[[CheckResult], bool] = lambda _: False
) -> Draft:
    """A contract could never pass a case that does not apply. Any other stays, unless `also` takes it."""
    needed = {one.name for one in results if not (one.is_excused or also(one))}
    excused = [one for one in results if one.is_excused or also(one)]
    left_out = {one.name: one.why for one in excused if one.name not in needed}
    cases = {
        glob.escape(f"{one.name}/{one.case}" + _on_its_model(one)): one.why
        for one in excused
        if one.name in needed
    }
    checks = {name: options for name, options in draft.checks.items() if name not in left_out}
    return replace(draft, checks=checks, left_out=left_out, cases_left_out=cases)


def _on_its_model(result: CheckResult) -> str:
    model = result.planned.cell.model
    return f"@{model.file}" if model and (result.template or result.model) else ""


class _Enough(Exception):
    pass


@dataclass
class _Run:
    subject: str
    listener: Listener
    fail_fast: bool
    is_known: Callable[[CheckResult], bool]
    has_several_models: bool
    results: list[CheckResult] = field(default_factory=list)

    def note(self, progress: Progress) -> None:
        if progress.judgement is None or progress.planned is None:
            return self.listener(progress, None)
        seen = progress.observations[self.subject]
        if seen.refused == NO_ECHO:
            return None
        was_answered = (
            any(one.was_answered for one in self.results[-1:])
            or progress.verdict == "GREEN"
            or _holds_a_reply(seen)
        )
        result = CheckResult(
            progress.planned, progress.judgement, seen, was_answered, observations=progress.observations
        )
        if self.has_several_models and (model := progress.planned.cell.model):
            result = replace(result, model=model.file)
        self.results.append(_as_kept(result))
        self.listener(progress, result)
        is_a_stream = any(Reply(0, one).is_streamed for one in (seen.exchanges or ())[:1])
        must_stop = self.fail_fast and result.has_failed and not self.is_known(result)
        if not (was_answered or is_a_stream or result.template or result.model) or must_stop:
            raise _Enough
        return None


def _as_kept(result: CheckResult) -> CheckResult:
    """No report shows the replies of a case that passed, and thousands of them are most of a run's memory.

    They stay beside a baseline and under a variant, where the verdict may still change.
    """
    criteria = result.planned.job.criteria
    if result.word != "GREEN" or not result.seen.exchanges or criteria.comparators or criteria.variant:
        return result
    return replace(result, seen=result.seen.but(exchanges=None, found=None, stdout=None), observations={})


def unanswered_model(results: Sequence[CheckResult]) -> str | None:
    """A real model that failed, and gave no reply in any of its cases, as when it does not load."""
    real = [(model.file, one) for one in results if (model := one.planned.cell.model) and not model.echo]
    real = [(name, one) for name, one in real if not one.family]  # There, not loading is the finding.
    answered = {name for name, one in real if one.word == "GREEN" or _holds_a_reply(one.seen)}
    return next((name for name, one in real if one.has_failed and name not in answered), None)


def _holds_a_reply(seen: Observation) -> bool:
    is_measured = seen.memory or any(one.error is None for one in seen.samples or ())
    replies = (Reply(0, one) for one in seen.exchanges or ())
    # A plug-in may use a route that is no API's.
    is_other = (one.status == 200 and one.sent and not api_at(one.path) for one in seen.exchanges or ())
    return bool(is_measured) or any(one.choices or one.content.results for one in replies) or any(is_other)
