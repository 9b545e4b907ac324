"""Cases of `parse`: a message, how it is cut into tokens, and what may end it early."""

from collections.abc import Sequence
from functools import cache

from hypothesis import assume, reject
from hypothesis import strategies as st

from crux_contracts.apis.api import Api
from crux_contracts.apis.content import Json
from crux_contracts.apis.messages import Messages
from crux_contracts.apis.registry import CHAT, api_named
from crux_contracts.echo.cases import offered_tools
from crux_contracts.echo.model import EchoModel
from crux_contracts.echo.template import any_of, strings_in
from crux_contracts.echo.turns import ORDINARY, Turn, turn_of
from crux_contracts.fuzz.generators.calls import calls
from crux_contracts.fuzz.generators.text import NOT_ASCII, WORDS, delimiters, one_in, pieces, texts
from crux_contracts.model.echo import ReplyCase, Said

# The echo model has tokens for these, so a stop string can start or end inside one.
_LONG_WORDS = (" two", " three", " four", " there", " then", " fox", "one")
_PHRASE = "so go one two three four 7 42 Yes a b "
"""Longer than the run of tokens that a server looks up, to draft what followed it before."""
_MOSTLY = st.sampled_from([False, True, True])
_SPARE_TOKENS = 24
"""A server may open the model's turn with more tokens than the template does."""


def cases(model: EchoModel, api: Api) -> st.SearchStrategy[Json]:
    return _cases(model, api) if api.task == "generate" else st.nothing()


@st.composite
def _cases(draw: st.DrawFn, model: EchoModel, api: Api) -> Json:
    has_template = "messages" in api.features
    case = draw(_messages(model, api))
    said = case.says
    assert isinstance(said, Said)
    turn = turn_of(model.template, said, offered_tools(case)) if has_template else _bare_turn(model, said)
    if turn is None:
        reject()
    if "stop" in api.features and said.content and draw(one_in(6) if said.calls else _MOSTLY):
        case = draw(_with_stops(case, said, turn, api))
    size = len(turn.text.replace(ORDINARY, "").encode())
    if size > 1 and draw(one_in(3)):
        case = case.but(split=sorted(draw(st.sets(st.integers(1, size - 1), min_size=1, max_size=4))))
    room = model.delay - model.count(turn.tail) - _SPARE_TOKENS
    lengths = [len(model.script(turn.text, one)) for one in (case.split or "words", "words", "chunks")]
    assume(max(lengths) <= room)
    most = lengths[0] - bool(said.calls)
    if case.expects is None and most >= api.fewest_tokens and draw(one_in(4)):
        # Counted from the end, so that the cut stays in the last part while the others shrink away.
        case = case.but(limit=most - draw(st.integers(0, most - api.fewest_tokens)))
    elif len(model.script(turn.text, "bytes")) > room:
        case = case.but(bytewise=False)
    case = case.but(framing=draw(st.booleans()))
    return case.model_dump(mode="json", exclude_defaults=True, exclude={"name"})


def _bare_turn(model: EchoModel, said: Said) -> Turn:
    return Turn(said, False, "", model.bare_text(said.content))


@st.composite
def _messages(draw: st.DrawFn, model: EchoModel, api: Api) -> ReplyCase:
    def can(feature: str, simplest: str) -> bool:
        return feature in api.features and f"parse/{simplest}" in model.writes

    strings = draw(st.sampled_from(_kinds_of_text(model)))
    prose = strings.map(lambda one: one if one.strip() else f"{WORDS[0]}{one}{WORDS[0]}")
    count = draw(st.sampled_from([0, 1, 0, 1, 2, 0, 1, 2, 3])) if can("tools", "call") else 0
    count = count if can("tools", "two-calls") else min(count, 1)
    said = Said()
    if can("reasoning", "reasoning-and-call" if count else "reasoning") and draw(one_in(3)):
        said = said.but(reasoning=draw(prose))
    if not count or (can("tools", "text-and-call") and draw(st.booleans())):
        said = said.but(content=draw(_repeats(prose) if not count and draw(one_in(5)) else prose))
    case = ReplyCase(name="generated", says=said)
    if count:
        made = draw(calls(model, strings, count))
        said = said.but(calls=made.calls)
        case = case.but(
            says=said, parameters=made.parameters, sends={"tools": made.tools} if made.tools else {}
        )
    elif can("tools", "text-beside-tools") and draw(st.booleans()):
        case = case.but(sends={"tools": True})
    if "tool_choice" in api.features and offered_tools(case) and draw(one_in(5)):
        case = case.but(sends=case.sends | draw(st.sampled_from(_choices_that_allow(said, api))))
    return case


@cache
def _kinds_of_text(model: EchoModel) -> list[st.SearchStrategy[str]]:
    """Few texts quote a delimiter, since a server that fails on those would show no other fault.

    Only a special token can be quoted: nothing tells another tag from the format's own.
    """
    words = st.sampled_from(WORDS) | st.sampled_from(_LONG_WORDS)
    tags = any_of([one for one in delimiters(model) if one not in model.template.special])
    plain, foreign, rich, quoting = (
        texts(one).filter(lambda text: not tags.search(text))
        for one in (
            words,
            words | st.sampled_from(NOT_ASCII),
            pieces(model),
            pieces(model, with_whole_delimiters=True),
        )
    )
    return [plain, foreign, *[rich] * 4, plain, foreign, quoting]


def _repeats(endings: st.SearchStrategy[str]) -> st.SearchStrategy[str]:
    return st.lists(endings, min_size=2, max_size=2).map(lambda two: f"{_PHRASE}{two[0]} {_PHRASE}{two[1]}.")


def _choices_that_allow(said: Said, api: Api) -> list[Json]:
    """A server that demands a call may forbid text before it."""
    choices: list[Json] = [{"tool_choice": "auto"}]
    if not said.calls:
        choices.append({"tool_choice": "none"})
    elif not said.content:
        choices.append({"tool_choice": "required"})
        named = {"type": "function", "function": {"name": said.calls[0].name}}
        choices += [{"tool_choice": named}] * (len(said.calls) == 1)
    if api.path == api_named(CHAT).path:
        choices.append({"parallel_tool_calls": len(said.calls) > 1})
    return choices


@st.composite
def _with_stops(draw: st.DrawFn, case: ReplyCase, said: Said, turn: Turn, api: Api) -> ReplyCase:
    """Servers differ on a stop string in the reasoning or in a call, so none is there."""
    text, written = said.content, turn.text.replace(ORDINARY, "")
    stops: list[str] = []
    parts = _parts_of(text)
    misses = st.one_of(parts.map("{}~".format), parts.map("{}é".format), parts.map(str.swapcase))
    # OpenAI takes four at most.
    drawn = [draw(one) for one in (misses, parts | misses, parts) if draw(st.booleans())]
    for stop in dict.fromkeys([*drawn, draw(parts if draw(_MOSTLY) else misses)]):
        is_legal = stop.strip() or api.path != Messages.path
        # A part of a character is decoded as U+FFFD.
        is_only_in_text = written.count(stop) == text.count(stop) and "\ufffd" not in stop
        is_elsewhere = any(stop in one for one in strings_in(said.but(content="").model_dump()))
        if is_legal and is_only_in_text and not is_elsewhere and _has_one_answer(text, [*stops, stop]):
            stops.append(stop)
    if not stops:
        return case
    case = case.but(sends=case.sends | {"stop": stops})
    starts = [text.index(one) for one in stops if one in text]
    return case.but(expects=Said(content=text[: min(starts)])) if starts else case


@st.composite
def _parts_of(draw: st.DrawFn, text: str) -> str:
    size = min(len(text), draw(st.sampled_from([1, 2, 3, 2, 4, 6, 9])))
    end = len(text) - draw(st.integers(0, len(text) - size))
    return text[end - size : end]


def _has_one_answer(text: str, stops: Sequence[str]) -> bool:
    """Not if one stop string starts first, and another is complete as soon or sooner."""
    spans = sorted((text.index(one), text.index(one) + len(one)) for one in stops if one in text)
    return all(end > spans[0][1] for start, end in spans if start > spans[0][0])
