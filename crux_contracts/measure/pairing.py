"""The subject and its reference, one after the other. What passes between them is too large to keep."""

import json
import re
from typing import Any, Protocol

from crux_contracts.engines.job import Job
from crux_contracts.engines.logprobs import reply_tokens
from crux_contracts.engines.protocol import (
    AllLogits,
    Bench,
    Engine,
    GivesAllLogits,
    ReplyToken,
    ScoresReplies,
    Unavailable,
)
from crux_contracts.errors import CannotJudge
from crux_contracts.model.check import Failed
from crux_contracts.model.observation import Observation, ReplyDrift
from crux_contracts.model.request import Request
from crux_contracts.parity.drift import token_drift

_BLANKS = re.compile(r"\s*")


class Pairing(Protocol):
    """Once both have had their turn, `figures` holds the fields to add to the subject's observation."""

    figures: dict[str, Any]

    def subject(self, engine: Engine, request: Request, bench: Bench) -> Observation: ...

    def reference(self, engine: Engine, request: Request, bench: Bench) -> Observation: ...


def pairing_for(request: Request) -> Pairing:
    return _Parity() if request.action == "parity" else _Drift()


class _Parity:
    """The reference is fed the subject's own token ids, so a tokenizer plays no part."""

    def __init__(self) -> None:
        self.figures: dict[str, Any] = {}
        self._ours = AllLogits(Observation())

    def subject(self, engine: Engine, request: Request, bench: Bench) -> Observation:
        self._ours = _all_logits(engine, request, bench, None)
        return self._ours.seen.but(ids=None)

    def reference(self, engine: Engine, request: Request, bench: Bench) -> Observation:
        from crux_contracts.parity.logits import compare_logits

        tokens = self._ours.seen.ids or []
        theirs = _all_logits(engine, request, bench, tokens)
        if theirs.values is None or self._ours.values is None:
            return theirs.seen
        if theirs.seen.ids != tokens:
            raise Unavailable("it splits the text into other tokens than the subject does")
        try:
            self.figures = {"positions": compare_logits(tokens, self._ours.values, theirs.values)}
        except CannotJudge as error:
            raise Unavailable(error.message) from error
        return theirs.seen.but(ids=None)


def _all_logits(engine: Engine, request: Request, bench: Bench, tokens: list[int] | None) -> AllLogits:
    if not isinstance(engine, GivesAllLogits):
        raise Unavailable("its adapter cannot get the full logits at each position")
    return engine.all_logits(request, bench, tokens)


class _Drift:
    def __init__(self) -> None:
        self.figures: dict[str, Any] = {}
        self._replies: list[tuple[int | None, list[ReplyToken]]] = []

    def subject(self, engine: Engine, request: Request, bench: Bench) -> Observation:
        seen = engine.observe(request, bench)
        if not seen.ended_well:
            return seen
        bodies = _bodies(seen.stdout or "")
        if len(bodies) != 1 + len(request.others):
            raise Unavailable("its adapter gives no logprobs")
        try:
            self._replies = [reply_tokens(body) for body in bodies]
        except Failed as failure:
            return seen.but(fault=failure.seen.fault)
        return seen.but(stdout=None)

    def reference(self, engine: Engine, request: Request, bench: Bench) -> Observation:
        if not isinstance(engine, ScoresReplies):
            raise Unavailable("its adapter cannot score another engine's reply")
        job, replies = Job(request, bench), []
        for history, (prompt_tokens, tokens) in zip((job.messages, *job.others), self._replies, strict=True):
            try:
                template_tokens, scored = engine.score(request, bench, history, tokens)
                figures = [token_drift(one) for one in scored]
            except CannotJudge as error:
                raise Unavailable(error.message) from error
            replies.append(
                ReplyDrift(prompt_tokens=prompt_tokens, template_tokens=template_tokens, tokens=figures)
            )
        self.figures = {"drift": replies}
        return Observation(status=0)


def _bodies(stdout: str) -> list[str]:
    """The JSON documents of a text, which follow one another."""
    decoder, bodies, at = json.JSONDecoder(), [], 0
    while (blanks := _BLANKS.match(stdout, at)) and blanks.end() < len(stdout):
        try:
            _, at = decoder.raw_decode(stdout, blanks.end())
        except (ValueError, RecursionError):
            return []
        bodies.append(stdout[blanks.end() : at])
    return bodies
