import re
from collections.abc import Mapping
from typing import Any

from crux_contracts.checks.jobs.reading import Reading, as_number, with_field
from crux_contracts.checks.jobs.weights import gguf_tensors, values_of
from crux_contracts.plugin import (
    RIGHT,
    Attempt,
    Observation,
    Outcome,
    Request,
    Shell,
    quoted,
    unmeasured,
    wrong,
)

_STATISTICS = ("mean", "std", "min", "max")
_TOLERANCE = 0.02
"""Of the tensor's spread, or of the figure if that is larger. It allows for rounding and for float32 sums."""


class Tensors(Reading):
    """The verb lists every tensor of a GGUF once, as the `gguf` package reads it.

    The job reads `tensors`: a list of names, or of objects with a `name` and any of `shape`, `type`, `mean`,
    `std`, `min` and `max`. Shapes may be in the file's order or in numpy's, but not some in each.
    """

    jobs = ("tensors",)
    needs_gguf = True

    def work(self, request: Request, shell: Shell) -> Observation:
        seen = super().work(request, shell)
        keys = {key for row in _rows((seen.printed or {}).get("tensors")) for key in row}
        found: dict[str, Any] = {}
        for name, tensor in gguf_tensors(shell.model).items():
            found[name] = {"shape": tensor.shape.tolist(), "type": tensor.tensor_type.name}
            if not keys.isdisjoint(_STATISTICS):
                values = values_of(tensor)
                found[name] |= {key: as_number(f"{getattr(values, key)():.5g}") for key in _STATISTICS}
        return seen.but(found=found)

    def judge_printed(
        self, printed: Mapping[str, Any], found: Mapping[str, Any], attempt: Attempt
    ) -> Outcome:
        rows = _rows(printed["tensors"])
        names = [str(row.get("name")) for row in rows]
        if absent := sorted(found.keys() - set(names)):
            return wrong(f"it leaves out {len(absent)} of {len(found)} tensors, such as {absent[0]}")
        if len(names) != len(found):
            extra = next(name for name in names if name not in found or names.count(name) > 1)
            return wrong(f"it lists {len(names)} tensors of {len(found)}; {quoted(extra)} is one too many")
        keys = {key for row in rows for key in row} - {"name"}
        compared = sorted(keys & {"shape", "type", *_STATISTICS})
        if keys and not compared:
            known = ", ".join(("shape", "type", *_STATISTICS))
            return unmeasured(f"`read` gives each tensor {', '.join(sorted(keys))}, and we know only {known}")
        shapes = [(row.get("shape"), found[row["name"]]) for row in rows]
        order = max((1, -1), key=lambda one: sum(_agrees("shape", *pair, one) for pair in shapes))
        if differences := [said for row in rows if (said := _difference(row, found[row["name"]], order))]:
            return wrong(f"{differences[0]}; {len(differences)} of {len(found)} tensors differ")
        return RIGHT._replace(
            notes=(f"{len(found)} tensors agree with the file in {', '.join(['name', *compared])}",)
        )

    def bad_work(self, good: Observation) -> Mapping[str, Observation]:
        first, *rest = _rows((good.printed or {}).get("tensors"))
        return {
            "tensor-left-out": with_field(good, tensors=rest),
            "wrong-shape": with_field(good, tensors=[first | {"shape": [0]}, *rest]),
        }


def _rows(listed: object) -> list[dict[str, Any]]:
    return (
        [one if isinstance(one, dict) else {"name": one} for one in listed]
        if isinstance(listed, list)
        else []
    )


def _difference(row: Mapping[str, Any], held: Mapping[str, Any], order: int) -> str | None:
    for key, said in row.items():
        if key in held and not _agrees(key, said, held, order):
            return f"it gives the {key} of {row['name']} as {quoted(str(said))}, and the file has {held[key]}"
    return None


def _agrees(key: str, said: Any, held: Mapping[str, Any], order: int) -> bool:
    if key == "shape":
        sizes = [int(size) for size in re.findall(r"[0-9]+", str(said))][::order]
        return [size for size in sizes if size != 1] == [size for size in held[key] if size != 1]
    if key == "type":
        return str(said).replace("_", "").lower() == str(held[key]).replace("_", "").lower()
    number = as_number(said)
    if number is None or held[key] is None:
        return number is None and held[key] is None
    return bool(abs(number - held[key]) <= _TOLERANCE * max(abs(held[key]), held["std"] or 0) + 1e-6)
