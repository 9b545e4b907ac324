from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from crux_contracts.checks.shared import TOKENIZE, count_tokens, faults, token_ids, tokenize_body
from crux_contracts.plugin import (
    RIGHT,
    Api,
    ApiCase,
    ApiCheck,
    EchoClient,
    Observation,
    Outcome,
    Reply,
    Settled,
    alias_numbers,
    edited,
    in_bytes,
    loaded,
    quoted,
    tokenizer_corpus,
)

_CODES, _MARK, _WINDOW = tokenizer_corpus.CODES, tokenizer_corpus.MARK, tokenizer_corpus.DELAY + 1
_SPARE_TOKENS = 12
_MOST_TRIES = 48
_BAR = "\N{BOX DRAWINGS LIGHT VERTICAL}"
_SHOWN = 160
_ONE_MORE = faults(start_token_twice={"usage": lambda reply: {"prompt_tokens": reply.prompt_tokens + 1}})


class Tokenizer(ApiCheck):
    """The server's token ids are those of the `tokenizers` library, on a hard corpus.

    It runs on a [small model that carries the tokenizer](tokenizers.md), and needs no weights and no other
    engine. The ids come from `/tokenize`. Where a server lacks that route, the model reads its prompt back. A
    failure shows the smallest text that still differs, and both splits.
    """

    needs = "tokenizer, which a `template` with `tokenizer: true` among the `models` of crux.yaml gives,"
    cost = 12
    tests_the_tokenizer = True

    def cases_on(self, api: Api) -> Iterable[ApiCase]:
        return ()

    def echo_cases_on(self, api: Api) -> Iterable[ApiCase]:
        def case(name: str, run: Callable[[EchoClient], Outcome], on: str) -> ApiCase:
            return ApiCase(name, run, _other_ids, (), "convention", False, [f"tokenizer/{on}"])

        for name in tokenizer_corpus.CASES:
            yield case(name, partial(_agrees, name, None), name)
        # A server's prompts may take another way than its `/tokenize`.
        yield case("in-a-prompt", partial(_agrees, "digits", _read_back), "digits")
        if "messages" not in api.features:
            yield case("start-token", _starts_alike, "start-token")._replace(counterexamples=_ONE_MORE)


class _Reading(NamedTuple):
    """Those that were `seen` may be only the codes of the ids."""

    text: str
    reply: Reply
    expected: list[int]
    seen: list[int]
    are_codes: bool = False

    @property
    def differs(self) -> bool:
        return self.seen != [one % _CODES if self.are_codes else one for one in self.expected]


_Read = Callable[[EchoClient, str], _Reading]


def _agrees(case: str, read: _Read | None, echo: EchoClient) -> Outcome:
    if read is None:
        has_route = echo.learnt("has-tokenize", lambda: bool(count_tokens(echo, "Hello.")))
        read = _from_the_route if has_route else _read_back
    given = echo.template("texts", case)
    readings = [read(echo, text) for text in given["texts"]]
    found = [_smallest(partial(read, echo), one) for one in readings if one.differs]
    if not found:
        left_out = "some texts were left out, since a GGUF cannot state what the tokenizer does to them"
        return RIGHT._replace(notes=(left_out,) * bool(given["left_out"]))
    told = dict(_told(echo, case, one) for one in found)
    return found[0].reply.wrong(*told)._replace(notes=tuple(told.values()))


def _from_the_route(echo: EchoClient, text: str) -> _Reading:
    reply = echo.send(TOKENIZE, tokenize_body(text))
    if reply.status != 200:
        why = f"{TOKENIZE} answers {quoted(text, _SHOWN)} with status {reply.status}: {reply.error}"
        raise Settled(reply.wrong(why))
    return _Reading(text, reply, echo.template("ids", text), token_ids(loaded(reply.exchange.body)) or [])


def _read_back(echo: EchoClient, text: str) -> _Reading:
    """The model starts a fixed way before the prompt's end, so we fill that way up with marks."""
    tail = echo.learnt("tokens-after-a-message", partial(_tail, echo))
    expected = echo.template("marked_ids", text)
    room = len(expected) + _SPARE_TOKENS
    reply, codes = _said(echo, _MARK * room + text + _MARK * max(1, _WINDOW - room - tail), room + 1)
    if len(codes) <= room or room + tail >= _WINDOW:
        raise Settled(reply.cannot_tell("the model did not read the whole text back"))
    return _Reading(text, reply, expected, [one for one in codes if one != _CODES], are_codes=True)


def _tail(echo: EchoClient) -> int:
    """Other aliases part the marks, since ollama ends a reply that repeats one token thirty times."""
    reply, codes = _said(echo, _MARK + (in_bytes("a") + _MARK) * (_WINDOW // 2), _WINDOW)
    if len(codes) < _WINDOW or codes.count(_CODES) < _WINDOW // 4:
        raise Settled(reply.cannot_tell("the model does not read its prompt back"))
    return codes[::-1].index(_CODES)


def _said(echo: EchoClient, message: str, count: int) -> tuple[Reply, list[int]]:
    reply = echo.chat(message, max_tokens=count)
    return reply, alias_numbers(reply.generated)[:count]


def _smallest(read: Callable[[str], _Reading], found: _Reading) -> _Reading:
    """Takes out ever shorter parts, for as long as the rest still differs."""
    size, tried = len(found.text) // 2, {"", found.text}
    with suppress(Settled):  # What was found stands, whatever becomes of the server.
        while size and len(tried) < _MOST_TRIES:
            text = found.text
            rests = (text[:at] + text[at + size :] for at in range(0, len(text), size))
            for rest in (one for one in rests if one not in tried):
                tried.add(rest)
                if (reading := read(rest)).differs:
                    found = reading
                    break
            else:
                size //= 2
    return found


def _told(echo: EchoClient, case: str, found: _Reading) -> tuple[str, str]:
    """The message, and a note with the ids."""
    text, seen = quoted(found.text, _SHOWN), found.seen
    own, theirs = str(seen), str(found.expected)
    with suppress(Settled):  # A receipt has the pieces only of the ids that it was made with.
        seen = echo.template("likely_ids", seen, found.text) if found.are_codes else seen
        splits = [_split(echo.template("pieces", ids)) for ids in (seen, found.expected)]
        own, theirs = splits if splits[0] != splits[1] else (str(seen), theirs)
    why = f"in {case}, the server splits {text} as {own}, and the library as {theirs}"
    return why, f"{text} has the ids {seen}, and should have {found.expected}"


def _split(pieces: Sequence[str]) -> str:
    return quoted(_BAR.join(pieces), _SHOWN)


def _starts_alike(echo: EchoClient) -> Outcome:
    given = echo.template("with_special")
    text, ids = given["text"], given["ids"]
    reply = echo.complete(text, 1)
    if reply.prompt_tokens is None:
        return reply.unsupported("the reply does not count the prompt's tokens")
    if reply.prompt_tokens == len(ids):
        return RIGHT
    count = f"has {reply.prompt_tokens} tokens, and the library gives {len(ids)}"
    return reply.wrong(f"the raw prompt {quoted(text)} {count}, with any start token")


def _other_ids(good: Observation) -> Mapping[str, Observation]:
    routed = edited(good, lambda reply: reply.exchange.path == TOKENIZE, body='{"tokens": [1, 2]}')
    return {
        "token-ids-changed": edited(routed, lambda reply: reply.choices, text=lambda one: one.generated[::-1])
    }
