import re
from functools import lru_cache
from typing import Annotated

from pydantic import Field

from crux_contracts.plugin import RIGHT, Filled, Observation, Oracle, Outcome, quoted, wrong


class Contains(Oracle):
    """The reply holds one of the texts in `any`, in the same letter case.

    A number is not found inside a longer one: `4` is not in `14` or `4.5`, though it is in `4.0`.
    """

    any: Annotated[list[Filled], Field(min_length=1)]

    def judge(self, reply: str, seen: Observation) -> Outcome:
        if any(expected in reply and _whole(expected).search(reply) for expected in self.any):
            return RIGHT
        return wrong(f"mismatch: {quoted(reply)} holds none of {', '.join(map(quoted, self.any))}")

    def expectation(self) -> str:
        return "that holds " + " or ".join(f"`{text}`" for text in self.any)

    def weaker_than(self, old: Oracle) -> bool:
        return not (isinstance(old, Contains) and set(self.any) <= set(old.any))

    def beside_answer(self, reply: str) -> str | None:
        return None if reply.strip().removesuffix(".") in self.any else reply


@lru_cache(maxsize=4096)
def _whole(expected: str) -> re.Pattern[str]:
    before = r"(?<![0-9])(?<![0-9][.])" if expected[0].isdigit() else ""
    after = r"(?![0-9]|[.][0-9]*[1-9])" if expected[-1].isdigit() else ""
    return re.compile(before + re.escape(expected) + after)
