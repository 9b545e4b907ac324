"""From a cell to its job: what the engines are asked, and what the subject must show."""

import re
from functools import cached_property
from typing import Any, Literal

from crux_contracts.model.adapters import traits_of
from crux_contracts.model.config import Family
from crux_contracts.model.criteria import Criteria
from crux_contracts.model.oracle import make_oracle
from crux_contracts.model.placeholders import takes_a_projector
from crux_contracts.model.prompts import ACTIONS, Prompt, PromptVerb
from crux_contracts.model.request import DEFAULT_BUDGET, CodeTests, Message, Needle, Request
from crux_contracts.model.surface import Command
from crux_contracts.plan import needles
from crux_contracts.plan.cell import COMPARES_OUTPUT, Cell, OwedModel
from crux_contracts.plan.command_line import (
    command_arguments,
    probe_arguments,
    required_outputs,
    setting_words,
    with_end_of_options,
)
from crux_contracts.plan.expectations import expected_of
from crux_contracts.plan.known_flags import settings_of
from crux_contracts.plan.planned import PlannedJob
from crux_contracts.plan.scope import Scope

_TYPED_LIMIT = re.compile(
    r"(?<!\S)(?:-n|--(?:n[-_])?predict|--max[-_](?:new[-_])?tokens)[ =]([1-9][0-9]{0,8})\b"
)
_FALLBACK_INPUT = [Message(role="user", content="What is the largest planet in the solar system?")]


class Jobs:
    """Makes the jobs of one profile. Equal jobs and criteria are made once and shared."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._config = scope.config.value
        self._criteria: dict[tuple[object, ...], Criteria] = {}
        self._on_model: dict[tuple[object, ...], PlannedJob] = {}
        self._comparators: dict[str, dict[str, Family | None]] = {}

    def action(self, verb: str) -> PromptVerb | None:
        """How the engines are driven for a verb, if it answers prompts."""
        command = self._command(verb)
        action = "run" if verb in self._config.subject.answers else ACTIONS.get(verb)
        return action if command is None or command.takes_model else None

    def comparators(self, verb: str) -> dict[str, Family | None]:
        """The profile's engines, without those that the correspondence excuses from this verb."""
        if verb not in self._comparators:
            correspondence = self._scope.project.correspondence if self._scope.engines else None
            entry = correspondence.value.entry(verb) if correspondence else None
            self._comparators[verb] = {
                name: self._config.engines[name].family_as(name)
                for name in self._scope.engines
                if not (entry and (answer := entry.answer(name)) and answer.is_none)
            }
        return self._comparators[verb]

    def probe(self, cell: Cell) -> PlannedJob:
        arguments = probe_arguments(self._config.subject, cell.verb)
        return PlannedJob(Request(action="command", lane="cpu", arguments=arguments), self._owing("exit"))

    def on_model(
        self, cell: Cell, prompt: Prompt | None, route: str | None = None, stream: bool = False
    ) -> PlannedJob:
        """The job of a cell that has a model. A cell with a rung is asked the needle, not `prompt`."""
        lane = self._scope.lane(cell.host)
        key = (cell._replace(id="", host=""), lane, prompt and prompt.id, route, stream)
        if key not in self._on_model:
            self._on_model[key] = self._made(cell, prompt, route, stream)
        return self._on_model[key]

    def _made(self, cell: Cell, prompt: Prompt | None, route: str | None, stream: bool) -> PlannedJob:
        expected = expected_of(self._scope.readiness.value.expectations, cell.verb, cell.settings)
        host_lane = self._scope.lane(cell.host)
        lane = (expected["backend"].backend if "backend" in expected else None) or host_lane
        thinking = expected["thinking"].thinking if "thinking" in expected else cell.thinking
        fields = _input_fields(cell, prompt, thinking)
        fields |= {"lane": host_lane, "twice": cell.kind == "base"}
        action = self.action(cell.verb)
        if "refused" in expected or (lane, host_lane) == ("gpu", "cpu"):
            status = expected["refused"].status if "refused" in expected else None
            return PlannedJob(self._command_request(cell, fields), self._owing("exit", status=status))
        fields |= {"lane": lane, "expose_gpus": lane != host_lane}
        if action is None or "exits" in expected:
            request = self._command_request(cell, fields)
        else:
            tests = _code_tests(prompt) if cell.rung is None else None
            fields |= self._invocation(cell, action, prompt)
            request = Request(
                action=action,
                route=route,
                stream=stream,
                tests=tests,
                parameters=prompt.parameters if prompt and cell.rung is None else {},
                shape=cell.shape,
                **fields,
            )
        if not cell.fits and lane == "gpu" and "exits" not in expected:
            return PlannedJob(request, self._owing("memory-refusal"))
        if request.action == "command":
            outputs = required_outputs(self._config.subject, self._command(cell.verb), cell)
            return PlannedJob(
                request, self._owing("output" if cell.kind in COMPARES_OUTPUT else "exit", *outputs)
            )
        if cell.kind in COMPARES_OUTPUT:
            return PlannedJob(request, self._owing("output", lane=lane))
        if prompt and prompt.refused and cell.rung is None:
            return PlannedJob(request, self._owing("http-refusal"))
        return PlannedJob(request, self._owing_answer(cell, request, prompt))

    def one_shot(self, host: str, model: OwedModel) -> Request:
        """The subject's one-shot command, for a check to fill in."""
        subject = self._config.subject
        cell = Cell("", "prompt", next(iter(subject.answers), "run"), host, model)
        return Request(
            action="run",
            lane=self._scope.lane(host),
            arguments=self._guarded_line(cell) if subject.is_plain_program else [],
            flags=self.flags(cell.verb),
            **without_thought(model),
        )

    def is_typed(self, verb: str) -> bool:
        """Whether the adapter starts the verb with arguments. Only apr's has a command for `code`."""
        adapter = self._config.subject.adapter_as(self._config.subject.name)
        return traits_of(adapter).is_command_line and (self.action(verb) != "code" or adapter == "apr")

    def typed(self, verb: str, host: str, model: OwedModel, shape: str | None = None) -> Request:
        """A verb that answers prompts, for a check on the echo model to fill in."""
        action, command = self.action(verb), self._command(verb)
        assert action is not None
        fields = self._invocation(Cell("", "prompt", verb, host, model, shape=shape), action, None)
        # A server gets its settings in each request.
        fields["flags"] = (
            {} if action == "serve" else settings_of(self._scope, verb, command, self.flags(verb))
        )
        return Request(action=action, lane=self._scope.lane(host), model=model.sha256, shape=shape, **fields)

    def flags(self, verb: str) -> dict[str, str]:
        """Those of `subject.flags` that the verb takes, as far as the surface says."""
        subject, command, surface = self._config.subject, self._command(verb), self._scope.surface
        declared = subject.flags.model_dump(exclude_none=True) if subject.flags else {}
        if command is None or surface is None or verb == next(iter(subject.answers), "run"):
            return declared
        taken = {spelling for argument in surface.arguments(command) for spelling in argument.spellings}
        return {name: flag for name, flag in declared.items() if flag in taken}

    @property
    def takes_a_projector(self) -> bool:
        subject = self._config.subject
        is_built_in = traits_of(subject.adapter_as(subject.name)).takes_a_projector
        return is_built_in or takes_a_projector([*(subject.command or ()), *self.server_line])

    @cached_property
    def server_line(self) -> list[str]:
        """What starts the server of a plain program. It is empty if there is no way to give that a port."""
        subject = self._config.subject
        verb = "serve run" if self._command("serve run") or "serve run" in subject.arguments else "serve"
        if not subject.is_plain_program or not (
            (command := self._command(verb)) or verb in subject.arguments
        ):
            return []
        words = self._command_line(Cell("", "check", verb, ""), takes_input=False)
        if command and not any("{port}" in word for word in words):
            port = next((one for one in command.args if one.long == "port"), None)
            words = (
                [*(word for word in words if not word.startswith("--port=")), "--port={port}"]
                if port
                else words
            )
        return words if any("{port}" in word for word in words) else []

    def _invocation(self, cell: Cell, action: PromptVerb, prompt: Prompt | None) -> dict[str, Any]:
        """The fields of a request that say how the subject is started."""
        subject, settings = self._config.subject, setting_words(cell.settings)
        if not subject.is_plain_program or action == "code":
            return {"arguments": settings}
        if action == "serve":
            return {"arguments": settings, "command_line": self.server_line}
        flags = self.flags(cell.verb)
        if action == "chat":
            line = self._command_line(cell._replace(settings=(), shape=None), takes_input=False)
            return {"arguments": settings, "command_line": line, "flags": flags, "terminal": subject.terminal}
        is_dashed = prompt is not None and prompt.messages[-1].content.startswith("-")
        line_of = self._guarded_line if is_dashed else self._command_line
        shared = line_of(cell._replace(settings=(), shape=None)) if self._scope.profile.baseline else []
        return {"arguments": line_of(cell), "command_line": shared, "flags": flags}

    def _guarded_line(self, cell: Cell) -> list[str]:
        command, words = self._command(cell.verb), self._command_line(cell)
        return with_end_of_options(command, words) if command else words

    def _command(self, verb: str) -> Command | None:
        return self._scope.surface.command(verb) if self._scope.surface else None

    def _command_line(self, cell: Cell, *, takes_input: bool = True) -> list[str]:
        command, subject = self._command(cell.verb), self._config.subject
        if command is None:
            # A plain program with no surface may have no subcommands at all.
            named = [] if subject.is_plain_program and cell.verb == "run" else cell.verb.split()
            return [*named, *subject.arguments.get(cell.verb, ["{model}", *["{prompt}"] * takes_input])]
        if (
            takes_input
            and cell.shape is None
            and command.input_shapes
            and (command.generates or cell.kind == "prompt")
        ):
            cell = cell._replace(shape=command.input_shapes[0].spelling)
        return command_arguments(subject, command, cell)

    def _command_request(self, cell: Cell, fields: dict[str, Any]) -> Request:
        arguments = self._command_line(cell)
        has_input = "messages" in fields or "needle" in fields
        if not has_input and any("{prompt}" in word or "{input}" in word for word in arguments):
            fields = fields | {"messages": _FALLBACK_INPUT}
        return Request(action="command", arguments=arguments, **fields)

    def _owing(
        self, owes: Literal["exit", "memory-refusal", "http-refusal", "output"], *outputs: str, **fields: Any
    ) -> Criteria:
        key = (owes, *outputs, *fields.items())
        if key not in self._criteria:
            self._criteria[key] = self._scope.criteria(owes=owes, outputs=list(outputs), **fields)
        return self._criteria[key]

    def _owing_answer(self, cell: Cell, request: Request, prompt: Prompt | None) -> Criteria:
        asked = None if cell.rung else prompt
        key = (cell.verb, request.lane, request.thinking, cell.rung, asked and asked.id)
        if key not in self._criteria:
            oracle = asked.oracle if asked else make_oracle("contains", any=[needles.SECRET])
            self._criteria[key] = self._scope.criteria(
                owes="answer",
                comparators=self.comparators(cell.verb),
                corroboration=self._scope.profile.corroboration,
                lane=request.lane,
                oracle=oracle,
                finish=asked.finish if asked else None,
                asked=asked.asked if asked else [],
                turns=len(asked.asked) if asked else 1,
                thinking=request.thinking == "on",
                min_prompt_tokens=cell.rung.tokens if cell.rung else None,
                budget=self._budget(request),
            )
        return self._criteria[key]

    def _budget(self, request: Request) -> int | None:
        is_typed = self._config.subject.is_plain_program and request.action != "serve"
        if is_typed and "max_tokens" not in request.flags:
            typed = _TYPED_LIMIT.findall(
                " ".join([*(self._config.subject.command or ()), *request.arguments])
            )
            return int(typed[-1]) if typed else None
        return request.max_tokens or DEFAULT_BUDGET


def without_thought(model: OwedModel) -> dict[str, Any]:
    """The fields of a request that name its model, and turn its thinking off if it has a switch."""
    return {"model": model.sha256, "thinking": "off" if model.switches_thinking else None}


def _input_fields(cell: Cell, prompt: Prompt | None, thinking: str | None) -> dict[str, Any]:
    """The fields of a request that name its model and say what to ask."""
    assert cell.model is not None
    thinks = thinking == "on" and (cell.model.switches_thinking or "on" in cell.model.thinking)
    fields: dict[str, Any] = {"model": cell.model.sha256}
    if thinks or (thinking and cell.model.switches_thinking):
        fields["thinking"] = thinking
    if cell.rung and cell.rung.tokens:
        fields["needle"] = Needle(tokens=cell.rung.tokens, secret=needles.SECRET)
        fields["max_tokens"] = needles.reply_budget(thinking=thinks)
        fields["context"] = needles.context_for(cell.rung.tokens, thinking=thinks)
    elif prompt:
        fields["messages"] = prompt.messages
        fields["max_tokens"] = prompt.max_tokens_thinking if thinks else prompt.max_tokens
    return fields


def _code_tests(prompt: Prompt | None) -> CodeTests | None:
    tests = prompt.oracle.code_tests() if prompt and prompt.oracle else None
    return tests.but(negative=prompt.negative) if prompt and tests else None
