"""The cases of the check `flags`: one for each argument of a verb, and one for each row of pairs."""

import shlex
from collections.abc import Iterator, Sequence

from crux_contracts.findings import Location
from crux_contracts.model.check import CASE, Case
from crux_contracts.model.flag_case import FlagCase
from crux_contracts.model.readiness import Expectation
from crux_contracts.model.request import Request
from crux_contracts.model.surface import Argument
from crux_contracts.model.variant import Variant
from crux_contracts.plan.cell import OwedHost, OwedModel, Setting
from crux_contracts.plan.command_line import setting_words
from crux_contracts.plan.covering import combined
from crux_contracts.plan.derived import factors_of, levels_of
from crux_contracts.plan.expectations import covers, setting_of
from crux_contracts.plan.jobs import Jobs
from crux_contracts.plan.known_flags import expectations_of
from crux_contracts.plan.scope import Scope

_HAS_A_SWITCH = "render/thinking-off"
_NO_GPU_HOST = "only a GPU host can show its effect, and the profile has none"
_IN_EVERY_RUN = "every run has it, as `subject.offline`"


def flag_cases(
    scope: Scope, jobs: Jobs, host: OwedHost, verbs: Sequence[str], owed_by: Location
) -> Iterator[tuple[OwedModel, Case]]:
    for verb in filter(jobs.is_typed, verbs) if host.echo_models else ():
        yield from _Verb(scope, jobs, host, verb, owed_by).cases()


def server_variants(scope: Scope, host: OwedHost) -> list[Variant]:
    """One for each level of a switch of the server that keeps the reply, and that this host can show."""
    surface = scope.surface
    command = surface and (surface.command("serve run") or surface.command("serve"))
    if not (surface and command):
        return []
    expectations, has_gpu = expectations_of(scope, command.key), scope.lane(host.name) == "gpu"
    found: list[tuple[Argument, Variant]] = []
    for argument in surface.mode_arguments(command):
        for level in filter(None, levels_of(argument)):
            expected = next((one for one in expectations if covers(one, command.key, level)), None)
            is_taken = expected is None or (
                _keeps_a_servers_reply(expected) and (has_gpu or not expected.needs)
            )
            if is_taken and str(level) not in scope.config.value.subject.offline:
                found.append((argument, Variant(flags=shlex.join(setting_words([level])))))
    return [
        variant.but(excludes=[its.title for other, its in found if argument.conflicts(other)])
        for argument, variant in found
    ]


class _Verb:
    def __init__(self, scope: Scope, jobs: Jobs, host: OwedHost, verb: str, owed_by: Location) -> None:
        self._scope, self._jobs, self._host, self._verb, self._owed_by = scope, jobs, host, verb, owed_by
        self._command = scope.surface.command(verb) if scope.surface else None
        self._plain = jobs.typed(verb, host.name, host.echo_models[0])
        self._expectations = expectations_of(scope, verb)
        self._in_rows: set[Setting] = set()

    def cases(self) -> Iterator[tuple[OwedModel, Case]]:
        surface, command = self._scope.surface, self._command
        arguments = surface.arguments(command) if surface and command else []
        spelt = {spelling: one.spelling for one in arguments for spelling in one.spellings}
        settings = {spelt.get(flag, flag): name for name, flag in self._plain.flags.items()}
        for flag, name in settings.items():
            yield from self._of_a_setting(flag, name)
        for argument in {one.spelling: one for one in arguments if one.spelling not in settings}.values():
            yield from self._of_an_argument(argument)
        for level in dict.fromkeys(map(setting_of, self._expectations)) if command is None else ():
            if level.spelling not in settings:
                yield from self._of_a_level(level, is_mode=False)
        if surface and command:
            yield from self._pairs(surface.mode_arguments(command))

    def _of_a_setting(self, flag: str, name: str) -> Iterator[tuple[OwedModel, Case]]:
        if (expected := self._expected(Setting(flag))) and expected.expect == "untested":
            return self._leave(flag, expected.reason)
        if any(one.expect != "untested" and setting_of(one).spelling == flag for one in self._expectations):
            message = f"`{flag}` of `{self._verb}` is judged as `{name}`, so no expectation of it is read"
            self._scope.refuse("expectation-untrue", message, self._owed_by)
        as_json = next(([one.argument or ""] for one in self._expectations if one.expect == "json"), [])
        beside = as_json if name == "logprobs" else []
        yield self._case(flag, FlagCase(arguments=[flag], setting=name, beside=beside))
        return None

    def _of_an_argument(self, argument: Argument) -> Iterator[tuple[OwedModel, Case]]:
        spelling, is_server = argument.spelling, self._plain.action == "serve"
        given = [
            one for one in dict.fromkeys(map(setting_of, self._expectations)) if one.spelling == spelling
        ]
        carries = argument.role in ("prompt", "input-file") and self._plain.action in ("run", "code")
        is_needed = carries or [argument] == (self._command.with_role("model")[:1] if self._command else [])
        if not given and (is_needed or (is_server and argument.long == "port")):
            yield self._case(
                spelling, FlagCase(arguments=[spelling], is_needed=True), shape=spelling if carries else None
            )
            return
        for level in list(filter(None, levels_of(argument))) or given or [Setting(spelling)]:
            yield from self._of_a_level(level, is_mode=argument.role == "mode")

    def _of_a_level(self, level: Setting, *, is_mode: bool) -> Iterator[tuple[OwedModel, Case]]:
        name, expected, words = str(level), self._expected(level), setting_words([level])
        if self._command is None and level.value is not None:  # llama.cpp takes no `--option=value`.
            words = [level.spelling, level.value]
        if name in self._scope.config.value.subject.offline:
            self._leave(name, _IN_EVERY_RUN)
        elif expected is None and not is_mode:
            message = f"nothing says what `{name}` of `{self._verb}` does"
            self._scope.refuse("flag-unexplained", message, self._owed_by)
        elif expected and expected.expect == "untested":
            self._leave(name, expected.reason)
        elif expected and (expected.needs or expected.expect == "backend"):
            yield from self._of_a_device(name, words, expected)
        else:
            if expected is None or _keeps_the_reply(expected):
                self._in_rows.add(level)
            yield self._case(name, FlagCase(arguments=words, expectation=expected))

    def _of_a_device(
        self, name: str, words: list[str], expected: Expectation
    ) -> Iterator[tuple[OwedModel, Case]]:
        """A CPU shows only that the flag is refused or harmless, in a cell that has another id."""
        only_runs = FlagCase(arguments=words, only_runs=True)
        if self._plain.lane == "gpu" and expected.backend:
            yield self._case(name, only_runs, lane=expected.backend, expose_gpus=expected.backend == "cpu")
        elif self._plain.lane == "gpu":
            yield self._case(name, FlagCase(arguments=words, expectation=expected))
        elif expected.backend == "gpu":
            yield self._case(f"{name}/refused", FlagCase(arguments=words, expectation=expected))
        elif expected.backend == "cpu":
            yield self._case(f"{name}/runs", only_runs)
        if all(self._scope.lane(host) == "cpu" for host in self._scope.hosts):
            self._leave(name, _NO_GPU_HOST)

    def _pairs(self, modes: list[Argument]) -> Iterator[tuple[OwedModel, Case]]:
        factors, conflicts = factors_of(modes, lambda level: level not in self._in_rows)
        for levels in combined(factors, conflicts):
            yield self._case(
                "+".join(map(str, levels)), FlagCase(arguments=setting_words(levels), only_runs=True)
            )

    def _expected(self, level: Setting) -> Expectation | None:
        return next((one for one in self._expectations if covers(one, self._verb, level)), None)

    def _leave(self, name: str, reason: str) -> None:
        self._scope.untested[f"{self._verb} {name}"] = reason

    def _case(
        self, name: str, case: FlagCase, shape: str | None = None, **fields: object
    ) -> tuple[OwedModel, Case]:
        models, expected = self._host.echo_models, case.expectation
        if expected:  # To reword a reason makes no receipt stale.
            case = case.but(expectation=expected.but(reason="-", verbs=None))
        switching = (one for one in models if one.echo and _HAS_A_SWITCH in (one.echo.writes or ()))
        model = next(switching, models[0]) if expected and expected.thinking else models[0]
        request: Request = (
            self._jobs.typed(self._verb, self._host.name, model, shape) if shape else self._plain
        )
        which = {
            "verb": self._verb,
            "name": name,
            "echo": True,
            "data": case.model_dump(exclude_defaults=True),
        }
        request = request.but(model=model.sha256, options={CASE: which}, **fields)
        return model, Case(request, f"{self._verb}/{name}")


def _keeps_a_servers_reply(expected: Expectation) -> bool:
    """What a server prints is never its reply, so a switch may hide any of that."""
    return _keeps_the_reply(expected.but(expect="shows") if expected.looks else expected)


def _keeps_the_reply(expected: Expectation) -> bool:
    is_beside_it = expected.expect == "shows" and expected.place not in ("reply", "prompt")
    return is_beside_it or expected.expect in ("no-change", "json", "streams")
