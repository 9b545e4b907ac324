"""The adapter `command`: any program, through the command lines that the project declares."""

import re
from dataclasses import replace
from functools import partial

from crux_contracts.documents.json_values import as_text, dig
from crux_contracts.engines.arguments import filled, offline_switch, with_flags, without_number
from crux_contracts.engines.command import CommandsOnly
from crux_contracts.engines.cut_off import with_finish
from crux_contracts.engines.job import Job
from crux_contracts.engines.launcher import last_lines
from crux_contracts.engines.piped_chat import piped_chat
from crux_contracts.engines.protocol import Bench, Setup, Unavailable
from crux_contracts.engines.routes import route_of
from crux_contracts.engines.server import Launch, Running, WarmServer
from crux_contracts.engines.serving import serve
from crux_contracts.engines.template import render
from crux_contracts.engines.terminal import Dialect, chat
from crux_contracts.judge.reply import without_escapes
from crux_contracts.model.observation import Observation
from crux_contracts.model.request import Request, Terminal

_MODELS = "/v1/models"
_USAGE_ERROR = 2


class Command(CommandsOnly):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup, setup.name)
        self._server = WarmServer(self._launcher)

    def observe(self, request: Request, bench: Bench) -> Observation:
        job = Job(request, bench)
        if request.action == "command":
            return super().observe(request, bench)
        # The arguments of `run` are its whole command line. A baseline gets none, and has `command_line`.
        own = request.arguments if request.action == "run" else [*request.command_line, *request.arguments]
        has_line = request.command_line or (request.action == "run" and own)
        if request.action not in ("run", "chat", "serve") or not has_line:
            raise Unavailable(f"the `command` adapter has no command line for `{request.action}`")
        if request.action == "serve":
            return self._serve(job, own)
        if not job.placement.hides_gpus:
            self._server.stop()
        words, ask = own or request.command_line, self._chat if request.action == "chat" else self._run
        seen, limit = ask(job, words), request.flags.get("max_tokens")
        if limit is None or not (request.messages or request.needle):
            return seen
        rest, own_limit = without_number(words, limit)

        def with_limit(tokens: int) -> Observation:
            return ask(Job(request.but(max_tokens=tokens), replace(bench, timeout_s=job.remaining_s)), rest)

        return with_finish(seen, own_limit or job.budget, job.typed_turns(), with_limit)

    def release(self) -> None:
        self._server.stop()

    def _command(self, arguments: list[str]) -> list[str]:
        return [*self._launcher.words(), *offline_switch(self._launcher.setup.offline, arguments), *arguments]

    def _asking(self, job: Job, words: list[str]) -> list[str]:
        flags, arguments = job.request.flags, filled(job, words=words)
        if job.system is not None and "system" not in flags:
            raise Unavailable("the prompt has a system message, and `subject.flags` has no `system`")
        # The prompt's own message follows any in `arguments`, and with most parsers the last one wins.
        arguments = with_flags(arguments, flags, {"system": job.system}, even_if_set=True)
        values = {"max_tokens": job.budget, **job.request.sampling.model_dump()}
        return self._command(with_flags(arguments, flags, values))

    def _run(self, job: Job, words: list[str]) -> Observation:
        """All that the program prints is its reply."""
        prompt = job.only_turn() if job.request.messages or job.request.needle else ""
        command = self._asking(job, words) if prompt else self._command(filled(job, words=words))
        seen = self._launcher.observe(command, job)
        if (
            seen.status == _USAGE_ERROR
            and prompt.startswith("-")
            and prompt in command
            and "--" not in command
        ):
            raise Unavailable(
                "it took the prompt, which starts with a dash, for an option; "
                "in `subject.arguments`, put `--` before {prompt} or write --option={prompt}"
            )
        return seen.but(text=(seen.stdout or "").strip())

    def _chat(self, job: Job, words: list[str]) -> Observation:
        command, terminal = self._asking(job, words), job.request.terminal
        if terminal is None:
            return piped_chat(self._launcher, command, job)
        seen = chat(self._launcher, command, job, _dialect(terminal))
        shown = without_escapes(f"{seen.stdout or ''}\n{seen.stderr or ''}")
        has_prompted = any(line.startswith(terminal.prompt.rstrip()) for line in shown.splitlines())
        # One that waits at the end of a line may be hung. One that waits within a line has another prompt.
        waits = any(text and not text.endswith("\n") for text in (seen.stdout, seen.stderr))
        if seen.exceeded == "time" and waits and not has_prompted:
            raise Unavailable(
                f"it never showed `{terminal.prompt}`, which `subject.terminal` names as its prompt; "
                f"it ended with: {last_lines(shown)}"
            )
        return seen

    def _serve(self, job: Job, words: list[str]) -> Observation:
        def work(running: Running) -> Observation:
            name = as_text(dig(running.endpoint.peek(_MODELS), "data", 0, "id")) or job.model.name
            return serve(
                running.endpoint, job, route_of(job, self._launcher.setup), name, partial(render, job)
            )

        model = (job.model, job.request.model)
        launch = Launch(
            self._command(filled(job, words=words)), job.placement, model, _MODELS, any_answer=True
        )
        return self._server.observe(launch, job, work)


def _dialect(terminal: Terminal) -> Dialect:
    prompt = re.compile(rf"(\A|\n){re.escape(terminal.prompt.rstrip())}[ \t]*\Z")
    return Dialect(
        opening=prompt,
        answered=prompt,
        keys=lambda turn: " ".join(turn.splitlines()),
        reply=lambda shown: prompt.sub("", shown).strip(),
        leave=terminal.leave or "\x04",
        may_prompt_on_stderr=True,
    )
