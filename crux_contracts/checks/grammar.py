import json
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from itertools import islice, product
from typing import Any

from crux_contracts.checks.echo_cases import CasesCheck
from crux_contracts.checks.grammar_keywords import broken_keywords, relaxed, validator_of
from crux_contracts.checks.message_difference import changed_value, difference_from, failure_of
from crux_contracts.checks.round_trip import CHANGED, Trip, Way, attempted, round_trip, wrong_after
from crux_contracts.checks.shared import faults
from crux_contracts.plugin import (
    PLAIN,
    RIGHT,
    THOUGHT,
    Api,
    ApiCase,
    EchoClient,
    Json,
    Outcome,
    Reply,
    Said,
    SchemaCase,
    Settled,
    built_in_cases,
    call_with,
    loaded,
    quoted,
)

_WHOLE = Way("words", None)
_MOST_RELAXED = 16
_SPACED, _COMPACT = (", ", ": "), (",", ":")
_SIMPLEST = SchemaCase.model_validate(
    {"name": "simplest", "schema": {"type": "string", "enum": ["a"]}, "valid": ["a"], "invalid": ["b"]}
)


class Grammar(CasesCheck[SchemaCase]):
    """For each keyword of JSON Schema, a valid value gets through, and one that only just breaks it does not.

    The [echo model](echo.md) tries to write each, under `response_format` and in a call of a strict tool. A
    server may refuse a schema that it cannot enforce, and may demand JSON with no spaces. `files` add
    [cases of your own](echo.md#add-cases).
    """

    revision = 2
    cost = 13
    built_in, section = "grammar", "schemas"

    def cases_of(self, case: SchemaCase, *, is_built_in: bool) -> Iterable[ApiCase]:
        in_format, in_a_tool = (partial(_is_enforced, case, is_tool) for is_tool in (False, True))
        yield ApiCase(
            f"format/{case.name}", in_format, CHANGED, ["response_format"], builds_on=["parse/text"]
        )
        yield ApiCase(
            f"tool/{case.name}", in_a_tool, CHANGED, ["tools", "tool_choice"], builds_on=["parse/call"]
        )

    def echo_cases_on(self, api: Api) -> Iterable[ApiCase]:
        yield from super().echo_cases_on(api)
        prose = faults(prose_let_through={"text": PLAIN.content, "finish": "stop"})
        yield ApiCase(
            "format/json_object",
            _refuses_prose,
            prose,
            ["response_format"],
            every_api=False,
            builds_on=["parse/text"],
        )
        needs = ["response_format", "reasoning"]
        yield ApiCase(
            "format/after-reasoning",
            _follows_reasoning,
            CHANGED,
            needs,
            every_api=False,
            builds_on=["parse/reasoning"],
        )

    def mistake_in(self, case: SchemaCase) -> str | None:
        from jsonschema import SchemaError
        from referencing.exceptions import Unresolvable

        try:
            validator = validator_of(case)
            validator.check_schema(case.whole_schema)
            for word, values in (("valid", case.valid), ("invalid", case.invalid)):
                for value in values:
                    if validator.is_valid({"v": value}) != (word == "valid"):
                        return f"by the schema of `{case.name}`, {json.dumps(value)} is not {word}"
        except (SchemaError, Unresolvable) as error:
            return f"the schema of `{case.name}` cannot be used: {getattr(error, 'message', error)}"
        return super().mistake_in(case)


def _is_enforced(case: SchemaCase, is_tool: bool, echo: EchoClient) -> Outcome:
    """A call costs a server more, so a tool is given only the first value of each kind."""
    is_built_in = case in built_in_cases("grammar").schemas
    most = 1 if is_tool and is_built_in else None
    for value in case.valid[:most]:
        trip = _trip(case, value, is_tool, echo)
        reply = echo.say(trip.line, **trip.sends)
        if 400 <= (reply.status or 0) < 500 and case is not _SIMPLEST:
            if (simplest := _is_enforced(_SIMPLEST, is_tool, echo)).correct:
                why = f"the server refuses the schema with status {reply.status}: {quoted(reply.error, 160)}"
                return reply.unsupported(why)
            return simplest
        difference = difference_from(trip.expects, reply)
        if difference and (is_tool or not _holds(reply, value, is_tool)):
            if 400 <= (reply.status or 0) < 500:
                echo.accepted(reply)
            explained = attempted(partial(round_trip, echo, trip, [_WHOLE]))
            # A second try counts only if it spelt the value otherwise. Else the server is unsteady.
            if not (explained and explained.correct and trip.line.in_json):
                is_named = is_built_in or case is _SIMPLEST  # Its name says which keyword it is about.
                blame = partial(_blamed, case, value, is_tool, echo, reply)
                blamed = None if is_named or (reply.status or 0) // 100 == 4 else attempted(blame)
                return blamed or (
                    explained
                    if explained and not explained.correct
                    else wrong_after(trip.line, reply, difference, expects=trip.expects)
                )
    for value, stream in product(case.invalid[:most], (None, True) if case.every_api else (None,)):
        trip = _trip(case, value, is_tool, echo)
        if _holds(reply := echo.say(trip.line, stream=stream, **trip.sends), value, is_tool):
            where = _where(is_tool)
            is_ignored = case is _SIMPLEST or not _enforces_any(is_tool, echo)
            what = (
                f"the schema of {where} is ignored" if is_ignored else f"a keyword is not enforced in {where}"
            )
            broken = f"{quoted(json.dumps(value))} gets through {quoted(json.dumps(case.value_schema), 120)}"
            which = "" if is_ignored else _which_keyword(case, value, is_tool, echo)
            return wrong_after(trip.line, reply, f"{what}: {broken}{which}")
    return RIGHT


def _where(is_tool: bool) -> str:
    return "a strict tool" if is_tool else "`response_format`"


def _blamed(case: SchemaCase, value: Any, is_tool: bool, echo: EchoClient, failed: Reply) -> Outcome | None:
    """Finds the keyword that stops a valid value. The token at which it does so differs from case to case."""
    for less in islice(relaxed(case), _MOST_RELAXED):
        line = (trip := _trip(less.case, value, is_tool, echo)).line
        if _holds(echo.say(line, echo.script(line.in_json or line.text), **trip.sends), value, is_tool):
            if failed.status == 200 and less.spells_a_part_of(value):
                return failed.not_applicable("a grammar may space a constant list or object in its own way")
            both = f"{quoted(json.dumps(value))} fits {quoted(json.dumps(case.value_schema), 120)}"
            why = f"a valid value gets through {_where(is_tool)} only without `{less.keyword}`: {both}"
            return wrong_after(line, failed, why)
    return None


def _which_keyword(case: SchemaCase, value: Any, is_tool: bool, echo: EchoClient) -> str:
    """In fixed words, so that a known failure of one keyword does not cover another."""
    candidates = broken_keywords(case, value)
    for broken in candidates:
        if not (broken.alone and _stops_its_value(broken.alone, is_tool, echo)):
            return f", against {broken.words}"
    return f", against {candidates[0].words}, which holds only where it stands alone"


def _stops_its_value(case: SchemaCase, is_tool: bool, echo: EchoClient) -> bool:
    with suppress(Settled):
        trip = _trip(case, case.invalid[0], is_tool, echo)
        reply = echo.say(trip.line, **trip.sends)
        return not (failure_of(reply) or _holds(reply, case.invalid[0], is_tool))
    return False


def _refuses_prose(echo: EchoClient) -> Outcome:
    sends: Json = {"response_format": {"type": "json_object"}}
    reply = echo.say(line := echo.line(PLAIN), **sends)
    if reply.text.strip() == PLAIN.content:
        return wrong_after(line, reply, f"`json_object` is ignored: {quoted(reply.text)} gets through")
    line = echo.line(Said(content=json.dumps({"a": [1, None]}, separators=_separators(echo))))
    return round_trip(echo, Trip(line, line.said, sends), [_WHOLE])


def _follows_reasoning(echo: EchoClient) -> Outcome:
    """The schema binds the answer, and leaves the thought before it free."""
    valid, invalid = (
        _trip(_SIMPLEST, one[0], False, echo, THOUGHT.reasoning)
        for one in (_SIMPLEST.valid, _SIMPLEST.invalid)
    )
    if _holds(reply := echo.say(invalid.line, **invalid.sends), _SIMPLEST.invalid[0], False):
        return wrong_after(
            invalid.line, reply, f"after reasoning, the schema is ignored: {quoted(reply.text)} gets through"
        )
    return round_trip(echo, valid)


def _enforces_any(is_tool: bool, echo: EchoClient) -> bool:
    """It only chooses the words of a failure."""
    with suppress(Settled):
        return bool(
            echo.learnt(f"enforces-{is_tool}", lambda: _is_enforced(_SIMPLEST, is_tool, echo).correct)
        )
    return True


def _trip(case: SchemaCase, value: Any, is_tool: bool, echo: EchoClient, reasoning: str = "") -> Trip:
    if is_tool:
        said = call_with(value)
        function = {"name": said.calls[0].name, "description": "Finds out.", "strict": True}
        line = echo.line(
            said, [{"type": "function", "function": function | {"parameters": case.whole_schema}}]
        )
        return Trip(line, line.said, {"tool_choice": "required"})
    return _in_format(case, value, echo, _separators(echo), reasoning)


def _in_format(
    case: SchemaCase, value: Any, echo: EchoClient, separators: tuple[str, str], reasoning: str = ""
) -> Trip:
    text = json.dumps({"v": value}, ensure_ascii=False, separators=separators)
    line = echo.line(Said(reasoning=reasoning, content=text))
    wanted = {"name": "value", "strict": True, "schema": case.whole_schema}
    return Trip(line, line.said, {"response_format": {"type": "json_schema", "json_schema": wanted}})


def _separators(echo: EchoClient) -> tuple[str, str]:
    """A real model adapts to a grammar that forbids spaces. The echo would derail, whatever the value."""

    def gets_through(separators: tuple[str, str]) -> bool:
        trip = _in_format(_SIMPLEST, _SIMPLEST.valid[0], echo, separators)
        return echo.say(trip.line, **trip.sends).text.strip() == trip.expects.content

    is_compact = echo.learnt("compact", lambda: not gets_through(_SPACED) and gets_through(_COMPACT))
    return _COMPACT if is_compact else _SPACED


def _holds(reply: Reply, value: Any, is_tool: bool) -> bool:
    """In any spelling."""
    texts = [call.arguments for call in reply.first.tool_calls] if is_tool else [reply.text]
    return not failure_of(reply) and any(not changed_value({"v": value}, loaded(one)) for one in texts)
