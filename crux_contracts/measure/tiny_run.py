"""One cell on a tiny model. The logits are too large to keep, so the receipt holds each position's error."""

import math
from dataclasses import replace

import numpy as np

from crux_contracts.digest import digest_file
from crux_contracts.documents.model_layout import TINY_CONTROL, TINY_NOTE, TINY_REFERENCE
from crux_contracts.engines.logprobs import Generated, completion_tokens
from crux_contracts.engines.protocol import Bench, Engine, GivesAllLogits, Unavailable
from crux_contracts.engines.routes import CHAT, COMPLETIONS
from crux_contracts.judge.run_errors import failed_run
from crux_contracts.model.check import Failed
from crux_contracts.model.observation import LogprobErrors, Observation
from crux_contracts.model.request import Message, Request
from crux_contracts.model.tiny import TinyImage, TinyNote
from crux_contracts.parity.logprob_error import error_of_logits, error_of_top

_PREFIXES = (4, 12, 24, 36)
"""The lengths at which an engine that gives only its top logprobs is asked, besides the whole prompt."""
_DIGITS = 5


def against_reference(engine: Engine, request: Request, bench: Bench) -> Observation:
    if bench.model is None or not engine.programs():
        raise Unavailable("a server at a URL cannot be given a model; name its `command`, with {model}")
    try:
        note = TinyNote.model_validate_json(bench.model.with_name(TINY_NOTE).read_bytes())
        reference = np.load(bench.model.with_name(TINY_REFERENCE))
        damaged = bench.model.parent / TINY_CONTROL / bench.model.name
        of_damaged = request.but(model=digest_file(damaged))
    except (OSError, EOFError, ValueError) as error:
        raise Unavailable(f"the tiny model is incomplete; make it again ({error})") from error
    run = _Run(engine, request, bench, note, reference)
    try:
        errors = run.errors()
    except Failed as failure:
        return failure.seen
    try:
        control = _Run(engine, of_damaged, replace(bench, model=damaged), note, reference).of_reply()
    except Failed as failure:
        outcome = failed_run(failure.seen, None)
        control = LogprobErrors(failure=(outcome and outcome.why) or "it failed")
    except Unavailable as error:
        control = LogprobErrors(failure=str(error))
    return run.seen.but(stdout=None, errors=errors, control_errors=control)


class _Run:
    """Its methods raise `Failed` and `Unavailable`."""

    def __init__(
        self, engine: Engine, request: Request, bench: Bench, note: TinyNote, reference: np.ndarray
    ) -> None:
        self.seen = Observation()
        self._engine = engine
        self._request = request
        self._bench = bench
        self._note = note
        self._reference = reference

    def errors(self) -> LogprobErrors:
        if image := self._note.image:
            self._complete(image.after, 1)  # If it counts words rightly, another count is the image's.
        errors = self.of_reply()
        full = self._of_full_logits()
        found = full or {length: self._error(self._complete(length, 1)[0], length) for length in _PREFIXES}
        whole = len(self._note.prompt)
        found[whole] = max(found.get(whole, 0), *errors.prompt)
        return errors.but(lengths=list(found), prompt=list(found.values()), full_logits=bool(full))

    def of_reply(self) -> LogprobErrors:
        """Once the engine has chosen another token, the reference says nothing of what follows."""
        length, errors = len(self._note.prompt), []
        tokens = self._complete(length, len(self._note.reply))
        for step, (token, expected) in enumerate(zip(tokens, self._note.reply, strict=False)):
            errors.append(self._error(token, length + step))
            if token.text != expected:
                break
        return LogprobErrors(lengths=[length], prompt=errors[:1], steps=errors[1:])

    def _error(self, token: Generated, length: int) -> float:
        return round(error_of_top(token.top, self._reference[length - 1], self._note.words), _DIGITS)

    def _with_prompt(self, length: int) -> Request:
        words, image = self._note.prompt[:length], self._image_in(length)
        parts = (words[: image.after], words[image.after :]) if image else (words,)
        return self._request.but(
            messages=[Message(role="user", content="".join(part)) for part in parts],
            options=self._request.options | ({"png": image.png} if image else {}),
        )

    def _image_in(self, length: int) -> TinyImage | None:
        return image if (image := self._note.image) and length > image.after else None

    def _complete(self, length: int, tokens: int) -> list[Generated]:
        seen = self.seen = self._engine.observe(self._with_prompt(length).but(max_tokens=tokens), self._bench)
        if not seen.ended_well:
            raise Failed(seen)
        read, generated = completion_tokens(seen.stdout or "", CHAT if self._note.image else COMPLETIONS)
        if image := self._image_in(length):
            if read is not None and read != length + image.tokens:
                why = f"it makes {read - length} tokens of the image, and transformers makes {image.tokens}"
                raise Failed(seen.but(stdout=None, fault=why))
        elif read not in (None, length):
            raise Unavailable(f"it read a prompt of {length} words as {read} tokens, so it has another input")
        return generated

    def _of_full_logits(self) -> dict[int, float] | None:
        ids = [self._note.words[token] for token in self._note.prompt]
        if self._note.image or not isinstance(self._engine, GivesAllLogits):
            return None
        try:
            seen, values = self._engine.all_logits(self._with_prompt(len(ids)), self._bench, ids)
        except Unavailable:
            return None
        if failed_run(seen, self._request.lane):
            raise Failed(seen)
        logits, reference = np.asarray(values), self._reference[: len(ids)]
        if seen.ids != ids or logits.shape != reference.shape:
            raise Unavailable("its full logits are for other tokens than the prompt's")
        errors = list(map(error_of_logits, logits, reference))
        if not all(map(math.isfinite, errors)):
            raise Failed(seen.but(ids=None, fault="bad_logprob: a logit is not finite"))
        return {length: round(error, _DIGITS) for length, error in enumerate(errors, 1)}
