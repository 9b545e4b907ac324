"""A subject's commands and arguments, in the format that `apr surface --json` prints.

Only `schema` and each argument's `role` are required. `manifests/surface.py` refuses a surface whose
omissions would let a command go untested.
"""

from functools import cached_property
from typing import Literal

from pydantic import Field

from crux_contracts.digest import digest_data
from crux_contracts.model.base import Count, Text, Tolerant

Role = Literal["model", "prompt", "input-file", "backend", "sampling", "mode", "other", "unknown"]


class Binary(Tolerant):
    name: str = ""
    version: Text = ""
    git_sha: Text | None = None


class ValueCount(Tolerant):
    """Values for each occurrence. A `max` of None is unbounded."""

    min: Count = 0
    max: Count | None = None


class Argument(Tolerant):
    """`long` and `short` have no dashes, and `conflicts_with` holds ids."""

    role: Role
    id: str = ""
    long: str | None = None
    short: str | None = None
    long_aliases: list[str] = Field(default_factory=list)
    short_aliases: list[str] = Field(default_factory=list)
    positional: bool = False
    index: Count | None = None
    required: bool = False
    takes_value: bool = False
    num_args: ValueCount | None = None
    value_type: str = ""
    values: list[str] = Field(default_factory=list)
    default: list[str] = Field(default_factory=list)
    marker: str | None = None
    sampling_kind: str | None = None
    hidden: bool = False
    conflicts_with: list[str] = Field(default_factory=list)

    @property
    def spelling(self) -> str:
        """`--long`, else `-s`, else `<id>`."""
        if self.long:
            return f"--{self.long}"
        return f"-{self.short}" if self.short else f"<{self.id}>"

    @property
    def spellings(self) -> list[str]:
        """Every way to write the argument, `spelling` first."""
        longs = [f"--{name}" for name in self.long_aliases]
        shorts = [f"-{name}" for name in (self.short, *self.short_aliases) if name]
        return list(dict.fromkeys([self.spelling, *longs, *shorts]))

    @property
    def is_flag(self) -> bool:
        """Whether it is written without a value. A flag lists `true` and `false` all the same."""
        return self.value_type in ("flag", "count")

    def conflicts(self, other: "Argument") -> bool:
        """A conflict may be declared on one side only."""
        return other.id in self.conflicts_with or self.id in other.conflicts_with


class Command(Tolerant):
    """`generates` is None where the surface does not say. `args` holds the command's own arguments."""

    key: str = ""
    path: list[str] = Field(default_factory=list)
    aliases: list[str] = Field(default_factory=list)
    hidden: bool = False
    foreign: bool = False
    leaf: bool = False
    generates: bool | None = None
    subcommands: list[str] = Field(default_factory=list)
    args: list[Argument] = Field(default_factory=list)

    def with_role(self, *roles: Role) -> list[Argument]:
        return [argument for argument in self.args if argument.role in roles]

    @property
    def takes_model(self) -> bool:
        return any(argument.role == "model" for argument in self.args)

    @property
    def input_shapes(self) -> list[Argument]:
        return self.with_role("prompt", "input-file")

    def sampling(self, kind: str) -> Argument | None:
        """The argument that controls `kind`, such as `seed` or `top_k`."""
        return next((one for one in self.with_role("sampling") if one.sampling_kind == kind), None)


class Surface(Tolerant):
    format: Literal["apr-cli-surface/v1", "apr-cli-surface/v1.1"] = Field(alias="schema")
    binary: Binary = Field(default_factory=Binary)
    roles: list[Role] = Field(default_factory=list)
    global_args: list[Argument] = Field(default_factory=list)
    commands: list[Command] = Field(default_factory=list)

    @cached_property
    def leaves(self) -> list[Command]:
        """The verbs, in surface order, hidden and foreign ones included."""
        return [command for command in self.commands if command.leaf]

    @cached_property
    def _by_key(self) -> dict[str, Command]:
        return {command.key: command for command in self.commands}

    def command(self, key: str) -> Command | None:
        return self._by_key.get(key)

    def arguments(self, command: Command) -> list[Argument]:
        """The command's own arguments, then the globals that it does not declare again."""
        own = {argument.id for argument in command.args}
        return command.args + [argument for argument in self.global_args if argument.id not in own]

    def mode_arguments(self, command: Command) -> list[Argument]:
        """The command's own mode arguments, then the global ones, once for each spelling."""
        by_spelling: dict[str, Argument] = {}
        for argument in self.arguments(command):
            if argument.role == "mode":
                by_spelling.setdefault(argument.spelling, argument)
        return list(by_spelling.values())

    def tree_digest(self) -> str:
        """The digest of the commands and their arguments. A rebuild that changes neither keeps it."""
        return self._tree_digest

    @cached_property
    def _tree_digest(self) -> str:
        # Only what the subject printed is digested, so a field that this model gains makes nothing stale.
        return digest_data(self.model_dump(include={"global_args", "commands"}, exclude_unset=True))
