"""From what a verb printed to the fields that its job reads."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

from crux_contracts.plugin import (
    Attempt,
    Case,
    JobCheck,
    JobTarget,
    Observation,
    Outcome,
    ReadingJob,
    Request,
    Shell,
    UserPattern,
    VerbJob,
    printed_json,
    quoted,
    without_escapes,
    wrong,
)

_LISTS = ("tensors", "ids", "samples_ms", "models", "backends", "messages")


class Reading(JobCheck):
    """A job that is judged by what its verb prints."""

    may_lack: ClassVar[tuple[str, ...]] = ()
    """The fields that a verb may rightly leave out."""

    def job_cases(self, target: JobTarget) -> Iterable[Case]:
        return [self.case(target)]

    def case(self, target: JobTarget, name: str = "", text: str | None = None, **options: Any) -> Case:
        job = target.jobs[self.jobs[0]]
        return target.case(job.command, name, text, read=selectors_of(job), **options)

    def work(self, request: Request, shell: Shell) -> Observation:
        return with_printed(shell.run(request.arguments), request)

    def judge_work(self, attempt: Attempt) -> Outcome:
        printed = attempt.seen.printed or {}
        for name in option(attempt.request, "read"):
            if printed.get(name) is None and name not in self.may_lack:
                return wrong(f"it printed no `{name}`: {quoted(attempt.seen.stdout or '', 160)}")
        return self.judge_printed(printed, attempt.seen.found or {}, attempt)

    def judge_printed(
        self, printed: Mapping[str, Any], found: Mapping[str, Any], attempt: Attempt
    ) -> Outcome:
        """Not abstract, because a job that replaces `judge_work` has no need of it."""
        raise NotImplementedError


def option(request: Request, name: str) -> Any:
    return request.options[name]


def selectors_of(job: VerbJob) -> dict[str, Any]:
    assert isinstance(job, ReadingJob)
    return {name: one if isinstance(one, str) else one.model_dump() for name, one in job.selectors.items()}


def with_printed(seen: Observation, request: Request) -> Observation:
    """A pattern is tried on stderr too, where many programs print their results."""
    import jmespath

    stdout, printed = without_escapes(seen.stdout or ""), {}
    document = printed_json(stdout)
    for name, selector in option(request, "read").items():
        if isinstance(selector, str):
            try:
                printed[name] = jmespath.search(selector, document)
            except ValueError:
                printed[name] = None
        else:
            outputs = (stdout, without_escapes(seen.stderr or ""))
            values = next(filter(None, (_matched(selector["pattern"], text) for text in outputs)), [])
            printed[name] = values if name in _LISTS else values[-1] if values else None
    return seen.but(printed=printed)


def _matched(pattern: str, text: str) -> list[Any]:
    return [one.groupdict() or one[min(1, len(one.groups()))] for one in UserPattern(pattern).matches(text)]


def as_number(value: object) -> float | None:
    """A finite one, which text may spell with commas between its thousands."""
    try:
        number = float(value.replace(",", "") if isinstance(value, str) else value)  # type: ignore[arg-type]
    except (TypeError, ValueError, OverflowError):
        return None
    return number if math.isfinite(number) and not isinstance(value, bool) else None


def with_field(good: Observation, **printed: Any) -> Observation:
    return good.but(printed={**(good.printed or {}), **printed})
