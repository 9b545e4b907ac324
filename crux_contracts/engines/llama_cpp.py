"""llama.cpp: `llama-cli` for `run` and `chat`, and `llama-server` for the rest."""

import re
import shutil
from pathlib import Path

from crux_contracts.documents.json_values import last_count
from crux_contracts.engines.arguments import default, filled, offline_switch
from crux_contracts.engines.command import observe_command
from crux_contracts.engines.job import Job
from crux_contracts.engines.launcher import Launcher, last_lines, with_device
from crux_contracts.engines.llama_server import LlamaServer, logged_device
from crux_contracts.engines.projector import projector_for
from crux_contracts.engines.protocol import AllLogits, Bench, Setup, Unavailable
from crux_contracts.engines.server import LOOPBACK, PORT
from crux_contracts.engines.terminal import chat, screen
from crux_contracts.engines.transcripts import LLAMA_CLI, llama_single_reply
from crux_contracts.model.observation import Observation
from crux_contracts.model.request import Request

_LIBRARIES = ("libllama*", "libggml*")
_RERUNS_FOR_A_WHOLE_LOG = 2


class LlamaCpp:
    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._launcher = Launcher(setup, "llama-cli")
        self._server = LlamaServer(self._launcher, self._server_command)

    def programs(self) -> list[Path]:
        """With the libraries beside them: a rebuild can change those alone."""
        named, at = self._launcher.files()[1:], self._launcher.command.program_at or 0
        tools = [Path(self._tool(name)[at]).resolve() for name in ("llama-cli", "llama-server")]
        folders = (tools[0].parent, tools[0].parent.parent / "lib")
        found = {file.resolve() for folder in folders for name in _LIBRARIES for file in folder.glob(name)}
        return [*tools, *sorted(file for file in found if file.is_file()), *named]

    def version(self) -> str:
        output = self._launcher.ask([*self._tool("llama-cli"), "--version"])
        for line in output.splitlines():
            if line.startswith("version:"):  # lines about devices may come first
                return line.strip()
        raise Unavailable("`llama-cli --version` printed no version")

    def observe(self, request: Request, bench: Bench) -> Observation:
        job = Job(request, bench)
        if request.action not in ("command", "run", "chat"):
            return self._server.observe(job)
        if not job.placement.hides_gpus:
            self._server.stop()
        if request.action == "command":
            return observe_command(self._launcher, self._launcher.words(), job)
        seen = self._run_cli(job)
        for _ in range(0 if request.is_timed else _RERUNS_FOR_A_WHOLE_LOG):
            if not _lost_log_lines(seen, job):
                break
            again = self._run_cli(job)
            if again.status and again.exceeded != "time":
                return again
            # The first reply stands, or a rerun could hide a wrong one.
            if again.ended_well and (again.text, again.turns) == (seen.text, seen.turns):
                seen = again
        return seen

    def logits(self, request: Request, bench: Bench, generated: list[int]) -> list[float]:
        return self._server.logits(Job(request, bench), generated)

    def all_logits(self, request: Request, bench: Bench, tokens: list[int] | None) -> AllLogits:
        """`llama-results` takes a text and no ids, so the caller must see that its ids are `tokens`."""
        from crux_contracts.engines.logits import from_gguf

        self._server.stop()
        text, results = request.messages[-1].content, bench.scratch / "results.gguf"
        room = len(text.encode()) + 8  # no text has more tokens than bytes
        job = Job(request.model_copy(update={"context": room}), bench)
        prompt = job.file("parity.txt", text + "\n")  # it drops one final newline
        command = [*self._command("llama-results", job), "-b", str(room), "--no-escape"]
        if request.options.get("bos") is False:
            command += ["--override-kv", "tokenizer.ggml.add_bos_token=bool:false"]
        seen = self._launcher.observe([*command, "-f", str(prompt), "-o", str(results)], job)
        return from_gguf(with_device(seen, job, logged_device(seen.stderr or "", request.lane)), results)

    def release(self) -> None:
        self._server.stop()

    def _run_cli(self, job: Job) -> Observation:
        if job.request.action == "chat":
            return read_log(chat(self._launcher, self._cli_command(job), job, LLAMA_CLI), job)
        prompt = job.file("prompt.txt", job.only_turn())
        command = [*self._cli_command(job), "--single-turn", "--simple-io", "--file", str(prompt)]
        return read_log(read_single_turn(self._launcher.observe(command, job), job), job)

    def _tool(self, name: str) -> list[str]:
        words, at = self._launcher.words(), self._launcher.command.program_at
        if at is None:
            raise Unavailable("its `command` must name `llama-cli` as a word of its own, not inside `sh -c`")
        program = words[at]
        found = shutil.which(str(Path(program).with_name(name)))
        if found is None:
            raise Unavailable(f"{name} is not beside {Path(program).name}")
        return [*words[:at], found, *words[at + 1 :]]

    def _command(self, tool: str, job: Job) -> list[str]:
        own = filled(job)
        on_gpu = job.request.lane == "gpu"
        return [
            *self._tool(tool),
            *offline_switch(self._setup.offline or ["--offline"], own),
            *("--model", str(job.model)),
            *default(own, "--ctx-size -c", job.context),
            *default(own, "--threads -t", self._setup.settings.threads),
            *default(own, "--gpu-layers -ngl --n-gpu-layers", 999 if on_gpu else 0),
            *default(own, "--device -dev", None if on_gpu else "none"),  # with 0 layers it still uses a GPU
            *default(own, "--verbosity -lv --log-verbosity", 4),  # the least that says where the weights are
            *own,
        ]

    def _server_command(self, job: Job) -> list[str]:
        slots = default(job.request.variant or (), "--parallel -np", job.clients)
        projector = default(job.request.arguments, "--mmproj -mm", projector_for(job))
        return [*self._command("llama-server", job), *projector, *slots, "--host", LOOPBACK, "--port", PORT]

    def _cli_command(self, job: Job) -> list[str]:
        own, sampling = job.request.arguments, job.request.sampling
        return [
            *self._command("llama-cli", job),
            *default(own, "--no-escape --escape -e"),
            *default(own, "--n-predict -n --predict", job.budget),
            *default(own, "--temp --temperature", sampling.temperature),
            *default(own, "--seed -s", sampling.seed),
            *default(own, "--top-k", sampling.top_k),
            *default(own, "--reasoning -rea", job.thinking),
            *default(own, "--system-prompt -sys", job.system),
        ]


def read_single_turn(seen: Observation, job: Job) -> Observation:
    shown = screen((seen.stdout or "").encode())
    text = llama_single_reply(shown, job.text)
    unreadable = text is None and seen.status == 0 and not job.request.arguments
    return seen.but(text=text, fault=f"no_reply: {last_lines(shown)}" if unreadable else None)


def read_log(seen: Observation, job: Job) -> Observation:
    """The counts are those of the last turn."""
    log = seen.stderr or ""
    prompted, generated = _counts(_last_turn(log, job))
    out_of_context = last_count(r"stop processing: .*truncated = #", log)
    return with_device(seen, job, logged_device(log, job.request.lane)).but(
        prompt_tokens=prompted,
        completion_tokens=generated,
        finish=job.finish("length" if out_of_context else None, generated),
    )


def _lost_log_lines(seen: Observation, job: Job) -> bool:
    """On a busy machine llama-cli drops log lines, and nothing else says whether its reply was cut off."""
    if not seen.ended_well or seen.text is None:
        return False
    log = seen.stderr or ""
    logs_enough = logged_device(log, job.request.lane) is not None
    counted = None not in (seen.prompt_tokens, seen.completion_tokens)
    return logs_enough and not (counted and "stop processing" in _last_turn(log, job))


def _last_turn(log: str, job: Job) -> str:
    """Empty if a whole turn is missing from the log, as what is left may be of an earlier one."""
    tasks = list(dict.fromkeys(re.findall(r"\| task [0-9]+ \|", log)))
    if not tasks:
        return log
    return log[log.index(tasks[-1]) :] if len(tasks) >= len(job.typed_turns()) else ""


def _counts(turn: str) -> tuple[int | None, int | None]:
    """Prompt and reply tokens. A line may be missing; any two counts give the third."""
    prompted = last_count(r"task\.n_tokens = #", turn)
    generated = last_count(r"^ +eval time = +[0-9.]+ ms / +# tokens", turn)
    # The last token of a reply is never fed back, so the context holds one fewer than the two together.
    held = last_count(r"stop processing: n_tokens = #, truncated = 0", turn)
    if held is not None and prompted is None and generated is not None:
        prompted = max(held + 1 - generated, 0)
    if held is not None and generated is None and prompted is not None:
        generated = max(held + 1 - prompted, 0)
    return prompted, generated
