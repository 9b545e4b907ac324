"""Which checks `check` and `init` run, and with which options."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from crux_contracts import entry_points
from crux_contracts.apis.registry import CHAT, COMPLETIONS, api_named, generating
from crux_contracts.echo.model import echo_model
from crux_contracts.echo.template import Template
from crux_contracts.errors import CannotJudge
from crux_contracts.judge.api_check import ApiCheck, ServerCheck
from crux_contracts.model.check import ECHO, check_class
from crux_contracts.model.echo import EchoCases
from crux_contracts.model.parse import parse_content
from crux_contracts.model.variant import VARIANTS
from crux_contracts.model.wording import did_you_mean
from crux_contracts.project.tree import TypedPaths
from crux_contracts.setup.check_data import own_data, refuse_mistakes
from crux_contracts.setup.draft import Settings, entry_name
from crux_contracts.setup.targets import Target

CASES_FILE = "cases.yaml"
"""In a folder that `fuzz --save` writes."""

_COMPARISONS = ("dataset", "replay", "memory", "speed")
_OF_A_RATIO = {"max_slowdown", "one_at_a_time"}
_TAKE_CASES = ("parse", "render", "grammar", "sampling", "state")
_NEEDS_ECHO = ("needs the echo model", "Give the command that starts the server, with {model} for its model.")
_URL_MEMORY = "it cannot be measured for a URL; give the server's command, with {port}"


class Choice(NamedTuple):
    """`skipped` says, by name, why a check cannot be run. `files` are those that the checks read."""

    checks: dict[str, Settings]
    skipped: dict[str, str]
    files: dict[str, bytes]
    cases: Sequence[str] = ()
    """Those of `files` that hold echo cases."""
    notes: Sequence[str] = ()


class Kinds(NamedTuple):
    """The kinds of model that a run has, and its files of `cases`."""

    real: bool = True
    echo: bool = False
    encoder: bool = False
    cases: Mapping[str, bytes] = {}


_REAL = Kinds()


def server_checks(
    only: Sequence[str] = (), apis: Sequence[str] = (CHAT,), kinds: Kinds = _REAL
) -> dict[str, Settings]:
    """Those that are named, or ours that have a case on these APIs. The quick ones come first."""
    ours = entry_points.built_in(entry_points.CHECKS)
    known = entry_points.installed(entry_points.CHECKS)
    found = {name: check_class(name) for name in dict.fromkeys([*ours, *only]) if name in known}
    usable = {
        name: check
        for name, check in found.items()
        if issubclass(check, ApiCheck) and name not in _COMPARISONS
    }
    offered = sorted([*usable, *_COMPARISONS])
    for name in only:
        if name not in offered:
            why = "needs a project" if name in found else f"is not a check{did_you_mean(name, offered)}"
            raise CannotJudge(f"`{name}` {why}", f"The checks are: {', '.join(offered)}.")
    names = sorted(
        (usable.keys() - {VARIANTS}) & set(only or usable), key=lambda name: (usable[name].cost, name)
    )
    return {name: {} for name in names if only or _has_cases(name, apis, kinds)}


def on_apis(
    choice: Choice, only: Sequence[str], apis: Sequence[str], kinds: Kinds, *, are_named: bool
) -> Choice:
    """With the checks that have a case on these APIs and models. `are_named` says that the user chose the
    APIs.
    """
    kinds = kinds._replace(cases={name: choice.files[name] for name in choice.cases})
    checks = server_checks([ECHO, *only] if only and kinds.echo else only, apis, kinds)
    if are_named and COMPLETIONS not in (*apis, *only):
        checks.pop(COMPLETIONS, None)
    others = {name: options for name, options in choice.checks.items() if name in _COMPARISONS}
    if not (only or (kinds.real and CHAT in apis)):
        others.pop("memory", None)  # It asks through the chat API.
    if not (only or (kinds.real and generating(apis)) or others.get("speed")):
        others.pop("speed", None)
    idle = [name for name in checks if not _has_cases(name, apis, kinds)] + [*others] * (not kinds.real)
    if others and not generating(apis):
        raise CannotJudge(f"`{next(iter(others))}` needs a server that generates text")
    if idle and (idle[0] in others or _has_cases(idle[0], apis, Kinds(True, True))):
        raise CannotJudge(
            *(f"`{idle[0]}` {_NEEDS_ECHO[0]}", _NEEDS_ECHO[1])
            if kinds.real
            else (f"`{idle[0]}` needs a real model", "Add one with --weights.")
        )
    if idle:
        raise CannotJudge(
            f"`{idle[0]}` has no case on {', '.join(apis)}", "`explain` says what a check needs."
        )
    if choice.cases and not (kinds.echo and checks.keys() & _TAKE_CASES):
        raise CannotJudge(f"--cases {_NEEDS_ECHO[0]}, and one of {', '.join(_TAKE_CASES)}", _NEEDS_ECHO[1])
    checks |= {name: {"files": choice.cases} for name in _TAKE_CASES if choice.cases and name in checks}
    return choice._replace(
        checks=checks | others, skipped=choice.skipped if kinds.real and generating(apis) else {}
    )


def needing_weights(apis: Sequence[str]) -> list[str]:
    apis = generating(apis)
    return [name for name in server_checks((), apis) if not _has_cases(name, apis, Kinds(False, True))]


def with_cases(choice: Choice, named: Sequence[str]) -> Choice:
    """They are read here, so that a mistake in one shows before any server is asked."""
    files = dict(map(_file_and_its_copy, named))
    for name in _TAKE_CASES if files else ():
        refuse_mistakes(
            check_class(name).model_validate({"files": list(files)}).with_files(TypedPaths().read)[1]
        )
    copies = {f"cases/{name}": TypedPaths().read(file) for file, name in files.items()}
    if len(copies) < len(files):
        raise CannotJudge("two files of cases have the same name", "Rename one.")
    return choice._replace(files=choice.files | copies, cases=list(copies))


def needs_a_long_delay(choice: Choice, templates: Sequence[Template]) -> bool:
    """The user's cases may be long. But the delay lengthens each turn of a sequence, which may then no
    longer show what `fuzz` found. So with sequences it is raised only for a case that does not fit.
    """
    loaded = (parse_content(name, choice.files[name], EchoCases)[0] for name in choice.cases)
    files = [one.value for one in loaded if one]
    if not any(one.sequences for one in files):
        return bool(files)
    cases = [case for one in files for case in (*one.replies, *one.prompts, *one.schemas)]
    return not all(echo_model(one).has_room_for(case) for one in templates for case in cases)


def _file_and_its_copy(named: str) -> tuple[str, str]:
    """Each folder's file has the same name, so its copy is named for the folder."""
    if not (path := Path(named)).is_dir():
        return named, path.name
    if not (path / CASES_FILE).exists():
        hint = "Name a file of cases, or a folder in which `fuzz --save` has kept a finding."
        raise CannotJudge(f"the folder {named} has no {CASES_FILE}", hint)
    return str(path / CASES_FILE), f"{entry_name(path.resolve().name)}.yaml"


def depends_on_apis(choice: Choice) -> bool:
    return any(
        issubclass(check_class(name), ApiCheck) and not issubclass(check_class(name), ServerCheck)
        for name in choice.checks.keys() - _COMPARISONS
    )


def _has_cases(name: str, apis: Sequence[str], kinds: Kinds) -> bool:
    check = check_class(name).model_construct()
    if name in _TAKE_CASES and kinds.cases:
        check, _ = check.but(files=list(kinds.cases)).with_files(kinds.cases.__getitem__)
    if isinstance(check, ApiCheck) and kinds.encoder and any(check.owed_encoder_cases(apis)):
        return True
    if isinstance(check, ApiCheck) and check.tasks.isdisjoint(api_named(one).task for one in apis):
        return False  # A check may name its own API, which a server that only embeds lacks.
    ways = [*[False] * kinds.real, *[True] * kinds.echo]
    return isinstance(check, ApiCheck) and any(any(check.owed_cases(apis, on_echo=one)) for one in ways)


def choose(
    only: Sequence[str],
    target: Target,
    baseline: Target | None,
    dataset: Settings,
    speed: Settings,
    log: str | None,
) -> Choice:
    """`dataset` and `speed` hold the options that flags gave, and `log` is the file to replay."""
    own = own_data(only, dataset, log, has_baseline=baseline is not None)
    choice = Choice(server_checks(only) | own.checks, {}, own.files, notes=own.notes)
    if target.url:
        choice.skipped["memory"] = _URL_MEMORY
    else:
        choice.checks["memory"] = {} if baseline and not baseline.url else {"measures": ["growth"]}
        choice.skipped.update({"memory peak": _URL_MEMORY} if baseline and baseline.url else {})
    limits = speed.keys() - _OF_A_RATIO
    if baseline or (limits and limits == speed.keys()):
        choice.checks["speed"] = speed
    elif speed or "speed" in only:
        hint = "Name the last release with --against, or give only limits such as --max-first-token."
        raise CannotJudge("`speed` compares two servers", hint)
    if target.url and "memory" in only:
        raise CannotJudge(f"`memory`: {_URL_MEMORY}")
    for listed in (choice.checks, choice.skipped) if only else ():
        for name in [
            name for name in listed if name.split()[0] not in (*only, *own.checks, *["speed"] * bool(limits))
        ]:
            del listed[name]
    return choice
