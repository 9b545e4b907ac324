import math
from collections.abc import Mapping
from typing import Any

from crux_contracts.checks.jobs.reading import Reading, as_number, with_field
from crux_contracts.checks.jobs.weights import gguf_parts
from crux_contracts.plugin import (
    RIGHT,
    Attempt,
    Observation,
    Outcome,
    Request,
    Shell,
    model_layout,
    quoted,
    wrong,
)

_LONGEST_VALUE = 100
_ROUNDING = 1e-4


class Inspect(Reading):
    """What the verb prints about a GGUF is what the `gguf` package reads in it.

    The job reads any of `architecture`, `tensor_count`, `parameters`, `file_size` and `metadata`. Of the
    metadata, each number, switch and short text that the verb prints under the file's own key is compared.
    """

    jobs = ("inspect",)
    needs_gguf = True

    def work(self, request: Request, shell: Shell) -> Observation:
        seen, parts = super().work(request, shell), gguf_parts(shell.model)
        scalars = {key: field.contents() for key, field in parts[0].fields.items() if len(field.types) == 1}
        metadata = {key: str(value) for key, value in scalars.items() if len(str(value)) <= _LONGEST_VALUE}
        tensors = [tensor for part in parts for tensor in part.tensors]
        found = {
            "architecture": scalars.get("general.architecture"),
            "tensor_count": len(tensors),
            "parameters": sum(int(tensor.n_elements) for tensor in tensors),
            "file_size": sum(file.stat().st_size for file in model_layout.whole_model(shell.model)),
            "metadata": metadata,
        }
        printed = dict(seen.printed or {})
        if isinstance(said := printed.get("metadata"), dict):
            printed["metadata"] = {key: value for key, value in said.items() if key in metadata}
        return seen.but(printed=printed, found={name: found[name] for name in printed})

    def judge_printed(
        self, printed: Mapping[str, Any], found: Mapping[str, Any], attempt: Attempt
    ) -> Outcome:
        pairs = {name: (value, found[name], 0.0) for name, value in printed.items() if name != "metadata"}
        if "metadata" in printed:
            if not (printed["metadata"] and isinstance(printed["metadata"], dict)):
                return wrong("its `metadata` has none of the file's keys")
            for key, value in printed["metadata"].items():
                held = found["metadata"][key]
                pairs[key] = (value, held, 0 if held.isdecimal() else _ROUNDING)
        for name, (said, held, tolerance) in pairs.items():
            if not _is_same(said, held, tolerance):
                return wrong(f"it gives {name} as {quoted(str(said))}, and the file has {quoted(str(held))}")
        return RIGHT._replace(notes=(f"{len(pairs)} values agree with the file",))

    def bad_work(self, good: Observation) -> Mapping[str, Observation]:
        return {f"wrong-{name}": with_field(good, **{name: -1}) for name in good.printed or {}}


def _is_same(said: object, held: object, tolerance: float) -> bool:
    one, other = as_number(said), as_number(held)
    if one is not None and other is not None:
        return math.isclose(one, other, rel_tol=tolerance)
    return str(said).strip().lower() == str(held).strip().lower()
