"""What the gate must know of each built-in adapter, since it never loads one."""

from typing import Literal, NamedTuple

Family = Literal["ggml", "bf16"]


class Override(NamedTuple):
    """An environment variable that turns off an engine's own checks, which the engine then announces."""

    variable: str

    @property
    def announcement(self) -> str:
        return f"override: {self.variable}="

    @property
    def why(self) -> str:
        return f"evidence taken under {self.variable} is invalid"


class Traits(NamedTuple):
    """Engines of one `family` share code. One that `reads_the_file` never loads a model's source weights.

    `faces` are the ways in which a check can time it: over HTTP, or as a process. `logprobs_route` is
    where its server gives the logprobs for a raw prompt. `logits_of` is what it gives the full logits of.
    `cannot` lists the actions that it refuses as the subject. If it `is_command_line`, `run` and `chat` type.
    """

    family: Family | None = None
    reads_the_file: bool = False
    override: Override | None = None
    faces: tuple[str, ...] = ("run",)
    logprobs_route: str = "/v1/completions"
    logits_of: Literal["gguf", "source"] | None = None
    cannot: tuple[str, ...] = ()
    is_command_line: bool = False
    takes_a_projector: bool = False


APR_OVERRIDE = Override("SKIP_PARITY_GATE")

_BOTH = ("serve", "run")
_INTERNALS = ("tok", "tmpl", "greedy", "parity")
_TRAITS = {
    "apr": Traits(reads_the_file=True, override=APR_OVERRIDE, faces=_BOTH, is_command_line=True),
    "command": Traits(cannot=("code", *_INTERNALS), is_command_line=True),
    "hf": Traits("bf16", logits_of="source", cannot=("serve",)),
    "llama.cpp": Traits(
        "ggml",
        reads_the_file=True,
        faces=_BOTH,
        logits_of="gguf",
        is_command_line=True,
        takes_a_projector=True,
    ),
    "llamafile": Traits("ggml", reads_the_file=True, faces=_BOTH),
    "ollama": Traits(
        "ggml",
        reads_the_file=True,
        faces=_BOTH,
        logprobs_route="/api/generate",
        cannot=("greedy",),
        takes_a_projector=True,
        is_command_line=True,
    ),
    "openai": Traits(reads_the_file=True, faces=("serve",), cannot=("command", *_INTERNALS)),
    "script": Traits(cannot=("command", "parity")),
}


def traits_of(adapter: str) -> Traits:
    return _TRAITS.get(adapter, Traits())
