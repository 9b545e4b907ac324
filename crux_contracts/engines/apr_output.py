"""What apr prints, in each of its output formats."""

import json
import re
from itertools import pairwise
from typing import Any

from crux_contracts.documents.json_values import as_count, as_ids, as_text, dig, last_count, loaded
from crux_contracts.engines.device import reported_device
from crux_contracts.engines.job import Job
from crux_contracts.engines.launcher import with_device
from crux_contracts.engines.vocabulary import spellings
from crux_contracts.judge.reply import without_escapes
from crux_contracts.model.observation import Device, Observation

# apr logs the first 200 bytes of a prompt, less a character that would be split.
_WHOLE_PROMPT_BYTES = 196
_FORMATTED_PROMPT = re.compile(r'^\[DEBUG\] formatted_prompt="(.*)"$', re.MULTILINE)
_RUST_ESCAPE = re.compile(r"\\(?:u\{([0-9a-f]{1,6})\}|(.))")
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t", "0": "\0"}
_TURN = re.compile(r"^You: ", re.MULTILINE)
_REPLY = re.compile(r"(?:^|^You: )Assistant: ?", re.MULTILINE)
_INSPECTION = "\n\n[DEBUG] Session info:"
_FELL_BACK = re.compile(r"falling back to CPU|will use CPU", re.IGNORECASE)
USED_GPU = re.compile(r'"used_gpu" *: *(true|false)')
_PROMPT_IDS = re.compile(
    r"^\[DEBUG\] add_bos=(true|false), encoded ([0-9]{1,9}) tokens: (\[.*\])$", re.MULTILINE
)
_LAYERS = re.compile(r"gpu-layers: requested=\S+ resolved=([0-9]{1,6}) [^\n]*")


def last_object(stdout: str, key: str) -> Any:
    """The last JSON object that starts a line and has `key`: traces may come before it, or after."""
    decoder = json.JSONDecoder()
    for start in reversed([found.start() for found in re.finditer(r"^\{", stdout, re.MULTILINE)][-8:]):
        try:
            data = decoder.raw_decode(stdout, start)[0]
        except (ValueError, RecursionError):
            continue
        if key in data and data.get("event") != "token":
            return data
    return None


def read_run(seen: Observation, job: Job) -> Observation:
    stdout = seen.stdout or ""
    _, is_text, rest = without_escapes(stdout).partition("\nOutput:\n")
    if is_text:
        text, ended, _ = rest.rpartition("\n\nCompleted in ")
        generated = last_count(r"generated_count=#", seen.stderr or "")
        prompt_tokens = last_count(r"encoded # tokens", seen.stderr or "")
        seen = seen.but(prompt_tokens=prompt_tokens, finish=job.finish(None, generated))
        return _answered(seen, job, text if ended else None, None)
    result = last_object(stdout, "text")
    generated = as_count(dig(result, "tokens_generated"))
    seen = seen.but(
        ids=as_ids(dig(result, "tokens")) if job.request.action == "greedy" else None,
        prompt_tokens=as_count(dig(result, "prompt_tokens")),
        completion_tokens=generated,
        finish=job.finish(dig(result, "finish_reason"), generated),
        finish_reason=as_text(dig(result, "finish_reason")),
    )
    return _answered(seen, job, as_text(dig(result, "text")), dig(result, "backend"))


def as_completion(seen: Observation, job: Job) -> Observation:
    """Its logprobs, which name tokens by id, in the form that `/v1/completions` gives."""
    logprobs = dig(last_object(seen.stdout or "", "logprobs"), "logprobs")
    steps, prompt = dig(logprobs, "steps"), as_ids(dig(logprobs, "prompt_token_ids"))
    if not (isinstance(steps, list) and prompt):
        return seen
    tops = [dig(step, "top") or [] for step in steps]
    ids = as_ids(
        [*(dig(step, "chosen") for step in steps), *(dig(one, "token_id") for top in tops for one in top)]
    )
    if not (ids and (pieces := spellings(job.model, ids))):
        return seen
    spelt = dict(zip(ids, map(list, pieces), strict=True))
    content = [
        {
            "bytes": spelt[step["chosen"]],
            "top_logprobs": [{"bytes": spelt[one["token_id"]], "logprob": one.get("logprob")} for one in top],
        }
        for step, top in zip(steps, tops, strict=True)
    ]
    body = {"choices": [{"logprobs": {"content": content}}], "usage": {"prompt_tokens": len(prompt)}}
    return seen.but(stdout=json.dumps(body))


def read_chat(seen: Observation, job: Job) -> Observation:
    """A reply that itself holds a line `You: ` would shift the turns, so the prompts must add up."""
    stdout = without_escapes(seen.stdout or "")
    starts = [found.start() for found in _TURN.finditer(stdout)]
    replies = []
    for start, end in pairwise(starts):
        part = stdout[start:end]
        if found := _REPLY.search(part):
            replies.append(part[found.end() :].partition(_INSPECTION)[0].strip())
        elif replies:
            replies[-1] += f"\n{part.rstrip()}"
    whole = len(replies) == len(job.typed_turns())
    seen = seen.but(
        turns=job.kept(replies),
        prompt_tokens=last_count(r"Prompt tokens \(# tokens", seen.stderr or ""),
    )
    report = last_object(stdout[starts[-1] :], "backend") if starts else None
    return _answered(seen, job, replies[-1] if whole else None, dig(report, "backend"))


def read_code(seen: Observation, job: Job) -> Observation:
    result = last_object(seen.stdout or "", "is_error")
    if result is None:
        is_text = "json" not in (seen.command or []) and "--output-format=json" not in (seen.command or [])
        return _answered(seen, job, (is_text and (seen.stdout or "").strip()) or None, None)
    generated = as_count(result.get("tokens_out")) or None
    seen = seen.but(
        prompt_tokens=as_count(result.get("tokens_in")) or None,
        completion_tokens=generated,
        finish=job.finish(None, generated),
    )
    seen = _answered(seen, job, as_text(result.get("result")), result.get("backend"))
    if result["is_error"] is not False and seen.status == 0:
        return seen.but(fault=f"error: {as_text(dig(result, 'error', 'message')) or 'no message'}")
    return seen


def logged_prompt(stderr: str) -> tuple[str, bool] | None:
    """The rendered prompt that `--verbose` logs, and whether it is surely whole."""
    found = _FORMATTED_PROMPT.search(stderr)
    if found is None:
        return None
    prompt = as_text(_RUST_ESCAPE.sub(_unescaped, found[1])) or ""
    return prompt, len(prompt.encode()) <= _WHOLE_PROMPT_BYTES


def spelt_prompt(stderr: str, start: str, job: Job) -> str | None:
    """The whole prompt, from the ids that `--verbose` also logs. It must begin with the logged `start`."""
    found = _PROMPT_IDS.search(stderr)
    ids = as_ids(loaded(found[3])) if found else None
    if not (found and ids and len(ids) == int(found[2]) and (pieces := spellings(job.model, ids))):
        return None
    # apr may have put a start token before the prompt.
    for skipped in (0, 1) if found[1] == "true" else (0,):
        if (whole := b"".join(pieces[skipped:])).startswith(start.encode()):
            return whole.decode(errors="replace")
    return None


def served_device(health: object, log: str, bodies: str, job: Job) -> Device | None:
    """What the responses say, else what `/health` does, unless the log says that the GPU was given up."""
    layers, lane = _LAYERS.search(log), job.request.lane
    if lane == "gpu" and layers and int(layers[1]) == 0:
        return Device(lane="cpu", known_by="log", detail=layers[0], fell_back=True)
    used = {"gpu" if word == "true" else "cpu" for word in USED_GPU.findall(bodies)}
    # One response from the wrong device outweighs the others.
    said = f"{min(used - {lane} or used)} (used_gpu)" if used else dig(health, "compute_mode")
    return _logged_fallback(log, job) or reported_device(said, lane)


def _answered(seen: Observation, job: Job, text: str | None, backend: object) -> Observation:
    """An argument such as `--benchmark` may rightly leave no reply. The judge says if the cell owes one."""
    said = reported_device(dig(backend, "ran"), job.request.lane, fell_back=dig(backend, "fell_back") is True)
    log = seen.stderr or ""
    seen = with_device(seen, job, said or _logged_fallback(log, job) or _logged_backend(log, job))
    unreadable = text is None and seen.status == 0 and not job.request.arguments
    return seen.but(text=text, fault="unparseable" if unreadable else None)


def _logged_fallback(log: str, job: Job) -> Device | None:
    found = _FELL_BACK.search(log) if job.request.lane == "gpu" else None
    return Device(lane="cpu", known_by="log", detail=found[0], fell_back=True) if found else None


def _logged_backend(log: str, job: Job) -> Device | None:
    named = re.findall(r"^Backend: (.*)", log, re.MULTILINE)
    device = reported_device(named[-1], job.request.lane) if named else None
    return device and device.model_copy(update={"known_by": "log"})


def _unescaped(escape: re.Match[str]) -> str:
    return chr(min(int(escape[1], 16), 0x10FFFF)) if escape[1] else _ESCAPED.get(escape[2], escape[2])
