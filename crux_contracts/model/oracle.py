"""What an oracle is, and how a prompt's `oracle:` is read."""

from abc import abstractmethod
from functools import cache
from typing import Annotated, Any, ClassVar, Self

from pydantic import GetCoreSchemaHandler, GetJsonSchemaHandler, TypeAdapter
from pydantic_core import PydanticKnownError, core_schema

from crux_contracts import entry_points
from crux_contracts.model.base import Closed
from crux_contracts.model.observation import Observation
from crux_contracts.model.request import CodeTests
from crux_contracts.outcome import Outcome


class Oracle(Closed):
    """Says whether a reply is right. Its fields are its YAML options, and its docstring is its manual.

    `type` is the name of its entry point. With `keeps_echo`, a copy of the prompt is left in the reply.
    """

    min_turns: ClassVar[int] = 1
    keeps_echo: ClassVar[bool] = False

    type: str

    @abstractmethod
    def judge(self, reply: str, seen: Observation) -> Outcome:
        """`reply` has no thinking, terminal escapes or echo of the prompt. It reads and runs nothing."""

    @classmethod
    def for_target(cls, target: str) -> dict[str, Any]:
        """The options that hold a dataset row's target. Raises `ValueError`."""
        return {"expect": target}

    def for_question(self, question: str) -> Self:
        """For a dataset's row: a copy that knows what was asked, if that bears on the verdict."""
        return self

    def expectation(self) -> str:
        """Completes "a reply ...", for `explain`."""
        return f"that the `{self.type}` oracle accepts"

    def counterexample(self) -> str:
        """A reply that `judge` must refuse, for `selftest`."""
        return "That is not something I know about."

    def weaker_than(self, old: "Oracle") -> bool:
        """Whether it may accept a reply that `old`, of the previous release, refused."""
        return self != old

    def beside_answer(self, reply: str) -> str | None:
        """The reply without the expected answer, which may itself look like a loop, as `1000000000` does."""
        return reply

    def code_tests(self) -> CodeTests | None:
        """Tests to run on the reply's code while measuring. Their result is in `seen.tests`."""
        return None


def oracle_names() -> list[str]:
    return entry_points.installed(entry_points.ORACLES)


def oracle_class(name: str) -> type[Oracle]:
    return entry_points.load(entry_points.ORACLES, name, Oracle)  # type: ignore[type-abstract]


def make_oracle(type: str, **options: Any) -> Oracle:
    return oracle_class(type)(type=type, **options)


@cache
def _by_name(oracle: type[Oracle]) -> TypeAdapter[dict[str, Oracle]]:
    return TypeAdapter(dict[str, oracle])  # type: ignore[valid-type]


def _read(data: object) -> Oracle:
    """Fails as a tagged union would, but imports only the oracle that is named."""
    if isinstance(data, Oracle):
        return data
    if not isinstance(data, dict):
        raise PydanticKnownError("dict_type")
    if "type" not in data:
        raise PydanticKnownError("union_tag_not_found", {"discriminator": "'type'"})
    name, known = data["type"], oracle_names()
    if name not in known:
        context = {"discriminator": "'type'", "tag": str(name), "expected_tags": ", ".join(known)}
        raise PydanticKnownError("union_tag_invalid", context)
    return _by_name(oracle_class(name)).validate_python({name: data})[name]


class _Installed:
    @staticmethod
    def names() -> list[str]:
        return oracle_names()

    @staticmethod
    def schema_of(name: str) -> core_schema.CoreSchema:
        return TypeAdapter(oracle_class(name)).core_schema

    def __get_pydantic_core_schema__(self, _source: Any, _handler: GetCoreSchemaHandler) -> Any:
        as_any = core_schema.simple_ser_schema("any")
        return core_schema.no_info_plain_validator_function(
            _read, serialization=as_any, metadata={"plugins": self}
        )

    def __get_pydantic_json_schema__(self, _schema: Any, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        choices = [handler.resolve_ref_schema(handler(self.schema_of(name))) for name in self.names()]
        for name, choice in zip(self.names(), choices, strict=True):
            choice["properties"]["type"] = {"const": name, "type": "string"}
        return {"oneOf": choices}


AnyOracle = Annotated[Oracle, _Installed()]
"""The type of a field that holds whichever installed oracle its `type` names."""
