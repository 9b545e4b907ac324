from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import partial
from typing import Annotated, Any, Self

from pydantic import Field

from crux_contracts.checks import state_paths as paths
from crux_contracts.checks import state_reuse as reuse
from crux_contracts.checks.echo_cases import CasesCheck, is_for
from crux_contracts.checks.shared import faults, turns
from crux_contracts.checks.state_models import CountedEchoModel, EchoModel, Model, RandomModel, RealModel
from crux_contracts.checks.state_sequences import sequence
from crux_contracts.checks.state_trial import Path, same_as_cold
from crux_contracts.plugin import (
    CASE,
    FEATURES,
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
    SequenceCase,
    api_named,
    api_names,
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
_ON_ECHO: dict[str, Path] = {"cut-middle": paths.cut_middle}
_ON_RANDOM: dict[str, Path] = {"penalties": paths.penalties}
_NEEDS = {"choices": ["n"], "penalties": ["presence_penalty"]}
_UNTRUE_COUNT = faults(cache_count_untrue={"usage": {"prompt_tokens": 99, "cached_tokens": 9999}})

Size = Annotated[int, Field(ge=16, le=1 << 17)]


class State(CasesCheck[SequenceCase]):
    """A reply is the same as on a cold start, whatever the server did before it or does beside it.

    The prompts share a start, an end or all but one token, run for many turns, and come in a batch, as
    several choices, or after a cancel, an error, other settings or `others` conversations. The echo model
    must be exact. The random model's logprobs may move by `tolerance`, and a real model's as far as rounding
    moves them. No reply may count more tokens as cached than start an earlier prompt. [State](state.md) has
    the details.

    `sizes` are the batch, block and window sizes on both sides of which prompts end. With `gentle`, only the
    cases that are safe on a server in use are owed. The `sequences` of `files` run on the echo model and the
    random model.

    A case of `reuse` does not apply to a server without a cache, and is RED if the baseline has one.
    """

    cost = 3000
    is_gentle = True
    needs = ApiCheck.needs
    section = "sequences"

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
        own = self._paths(2, [512, 1024, 2048, 4096]) | _ON_ECHO
        cases = [
            *self._compared(EchoModel, own),
            *self._reused(CountedEchoModel),
            *super().echo_cases_on(api),
        ]
        return [one._replace(builds_on=["parse/text"]) for one in cases]

    def random_cases_on(self, api: Api) -> Iterable[ApiCase]:
        own = self._paths(8, [64, 256, 512, 2048]) | _ON_RANDOM
        return [*self._compared(self._random_model, own), *super().random_cases_on(api)]

    def cases_of(self, case: SequenceCase, *, is_built_in: bool) -> Iterable[ApiCase]:
        return [_of_a_sequence(EchoModel, case)]

    def random_cases_of(self, case: SequenceCase) -> Iterable[ApiCase]:
        return [_of_a_sequence(self._random_model, case)]

    @property
    def taken_names(self) -> Collection[str]:
        return [*self._paths(2, ()), *_ON_ECHO, *_ON_RANDOM]

    def mistake_in(self, case: SequenceCase) -> str | None:
        for api in (one for one in map(api_named, api_names()) if is_for(case, one)):
            for step in case.steps if api.features >= _needs_of(case) else ():
                try:
                    api.encode({"messages": turns("Hello."), "max_tokens": 1} | step.settings)
                except (AttributeError, LookupError, TypeError, ValueError):
                    names = ", ".join(f"`{name}`" for name in step.settings)
                    return f"{api.title} has no words for this {names}; add `apis: [chat]` to the case"
        return super().mistake_in(case)

    def is_gentle_in(self, request: Request) -> bool:
        return super().is_gentle_in(request) and dig(request.options, CASE, "name") in _GENTLE

    def tolerating(self, tolerance: float) -> Self:
        return self.but(tolerance=min(self.tolerance + tolerance, _MOST_TOLERANCE))

    def weaker_than(self, old: "State") -> bool:
        has_fewer_sizes = self.sizes != old.sizes and not (
            old.sizes and set(self.sizes or ()) >= set(old.sizes)
        )
        is_looser = self.tolerance > old.tolerance or self.others < old.others
        return has_fewer_sizes or is_looser or self.gentle > old.gentle or super().weaker_than(old)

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

    def _random_model(self, client: Any) -> Model:
        return RandomModel(client, self.tolerance)

    def _paths(self, turn_count: int, usual_sizes: Sequence[int]) -> dict[str, Path]:
        return {
            "same-start": paths.same_start,
            "same-end": paths.same_end,
            "one-token": paths.one_token,
            "turns": partial(paths.many_turns, turn_count),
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
            yield _case(kind, name, path, ["messages", *_NEEDS.get(name, ())])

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


def _case(kind: Callable[[Any], Model], name: str, path: Path, needs: Collection[str]) -> ApiCase:
    run = partial(_on, kind, partial(same_as_cold, path))
    return ApiCase(name, run, _another_last_reply, needs, "convention", every_api=False)


def _of_a_sequence(kind: Callable[[Any], Model], case: SequenceCase) -> ApiCase:
    return _case(kind, case.name, partial(sequence, case), _needs_of(case))._replace(every_api=case.every_api)


def _needs_of(case: SequenceCase) -> set[str]:
    named = {name for step in case.steps for name in (*step.settings, *["n"] * bool(step.n))}
    return {"messages", *(named & FEATURES)}


def _another_last_reply(good: Observation) -> dict[str, Observation]:
    """An earlier one may be a part of the next request."""
    last = len(good.exchanges or ()) - 1
    return {"reply-changed": edited(good, lambda reply: reply.number == last, text="Another reply.")}


def _on(kind: Callable[[Any], Model], run: Callable[[Model], Outcome], client: Any) -> Outcome:
    return run(kind(client))
