"""How long to wait for a server before calling it hung, from the speed that it has shown so far."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from crux_contracts.apis.api import Api
from crux_contracts.apis.registry import api_at
from crux_contracts.model.check import Call

_SHORTEST_S = 20.0
_SHORTEST_ON_ECHO_S = 5.0
_SHORTEST_PROBE_S = 10.0
_SLACK = 6
"""A busy machine can be this many times slower than it just was."""
_UNKNOWN_SPEED_SHARE = 0.2
"""The part of a cell's time limit for a server whose replies have been too short to show its speed."""
_CHARACTERS_PER_TOKEN = 12
"""Reading this much of a prompt takes about as long as writing a token, where the prompt is batched."""
_FEWEST_TOKENS = 4


class Size(NamedTuple):
    """The characters of a request, and the tokens of its reply."""

    characters: int
    tokens: int


class EchoTimes:
    """What replies of the echo model took.

    Most are a few tokens after a long prompt, so their time per token says little of a long reply's.
    """

    def __init__(self) -> None:
        self._most_late_s: dict[object, float] = {}
        """For each kind of call, the most by which a reply has been later than expected."""
        self._totals: dict[int, tuple[float, int, int, int]] = {}
        """The seconds, the number, the characters and the tokens of replies of about one length."""
        self._longest_s = 0.0
        self.was_only_slow = False
        """A second try was answered. The next stall may get none, so no wait is short any more."""

    def note(self, call: Call, size: Size, seconds: float) -> None:
        is_first, kind = not self._most_late_s, _exact_kind(call)
        late_s = seconds - (self._expected_s(size) or 0)
        self._most_late_s[kind] = max(late_s, self._most_late_s.get(kind, 0))
        if not is_first:  # That one may have loaded the model.
            self._longest_s = max(self._longest_s, seconds)
            length = size.tokens.bit_length()
            spent, count, characters, tokens = self._totals.get(length, (0, 0, 0, 0))
            self._totals[length] = (
                spent + seconds,
                count + 1,
                characters + max(size.characters, 1),
                tokens + max(size.tokens, 1),
            )

    def wait_s(self, size: Size, call: Call, *, may_be_short: bool) -> float:
        """Infinite until a reply shows the speed. Only a kind of call answered before gets a short wait."""
        if not size.tokens:  # On an API nothing then limits the reply. A route like /tokenize runs no model.
            return math.inf if api_at(call.path) else _SHORTEST_S
        if (expected_s := self._expected_s(size)) is None:
            return math.inf
        if self.was_only_slow or not may_be_short:
            return _SHORTEST_S + _SLACK * expected_s
        late_s = self._most_late_s.get(_exact_kind(call), math.inf)
        wait_s = min(_SHORTEST_S, _SHORTEST_ON_ECHO_S + 3 * late_s) + _SLACK * expected_s
        # The bound is far too high for the first long reply. One that does need it has its second try.
        return min(wait_s, _SHORTEST_S + _SLACK * self._longest_s)

    def _expected_s(self, size: Size) -> float | None:
        """With up to n times the prompt and the tokens of others, it takes at most n times as long."""
        bounds = (
            spent * max(1 / count, size.characters / characters, size.tokens / tokens)
            for spent, count, characters, tokens in self._totals.values()
        )
        return min(bounds, default=None)


class Patience:
    """After a hang the server is `in_doubt`, and one short request settles whether it is `gone`."""

    def __init__(self) -> None:
        self.in_doubt = False
        self.gone = False
        self.api: Api | None = None
        """One that the server is known to have, for that request."""
        self.on_echo = EchoTimes()
        self._retried: set[frozenset[str]] = set()
        self._first_s: float | None = None
        self._seconds = 0.0
        self._tokens = 0

    def note(self, seconds: float, generated: int) -> None:
        self._first_s = seconds if self._first_s is None else self._first_s
        if generated >= _FEWEST_TOKENS:  # Reading the prompt is most of a shorter reply's time.
            self._seconds += seconds
            self._tokens += generated

    def is_first_hang(self, body: object) -> bool:
        """Of its kind of request. One may have a kernel compiled, and the next has no such excuse."""
        kind = _fields(body) - {"stream", "stream_options"}
        is_first = kind not in self._retried
        self._retried.add(kind)
        return is_first

    def wait_s(self, characters: int, budget: int, limit_s: float) -> float:
        if self._first_s is None:  # It may be loading its model.
            return limit_s
        if not self._tokens:
            return max(_UNKNOWN_SPEED_SHARE * limit_s, _SLACK * self._first_s)
        tokens = characters / _CHARACTERS_PER_TOKEN + budget
        return _SHORTEST_S + _SLACK * tokens * self._seconds / self._tokens

    @property
    def probe_s(self) -> float:
        """A server that was started again has to do what its first request took."""
        return _SHORTEST_PROBE_S + 3 * (self._first_s or 0)


def _fields(body: object) -> frozenset[str]:
    return frozenset(body if isinstance(body, Mapping) else ())


def _exact_kind(call: Call) -> object:
    return call.path, _fields(call.body)
