"""An entry of a profile's `variants`: more flags for the server, which must not change its results."""

import re
import shlex
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)

from crux_contracts.model.base import Closed, Filled, Name
from crux_contracts.model.placeholders import MODEL, require_known_placeholders
from crux_contracts.system.credentials import referenced, secrets_in

VARIANTS = "variants"
"""The key of a profile, and the check that its cells belong to."""
SURFACE, QUICK, PLAIN = "surface", "quick", "plain"
"""In `variants`, the switches of the server's verb; in `cases`, the built-in set; in an id, no more flags."""
NO_SUCH_FLAG = "no-such-flag"
"""The flag of the control, and its name in an id."""
DRAFT, LORA = "{draft}", "{lora}"
WITHOUT = "without the variant"
"""In a receipt's `observations`: what the subject did with the same case and none of the flags."""

_ADDRESS = ("--host", "--port")


def _checked(flags: str) -> str:
    """No message quotes the flags before they are known to hold no secret."""
    try:
        words = shlex.split(flags)
    except ValueError as error:
        raise ValueError(f"a variant's flags cannot be split into words: {str(error).lower()}") from None
    if secrets_in(words) or referenced(words):
        raise ValueError("a variant is stored in each receipt, so a secret belongs in the server's command")
    if not re.match(r"--?\w", words[0]):
        raise ValueError(f"a variant starts with a flag, as in `--flash-attn on`, and not with `{words[0]}`")
    if moved := [word for word in words if word.partition("=")[0] in _ADDRESS]:
        raise ValueError(f"a variant cannot choose where the server listens, as `{moved[0]}` does")
    require_known_placeholders(words, ("draft", "lora", "model"))
    return flags


Flags = Annotated[Filled, AfterValidator(_checked)]
FlagsOrSurface = Annotated[Filled, AfterValidator(lambda text: text if text == SURFACE else _checked(text))]


class Variant(Closed):
    """One group of `flags`. `{draft}` and `{lora}` in them stand for files that we write for each model.

    If it changes numbers by design, `tolerance` is how much further than rounding a logprob may move, and
    `basis` says where that figure comes from. It is never combined with the variants whose names it
    `excludes`, or with one that sets the same flag. `cases` are globs such as `parse/chat/*`, or `quick` for
    the built-in set and the project's own cases.
    """

    flags: Flags
    name: Name | None = None
    tolerance: Annotated[float, Field(gt=0)] | None = None
    basis: Filled | None = None
    excludes: list[Filled] = []
    cases: Annotated[list[Filled], Field(min_length=1)] = [QUICK]

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if (self.tolerance is None) != (self.basis is None):
            raise ValueError(
                "`tolerance` needs a `basis` that says how it was measured, and the two go together"
            )
        if self.title == PLAIN or "+" in self.title:
            raise ValueError(f"a variant cannot be called `{self.title}`; give it another `name`")
        return self

    @property
    def words(self) -> list[str]:
        return shlex.split(self.flags)

    @property
    def title(self) -> str:
        """In the ids of its cells. Of a path, only the last part counts."""
        text = " ".join(word.rpartition("/")[2] for word in self.words)
        return self.name or "-".join(re.findall(r"[A-Za-z0-9_.]+", text)) or "variant"

    @property
    def without_a_file(self) -> str | None:
        """Why it cannot run on a server that is not given its model by us."""
        held = next((one for one in (DRAFT, LORA, MODEL) if one in self.flags), None)
        return held and f"{held} in a variant needs the model's file, so the command needs {MODEL}"

    def conflicts(self, other: "Variant") -> bool:
        pairs = ((self, other), (other, self))
        is_excluded = any(fnmatchcase(its.title, glob) for one, its in pairs for glob in one.excludes)
        return is_excluded or not self._spellings.isdisjoint(other._spellings)

    @property
    def _spellings(self) -> set[str]:
        return {word.partition("=")[0] for word in self.words if re.match(r"--?[A-Za-z]", word)}


def _broken_rule_alone(given: object, handler: ValidatorFunctionWrapHandler) -> object:
    """An entry that has the right shape and breaks a rule is not also wrong for the other shapes."""
    try:
        return handler(given)
    except ValidationError as error:
        if broken := [one for one in error.errors() if one["type"] == "value_error"]:
            raise broken[0]["ctx"]["error"] from None
        raise


Variants = Annotated[Literal["surface"] | list[FlagsOrSurface | Variant], WrapValidator(_broken_rule_alone)]


def together(variants: Sequence[Variant]) -> Variant:
    """One start of the server with all their flags. Their errors may add up, so their tolerances do."""
    return Variant.model_construct(
        flags=" ".join(one.flags for one in variants),
        name="+".join(one.title for one in variants),
        tolerance=sum(one.tolerance or 0 for one in variants) or None,
        basis="; ".join(one.basis for one in variants if one.basis) or None,
        cases=list(dict.fromkeys(glob for one in variants for glob in one.cases)),
    )


def mistakes_in(variants: Sequence[Variant], *, has_more: bool = False) -> Iterator[tuple[int, str]]:
    """Each with its variant's place. `has_more` says that the surface adds others."""
    names = [one.title for one in variants]
    for at, variant in enumerate(variants):
        if variant.title in names[:at]:
            yield at, f"two variants are called `{variant.title}`; give one a `name`"
        for glob in variant.excludes:
            if not (has_more or any(fnmatchcase(name, glob) for name in names)):
                yield at, f"there is no variant `{glob}` to exclude (known: {', '.join(names)})"


def why_no_variants(adapter: str, command: Sequence[str] | None) -> str | None:
    """Flags that never reached the server would pass every case."""
    if adapter in ("apr", "llama.cpp", "command"):
        return None
    if adapter != "openai":
        return f"the adapter `{adapter}` gives its server no flags"
    with_port = [word for word in command or () if "{port}" in word]
    if not with_port:
        return "a server that is already running cannot be given flags; give its command, with {port}"
    if any(" " in word and "$@" not in word for word in with_port):
        return """a shell's script would drop them; write it as `sh -c 'server ... "$@"' sh`"""
    return None
