"""The options of `check`, under the names that `api.check` takes."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class CheckOptions:
    """Each is the flag of the same name. One that can be repeated is in the plural, but for `only`."""

    target: str
    against: str | None = None
    models: Sequence[str] = ()
    templates: Sequence[str] = ()
    weights: Path | None = None
    families: Sequence[str] = ()
    converter: str | None = None
    cases: Sequence[str] = ()
    only: Sequence[str] = ()
    apis: Sequence[str] = ()
    variants: Sequence[str | dict[str, object]] = ()
    thinking_tokens: int | None = None
    reference: Path | None = None
    max_error: float | None = None

    dataset: str | None = None
    min_accuracy: float | None = None
    max_drop: float | None = None
    input_column: str | None = None
    target_column: str | None = None
    oracle: str | None = None
    max_tokens: int | None = None
    parallel: int | None = None
    system: str | None = None
    replay: str | None = None

    headers: Sequence[str] = ()
    against_headers: Sequence[str] = ()
    ca_file: Path | None = None
    extra: str | None = None
    context: int | None = None
    gentle: bool = False
    gentle_rate: float | None = None
    gentle_tokens: int | None = None

    max_first_token: float | None = None
    max_long_first_token: float | None = None
    min_rate: float | None = None
    min_throughput: float | None = None
    max_slowdown: float | None = None
    one_at_a_time: bool = False
    unproven_gpu: str | None = None

    fail_fast: bool = False
    strict: bool = False
    timeout_s: int = 300
    jobs: int | None = None

    known: Path | None = None
    write_known: Path | None = None
    accept: str | None = None

    save: Path | None = None
    build: str | None = None

    @property
    def of_the_dataset(self) -> dict[str, object]:
        """Those that were given, as options of that check."""
        renamed = {"file": self.dataset, "input": self.input_column, "target": self.target_column}
        names = ("oracle", "min_accuracy", "max_drop", "max_tokens", "parallel", "system")
        return _given(renamed | self._named(*names))

    @property
    def of_speed(self) -> dict[str, object]:
        renamed: dict[str, object] = {
            "max_first_token_s": self.max_first_token,
            "max_long_first_token_s": self.max_long_first_token,
            "min_decode_rate": self.min_rate,
        }
        return _given(renamed | self._named("min_throughput", "max_slowdown", "one_at_a_time"))

    def _named(self, *names: str) -> dict[str, object]:
        return {name: getattr(self, name) for name in names}


def _given(values: dict[str, object]) -> dict[str, object]:
    return {name: value for name, value in values.items() if value is not None and value is not False}
