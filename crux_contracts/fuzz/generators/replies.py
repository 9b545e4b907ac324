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
from crux_contracts.fuzz.generators.calls import Calls, calls
from crux_contracts.fuzz.generators.text import NOT_ASCII, WORDS, delimiters, pieces, sometimes, texts
from crux_contracts.model.echo import ReplyCase, Said

# The echo model has tokens for these, so a stop string can start or end inside one.
_LONG_WORDS = (" two", " three", " four", " there", " then", " fox", "one")
_CODE = (" ", "\n", "{", "}", "[", "]", "<", '"', "\\", "'", '{"a": 1}', "f(x)", "</p>", ",")
_PHRASE = "so go one two three four 7 42 Yes a b "
"""Longer than the run of tokens that a server looks up, to draft what followed it before."""
_LONGEST = 120
_SPARE_TOKENS = 24
"""A server may open the model's turn with more tokens than the template does."""


def cases(model: EchoModel, api: Api) -> st.SearchStrategy[Json]:
    return _cases(model, api) if api.task == "generate" else st.nothing()


@st.composite
def _cases(draw: st.DrawFn, model: EchoModel, api: Api) -> Json:
    """A failing case shrinks best if a choice does not depend on an earlier one. So every case draws a limit
    and a split, and takes what fits it.
    """
    framing = draw(st.booleans())
    unsaid = draw(sometimes(4, st.integers(0, _LONGEST)))
    places = draw(sometimes(3, st.lists(st.integers(0, _LONGEST), min_size=1, max_size=4))) or []
    case = draw(_messages(model, api))
    said = case.says
    assert isinstance(said, Said)
    has_template = "messages" in api.features
    turn = turn_of(model.template, said, offered_tools(case)) if has_template else _bare_turn(model, said)
    if turn is None:
        reject()
    if "stop" in api.features and said.content:
        stopped = draw(sometimes(4 if said.calls else 2, _with_stops(case, said, turn, api))) or case
        case = stopped if stopped.expects is None or _starts_as_text(model, case, said, turn) else case
    size = len(turn.text.replace(ORDINARY, "").encode())
    case = case.but(framing=framing, split=sorted({one % size for one in places} - {0}))
    room = model.delay - model.count(turn.tail) - _SPARE_TOKENS
    lengths = [len(model.script(turn.text, one)) for one in (case.split or "words", "words", "chunks")]
    assume(max(lengths) <= room)
    # Counted from the end, so that the cut stays in the last part while the others shrink away.
    limits = range(lengths[0] - bool(said.calls), api.fewest_tokens - 1, -1)
    if unsaid is not None and limits and case.expects is None:
        case = case.but(limit=limits[unsaid % len(limits)])
    elif len(model.script(turn.text, "bytes")) > room:
        case = case.but(bytewise=False)
    return case.model_dump(mode="json", exclude_defaults=True, exclude={"name"})


def _starts_as_text(model: EchoModel, case: ReplyCase, said: Said, turn: Turn) -> bool:
    """Some formats write the text before a call as they write reasoning."""
    if not said.calls:
        return True
    alone = turn_of(model.template, said.but(calls=[]), offered_tools(case))
    return alone is not None and turn.text.startswith(alone.text.rstrip())


def _bare_turn(model: EchoModel, said: Said) -> Turn:
    return Turn(said, False, "", model.bare_text(said.content))


@st.composite
def _messages(draw: st.DrawFn, model: EchoModel, api: Api) -> ReplyCase:
    def can(feature: str, simplest: str) -> bool:
        return feature in api.features and f"parse/{simplest}" in model.writes

    strings = draw(st.sampled_from(_kinds_of_text(model)))
    prose = strings.map(lambda one: one if one.strip() else f"{WORDS[0]}{one}{WORDS[0]}")
    reasoning = draw(sometimes(3, prose)) or ""
    content = draw(sometimes(6, _repeats(prose))) or draw(prose)
    most = 3 if can("tools", "two-calls") else 1
    has_calls = can("tools", "call") and draw(st.sampled_from([False, True, True]))
    made, has_both = draw(calls(model, strings, most)) if has_calls else Calls([]), draw(st.booleans())
    has_text = not made.calls or (has_both and can("tools", "text-and-call") and _PHRASE not in content)
    has_reasoning = can("reasoning", "reasoning-and-call" if made.calls else "reasoning")
    said = Said(reasoning=reasoning * has_reasoning, content=content * has_text, calls=made.calls)
    tools = made.tools or (has_both and not made.calls and can("tools", "text-beside-tools"))
    sends: Json = {"tools": tools} if tools else {}
    case = ReplyCase(name="generated", says=said, parameters=made.parameters, sends=sends)
    if "tool_choice" in api.features and offered_tools(case):
        choice = draw(sometimes(5, st.sampled_from(_choices_that_allow(said, api))))
        case = case.but(sends=sends | (choice or {}))
    return case


@cache
def _kinds_of_text(model: EchoModel) -> list[st.SearchStrategy[str]]:
    """Few texts quote a delimiter, since a server that fails on those would show no other fault.

    Only a special token can be quoted: nothing tells another tag from the format's own.
    """
    words = st.sampled_from(WORDS) | st.sampled_from(_LONG_WORDS)
    tags = any_of([one for one in delimiters(model) if one not in model.template.special])
    plain, foreign, code, rich, quoting = (
        texts(one).filter(lambda text: not tags.search(text))
        for one in (
            words,
            words | st.sampled_from(NOT_ASCII),
            words | st.sampled_from(_CODE),
            pieces(model),
            pieces(model, with_whole_delimiters=True),
        )
    )
    return [plain, foreign, code, *[rich] * 3, foreign, code, quoting]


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
    drawn = filter(None, [draw(sometimes(2, one)) for one in (misses, parts | misses, parts)])
    for stop in dict.fromkeys([*drawn, draw(sometimes(3, misses)) or draw(parts)]):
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
