from collections.abc import Iterable, Mapping

from crux_contracts.checks.jobs.reading import Reading, as_number
from crux_contracts.checks.tok import Tok
from crux_contracts.plugin import Attempt, Case, JobTarget, Observation, Outcome, Request, Shell, as_ids


class Tokenize(Reading):
    """The `ids` that the verb prints are the same as every comparator's.

    There is a cell for each of the `texts` in prompts.yaml. The verb must add no start token.
    """

    jobs = ("tokenize",)
    compares = True
    needs = Tok.needs

    def job_cases(self, target: JobTarget) -> Iterable[Case]:
        return [self.case(target._replace(lane="cpu"), name, text) for name, text in target.texts.items()]

    def for_comparators(self, request: Request) -> Request:
        return Request(action="tok", lane="cpu", model=request.model, messages=request.messages)

    def work(self, request: Request, shell: Shell) -> Observation:
        seen = super().work(request, shell)
        ids = (seen.printed or {})["ids"]
        if isinstance(ids, list):
            ids = [int(as_number(one) or 0) if str(one).isdecimal() else None for one in ids]
        return seen.but(ids=as_ids(ids), printed=None)

    def unusable(self, seen: Observation) -> Outcome | None:
        return Tok().unusable(seen)

    def judge_work(self, attempt: Attempt) -> Outcome:
        return Tok().judge(attempt)

    def bad_work(self, good: Observation) -> Mapping[str, Observation]:
        return Tok().counterexamples(good)
