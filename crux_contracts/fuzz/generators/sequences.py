"""Sequences of requests whose prompts share their parts, with overlaps, cancels and errors between them."""

from collections.abc import Callable, Sequence
from typing import ClassVar

from hypothesis import strategies as st
from hypothesis.stateful import Bundle, RuleBasedStateMachine, initialize, precondition, rule

from crux_contracts.apis.api import FEATURES, Api
from crux_contracts.apis.content import Json
from crux_contracts.echo.model import EchoModel
from crux_contracts.echo.random_model import RandomModel
from crux_contracts.model.steps import turns_of

Words = tuple[str, ...]

_DIGITS = st.sampled_from("1234567890")
_FIRST, _ADDED, _LAST = (st.sampled_from(names) for names in ("ab", "cd", "ef"))
"""Runs for each place, since one that also comes further down lets a server shift its cache."""
_SIZES = (64, 128, 256, 512)
_BATCHES = (1024, 2048)
_BESIDE = (0, -1, 1, -2)
_LONG = 800
"""A prompt of more letters gets no other long part."""
_MOST_AT_ONCE = 3500
"""Slots may share one context of 4,096 tokens, or a larger one if the delay is long."""
_MOST_BEFORE_A_TURN = 3000
_SAID_BEFORE_A_DIGIT = 8
_NO_SCHEMA: Json = {"type": "json_schema", "json_schema": {"name": "a", "schema": {"type": "none such"}}}
_SETTINGS: tuple[Json, ...] = (
    {"temperature": "hot"},
    {"temperature": 2},
    {"stream": True},
    {"stop": ["d", "e", "o", "y"]},
    {"frequency_penalty": 2},
    {"presence_penalty": -2},
    {"top_p": 0.1, "temperature": 1},
    {"seed": 1, "temperature": 1},
    {"n": 2, "temperature": 1},
    {"logit_bias": {"113": 100}},
    {"logprobs": True, "top_logprobs": 1},
    {"response_format": {"type": "json_object"}},
    {"response_format": _NO_SCHEMA},
    {"grammar": 'root ::= "q"+'},
    {"grammar": "root ::= ("},
)


def machine(model: EchoModel, api: Api, attempt: Callable[[Json], None]) -> type[RuleBasedStateMachine]:
    class Sequences(_Sequences):
        prompts, features = _Prompts(model), api.features

        def teardown(self) -> None:
            if self.steps and "messages" in api.features:
                attempt({"steps": self.steps})

    return Sequences


class _Sequences(RuleBasedStateMachine):
    prompts: ClassVar["_Prompts"]
    features: ClassVar[frozenset[str]]
    earlier: Bundle[Words] = Bundle("earlier")

    def __init__(self) -> None:
        super().__init__()
        self.steps: list[Json] = []

    @initialize(target=earlier, data=st.data())
    def start(self, data: st.DataObject) -> Words:
        return self._add("ask", data.draw(self.prompts.new()))

    @rule(target=earlier, old=earlier, data=st.data())
    def ask(self, old: Words, data: st.DataObject) -> Words:
        return self._add("ask", data.draw(self.prompts.like(old)))

    @rule(target=earlier, old=earlier, data=st.data())
    def change_one_token(self, old: Words, data: st.DataObject) -> Words:
        return self._add("ask", data.draw(_with_another_digit(old)))

    @rule(target=earlier, old=earlier, data=st.data())
    def go_on(self, old: Words, data: st.DataObject) -> Words:
        before = old if self.prompts.tokens(old) < _MOST_BEFORE_A_TURN else _first_turn(old)
        return self._add("ask", (*before, "/", *data.draw(self.prompts.short)))

    @rule(target=earlier, data=st.data())
    def cross_a_batch(self, data: st.DataObject) -> Words:
        return self._add("ask", data.draw(self.prompts.across_a_batch))

    @rule(old=earlier, data=st.data())
    def overlap(self, old: Words, data: st.DataObject) -> None:
        self.steps.append({"together": [" ".join(one) for one in data.draw(self.prompts.group(old))]})

    @rule(old=earlier, data=st.data())
    def leave(self, old: Words, data: st.DataObject) -> None:
        self._add("leave", _first_turn(data.draw(self.prompts.like(old))))

    @rule(old=earlier, data=st.data())
    def send(self, old: Words, data: st.DataObject) -> None:
        settings = st.sampled_from([one for one in _SETTINGS if one.keys() & FEATURES <= self.features])
        self._add("send", _first_turn(data.draw(self.prompts.like(old))), **{"with": data.draw(settings)})

    @precondition(lambda self: "n" in self.features)
    @rule(old=earlier, count=st.integers(2, 3), data=st.data())
    def with_choices(self, old: Words, count: int, data: st.DataObject) -> None:
        self._add("ask", data.draw(self.prompts.like(old)), n=count)

    @rule(old=earlier, count=st.sampled_from((1, 4, 6)), data=st.data())
    def push_out(self, old: Words, count: int, data: st.DataObject) -> None:
        prompt = data.draw(self.prompts.like(old))
        self.steps.append({"others": count})
        self._add("ask", prompt)

    def _add(self, kind: str, prompt: Words, **more: object) -> Words:
        self.steps.append({kind: " ".join(prompt), **more})
        return prompt


class _Prompts:
    """Each starts with a run, which alone may have an `@`, and has a digit in each turn."""

    def __init__(self, model: EchoModel) -> None:
        self._delay = model.delay
        is_random = isinstance(model, RandomModel)
        self._batches = _BATCHES[:1] if is_random else _BATCHES  # A long prompt costs it far more.
        rest = 1 + (model.count(model.tail(False)) if is_random else model.delay - _SAID_BEFORE_A_DIGIT)
        self._offsets = (*_BESIDE, -rest, 1 - rest, -1 - rest)  # By the last three, the prompt ends there.
        self._end = st.one_of(st.just(()), st.tuples(_few(_LAST)), st.tuples(_LAST.map("{}200".format)))
        self.short = self._turn(_few(_ADDED))
        self.across_a_batch = self._turn(_near(_FIRST, ("@",), self._batches[-1:], _BESIDE))

    def new(self, *, may_be_long: bool = True) -> st.SearchStrategy[Words]:
        return self._turn(self._run(_FIRST, ("", "@"), may_be_long))

    def like(self, old: Words, *, may_grow: bool = True) -> st.SearchStrategy[Words]:
        """The same prompt, or one that shares its start, its end, its middle or nothing."""
        may_be_long = may_grow and _letters(old) < _LONG
        start, ending = (
            self._run(_FIRST, ("", "@"), may_be_long),
            self._turn(self._run(_ADDED, ("",), may_be_long)),
        )
        kept = st.integers(1, len(old)).map(lambda count: old[:count])
        return st.one_of(
            st.just(old),
            _with_another_digit(old),
            st.builds(lambda first, more: first + more, kept, ending if may_be_long else self.short),
            st.builds(lambda run, digit: (run, digit), _shorter(old[0]), _DIGITS),
            st.builds(lambda run: (run + old[0][1:], *old[1:]), _FIRST),
            st.builds(lambda run, end: (run, *old[1:], *end), start, self._end),
            st.builds(lambda more: (old[0], *more, *old[1:]), self.short),
            st.just((*old[:1], *old[3:]) if old[3:] and old[3].isdigit() else old),
            self.new(may_be_long=may_grow),
        )

    def group(self, old: Words) -> st.SearchStrategy[list[Words]]:
        """They may be more than a server has slots."""
        rest = st.one_of(self.like(old, may_grow=False), self.short)

        def fitting(first: Words, others: list[Words]) -> list[Words]:
            group, most = [first, *others], max(_MOST_AT_ONCE, 4 * self._delay)
            while group[2:] and sum(map(self.tokens, group)) > most:
                group.pop()
            return group if sum(map(self.tokens, group)) <= most else [first, ("a1", "1")]

        return st.builds(fitting, self.like(old), st.lists(rest, min_size=1, max_size=5))

    def tokens(self, prompt: Words) -> int:
        return _letters(prompt) + self._delay * (1 + prompt.count("/"))

    def _turn(self, run: st.SearchStrategy[str]) -> st.SearchStrategy[Words]:
        return st.builds(lambda first, digit, end: (first, digit, *end), run, _DIGITS, self._end)

    def _run(self, names: st.SearchStrategy[str], marks: Words, may_be_long: bool) -> st.SearchStrategy[str]:
        sizes = (*_SIZES, *self._batches * may_be_long)
        return st.one_of(_few(names), _near(names, marks, sizes, self._offsets))


def _near(
    names: st.SearchStrategy[str], marks: Words, sizes: Sequence[int], offsets: Sequence[int]
) -> st.SearchStrategy[str]:
    """A batch is counted from the first token, as with `@`, or from the end of what was cached."""
    lengths = [size + offset for size in sizes for offset in offsets if size + offset > 0]
    return st.builds("{}{}{}".format, names, st.sampled_from(marks), st.sampled_from(lengths))


def _few(names: st.SearchStrategy[str]) -> st.SearchStrategy[str]:
    return st.builds("{}{}".format, names, st.integers(1, 40))


def _with_another_digit(old: Words) -> st.SearchStrategy[Words]:
    def changed(at: int, step: int) -> Words:
        return (*old[:at], str((int(old[at]) + step) % 10), *old[at + 1 :])

    places = [at for at, word in enumerate(old) if word.isdigit()]
    return st.builds(changed, st.sampled_from(places), st.integers(1, 9))


def _shorter(run: str) -> st.SearchStrategy[str]:
    [[word]] = turns_of(run)
    return st.integers(1, word.size).map(lambda size: f"{word.name}{size}")


def _first_turn(prompt: Words) -> Words:
    return prompt[: prompt.index("/")] if "/" in prompt else prompt


def _letters(prompt: Words) -> int:
    return sum(word.size for turn in turns_of(" ".join(prompt)) for word in turn)
