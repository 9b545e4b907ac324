from base64 import b64decode
from collections.abc import Mapping
from statistics import median
from typing import Annotated, Self, cast

from pydantic import Field

from crux_contracts.plugin import (
    CHAT,
    DECODED_STEPS,
    RIGHT,
    Attempt,
    Json,
    LogprobErrors,
    Observation,
    Outcome,
    Request,
    Server,
    TinyCheck,
    api_named,
    image_part,
    unmeasured,
    wrong,
)

Limit = Annotated[float, Field(gt=0)]

_TOP_LOGPROBS = 16
_UNQUANTIZED = ("safetensors", "F32", "F16")
_FEWEST_STEPS = DECODED_STEPS // 2


class Architectures(TinyCheck):
    """On a tiny model of each family, the subject's logprobs are those of transformers.

    It owes a cell for each of `families`, and for each family in the supported-models manifest, in each of
    `quants`. `crux-contracts models make` builds the models.

    No logprob may be off by more than `max_error`, in the prompt or in a decoded step. For a quantized model,
    the median over the tokens may be off by `max_quantized_error`. A damaged copy must be past the limit, or
    the cell is unmeasured. A family that [sees](images.md#tiny-models) has a picture among its words.
    """

    max_error: Limit = 0.15
    max_quantized_error: Limit = 0.6

    @classmethod
    def of_request(cls, request: Request) -> Self:
        return cast(Self, cls.model_construct())

    def drive(self, request: Request, server: Server) -> Observation:
        route = str(request.options["route"])
        prompt: Json = {"prompt": request.messages[-1].content}
        if request.with_projector and route != "/api/generate":
            switches = {"logprobs": True, "top_logprobs": _TOP_LOGPROBS, "max_tokens": request.max_tokens}
            return server.call(api_named(CHAT).path, {**_as_chat(request), "temperature": 0, **switches})
        if route == "/api/generate":
            if png := request.options.get("png"):
                prompt = {"prompt": "[img-0]".join(one.content for one in request.messages), "images": [png]}
            options = {"temperature": 0, "num_predict": request.max_tokens}
            switches = {"raw": True, "stream": False, "logprobs": True, "top_logprobs": _TOP_LOGPROBS}
            return server.call(route, {**prompt, **switches, "options": options})
        body = {**prompt, "temperature": 0, "max_tokens": request.max_tokens, "logprobs": _TOP_LOGPROBS}
        return server.call(route, body)

    def judge(self, attempt: Attempt) -> Outcome:
        own, control = attempt.seen.errors, attempt.seen.control_errors
        # Quantized arithmetic can be far off at one token, as when it picks another expert at a near tie.
        is_quantized = attempt.request.options["quant"] not in _UNQUANTIZED
        limit, statistic = (
            (self.max_quantized_error, "median") if is_quantized else (self.max_error, "largest")
        )
        if own is None or not own.prompt:
            return unmeasured("it gave no logprobs")
        in_prompt, in_steps = _figures(own, statistic)
        if in_prompt > limit:
            first = next((at for at, error in zip(own.lengths, own.prompt, strict=False) if error > limit), 1)
            said = f"its {statistic} error in logprob is {in_prompt:.3g} in the prompt, from token {first}"
            return wrong(f"{said}; the limit is {limit:g}")
        if in_steps > limit:
            said = f"the prompt is right, and its {statistic} error in logprob is {in_steps:.3g} in decoding"
            return wrong(f"{said}; the limit is {limit:g}")
        if len(own.steps) < _FEWEST_STEPS:
            return unmeasured(
                f"it left the reference's reply after {len(own.steps)} decoded steps of {DECODED_STEPS}"
            )
        if control is None or control.failure:
            why = control.failure if control else "it was not run"
            return unmeasured(f"the damaged copy gave no logprobs: {why}")
        if (damaged := max(_figures(control, statistic))) <= limit:
            return unmeasured(
                f"it proves nothing: the damaged copy is within {limit:g} too, at {damaged:.3g}"
            )
        source = "full logits" if own.full_logits else "top logprobs"
        note = f"{statistic} error {max(in_prompt, in_steps):.3g} in {source}, and {damaged:.3g} when damaged"
        return RIGHT._replace(notes=(note,))

    def weaker_than(self, old: "Architectures") -> bool:
        return (
            self.max_error > old.max_error
            or self.max_quantized_error > old.max_quantized_error
            or not set(old.quants) <= set(self.quants)
        )

    def counterexamples(self, good: Observation) -> Mapping[str, Observation]:
        own = good.errors or LogprobErrors()
        return {
            "wrong-in-the-prompt": good.but(errors=own.but(prompt=[1e6] * len(own.prompt))),
            "wrong-in-decoding": good.but(errors=own.but(steps=[1e6] * DECODED_STEPS)),
            "nothing-decoded": good.but(errors=own.but(steps=[])),
            "damage-not-seen": good.but(control_errors=own),
        }


def _as_chat(request: Request) -> Json:
    """The runner gives the words before an image and those after it as two messages."""
    parts = [{"type": "text", "text": one.content} for one in request.messages]
    if png := request.options.get("png"):
        parts.insert(1, image_part(b64decode(str(png))))
    return {"messages": [{"role": "user", "content": parts}]}


def _figures(errors: LogprobErrors, statistic: str) -> tuple[float, float]:
    """Of the prompt and of the decoded steps, apart: the second alone shows a fault of the KV cache."""
    of = median if statistic == "median" else max
    return of(errors.prompt or [0.0]), of(errors.steps or [0.0])
