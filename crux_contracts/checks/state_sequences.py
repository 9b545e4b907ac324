"""A case of `sequences` as a path of `state`."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate
from string import ascii_lowercase

from crux_contracts.checks.hang_up import TOO_QUICK
from crux_contracts.checks.round_trip import SLOTS
from crux_contracts.checks.state_models import Prompt, drawn, with_capitals
from crux_contracts.checks.state_paths import ask_for_choices
from crux_contracts.checks.state_trial import Trial, common_start
from crux_contracts.plugin import SequenceCase, Settled, Step, quoted, turns_of

_TRIES_TO_LEAVE = 3
_LETTERS_ASKED_AGAIN = 1024
"""Enough to find the same slot. The whole may have been sent to overflow the context."""
_LEAST_SHIFTED = 16
_INEXACT = "a prompt is an earlier one less a part, and a cache that shifts is exact only on the echo model"


def sequence(case: SequenceCase, trial: Trial) -> None:
    walk = _Walk(trial)
    trial.may_shift = walk.cuts_a_part_out(case.steps)
    if trial.model.needs_reference:
        first = trial.start(walk.turns("start8 0")[0])  # One prompt cannot show that the model reads it.
        if trial.may_shift:
            raise Settled(first.not_applicable(_INEXACT))
    try:
        for number, step in enumerate(case.steps, 1):
            walk.take(step, _at(f"step {number}", step.prompts))
    except Settled as early:
        if not early.outcome.measured:
            walk.ask_again()
        raise
    walk.ask_again()


def _at(place: str, prompts: Sequence[str]) -> str:
    """All in quotes, so that one bug reads the same in each step of each case."""
    return "at " + quoted(f"{place}: {', '.join(prompts)}")


class _Walk:
    def __init__(self, trial: Trial) -> None:
        self._trial = trial
        self._said: dict[Prompt, str] = {}
        self._unjudged: dict[str, None] = {}
        self._has_left = False

    def take(self, step: Step, when: str) -> None:
        trial = self._trial
        if step.others:
            trial.elsewhere(step.others)
        elif step.send:
            trial.disturb(self._prompt(step.send)[0], settings=step.settings)
            self._unjudged[step.send] = None
        elif step.leave:
            [turn] = self.turns(step.leave)
            if not any(trial.leave(turn) for _ in range(_TRIES_TO_LEAVE)):
                raise Settled(trial.client.replies[-1].cannot_tell(TOO_QUICK))
            self._unjudged[step.leave], self._has_left = None, True
        else:
            self._ask([self._prompt(one) for one in step.prompts], step.n, when)

    def ask_again(self) -> None:
        """What a request left behind must show in this case, and not in the next."""
        for prompt in self._unjudged:
            turn = self.turns(prompt)[0][:_LETTERS_ASKED_AGAIN]
            self._trial.ask(self._padded(turn), _at("the end", [prompt]))
        if self._has_left:  # Nothing says in which slot the next request lands.
            prompts = [self._prompt(f"slot40 {digit}") for digit in range(SLOTS)]
            self._trial.together(prompts, "at 'the end: in each slot'")

    def turns(self, prompt: str) -> list[str]:
        turns = []
        for words in turns_of(prompt):
            text = ""
            for kind, name, size in words:
                before = self._trial.model.around()[0] + len(text) if kind == "end" else 0
                text += name if kind == "digit" else self._run(name, size - before)
            turns.append(text or self._run(words[0].name, 1))  # The template alone may reach past `@`.
        return turns

    def cuts_a_part_out(self, steps: Sequence[Step]) -> bool:
        """Whether a prompt parts from an earlier one, and goes on as that one does further down."""
        model, earlier = self._trial.model, []
        for step in steps:
            texts = [
                model.running_on(self.turns(one)[0])[0]
                if step.leave
                else "\n".join(map(model.worded, self._prompt(one)[::2]))
                for one in step.prompts
            ]
            earlier += texts
            if any(_resumes(one, other) for one in texts for other in earlier):
                return True
        return False

    def _ask(self, prompts: list[Prompt], choices: int | None, when: str) -> None:
        if choices:
            replies = [ask_for_choices(self._trial, prompts[0], when, choices)]
        else:
            replies = (
                self._trial.together(prompts, when) if prompts[1:] else [self._trial.ask(prompts[0], when)]
            )
        for prompt, reply in zip(prompts, replies, strict=True):
            self._said[prompt] = self._trial.said(prompt, reply)

    def _prompt(self, written: str) -> Prompt:
        first, *later = map(self._padded, self.turns(written))
        prompt: Prompt = (first,)
        for turn in later:
            prompt += (self._said.get(prompt, "OK"), turn)
        return prompt

    def _padded(self, turn: str) -> str:
        """The echo model's own padding is the same in every case, so a cache could mix the cases up."""
        return turn + self._run("padding", self._trial.model.padding)

    def _run(self, name: str, count: int) -> str:
        return _letters(name, max(count, 0), self._trial.attempt, self._trial.client.nonce())


@lru_cache
def _letters(name: str, count: int, attempt: int, nonce: int) -> str:
    """None comes twice in a row, so a repeated token shows. The capitals make them new to every cache."""
    places = accumulate(1 + byte % 25 for byte in drawn((name, attempt), count))
    return with_capitals("".join(ascii_lowercase[place % 26] for place in places), (name, nonce))


def _resumes(text: str, other: str) -> bool:
    at = common_start(text, other)
    rest = text[at : at + _LEAST_SHIFTED]
    return len(rest) == _LEAST_SHIFTED and rest in other[at:]
