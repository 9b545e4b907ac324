"""The dogfood receipt: the verdict of upstream's other pre-release checks. It has no `schema`."""

from crux_contracts.model.base import Filled, Text, Tolerant


class DogfoodGate(Tolerant):
    gate: Filled
    result: Text | None = None


class DogfoodReceipt(Tolerant):
    """`verdict` is `GO` or `NO-GO`."""

    verdict: Filled
    version: Filled
    commit: Filled
    gates: list[DogfoodGate] = []
