import re
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import Field

from crux_contracts.checks.jobs.checkpoint import differences_from_checkpoint
from crux_contracts.checks.jobs.metadata import (
    TEMPLATE,
    describe,
    difference,
    differences_from_gguf,
    read_metadata,
)
from crux_contracts.checks.jobs.reading import option
from crux_contracts.checks.jobs.weights import checkpoint_weights, gguf_tensors, relative_error
from crux_contracts.plugin import (
    PARITY_TEXT,
    RIGHT,
    Attempt,
    Case,
    JobCheck,
    JobTarget,
    NotLoaded,
    Observation,
    Outcome,
    Request,
    Shell,
    WritingJob,
    compare_logits,
    gguf_header,
    mean_kl_of,
    model_layout,
    rows_of,
    unmeasured,
    with_faults,
    with_found,
    wrong,
)

if TYPE_CHECKING:
    from gguf import ReaderTensor

_OUTPUT = "written.gguf"
_MAX_MEAN_KL = {"2": 1.5, "3": 1.0, "4": 0.6, "5": 0.3, "6": 0.15, "8": 0.05, "16": 0.05, "32": 0.05}
"""By the bits of the type. docs/jobs.md has what they rest on."""
_MAX_TENSOR_ERROR = 0.5
_LEAST_SHARE = 0.7
"""Besides the embeddings and the output. Routers, and the small matrices of some families, are kept wider."""
_LEAST_OF_A_MIXTURE = 1 / 3
"""Mixtures such as Q4_K_M give many tensors a wider type."""
_LEAST_WEIGHTS = 0.98
"""A converter leaves out buffers such as rope frequencies."""
_SPLIT_TEXT = (
    "I'LL pay 1234567.89 for it; they'd say WE'VE won't.\n\n\nfooBar_baz(x)=[y]->z...\n"
    "  if (a!=b) {\n\t\treturn $total/2024;\n  }   \nHTTPServer's e-mail, #tag @name end"
)
"""Pre-tokenizers differ on digits, contractions, capitals, punctuation and runs of white space."""


class Quantize(JobCheck):
    """The file that the verb wrote is whole, has the asked type, and is still the source's model.

    It has the source's tensors, tokenizer, chat template and hyperparameters. The profile's first llama.cpp
    engine loads it. Over a built-in text, its mean KL from the source may be `max_mean_kl` at most, which by
    default depends on the type. The logits of a safetensors source come from the profile's first hf engine.
    """

    jobs = ("quantize",)
    needs_reference = True

    max_mean_kl: Annotated[float, Field(gt=0)] | None = None

    def job_cases(self, target: JobTarget) -> Iterable[Case]:
        job = target.jobs[self.jobs[0]]
        assert isinstance(job, WritingJob)
        spelt = job.types if isinstance(job.types, dict) else {kind: kind for kind in job.types}
        for kind, word in spelt.items() or [("", "")]:
            command, then = (
                [one.replace("{output}", f"{{scratch}}/{_OUTPUT}").replace("{type}", word) for one in words]
                for words in (job.command, job.then or ())
            )
            yield target.case(command, kind, then=then, type=kind)

    def work(self, request: Request, shell: Shell) -> Observation:
        seen = shell.run(request.arguments)
        if then := option(request, "then"):
            shell.protect(_intermediate_files(then, shell.scratch), "input")
            seen = shell.run(then)
        files = [
            one
            for one in sorted(shell.scratch.iterdir())
            if model_layout.PART.sub(r"\2", one.name) == _OUTPUT
        ]
        if not (files and files[0].is_file()):
            return seen.but(found={"flaw": "it exited with 0, and wrote nothing at {output}"})
        found = _file_facts(files[0], shell.model, _tensor_type(option(request, "type")))
        try:
            return seen.but(found=found if "flaw" in found else found | _logit_facts(files[0], shell))
        except NotLoaded as error:
            return seen.but(found=found | {"flaw": str(error)})

    def judge_work(self, attempt: Attempt) -> Outcome:
        outcome, found = self._judge_weights(attempt), attempt.seen.found or {}
        differences: Any = found.get("metadata")
        each = [describe([one]) for one in differences or ()]
        return with_faults(outcome, describe(differences), each) if differences else outcome

    def _judge_weights(self, attempt: Attempt) -> Outcome:
        found: Any = attempt.seen.found
        asked = option(attempt.request, "type")
        types = found.get("types", {})
        if asked and not _has_type(asked, types, found.get("matrices", 0)):
            held = ", ".join(f"{count} {name}" for name, count in types.items())
            return wrong(f"{asked} was asked for, and the matrices that could take it are {held}")
        if flaw := found.get("flaw"):
            return wrong(flaw)
        if (error := found.get("worst_error", 0)) > _MAX_TENSOR_ERROR:
            return wrong(
                f"{found['worst_tensor']} is not the source's: it differs by {error:.3g} of its size"
            )
        if not types:
            return unmeasured(f"no matrix of this model has rows that {asked} can pack")
        if "mean_kl" not in found:
            return unmeasured(f"it has no reference ({'; '.join(map(str, attempt.absent.values()))})")
        mean_kl, limit = (
            found["mean_kl"],
            self._limit(asked or max(types, key=types.get)),
        )
        if mean_kl is None:
            return wrong("the logits of the written file are not finite")
        if mean_kl > limit:
            return wrong(f"its mean KL from the source is {mean_kl:.3g}; the limit is {limit:g}")
        return RIGHT._replace(notes=(f"mean KL {mean_kl:.3g} from the source, of at most {limit:g}",))

    def _limit(self, kind: str) -> float:
        return self.max_mean_kl or _MAX_MEAN_KL.get(re.findall("[0-9]+", kind)[0], _MAX_MEAN_KL["2"])

    def weaker_than(self, old: Self) -> bool:
        return any(self._limit(bits) > old._limit(bits) for bits in _MAX_MEAN_KL)

    def bad_work(self, good: Observation) -> Mapping[str, Observation]:
        return {
            "not-loaded": with_found(good, flaw="the reference cannot load it"),
            "tensor-zeroed": with_found(good, worst_error=1.0, worst_tensor="output.weight"),
            "drifted": with_found(good, mean_kl=1e6),
            "template-lost": with_found(good, metadata=[difference(TEMPLATE, "a template", None)]),
        }


class Convert(Quantize):
    """As `quantize`, for the job `convert`."""

    jobs = ("convert",)


class Import(Quantize):
    """As `quantize`, for the job `import`."""

    jobs = ("import",)


def _tensor_type(kind: str) -> str:
    return re.sub("_[SM]$", "", kind)


def _has_type(asked: str, types: Mapping[str, int], matrices: int) -> bool:
    count, able = types.get(_tensor_type(asked), 0), sum(types.values())
    if "_K" in asked and 2 * able < matrices:
        # In a narrow model, the few matrices that can take a K-quant are those that get a bit more.
        count += types.get(f"Q{int(asked[1]) + 1}_K", 0)
    is_mixture = "_K" in asked or asked.startswith("IQ")
    return count >= (_LEAST_OF_A_MIXTURE * able if is_mixture else max(_LEAST_SHARE * able - 2, min(able, 1)))


def _intermediate_files(then: Iterable[str], scratch: Path) -> list[Path]:
    """What the first command wrote for the second to read."""
    paths = [scratch / word.partition("{scratch}/")[2] for word in then if "{scratch}/" in word]
    return [path for path in paths if path.name != _OUTPUT and path.is_file()]


def _logit_facts(file: Path, shell: Shell) -> dict[str, Any]:
    """Empty if a reference gave none. Raises `NotLoaded`.

    A checkpoint does not name its pre-tokenizer as a GGUF does, so there it is known by how it splits a text.
    """
    for text in (PARITY_TEXT,) if _is_gguf(shell.model) else (_SPLIT_TEXT, PARITY_TEXT):
        source = shell.logits(text)
        written = source and shell.logits(text, file)
        if not (source and written):
            return {}
        if (source.ids, source.values.shape) != (written.ids, written.values.shape):
            return {"flaw": "its tokenizer, pre-tokenizer or vocabulary is not the source's"}
        rows = rows_of(compare_logits(source.ids, written.values, source.values))
    return {"mean_kl": mean_kl_of(rows)}


def _is_gguf(model: Path) -> bool:
    return model.suffix.lower() == ".gguf"


def _file_facts(file: Path, model: Path, asked: str) -> dict[str, Any]:
    try:
        tensors, metadata = gguf_tensors(file), read_metadata(file)
    except (ValueError, LookupError, gguf_header.NotGguf) as error:
        return {"flaw": f"what it wrote is no GGUF: {error}"}
    differences = (
        differences_from_gguf(read_metadata(model), metadata)
        if _is_gguf(model)
        else differences_from_checkpoint(model, metadata, tensors)
    )
    return _tensor_facts(tensors, model, asked) | {"metadata": list(differences)}


def _tensor_facts(written: Mapping[str, "ReaderTensor"], model: Path, asked: str) -> dict[str, Any]:
    from gguf import GGML_QUANT_SIZES, GGMLQuantizationType

    block, _ = GGML_QUANT_SIZES[GGMLQuantizationType[asked or "F32"]]
    matrices = [one for one in written.values() if len(one.shape) > 1]
    able = Counter(one.tensor_type.name for one in matrices if one.shape[0] % block == 0)
    found: dict[str, Any] = {"types": dict(able.most_common()), "matrices": len(matrices)}
    if not _is_gguf(model):
        held, owed = sum(int(one.n_elements) for one in written.values()), checkpoint_weights(model)
        return found | (
            {"flaw": f"it has {held} of the source's {owed} weights"} if held < _LEAST_WEIGHTS * owed else {}
        )
    source = gguf_tensors(model)
    if absent := [name for name in source if name not in written]:
        return found | {"flaw": f"it lacks {len(absent)} of the source's tensors, such as {absent[0]}"}
    for name, one in source.items():
        if (shape := written[name].shape.tolist()) != one.shape.tolist():
            return found | {
                "flaw": f"{name} has the shape {shape}, and the source's has {one.shape.tolist()}"
            }
    worst, name = max(
        ((relative_error(written[name], one), name) for name, one in source.items()), default=(0, "")
    )
    return found | {"worst_error": worst, "worst_tensor": name}
