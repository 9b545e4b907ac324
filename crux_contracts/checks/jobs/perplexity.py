import math
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Self

from pydantic import Field

from crux_contracts.checks.jobs.reading import Reading, as_number, option, with_field
from crux_contracts.plugin import (
    RIGHT,
    Attempt,
    Case,
    EvalJob,
    JobTarget,
    Observation,
    Outcome,
    Request,
    Shell,
    log_softmax,
    unmeasured,
    wrong,
)

# Plain words, which any pre-tokenizer splits alike, and enough of them to fill two windows of 64.
_TEXT = (
    "The old mill stands where the river leaves the hills. In spring the water is high, and the wheel turns "
    "day and night. The miller gets up before the sun, opens the gate, and listens to the stones. He can "
    "tell by the sound when the flour is fine enough. Farmers come from the whole valley with their carts, "
    "and while they wait they talk about the weather and the price of wheat. In summer the river is low, so "
    "he mends the roof and paints the doors. When the leaves fall, the rain comes back and the work begins "
    "again. His daughter keeps the books and wants to buy an engine, but he says that the river has never "
    "sent him a bill. In winter they sit by the fire and argue about it, and neither of them ever wins."
)


class Eval(Reading):
    """The perplexity that the verb prints is the reference's on the same tokens, within `max_ratio`.

    The reference is the profile's first llama.cpp engine, on the same GGUF. The job reads `perplexity`, and
    `tokens` if the verb says how many it scored.
    """

    jobs = ("eval",)
    needs_gguf = True
    needs_reference = True

    max_ratio: Annotated[float, Field(gt=1)] = 1.05

    def job_cases(self, target: JobTarget) -> Iterable[Case]:
        job = target.jobs["eval"]
        assert isinstance(job, EvalJob)
        return [self.case(target, text=_TEXT, bos=job.bos, window=job.window)]

    def work(self, request: Request, shell: Shell) -> Observation:
        seen, window = super().work(request, shell), option(request, "window")
        if (reference := shell.logits(_TEXT, bos=option(request, "bos"))) is None:
            return seen
        ids, logits = reference
        scored = range(window // 2 + 1, window) if window else range(1, len(ids))
        surprise = -sum(log_softmax(logits[at - 1].astype(float))[ids[at]] for at in scored) / len(scored)
        return seen.but(found={"perplexity": as_number(math.exp(min(surprise, 700))), "scored": len(scored)})

    def judge_printed(
        self, printed: Mapping[str, Any], found: Mapping[str, Any], attempt: Attempt
    ) -> Outcome:
        said = as_number(printed["perplexity"])
        if said is None or said < 1:
            return wrong(f"{printed['perplexity']} is no perplexity")
        if not (owed := found.get("perplexity")):
            return unmeasured(f"it has no reference ({'; '.join(map(str, attempt.absent.values()))})")
        # The first token is read and not scored, and programs differ on whether it counts.
        counts = (found["scored"], found["scored"] + 1, option(attempt.request, "window"))
        if "tokens" in printed and (as_number(printed["tokens"]) or -1) not in counts:
            return wrong(f"it scored {printed['tokens']} tokens, and the reference {found['scored']}")
        figures = f"its perplexity is {said:.4g}, and the reference's is {owed:.4g}"
        if max(said / owed, owed / said) > self.max_ratio:
            return wrong(f"{figures}; they may differ by a factor of {self.max_ratio:g}")
        return RIGHT._replace(notes=(figures,))

    def weaker_than(self, old: Self) -> bool:
        return self.max_ratio > old.max_ratio

    def bad_work(self, good: Observation) -> Mapping[str, Observation]:
        return {
            "far-too-high": with_field(good, perplexity=1e300),
            "not-a-number": with_field(good, perplexity="NaN"),
        }
