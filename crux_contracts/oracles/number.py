import re
from decimal import Decimal
from typing import Annotated, Any

from pydantic import Field

from crux_contracts.judge.reply import quoted
from crux_contracts.model.observation import Observation
from crux_contracts.model.oracle import Oracle
from crux_contracts.oracles.solutions import end_of_solution
from crux_contracts.outcome import RIGHT, Outcome, wrong

# A dash after a letter or a digit joins a range or a name, and is no sign.
_NUMBER = re.compile(
    r"(?P<sign>(?<![\w)])[-\u2212\u2013][$\u20ac\u00a3]?)?"
    r"(?P<digits>[0-9]{1,3}(?:[ \u00a0\u202f][0-9]{3})+(?![0-9])"
    r"|[0-9]+(?:[.,][0-9]+)*|(?<![\w.])\.[0-9]+)(?P<exponent>[eE][-+]?[0-9]{1,3}(?![0-9]))?"
)
_PLAIN = re.compile(r"(?:[0-9]*|[1-9][0-9]{0,2}(?:,[0-9]{3})+)(?:\.[0-9]+)?")
_IN_A_FRACTION = re.compile(r"[0-9]/[0-9]")


class Number(Oracle):
    """The last number in the reply is `expect`, give or take `tolerance`.

    `-1,234.5` and `1.2e3` are numbers. A comma only separates thousands, so a reply that ends in `3,14` is
    wrong. Words and fractions are not worked out: the last number in `1/2` is 2. With `anywhere`, any number
    in the reply will do.
    """

    expect: float
    tolerance: Annotated[float, Field(ge=0)] = 0
    anywhere: bool = False

    @classmethod
    def for_target(cls, target: str) -> dict[str, Any]:
        found = _NUMBER.fullmatch(end_of_solution(target).removeprefix("+"))
        if not (found and _PLAIN.fullmatch(found["digits"])):
            raise ValueError("write it as a plain number, with a point before any decimals")
        if Decimal(str(float(_value(found)))) != _value(found):
            raise ValueError("it has more digits than `number` can compare; use `contains`")
        return {"expect": float(_value(found))}

    def judge(self, reply: str, seen: Observation) -> Outcome:
        if not (numbers := list(_NUMBER.finditer(reply))):
            return wrong(f"mismatch: {quoted(reply)} holds no number")
        lowest, highest = self._bounds()
        if self.anywhere:
            plain = [one for one in numbers if _PLAIN.fullmatch(one["digits"])]
            whole = [
                one
                for one in plain
                if not _IN_A_FRACTION.search(reply, max(one.start() - 2, 0), one.end() + 2)
            ]
            if any(lowest <= _value(one) <= highest for one in whole):
                return RIGHT
            return wrong(f"mismatch: no number in {quoted(reply)} is {self._spelt()}")
        last = numbers[-1]
        if not _PLAIN.fullmatch(last["digits"]):
            return wrong(f"mismatch: {quoted(last[0])} cannot be read as one number")
        if lowest <= _value(last) <= highest:
            return RIGHT
        return wrong(f"mismatch: the last number is {quoted(last[0])}, not {self._spelt()}")

    def expectation(self) -> str:
        return f"{'that holds the number' if self.anywhere else 'whose last number is'} {self._spelt()}"

    def weaker_than(self, old: Oracle) -> bool:
        if not isinstance(old, Number):
            return True
        (lowest, highest), (old_lowest, old_highest) = self._bounds(), old._bounds()
        return lowest < old_lowest or highest > old_highest or self.anywhere > old.anywhere

    def beside_answer(self, reply: str) -> str | None:
        return None if _NUMBER.fullmatch(reply.strip().removesuffix(".")) else reply

    def _bounds(self) -> tuple[Decimal, Decimal]:
        """In decimal, so that 0.4 is within 0.1 of 0.3."""
        expected, tolerance = Decimal(str(self.expect)), Decimal(str(self.tolerance))
        return expected - tolerance, expected + tolerance

    def _spelt(self) -> str:
        return f"{self.expect:.15g}" + (f" give or take {self.tolerance:.15g}" if self.tolerance else "")


def _value(number: re.Match[str]) -> Decimal:
    return Decimal(
        "-" * bool(number["sign"]) + number["digits"].replace(",", "") + (number["exponent"] or "")
    )
