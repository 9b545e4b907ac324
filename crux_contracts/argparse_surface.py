"""Print the surface of an argparse program: its whole command tree, as `apr-cli-surface/v1.1`.

    add_surface_option(parser, version="1.2.0", roles={"model": "model", "text": "prompt", "seed": "seed"})

argparse has no public way to list a parser's arguments, so this reads the attributes that its help does.
"""

import argparse
import enum
import json
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from pathlib import PurePath
from typing import Any, get_args

from crux_contracts import surface_json
from crux_contracts.surface_json import Entry, Mark, Role, SamplingKind

__all__ = ["add_surface_option", "describe"]

_MARKS: dict[str, Mark] = {
    **{role: (role, None) for role in get_args(Role) if role != "sampling"},
    **{kind: ("sampling", kind) for kind in get_args(SamplingKind)},
}
_COUNTS: dict[object, tuple[int, int | None]] = {
    None: (1, 1),
    argparse.OPTIONAL: (0, 1),
    argparse.ZERO_OR_MORE: (0, None),
    argparse.ONE_OR_MORE: (1, None),
    argparse.REMAINDER: (0, None),
}
_VALUE_TYPES: dict[object, str] = {None: "text", str: "text", int: "int", float: "float"}


class _PrintSurface(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        print(json.dumps(describe(parser, **self.const), indent=2))  # noqa: T201
        parser.exit()


def add_surface_option(
    parser: argparse.ArgumentParser,
    *,
    version: str,
    roles: Mapping[str, str] = {},
    generates: Collection[str] = (),
    name: str | None = None,
    git_sha: str = "",
) -> None:
    """Adds a hidden `--surface`, which prints what `describe` gives and exits, as `--version` does."""
    given = {"version": version, "roles": roles, "generates": generates, "name": name, "git_sha": git_sha}
    parser.add_argument(
        "--surface",
        action=_PrintSurface,
        nargs=0,
        const=given,
        default=argparse.SUPPRESS,
        help=argparse.SUPPRESS,
    )


def describe(
    parser: argparse.ArgumentParser,
    *,
    version: str,
    roles: Mapping[str, str] = {},
    generates: Collection[str] = (),
    name: str | None = None,
    git_sha: str = "",
) -> dict[str, Any]:
    """The surface as JSON data. A program with no subcommands has one verb, called `name`.

    `roles` gives a role, or a kind of sampling such as `seed`, by `dest`. A key such as `run model` holds for
    one verb. `generates` names the verbs that generate text though they have no `prompt` argument.

    argparse takes a parser's own options only before the subcommand, so none is listed as global.
    """
    if wrong := sorted(set(roles.values()) - _MARKS.keys()):
        raise ValueError(f"{wrong[0]!r} is not one of the roles {', '.join(_MARKS)}")
    name = name or parser.prog
    parsers = dict(_below(parser, ())) or {(name,): parser}
    known = {
        key
        for path, one in parsers.items()
        for action in one._actions
        for key in (action.dest, " ".join([*path, action.dest]))
    }
    if strays := sorted(roles.keys() - known):
        raise ValueError(f"no command has an argument called {', '.join(strays)}")
    if strays := sorted(set(generates) - {" ".join(path) for path in parsers}):
        raise ValueError(f"there is no command called {', '.join(strays)}")
    commands = [
        surface_json.command(
            list(path),
            _arguments(one, " ".join(path), roles),
            list(_children(one)),
            hidden=False,
            generates=" ".join(path) in generates,
            aliases=_names(parsers.get(path[:-1], parser), one)[1:],
        )
        for path, one in parsers.items()
    ]
    return surface_json.surface(commands, name=name, version=version, git_sha=git_sha)


def _subcommands(parser: argparse.ArgumentParser) -> dict[str, argparse.ArgumentParser]:
    """By every name, aliases included."""
    groups = [action for action in parser._actions if isinstance(action, argparse._SubParsersAction)]
    return {name: child for group in groups for name, child in group.choices.items()}


def _names(parent: argparse.ArgumentParser, child: argparse.ArgumentParser) -> list[str]:
    return [name for name, one in _subcommands(parent).items() if one is child]


def _children(parser: argparse.ArgumentParser) -> dict[str, argparse.ArgumentParser]:
    return {_names(parser, child)[0]: child for child in _subcommands(parser).values()}


def _below(
    parser: argparse.ArgumentParser, above: tuple[str, ...]
) -> Iterator[tuple[tuple[str, ...], argparse.ArgumentParser]]:
    for name, child in _children(parser).items():
        yield (*above, name), child
        yield from _below(child, (*above, name))


def _arguments(parser: argparse.ArgumentParser, verb: str, roles: Mapping[str, str]) -> list[Entry]:
    unlisted = (argparse._HelpAction, argparse._VersionAction, argparse._SubParsersAction, _PrintSurface)
    actions = [action for action in parser._actions if not isinstance(action, unlisted)]
    positionals = [action for action in actions if not action.option_strings]
    uses = Counter(action.dest for action in actions)
    ids = {
        action: surface_json.id_by_spelling(action.option_strings)
        if action.option_strings and uses[action.dest] > 1
        else action.dest
        for action in actions
    }
    entries = []
    for action in actions:
        role = roles.get(f"{verb} {action.dest}") or roles.get(action.dest)
        index = positionals.index(action) + 1 if action in positionals else None
        entry = _argument(action, ids[action], index, _MARKS[role] if role else None)
        entry["conflicts_with"] = [ids[other] for other in _rivals(parser, action) if other in ids]
        entries.append(entry)
        if negative := _negative_options(action):
            entries.append(surface_json.negation(entry, negative) | {"role": "mode", "sampling_kind": None})
            entries[-1]["conflicts_with"] += entry["conflicts_with"]
    return entries


def _argument(action: argparse.Action, identifier: str, index: int | None, mark: Mark | None) -> Entry:
    count = (action.nargs, action.nargs) if isinstance(action.nargs, int) else _COUNTS[action.nargs]
    value_type = _value_type(action)
    default = action.default.value if isinstance(action.default, enum.Enum) else action.default
    return surface_json.argument(
        identifier,
        [option for option in action.option_strings if option not in _negative_options(action)],
        index=index,
        required=count[0] > 0 if index else action.required,  # Python versions disagree about positionals.
        hidden=action.help == argparse.SUPPRESS,
        value_type=value_type,
        count=count,
        choices=_choices(action) if value_type == "enum" else [],
        default=None if default is argparse.SUPPRESS else default,
        mark=mark,
    )


def _rivals(parser: argparse.ArgumentParser, action: argparse.Action) -> list[argparse.Action]:
    groups = [group._group_actions for group in parser._mutually_exclusive_groups]
    return [other for group in groups if action in group for other in group if other is not action]


def _negative_options(action: argparse.Action) -> list[str]:
    options = action.option_strings if isinstance(action, argparse.BooleanOptionalAction) else ()
    return [option for option in options if option.startswith("--no-") and f"--{option[5:]}" in options]


def _value_type(action: argparse.Action) -> str:
    if action.nargs == 0:
        return "count" if isinstance(action, argparse._CountAction) else "flag"
    if action.choices is not None and not isinstance(action.choices, range):
        return "enum"
    is_path = isinstance(action.type, type) and issubclass(action.type, PurePath)
    if is_path or isinstance(action.type, argparse.FileType):
        return "path"
    # A type of the program's own may well read text, which must not pass for a number that needs no role.
    return next((name for kind, name in _VALUE_TYPES.items() if action.type is kind), "text")


def _choices(action: argparse.Action) -> list[str]:
    """As they are typed. A set has no order that lasts from one run to the next."""
    typed = [str(one.value if isinstance(one, enum.Enum) else one) for one in action.choices or ()]
    return sorted(typed) if isinstance(action.choices, set | frozenset) else typed
