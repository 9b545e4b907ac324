import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from crux_contracts.checks.jobs.reading import Reading, as_number, option, with_printed
from crux_contracts.plugin import (
    RIGHT,
    Attempt,
    BenchJob,
    Case,
    Failed,
    JobTarget,
    Observation,
    Outcome,
    Request,
    Shell,
    with_found,
    wrong,
)

_BUDGETS = (4, 16, 64, 256)
_CLEAR_S = 2.0
"""By this much more time, a longer run stands out from the time that starting takes."""
_SLACK = 2.5
_TRIES = 3
_ROUNDING = 0.1

Run = Mapping[str, Any]


class Bench(Reading):
    """The verb's figures are finite, and agree with one another and with our clock.

    The job reads `tokens_per_second`, and any of `tokens`, `total_ms`, `samples_ms` and `first_token_ms`. No
    time that they imply may be longer than the process took. If the command has `{tokens}` and the job reads
    `tokens`, it is run with larger budgets until it takes two seconds more. That may be at most 2.5 times
    what its figures claim for the further tokens, in one of three tries. So turn its warm-up off.
    """

    jobs = ("bench",)

    def job_cases(self, target: JobTarget) -> Iterable[Case]:
        job = target.jobs["bench"]
        assert isinstance(job, BenchJob)
        return [self.case(target, too_slow=job.too_slow)]

    def work(self, request: Request, shell: Shell) -> Observation:
        def run(budget: int) -> Observation:
            words = [word.replace("{tokens}", str(budget)) for word in request.arguments]
            try:
                return with_printed(shell.run(words), request)
            except Failed as failure:
                seen = with_printed(failure.seen, request)
                if seen.status != option(request, "too_slow") or None in (seen.printed or {}).values():
                    raise
                return seen.but(status=0)

        first, *larger = _BUDGETS
        tries: list[list[Run]] = []
        while len(tries) < _TRIES:
            runs = [_figures(seen := run(first))]
            can_compare = "tokens" in runs[0] and any("{tokens}" in word for word in request.arguments)
            for budget in larger if can_compare else ():
                if runs[-1]["clock_s"] - runs[0]["clock_s"] < _CLEAR_S and not _flaw(runs[-1]):
                    runs.append(_figures(seen := run(budget)))
            tries.append(runs)
            if any(map(_flaw, runs)) or not _too_good(runs):
                break
        return seen.but(found={"tries": tries})

    def judge_printed(
        self, printed: Mapping[str, Any], found: Mapping[str, Any], attempt: Attempt
    ) -> Outcome:
        tries = found["tries"]
        if flaw := next(filter(None, (_flaw(run) for runs in tries for run in runs)), None):
            return wrong(flaw)
        if all(claims := [_too_good(runs) for runs in tries]):
            return wrong(str(claims[-1]))
        first, last = tries[-1][0], tries[-1][-1]
        note = f"it says {as_number(last['tokens_per_second']):g} tokens a second"
        if last["clock_s"] - first["clock_s"] < _CLEAR_S:
            note += "; no longer run could be timed, so a rate that is too high would not show"
        return RIGHT._replace(notes=(note,))

    def bad_work(self, good: Observation) -> Mapping[str, Observation]:
        def claiming(rate: object) -> Observation:
            return with_found(good, tries=[[{"tokens_per_second": rate, "clock_s": 1.0}]])

        return {"rate-not-finite": claiming("inf"), "slower-than-the-clock": claiming(0.001)}


def _figures(seen: Observation) -> Run:
    return {**(seen.printed or {}), "clock_s": seen.seconds or 0}


def _flaw(run: Run) -> str | None:
    """What is wrong with one run's figures."""
    samples = run.get("samples_ms", [])
    named = [(name, value) for name, value in run.items() if name not in ("samples_ms", "clock_s")]
    named += [("sample", value) for value in (samples if isinstance(samples, list) else [samples])]
    for name, value in named:
        if (as_number(value) or 0) <= 0:
            return f"its {name} is {value}"
    number = {name: as_number(value) or 0 for name, value in named}
    rate, tokens = number["tokens_per_second"], number.get("tokens")
    summed = sum(as_number(value) or 0 for name, value in named if name == "sample")
    total_s = (number.get("total_ms") or summed) / 1000
    if total_s and summed and not math.isclose(summed / 1000, total_s, rel_tol=_ROUNDING):
        return f"its samples add up to {summed:.0f} ms, and its total is {total_s * 1000:.0f} ms"
    first_s = number.get("first_token_ms", 0) / 1000
    if total_s and first_s > total_s * (1 + _ROUNDING):
        return f"its first token took {first_s:.3g} s, and the whole run {total_s:.3g} s"
    if total_s and tokens:
        # A rate may leave out the wait for the first token.
        highest = tokens / max(total_s - first_s, total_s / 100)
        if not (tokens - 1) / total_s * (1 - _ROUNDING) - 0.05 <= rate <= highest * (1 + _ROUNDING) + 0.05:
            return f"{tokens:g} tokens in {total_s:.3g} s is not its {rate:g} tokens a second"
    claimed_s = max(total_s, first_s, max((tokens or 1) - 1, 1) / (rate + 0.05))
    if claimed_s > run["clock_s"] * (1 + _ROUNDING):
        return f"by its figures it took {claimed_s:.3g} s, and by our clock {run['clock_s']:.3g} s"
    return None


def _too_good(runs: Sequence[Run]) -> str | None:
    if (more_s := runs[-1]["clock_s"] - runs[0]["clock_s"]) < _CLEAR_S:
        return None
    short, long = (as_number(run["tokens"]) or 0 for run in (runs[0], runs[-1]))
    rate = as_number(runs[-1]["tokens_per_second"]) or math.inf
    if long <= short or more_s <= _SLACK * (long - short) / rate:
        return None
    return (
        f"it says {rate:g} tokens a second, and by our clock {long - short:g} more tokens took {more_s:.3g} s"
    )
