"""The model writes a message, and the reply must be that message. If it is not, this finds out why."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from crux_contracts.checks.echo_cases import is_for
from crux_contracts.checks.message_difference import as_said, contrast, difference_from, failure_of, types_of
from crux_contracts.checks.shared import faults
from crux_contracts.plugin import (
    CALL,
    CHAT,
    FEATURES,
    PLACEHOLDER,
    PLAIN,
    RIGHT,
    THOUGHT,
    Api,
    ApiCase,
    EchoClient,
    Line,
    Outcome,
    Reply,
    ReplyCase,
    Said,
    Settled,
    Split,
    built_in_cases,
    offered_tools,
    quoted,
    spellings,
    strings_in,
    tools_for,
    unmeasured,
)

CHANGED = faults(reply_changed={"text": lambda reply: f"{reply.first.text} and more"})

SLOTS = 4
"""How many requests llama-server takes at once by default, and our adapters ask for."""

_FORBIDDEN = -20.0
"""The model gives its own token the logprob 0, and any other -64 or less."""
_MOST_FORBIDDEN = 16
_SIMPLEST = {"reasoning": "parse/reasoning", "calls": "parse/call", "content": "parse/text"}


class Way(NamedTuple):
    split: Split
    stream: bool | None


WAYS = (Way("words", None), Way("chunks", True), Way("bytes", True))


class Trip(NamedTuple):
    """The model writes `line`, the request `sends` more, and the reply must hold `expects`.

    With `framing`, it must be framed as its API says too. A text that holds one of `stops` is reported
    as that, whatever else differs.
    """

    line: Line
    expects: Said
    sends: Mapping[str, Any] = {}
    finishes: Sequence[str] = ()
    framing: bool = False
    stops: Sequence[str] = ()


def built_in_replies(check: str, api: Api) -> Iterator[ApiCase]:
    """The echo cases of a check that has a file of them."""
    for case in built_in_cases(check).replies:
        if is_for(case, api):
            yield reply_case(case, [f"{check}/{case.name}"])._replace(every_api=case.every_api)


def reply_case(case: ReplyCase, builds_on: Iterable[str] | None = None) -> ApiCase:
    """By default it is owed where the template can write the simplest message with the same parts."""
    said = case.says if isinstance(case.says, Said) else case.expects or Said()
    needs = {
        *(case.sends.keys() & FEATURES),
        *["tools"] * bool(said.calls),
        *["reasoning"] * bool(said.reasoning),
    }
    is_own = builds_on is None
    if builds_on is None:
        needs |= set() if case.is_bare and case.sends.keys() <= FEATURES else {"messages"}
        builds_on = [name for part, name in _SIMPLEST.items() if getattr(said, part)]
        builds_on += ["parse/two-calls"] * (len(said.calls) > 1)
    run = partial(_acted_out, case, is_own)
    return ApiCase(case.name, run, CHANGED, needs, "convention", builds_on=list(builds_on))


def _acted_out(case: ReplyCase, is_own: bool, echo: EchoClient) -> Outcome:
    return round_trip(echo, trip_of(case, echo, is_own=is_own), ways_of(case))


def ways_of(case: ReplyCase) -> list[Way]:
    whole, in_pieces, bytewise = WAYS
    return [whole, in_pieces._replace(split=case.split or in_pieces.split), *[bytewise] * case.bytewise]


def trip_of(case: ReplyCase, echo: EchoClient, *, is_own: bool = True) -> Trip:
    """A project's own case may quote a special token, or have a stop string that the format writes too."""
    tools, sends = offered_tools(case), {name: one for name, one in case.sends.items() if name != "tools"}
    if isinstance(case.says, Said):
        line = echo.line(case.says, tools)
    else:
        line = echo.line(THOUGHT if case.expects and case.expects.reasoning else PLAIN, tools)
        line = line._replace(said=Said(), text=case.says, in_json=None)
    if is_own and "messages" not in echo.api.features:
        line = line._replace(text=echo.template("bare_text", line.text))
    stops = strings_in(sends.get("stop")) if is_own else []
    if isinstance(case.says, Said) and _stops_in_the_format(line, case.says, stops):
        why = "does not apply: the chat format itself writes or changes a stop string"
        raise Settled(unmeasured(why, "not-applicable"))
    expects = line.said if case.expects is None else case.expects
    expects = expects.but(reasoning=expects.reasoning or line.said.reasoning)
    # OpenAI ends a call that was demanded by name with `stop`.
    finishes = ("tool_calls", "stop") if isinstance(sends.get("tool_choice"), dict) else ()
    return Trip(line, expects, sends, finishes, case.framing, stops)


def _stops_in_the_format(line: Line, says: Said, stops: Sequence[str]) -> bool:
    if any(PLACEHOLDER.search(one) for one in (says.reasoning, says.content)):
        says = line.said
    own = [says.reasoning, says.content, *strings_in([call.arguments for call in says.calls])]
    # A format that trims one away may write another elsewhere.
    is_changed = any(one in text and text not in line.shown for one in stops for text in own[:2])
    return is_changed or any(line.shown.count(one) != sum(text.count(one) for text in own) for one in stops)


def round_trip(echo: EchoClient, trip: Trip, ways: Sequence[Way] = WAYS) -> Outcome:
    """A real model adapts to a grammar: it writes JSON's words for Python's, or the same text in other
    tokens. So a later way is excused if a grammar forbids its tokens, but some stream must still pass.
    """
    excused = 0
    for at, way in enumerate(ways):
        reply, difference = tried(echo, trip, way)
        if not difference or _is_ambiguous(echo, trip, reply):
            if flawed := misframed(echo, trip, reply):
                return flawed
            continue
        if in_json := trip.line.in_json:
            return round_trip(echo, trip._replace(line=trip.line._replace(text=in_json, in_json=None)), ways)
        if failure_of(reply) and (reply.status or 0) // 100 != 4 and _has_hung(echo, reply):
            return wrong_after(trip.line, reply, difference, "after that, the server hangs")
        if not (at and _is_excused(echo, trip, way, ways[0])):
            return _explained(echo, trip, way, reply, difference, may_be_steered=not at)
        excused += 1
    if excused and excused == len(ways) - 1:
        return round_trip(echo, trip, [ways[0]._replace(stream=True)])
    return RIGHT


def _is_excused(echo: EchoClient, trip: Trip, way: Way, passed: Way) -> bool:
    """With some formats a grammar always forbids a token, which does no harm and explains nothing."""
    forbidden = []
    with suppress(Settled):
        forbidden = _forbidden(echo, trip, way) if _may_have_a_grammar(trip) else []
    if not (forbidden and _fails_whole(echo, trip, way)):
        return False
    return bool(set(forbidden).difference(_forbidden(echo, trip, passed)))


def _may_have_a_grammar(trip: Trip) -> bool:
    line = trip.line
    return bool(line.parameters.get("tools") or "response_format" in trip.sends) and line.said == trip.expects


def _fails_whole(echo: EchoClient, trip: Trip, way: Way) -> bool:
    """Of a way that has failed. A grammar does the same to a reply whether it is streamed or not."""
    if not way.stream:
        return True
    reply, difference = tried(echo, trip, way._replace(stream=None))
    return bool(difference) and not _is_ambiguous(echo, trip, reply)


def wrong_after(line: Line, reply: Reply, *faults: str, expects: Said | None = None) -> Outcome:
    """`expects` is the message that should have come, if the fault is that another did."""
    both = contrast(expects, reply) if expects else None
    return reply.wrong(*faults)._replace(dictated=line.shown, contrast=both)


def malformed(echo: EchoClient, line: Line, reply: Reply, *, is_plain: bool) -> Outcome | None:
    """A flaw that plain text has too is reported for that alone."""
    stream = reply.asked.get("stream")
    usual = () if is_plain else echo.learnt(f"flaws-{stream}", partial(_usual_flaws, echo, stream))
    what = "stream" if stream else "response"
    own = [f"the {what} is malformed: {flaw}" for flaw in reply.flaws if flaw not in usual]
    return wrong_after(line, reply, *own) if own else None


def _usual_flaws(echo: EchoClient, stream: bool | None) -> list[str]:
    return echo.say(echo.line(PLAIN), stream=stream).flaws


def misframed(echo: EchoClient, trip: Trip, reply: Reply) -> Outcome | None:
    if not (trip.framing and reply.flaws):
        return None
    line = trip.line
    is_plain = not (trip.sends or trip.expects.reasoning or line.parameters.get("tools"))
    return malformed(echo, line, reply, is_plain=is_plain and reply.finish == "stop")


def tried(echo: EchoClient, trip: Trip, way: Way) -> tuple[Reply, str | None]:
    reply = echo.say(trip.line, echo.script(trip.line.text, way.split), stream=way.stream, **trip.sends)
    difference, said = difference_from(trip.expects, reply, trip.finishes), trip.line.said
    if difference and (stop := _kept_stop(trip, reply)):
        return reply, f"the reply holds the stop string {quoted(stop)}: {quoted(reply.first.text, 90)}"
    if difference and trip.line.quotes_a_tag:
        marked, shown = trip.line.text, trip.line.shown
        parts = filter(None, (said.content.strip(), said.reasoning.strip()))
        is_in_prose = not said.calls or any(marked.count(one) < shown.count(one) for one in parts)
        where = "the text or the reasoning" if is_in_prose else "an argument"
        return reply, f"where ordinary tokens spell a delimiter in {where}, {difference}"
    what = ["text", "a call", "several calls"][min(len(said.calls), 2)]
    return reply, f"when the model writes {what}, {difference}" if failure_of(reply) else difference


def _kept_stop(trip: Trip, reply: Reply) -> str | None:
    """One at which the text should have ended. A server may trim the white space in it."""
    before, got = trip.expects.content, reply.first.text.strip()
    stops = (one for one in trip.stops if (before + one).strip())
    reached = [one for one in stops if trip.line.said.content.startswith(before + one)]
    kept = (one for one in reached if got != before.strip() and got.startswith((before + one).strip()))
    return next(kept, None)


def _is_ambiguous(echo: EchoClient, trip: Trip, reply: Reply) -> bool:
    """Another message of the same types, which the template writes in the same way, is as right as ours."""
    ours, theirs = trip.expects, as_said(reply)
    if theirs and not ours.calls and not theirs.calls and theirs != ours and reply.finish == "stop":
        return _differs_in_guessed_tags(echo, ours, theirs)
    if theirs is None or ours != trip.line.said or not ours.calls or reply.finish != "tool_calls":
        return False
    ours = ours.but(reasoning=ours.reasoning.strip(), content=ours.content.strip())
    kinds = [[types_of(call.arguments) for call in one.calls] for one in (ours, theirs)]
    if kinds[0] != kinds[1] or ours == theirs:
        return False
    tools = trip.line.parameters.get("tools")
    with suppress(Settled):
        return bool(
            echo.template("writes_alike", ours.model_dump(), theirs.model_dump(), tools, trip.line.thinks)
        )
    return False


def _differs_in_guessed_tags(echo: EchoClient, ours: Said, theirs: Said) -> bool:
    content = theirs.content
    with suppress(Settled):
        for tag in (one for one in echo.template("doubtful_tags") if one not in ours.content):
            content = content.replace(tag, "")
    return (content.strip(), theirs.reasoning) == (ours.content.strip(), ours.reasoning.strip())


def _explained(
    echo: EchoClient, trip: Trip, way: Way, reply: Reply, difference: str, *, may_be_steered: bool
) -> Outcome:
    """What more requests show only changes the message, unless it is that the server lacks a feature."""
    outcome = wrong_after(trip.line, reply, difference, expects=trip.expects)
    is_refused = 400 <= (reply.status or 0) < 500
    simpler = attempted(lambda: _simpler_failure(echo, trip, way, may_be_steered=may_be_steered))
    if is_refused and (simpler or trip.sends or trip.line.said in (PLAIN, CALL)):
        echo.accepted(echo.replies[simpler.exchange or 0] if simpler else reply)
    call_passes = bool(trip.line.said.calls) and trip.line.said != CALL
    steering = partial(_steering, echo, trip, way, reply, call_passes=call_passes)
    steered = attempted(steering) if may_be_steered and not (simpler or is_refused) else None
    return simpler or steered or outcome


def attempted(step: Callable[[], Outcome | None]) -> Outcome | None:
    """For a request that only explains a failure, which stands whatever becomes of it."""
    with suppress(Settled):
        return step()
    return None


def _has_hung(echo: EchoClient, failed: Reply) -> bool:
    """An error may keep its slot for good, so it is repeated until each slot has had it.

    Asked here, so that the next case is not blamed, and the server is started again before it.
    """
    with suppress(Settled):
        # The last request cannot fail, so a hang that the last error causes shows here too.
        requests = [*[failed.asked] * 3 * SLOTS, echo.request(PLAIN.content, max_tokens=1)]
        return any(echo.ask(one, may_be_slow=True).exchange.broke == "hung" for one in requests)
    return False


def _simpler_failure(echo: EchoClient, trip: Trip, way: Way, *, may_be_steered: bool) -> Outcome | None:
    """If the simplest message of its kind fails too, that is the cause."""
    said = trip.line.said
    for simple in (PLAIN, *[THOUGHT] * bool(said.reasoning), *[CALL] * bool(said.calls)):
        line = echo.line(simple, tools_for(simple) if simple.calls else None)
        if (line, {}) != (trip.line, trip.sends):
            simplest = Trip(line, line.said)
            reply, difference = tried(echo, simplest, way)
            if difference:
                failure = wrong_after(line, reply, difference, expects=line.said)
                steering = partial(_steering, echo, simplest, way, reply)
                return (attempted(steering) if may_be_steered else None) or failure
    return None


def _steering(
    echo: EchoClient, trip: Trip, way: Way, failed: Reply, *, call_passes: bool = False
) -> Outcome | None:
    """Whether a grammar forbade a token. The echo derails after that.

    A token that it also forbids in the simplest call, which passes, is not the cause.
    """
    line = trip.line
    if not _may_have_a_grammar(trip):
        return None
    forbidden = _forbidden(echo, trip, way)
    if forbidden and call_passes:
        simplest = echo.line(CALL, tools_for(CALL))
        harmless = {token for _, token in _forbidden(echo, Trip(simplest, simplest.said), way)}
        forbidden = [(before, token) for before, token in forbidden if token not in harmless]
    if not (forbidden and _fails_whole(echo, trip, way)):
        return None
    before, token = forbidden[0]
    # A token of the format's own syntax tells one bug from another, so it is not in quotes.
    place, spelt = _place(line, before), json.dumps(token, ensure_ascii=False)[1:-1]
    what = f"{quoted(token)} {place}" if place else f"`{spelt}`" if token else "the end token"
    why = f"the server's grammar forbids {what}, after {quoted(before[-24:])}"
    return wrong_after(line, failed, why, expects=trip.expects)


def _forbidden(echo: EchoClient, trip: Trip, way: Way) -> list[tuple[str, str]]:
    """The first few such tokens by the chat API's logprobs, each after the text before it."""
    line = trip.line
    if (chat := echo.through(CHAT)).api.path != echo.api.path:
        line = chat.line(line.said, line.parameters.get("tools"))
    script = chat.script(line.text, way.split)
    reply = chat.say(line, script, logprobs=True, top_logprobs=1, **trip.sends)
    entries = reply.first.logprobs or ()
    places = [at for at, entry in enumerate(entries) if entry.logprob < _FORBIDDEN]
    is_whole = all(one.utf8.decode(errors="ignore").encode() == one.utf8 for one in entries)
    if places and is_whole and not line.text.isascii():
        # llama.cpp has no entry for a token that ends inside a character.
        whole = [*chat.template("whole_tokens", script), len(script)]
        places = [whole[at] for at in places if at < len(whole)]
    return [
        (chat.template("text_of", script[:at]), chat.template("text_of", script[at : at + 1]))
        for at in places[:_MOST_FORBIDDEN]
    ]


def _place(line: Line, before: str) -> str | None:
    said, rest = line.said, line.shown[len(before) :]
    if re.search(r"\d[eE.][-+]?\d*$", before) and rest[:1].isdigit():
        return "inside a number"
    values = [said.content, said.reasoning, *strings_in([call.arguments for call in said.calls])]
    for text in (one for value in values if len(value) > 1 for one in spellings(value)):
        if text in line.shown[max(0, len(before) - len(text) + 1) : len(before) + len(text) - 1]:
            return "inside a text"
    return None


def each_exact(echo: EchoClient, count: int, stream: bool | None, when: str) -> Outcome:
    """That many requests at once, which end at different times. `when` opens the message of a failure."""
    lines = [
        echo.line(Said(content=f"Reply {number}:" + f" {number}é" * (2 + number))) for number in range(count)
    ]
    scripts = [echo.script(line.text) for line in lines]
    messages = [echo.dictation(*pair) for pair in zip(lines, scripts, strict=True)]
    replies = echo.together(
        messages, max_tokens=max(map(len, scripts)) + 4, stream=stream, **lines[0].parameters
    )
    for line, reply in zip(lines, replies, strict=True):
        if difference := difference_from(line.said, reply):
            return wrong_after(line, reply, f"{when}, {difference}", expects=line.said)
    return RIGHT
