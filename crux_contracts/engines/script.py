"""A plug-in script with aprender's `probe` and `gen` commands, which appends one row to a manifest."""

import json
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

from crux_contracts.digest import digest_file
from crux_contracts.documents.json_values import as_count, as_ids, as_text, dig, loaded
from crux_contracts.engines.device import reported_device
from crux_contracts.engines.hub_cache import cache_folder
from crux_contracts.engines.job import Job
from crux_contracts.engines.launcher import Launcher, last_lines, with_device
from crux_contracts.engines.protocol import Bench, Setup, Unavailable
from crux_contracts.engines.routes import CHAT
from crux_contracts.judge.run_errors import is_crash
from crux_contracts.limits import MAX_ENGINE_OUTPUT_BYTES
from crux_contracts.model.config import Comparator
from crux_contracts.model.observation import Observation
from crux_contracts.model.request import Request

_INTERPRETERS = {".sh": "bash", ".py": sys.executable}


class Script:
    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        command = setup.settings.command or _conventional(setup)
        settings = setup.settings.model_copy(update={"command": command})
        self._launcher = Launcher(replace(setup, settings=settings), f"scripts/crux_engine_{setup.name}.sh")

    def programs(self) -> list[Path]:
        return self._launcher.files()

    def version(self) -> str:
        return self._launcher.version("probe")

    def observe(self, request: Request, bench: Bench) -> Observation:
        if request.action == "command" or request.arguments:
            raise Unavailable("a plug-in script takes no command line of a cell's own")
        if request.parameters:
            raise Unavailable("a plug-in script is not given a prompt's `parameters`")
        if request.exercise or request.action == "parity":
            raise Unavailable(f"a plug-in script has no way to do `{request.exercise or request.action}`")
        job = Job(request, bench)
        manifest, work = job.file("manifest.jsonl", ""), bench.scratch / "work"
        work.mkdir(exist_ok=True)
        env = {"CRUX_MANIFEST": str(manifest), "CRUX_WORK": str(work)}
        env |= {"CRUX_ROUTE": request.route or CHAT} if request.action == "serve" else {}
        env["HF_HUB_CACHE"] = str(cache_folder(self._setup.environ))
        seen = self._launcher.observe([*self._launcher.words(), *self._arguments(job)], job, env=env)
        if seen.exceeded:
            return seen
        rows = [line for line in (_read(str(manifest), job) or "").split("\n") if line.strip()]
        if len(rows) != 1 or not isinstance(row := loaded(rows[0]), dict):
            if seen.status:
                return seen
            raise Unavailable(f"the script must add one JSON row: {last_lines(seen.stderr or '')}")
        if row.get("refused") is not None:
            if crash := next(
                (one for one in (seen.status, row.get("rc")) if type(one) is int and is_crash(one)), None
            ):
                return seen.but(status=crash)
            raise Unavailable(as_text(row["refused"]) or "the script refused and gave no reason")
        seen = _read_row(seen, row, job)
        is_subject = not isinstance(self._setup.settings, Comparator)
        used = dig(loaded(seen.stdout or ""), "reported", "route") or CHAT
        if is_subject and request.action == "serve" and used != env["CRUX_ROUTE"] and not seen.status:
            raise Unavailable(
                f"the script must ask {request.route}, as CRUX_ROUTE says, and report it as `route`"
            )
        return seen

    def release(self) -> None:
        """Nothing stays running."""

    def _arguments(self, job: Job) -> list[str]:
        request, source, settings = job.request, job.bench.source, self._setup.settings
        options: dict[str, object] = {
            "model": job.model,
            "model-sha256": request.model or digest_file(job.model),
            "prompt-id": request.digest()[:12],
            "host": job.bench.host,
        }
        if source and isinstance(settings, Comparator) and settings.family_as(self._setup.name) == "bf16":
            options |= {"source-repo": source.repo, "source-revision": source.revision, "dtype": source.dtype}
        kind = request.action if request.action in ("tok", "tmpl", "greedy") else "gen"
        if kind == "tok":
            options["input"] = job.file("input.txt", job.text)
        else:
            options["messages"] = job.file("messages.json", json.dumps({"messages": job.messages}))
            options["thinking"] = request.thinking or "unset"
        if kind == "greedy":
            options |= {"backend": request.lane, "steps": job.budget}
        if kind == "gen":
            serve = "serve stream" if request.stream else "serve run"
            options |= {
                "verb": serve if request.action == "serve" else request.action,
                "backend": request.lane,
                "max-tokens": job.budget,
                "seed": request.sampling.seed,
                "temperature": request.sampling.temperature,
                "context": job.context,
            }
        return [kind, *(word for name, value in options.items() for word in (f"--{name}", str(value)))]


def _conventional(setup: Setup) -> list[str] | None:
    for suffix, interpreter in _INTERPRETERS.items():
        script = f"scripts/crux_engine_{setup.name}{suffix}"
        if (setup.root / script).is_file():
            return [interpreter, script]
    return None


def _read_row(seen: Observation, row: dict[str, Any], job: Job) -> Observation:
    match job.request.action:
        case "tok":
            value = {"ids": as_ids(dig(loaded(_read(row.get("ids"), job) or ""), "tokens"))}
        case "greedy":
            value = {"ids": as_ids(dig(loaded(_read(row.get("tokens"), job) or ""), "generated_ids"))}
        case "tmpl":
            rendered = _read(row.get("rendered"), job)
            return seen.but(rendered=rendered, fault="unparseable" if rendered is None else None)
        case _:
            return _read_answer(seen, row, job)
    return seen.but(**value, fault="unparseable" if value["ids"] is None else None)


def _read_answer(seen: Observation, row: dict[str, Any], job: Job) -> Observation:
    stdout = _read(row.get("stdout"), job)
    answer = loaded(stdout or "")
    text, reported, turns = as_text(dig(answer, "text")), dig(answer, "reported"), dig(answer, "turns")
    generated = as_count(dig(reported, "completion_tokens"))
    status = row.get("rc") if type(row.get("rc")) is int else None
    fault = dig(answer, "protocol_fault")
    unreadable = "unparseable" if text is None and status == 0 else None
    return with_device(seen, job, reported_device(dig(reported, "device"), job.request.lane)).but(
        status=status if seen.status == 0 else seen.status,
        fault=(as_text(fault) or "protocol_fault") if fault else unreadable,
        text=text,
        turns=[as_text(turn) or "" for turn in turns] if isinstance(turns, list) else None,
        reasoning=as_text(dig(answer, "reasoning")) or None,
        prompt_tokens=as_count(dig(reported, "prompt_tokens")),
        completion_tokens=generated,
        finish=job.finish(dig(reported, "finish_reason"), generated),
        finish_reason=as_text(dig(reported, "finish_reason")),
        stdout=stdout,
        stderr=_read(row.get("stderr"), job) or seen.stderr,
    )


def _read(name: object, job: Job) -> str | None:
    """A file that the script names. One outside the scratch folder is not its output, and is not read."""
    if not isinstance(name, str):
        return None
    try:
        path = (job.bench.scratch / name).resolve()
        if not path.is_relative_to(job.bench.scratch.resolve()) or not path.is_file():
            return None
        if path.stat().st_size > MAX_ENGINE_OUTPUT_BYTES:
            return None
        return path.read_bytes().decode(errors="replace")
    except (OSError, ValueError, RuntimeError):
        return None
