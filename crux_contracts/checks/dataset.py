import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from fractions import Fraction
from pathlib import PurePosixPath
from typing import Annotated, Any, NamedTuple, Self

from pydantic import Field, JsonValue, PrivateAttr, ValidationError, model_validator

from crux_contracts import entry_points
from crux_contracts.checks.dataset_targets import oracle_for
from crux_contracts.digest import digest_data
from crux_contracts.documents.dataset import Columns, Row, plain_text, read_dataset
from crux_contracts.findings import Finding, Location
from crux_contracts.judge.answers import reply_outcome
from crux_contracts.judge.client import Habits, Settled
from crux_contracts.model.base import Name
from crux_contracts.model.comparison import SampledCheck, Samples, Turn, failed_baseline
from crux_contracts.model.wording import did_you_mean
from crux_contracts.outcome import Figure
from crux_contracts.plugin import (
    RIGHT,
    Attempt,
    Case,
    Client,
    Filled,
    Message,
    Observation,
    Oracle,
    Outcome,
    Positive,
    Request,
    Sample,
    Server,
    Target,
    quoted,
    unmeasured,
    wrong,
)

_ROWS_LISTED = 50
_ROWS_PER_CLIENT = 4


class _Question(NamedTuple):
    """`id` digests the input, so a reply stays good when other rows, or the targets, change."""

    id: str
    row: Row
    oracles: Sequence[Oracle]

    def is_right(self, sample: Sample | None) -> bool | None:
        """None if it was not asked."""
        if sample is None or not sample.asked:
            return None
        seen = Observation(status=0, text=plain_text(sample.text or ""))
        return any(reply_outcome(oracle, seen, [self.row.input]).correct for oracle in self.oracles)


class Dataset(SampledCheck):
    """The share of right replies to the rows of `file` is at least `min_accuracy`, and at most `max_drop`
    below the baseline's.

    Give one or both, as fractions. `file` is JSONL or CSV, and `input` and `target` name its columns if they
    are not called that, or `question` and `answer`. The `oracle` is given each row's target. By default the
    reply must contain it: a number by its value, and other text as whole words, in any letter case unless it
    is one letter. `parallel` rows are sent at once. A profile may name several datasets, each with its own
    file name or `name`.
    """

    needs = "server or `run` verb"
    cost = 7000

    file: Filled
    name: Name | None = None
    input: Filled | None = None
    target: Filled | None = None
    oracle: Name | dict[str, JsonValue] | None = None
    min_accuracy: Annotated[float, Field(gt=0, le=1)] | None = None
    max_drop: Annotated[float, Field(ge=0, lt=1)] | None = None
    system: Filled | None = None
    max_tokens: Positive = 256
    parallel: Annotated[int, Field(ge=1, le=256)] = 1

    _questions: Sequence[_Question] = PrivateAttr(())

    @model_validator(mode="after")
    def _can_fail(self) -> Self:
        if self.min_accuracy is None and self.max_drop is None:
            raise ValueError("`dataset` needs `min_accuracy` or `max_drop`")
        kind, known = (self._oracle_options or {}).get("type"), entry_points.installed(entry_points.ORACLES)
        if self.oracle is not None and kind not in known:
            raise ValueError(f"`oracle` needs a `type` that is installed{did_you_mean(str(kind), known)}")
        return self

    @property
    def label(self) -> str:
        return self.name or re.sub(r"[^\w.+-]+", "-", PurePosixPath(self.file).stem)

    @property
    def needs_baseline(self) -> bool:
        return self.max_drop is not None

    @property
    def files_digest(self) -> str:
        return digest_data([[one.id, *one.row.targets] for one in self._questions])

    def with_files(self, read: Callable[[str], bytes]) -> tuple[Self, list[Finding]]:
        file = PurePosixPath(self.file).as_posix()
        rows, findings = read_dataset(file, read(file), Columns(self.input, self.target))
        questions = []
        for row in rows:
            try:
                oracles = [oracle_for(target, self._oracle_options) for target in row.targets]
            except ValueError as error:
                said = error.errors()[0] if isinstance(error, ValidationError) else {"msg": error, "loc": ()}
                why = ": ".join(map(str, [*said["loc"], said["msg"]]))  # type: ignore[misc]
                message = f"the oracle cannot take the target {quoted(row.targets[0])}: {why}"
                return self, [Finding("dataset-invalid", message, Location(file, row.line))]
            questions.append(_Question(digest_data(row.input)[:16], row, oracles))
        loaded = self.but()
        loaded._questions = questions
        return loaded, findings

    def cases(self, target: Target) -> Iterable[Case]:
        request = target.served() or target.one_shot
        if request and (target.has_baseline or self.min_accuracy):
            opening = [Message(role="system", content=self.system)] if self.system else []
            request = request.but(messages=opening, max_tokens=self.max_tokens)
            yield Case(request, self.label, with_baseline=self.needs_baseline)

    def turns(self, request: Request, samples: Samples, time_limit_s: float) -> Iterator[Turn]:
        clients = self.parallel if request.action == "serve" else 1
        size = 1 if clients == 1 else clients * _ROWS_PER_CLIENT
        wanted = {one.id for one in self._questions}
        for is_baseline, side in enumerate((samples.subject, samples.baseline)):
            if side is None:
                continue
            for gone in side.keys() - wanted:
                del side[gone]
            due = list(self._due(side, is_baseline=bool(is_baseline)).items())
            # A turn with no rows still shows the program's version and device.
            for start in range(0, len(due) or 1, size):
                yield Turn(bool(is_baseline), dict(due[start : start + size]), clients)

    def is_complete(self, samples: Samples) -> bool:
        has_baseline_rows = samples.baseline is None or not self._due(samples.baseline, is_baseline=True)
        return has_baseline_rows and not self._due(samples.subject, is_baseline=False)

    def drive(self, request: Request, server: Server) -> Observation:
        if request.action == "run":
            return _run_rows(request, server)
        with ThreadPoolExecutor(request.clients) as clients:
            asked = list(clients.map(lambda row: _ask(request, server, *row), request.samples.items()))
        # With these, a server of ours is given a moment to show that it died.
        broken = [one.exchange for _, client in asked for one in client.replies if one.exchange.broke]
        return Observation(status=0, samples=[sample for sample, _ in asked], exchanges=broken or None)

    def judge(self, attempt: Attempt) -> Outcome:
        samples, total = Samples.of(attempt), len(self._questions)
        ours = [one.is_right(samples.subject.get(one.id)) for one in self._questions]
        right, unasked = ours.count(True), ours.count(None)
        if unasked == total:
            return unmeasured(f"no row was asked: {_first_error(samples.subject)}")
        figure = Figure(f"accuracy on {self.label}", "%", 100 * right / total, samples=total)
        score = f"{right} of {total} rows are right ({right / total:.1%})"
        outcome = RIGHT
        if self.min_accuracy and Fraction(right + unasked, total) < Fraction(str(self.min_accuracy)):
            missed = [
                self._told(one, samples)
                for one, was in zip(self._questions, ours, strict=True)
                if was is False
            ]
            outcome = wrong(f"too few right answers: {score}; `min_accuracy` is {self.min_accuracy:g}")
            outcome = outcome._replace(notes=_listed(missed))
        elif unasked:
            why = _first_error(samples.subject)
            return unmeasured(f"{unasked} of {total} rows were not asked: {why}; {score} so far")
        if failure := failed_baseline(attempt):
            outcome = failure if outcome.correct else outcome
        elif samples.baseline is not None and self.max_drop is not None and not unasked:
            compared, was_right = self._compared(ours, samples, score)
            figure = figure._replace(baseline=None if was_right is None else 100 * was_right / total)
            outcome = compared if outcome.correct or (compared.measured and not compared.correct) else outcome
        return outcome._replace(figure=figure)

    def weaker_than(self, old: "Dataset") -> bool:
        """Any row that is gone or changed counts, since it may have failed, and so does a copy of a row."""
        now, was = (Counter(one.row[1:] for one in check._questions) for check in (self, old))
        return (
            (self.min_accuracy or 0) < (old.min_accuracy or 0)
            or (old.max_drop is not None and (self.max_drop is None or self.max_drop > old.max_drop))
            or (self.oracle, self.system) != (old.oracle, old.system)
            or not was <= now
            or self._copies > old._copies
        )

    def counterexamples(self, good: Observation) -> Mapping[str, Observation]:
        samples = good.samples or []
        return {
            "every-row-wrong": good.but(samples=[one.but(text="") for one in samples]),
            "a-row-dropped": good.but(samples=samples[1:]),
        }

    @property
    def _copies(self) -> int:
        return len(self._questions) - len({one.id for one in self._questions})

    @property
    def _oracle_options(self) -> dict[str, Any] | None:
        return {"type": self.oracle} if isinstance(self.oracle, str) else self.oracle

    def _due(self, side: Mapping[str, Sample], *, is_baseline: bool) -> dict[str, str]:
        """A row that the subject failed stays failed. The baseline is asked again."""
        done = {name for name, one in side.items() if one.asked and not (is_baseline and one.error)}
        return {one.id: one.row.input for one in self._questions if one.id not in done}

    def _compared(
        self, ours: Sequence[bool | None], samples: Samples, score: str
    ) -> tuple[Outcome, int | None]:
        """Also how many rows the baseline has right."""
        baseline, total, limit = samples.baseline or {}, len(ours), Fraction(str(self.max_drop))
        if due := self._due(baseline, is_baseline=True):
            return unmeasured(
                f"the baseline could not be asked {len(due)} rows: {_first_error(baseline)}"
            ), None
        theirs = [one.is_right(baseline[one.id]) for one in self._questions]
        was_right, rows = theirs.count(True), list(zip(self._questions, ours, theirs, strict=True))
        lost = [f"now wrong: {self._told(one, samples)}" for one, now, was in rows if was and not now]
        won = [f"now right: {self._told(one, samples)}" for one, now, was in rows if now and not was]
        outcome = RIGHT
        if Fraction(len(lost) - len(won), total) > limit:
            outcome = wrong(
                f"the answers got worse: {score}, and {was_right} in the baseline; "
                f"{len(lost)} are lost and {len(won)} gained; `max_drop` is {self.max_drop:g}"
            )
        elif Fraction(was_right, total) <= limit:
            why = f"cannot tell: the baseline has only {was_right} rows right, so no drop could fail"
            outcome = unmeasured(why, "cannot-tell")
        return outcome._replace(notes=_listed([*lost, *won])), was_right

    def _told(self, question: _Question, samples: Samples) -> str:
        def reply(sample: Sample) -> str:
            return f"no reply ({sample.error})" if sample.error else quoted((sample.text or "").strip(), 80)

        row, before = question.row, (samples.baseline or {}).get(question.id)
        said = f"line {row.line}, {quoted(row.input)} ({' or '.join(map(quoted, row.targets))})"
        return f"{said}: {reply(samples.subject[question.id])}" + (
            f"; before, {reply(before)}" if before else ""
        )


def _ask(request: Request, server: Server, name: str, prompt: str) -> tuple[Sample, Client]:
    """Each row has a client of its own, which starts from what earlier ones learnt."""
    known = server.memo.get("habits", Habits())
    client = Client(server.send, habits=replace(known))
    messages = [*(one.model_dump() for one in request.messages), {"role": "user", "content": prompt}]
    try:
        reply = client.chat(messages, request.max_tokens or 1)
    except Settled as early:
        is_away = early.outcome.obstacle in ("set-up", "refused") or (
            client.replies[0].exchange.broke == "unreachable"
        )
        return Sample(id=name, error=early.outcome.why, asked=not is_away), client
    if client.habits != known:
        server.memo["habits"] = client.habits
    return Sample(id=name, text=reply.text, tokens=reply.completion_tokens), client


def _run_rows(request: Request, server: Server) -> Observation:
    """An error exit costs its row. A crash, or a run that cannot start or end, stops the cell."""
    samples: list[Sample] = []
    for name, prompt in request.samples.items():
        seen = server.ask([*request.messages, Message(role="user", content=prompt)])
        if seen.refused or seen.exceeded or seen.status is None or seen.status < 0:
            return seen.but(samples=samples)
        error = seen.fault or (f"exit status {seen.status}" if seen.status else None)
        samples.append(Sample(id=name, text=None if error else seen.text, error=error))
    return Observation(status=0, samples=samples)


def _first_error(side: Mapping[str, Sample]) -> str:
    errors = sorted((one for one in side.values() if one.error), key=lambda one: one.asked)
    return str(errors[0].error) if errors else "measure again to go on"


def _listed(lines: Sequence[str]) -> tuple[str, ...]:
    more = len(lines) - _ROWS_LISTED
    return (*lines[:_ROWS_LISTED], *([f"and {more} more rows"] if more > 0 else []))
