"""How long to wait for a server before calling it hung, from the speed that it has shown so far."""

from collections.abc import Mapping

from crux_contracts.apis.api import Api

_SHORTEST_S = 20.0
_SHORTEST_PROBE_S = 10.0
_SLACK = 6
"""A busy machine can be this many times slower than it just was."""
_UNKNOWN_SPEED_SHARE = 0.2
"""The part of a cell's time limit for a server whose replies have been too short to show its speed."""
_CHARACTERS_PER_TOKEN = 12
"""Reading this much of a prompt takes about as long as writing a token, where the prompt is batched."""
_FEWEST_TOKENS = 4


class Patience:
    """After a hang the server is `in_doubt`, and one short request settles whether it is `gone`."""

    def __init__(self) -> None:
        self.in_doubt = False
        self.gone = False
        self.api: Api | None = None
        """One that the server is known to have, for that request."""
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
        kind = frozenset(body if isinstance(body, Mapping) else ()) - {"stream", "stream_options"}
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
