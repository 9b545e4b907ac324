from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Annotated, Any, Self

from pydantic import Field

from crux_contracts.checks import state_paths as paths
from crux_contracts.checks import state_reuse as reuse
from crux_contracts.checks.shared import faults
from crux_contracts.checks.state_models import CountedEchoModel, EchoModel, Model, RandomModel, RealModel
from crux_contracts.checks.state_trial import Path, same_as_cold
from crux_contracts.plugin import (
    CASE,
    MOST_LOGPROB_SHIFT,
    Api,
    ApiCase,
    ApiCheck,
    Attempt,
    Observation,
    Outcome,
    Positive,
    Reply,
    Request,
    dig,
    edited,
)

_REUSE = "reuse/"
_MOST_TOLERANCE = 2
_GENTLE = (
    "same-start",
    "same-end",
    "one-token",
    "turns",
    "after-another",
    "reuse/same-start",
    "reuse/next-turn",
)
_NEEDS = {"choices": ["n"], "penalties": ["presence_penalty"]}
_UNTRUE_COUNT = faults(cache_count_untrue={"usage": {"prompt_tokens": 99, "cached_tokens": 9999}})

Size = Annotated[int, Field(ge=16, le=1 << 17)]


class State(ApiCheck):
    """A reply is the same as on a cold start, whatever the server did before it or does beside it.

    The prompts share a start, an end or all but one token, run for many turns, and come in a batch, as
    several choices, or after a cancel, an error, other settings or `others` conversations. The echo model
    must be exact. The random model's logprobs may move by `tolerance`, and a real model's as far as rounding
    moves them. No reply may count more tokens as cached than start an earlier prompt. [State](state.md) has
    the details.

    `sizes` are the batch, block and window sizes on both sides of which prompts end. With `gentle`, only the
    cases that are safe on a server in use are owed.

    A case of `reuse` does not apply to a server without a cache, and is RED if the baseline has one.
    """

    cost = 3000
    is_gentle = True

    sizes: Annotated[list[Size], Field(min_length=1)] | None = None
    others: Positive = 6
    tolerance: Annotated[float, Field(gt=0, le=_MOST_TOLERANCE)] = MOST_LOGPROB_SHIFT
    gentle: bool = False

    @property
    def server_needs(self) -> dict[str, Any]:
        return {"clients": 4, "context": max(4096, 2 * max(self.sizes or [0]))}

    def cases_on(self, api: Api) -> Iterable[ApiCase]:
        cases = [*self._compared(RealModel, self._paths(2, [512])), *self._reused(RealModel)]
        return [one for one in cases if one.name in _GENTLE or not self.gentle]

    def echo_cases_on(self, api: Api) -> Iterable[ApiCase]:
        own = self._paths(2, [512, 1024, 2048, 4096]) | {"cut-middle": paths.cut_middle}
        cases = [*self._compared(EchoModel, own), *self._reused(CountedEchoModel)]
        return [one._replace(builds_on=["parse/text"]) for one in cases]

    def random_cases_on(self, api: Api) -> Iterable[ApiCase]:
        own = self._paths(8, [64, 256, 512, 2048]) | {"penalties": paths.penalties}
        return self._compared(partial(RandomModel, tolerance=self.tolerance), own)

    def is_gentle_in(self, request: Request) -> bool:
        return super().is_gentle_in(request) and dig(request.options, CASE, "name") in _GENTLE

    def tolerating(self, tolerance: float) -> Self:
        return self.but(tolerance=min(self.tolerance + tolerance, _MOST_TOLERANCE))

    def weaker_than(self, old: "State") -> bool:
        has_fewer_sizes = self.sizes != old.sizes and not (
            old.sizes and set(self.sizes or ()) >= set(old.sizes)
        )
        is_looser = self.tolerance > old.tolerance or self.others < old.others
        return has_fewer_sizes or is_looser or self.gentle > old.gentle

    def against(
        self,
        request: Request,
        name: str,
        ours: tuple[Outcome, Sequence[Reply]],
        theirs: tuple[Outcome, Sequence[Reply]],
    ) -> Outcome:
        if self.case_of(request).name.startswith(_REUSE):
            return reuse.against_the_baseline(name, ours[0], theirs[0])
        return super().against(request, name, ours, theirs)

    def judge(self, attempt: Attempt) -> Outcome:
        """The share that a cache saves is there for the comparison, and is no figure of speed."""
        outcome = super().judge(attempt)
        return outcome._replace(figure=None, exchange=None if outcome.correct else outcome.exchange)

    def _paths(self, turns: int, usual_sizes: Sequence[int]) -> dict[str, Path]:
        return {
            "same-start": paths.same_start,
            "same-end": paths.same_end,
            "one-token": paths.one_token,
            "turns": partial(paths.many_turns, turns),
            "batch": paths.batch,
            "choices": paths.choices,
            **{f"length/{size}": partial(paths.length, size) for size in self.sizes or usual_sizes},
            "after-another": paths.after_another,
            "after-eviction": partial(paths.after_eviction, self.others),
            "after-error": paths.after_error,
            "after-cancel": paths.after_cancel,
        }

    def _compared(self, kind: Callable[[Any], Model], named: dict[str, Path]) -> Iterator[ApiCase]:
        for name, path in named.items():
            needs = ["messages", *_NEEDS.get(name, ())]
            run = partial(_on, kind, partial(same_as_cold, path))
            yield ApiCase(name, run, _another_last_reply, needs, "convention", every_api=False)

    def _reused(self, kind: Callable[[Any], Model]) -> Iterator[ApiCase]:
        """Each API has its own way to count cached tokens, so the first is for all of them."""
        revisits: dict[str, reuse.Revisit] = {
            "same-start": reuse.same_start,
            "next-turn": reuse.next_turn,
            "after-others": partial(reuse.after_others, self.others),
        }
        for at, (name, revisit) in enumerate(revisits.items()):
            run = partial(_on, kind, partial(reuse.is_reused, revisit))
            yield ApiCase(_REUSE + name, run, _UNTRUE_COUNT, ["messages"], "convention", every_api=not at)


def _another_last_reply(good: Observation) -> dict[str, Observation]:
    """An earlier one may be a part of the next request."""
    last = len(good.exchanges or ()) - 1
    return {"reply-changed": edited(good, lambda reply: reply.number == last, text="Another reply.")}


def _on(kind: Callable[[Any], Model], run: Callable[[Model], Outcome], client: Any) -> Outcome:
    return run(kind(client))
