"""Print the surface of a click program: its whole command tree, as `apr-cli-surface/v1.1`.

    @cli.command()
    @role("model", "model")
    @role("text", "prompt")
    @click.argument("model")
    @click.option("--text")
    def run(model, text): ...

    cli.add_command(surface_command(name="my-engine", version="1.2.0"))

It needs only click and `surface_json`, so importing it costs a subject next to nothing.
"""

import json
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, get_args

import click

from crux_contracts import surface_json
from crux_contracts.surface_json import Entry, Mark, Role, SamplingKind

__all__ = ["describe", "generates", "role", "surface_command"]

Target = TypeVar("Target", bound=Callable[..., Any])

_ROLES = "__crux_roles__"
_GENERATES = "__crux_generates__"


def role(name: str, role: Role, *, kind: SamplingKind | None = None) -> Callable[[Target], Target]:
    """Gives the role of the parameter that the command's function knows as `name`.

    A `sampling` role needs its `kind`. Unmarked, a flag, counter or choice is a `mode`, a number is
    `other`, and free text or a path is `unknown`.
    """
    if role not in get_args(Role):
        raise ValueError(f"{role!r} is not one of the roles {', '.join(get_args(Role))}")
    if kind not in (get_args(SamplingKind) if role == "sampling" else [None]):
        raise ValueError(f"`sampling`, and no other role, takes a kind: {', '.join(get_args(SamplingKind))}")

    def mark(target: Target) -> Target:
        setattr(target, _ROLES, {**getattr(target, _ROLES, {}), name: (role, kind)})
        return target

    return mark


def generates(target: Target) -> Target:
    """Marks a command that generates text though it has no `prompt` argument, such as a chat or a server."""
    setattr(target, _GENERATES, True)
    return target


def surface_command(*, name: str, version: str, git_sha: str = "") -> click.Command:
    """A hidden `surface` command that prints the surface of the program that it is added to."""

    @click.command("surface", hidden=True, help="Print the command tree as JSON.")
    @click.pass_context
    def surface(context: click.Context) -> None:
        program = context.find_root().command
        click.echo(json.dumps(describe(program, name=name, version=version, git_sha=git_sha), indent=2))

    return surface


def describe(program: click.Command, *, name: str, version: str, git_sha: str = "") -> dict[str, Any]:
    """The surface as JSON data. A program that is no group has one verb, called `name`.

    click takes a group's options only before the subcommand, so none is listed as global. Declare on each
    command the options that cells should try.
    """
    context = click.Context(program, info_name=name, **program.context_settings)
    tops = _children(context) if isinstance(program, click.Group) else [context]
    commands = [entry for top in tops for entry in _commands(top, [])]
    return surface_json.surface(commands, name=name, version=version, git_sha=git_sha)


def _children(context: click.Context) -> list[click.Context]:
    group = context.command
    if not isinstance(group, click.Group):
        return []
    found = {name: group.get_command(context, name) for name in group.list_commands(context)}
    return [
        click.Context(command, parent=context, info_name=name, **command.context_settings)
        for name, command in found.items()
        if command is not None
    ]


def _commands(context: click.Context, above: list[str]) -> Iterator[Entry]:
    command, children = context.command, _children(context)
    path = [*above, str(context.info_name)]
    # A mark lands on the function or on the command, by the order of the decorators.
    marks = {**getattr(command.callback, _ROLES, {}), **getattr(command, _ROLES, {})}
    if strays := marks.keys() - {parameter.name for parameter in command.params}:
        raise ValueError(f"`{' '.join(path)}` has no parameter called {', '.join(sorted(strays))}")
    positionals = [parameter for parameter in command.params if isinstance(parameter, click.Argument)]
    arguments = [
        _argument(parameter, positionals, marks)
        for parameter in command.params
        if not {"--help", "--version"} & set(parameter.opts) or parameter.expose_value
    ]
    arguments += [
        surface_json.negation(_argument(parameter, [], {}), parameter.secondary_opts)
        | {"id": f"not_{parameter.name}"}
        for parameter in command.params
        if parameter.secondary_opts
    ]
    marked = hasattr(command, _GENERATES) or hasattr(command.callback, _GENERATES)
    names = [str(child.info_name) for child in children]
    yield surface_json.command(path, arguments, names, hidden=command.hidden, generates=marked)
    for child in children:
        yield from _commands(child, path)


def _argument(parameter: click.Parameter, positionals: list[click.Argument], marks: dict[str, Mark]) -> Entry:
    index = next((n for n, other in enumerate(positionals, 1) if other is parameter), None)
    shares_its_name = isinstance(parameter, click.Option) and parameter.is_flag and not parameter.is_bool_flag
    size = parameter.nargs
    return surface_json.argument(
        surface_json.id_by_spelling(parameter.opts) if shares_its_name else str(parameter.name),
        [] if index else parameter.opts,
        index=index,
        required=parameter.required,
        hidden=getattr(parameter, "hidden", False),
        value_type=_value_type(parameter),
        count=(int(parameter.required), None) if size < 0 else (size, size),
        choices=_choices(parameter.type),
        default=parameter.to_info_dict()["default"],
        mark=marks.get(str(parameter.name)),
    )


def _value_type(parameter: click.Parameter) -> str:
    if isinstance(parameter, click.Option) and (parameter.count or parameter.is_flag):
        return "count" if parameter.count else "flag"
    kinds: list[tuple[Any, str]] = [
        (click.Choice, "enum"),
        (click.Path | click.File, "path"),
        (click.types.IntParamType, "int"),
        (click.types.FloatParamType, "float"),
        (click.types.StringParamType, "text"),
    ]
    return next((name for kind, name in kinds if isinstance(parameter.type, kind)), "other")


def _choices(kind: object) -> list[str]:
    if not isinstance(kind, click.Choice):
        return []
    return [kind.normalize_choice(choice, None) for choice in kind.choices]
