"""One HTTP request of a check for a person to read, and as a command that repeats it."""

import json
import re
import shlex
from collections.abc import Mapping, Sequence
from itertools import starmap
from pathlib import Path

from crux_contracts.apis.registry import api_at, path_as_sent
from crux_contracts.documents.model_layout import projector_beside
from crux_contracts.echo.vocabulary import ALIASES
from crux_contracts.judge.http_reply import Reply
from crux_contracts.model.observation import Exchange, Observation, Repeat
from crux_contracts.model.placeholders import CHECKPOINT, MODEL, takes_a_model, with_projector
from crux_contracts.system.credentials import for_a_shell, referenced

_FILLED_IN = re.compile(r"(\$\{\w+\}|\{(?:port|model|checkpoint)\})")
_SCRIPT = re.compile(f"{ALIASES.pattern}{{16,}}")
_READ_BACK = re.compile(rf"{ALIASES.pattern}(?:{ALIASES.pattern}|[\d,]){{15,}}")
_LONGEST = 400
_LONGEST_ARGUMENT = 100_000
"""Linux passes no argument of more than 128 KiB to a program."""
_BREAKS = {
    "hung": "nothing more after {seconds:.0f} s",
    "dropped": "the connection was closed",
    "unreachable": "no connection",
    "flooded": "more than the output limit",
    "left": "we stopped reading",
}


def sent(exchange: Exchange) -> str:
    if exchange.command:
        return shlex.join(exchange.command)
    if exchange.sent is None:
        return f"GET {exchange.path}"
    plain, scripts = _SCRIPT.subn("[script]", exchange.request_body or "")
    return f"POST {exchange.path} {_shortened(plain if scripts else body(exchange.sent))}"


def body(parts: Sequence[str | Repeat]) -> str:
    return "".join(part if isinstance(part, str) else f"[{part.times} x {part.text!r}]" for part in parts)


def same_request(seen: Observation, exchange: Exchange) -> Exchange | None:
    """The exchange in which an engine got that request too."""
    same = [one for one in seen.exchanges or () if one.call == exchange.call]
    return exchange if exchange in same else next(iter(same), None)


def received(exchange: Exchange) -> str:
    reply = Reply(0, exchange)
    facts = [] if exchange.status is None or exchange.command else [f"status {exchange.status}"]
    for choice in reply.choices.values():
        facts += [f"thinking {_quoted(choice.reasoning)}"] if choice.reasoning else []
        facts.append(f"text {_quoted(choice.text)}")
        facts += (
            [f"tool calls {_quoted([call._asdict() for call in choice.tool_calls])}"]
            if choice.tool_calls
            else []
        )
        facts += [f"finish reason {choice.finish}"] if choice.finish else []
    if reply.usage:
        generated = "" if reply.content.results else f" + {reply.completion_tokens}"
        facts.append(f"{reply.prompt_tokens}{generated} tokens")
    if exchange.body and not reply.choices:
        facts.append(_shortened(exchange.body.strip()))
    facts += [_BREAKS[exchange.broke].format(seconds=exchange.seconds)] if exchange.broke else []
    return ", ".join(facts)


def curl(
    exchange: Exchange,
    address: str,
    key_variable: str | None,
    *,
    is_base: bool = False,
    query: str = "",
    headers: Mapping[str, str] = {},
    ca_file: Path | None = None,
) -> str:
    """`address` is already quoted for a shell. The key is named, and never shown."""
    words = ["curl -sS", address + for_a_shell(path_as_sent(exchange.path, is_base=is_base, query=query))]
    words += [f"--cacert {shlex.quote(str(ca_file))}"] if ca_file else []
    ours = {"Authorization": f'"Authorization: Bearer ${key_variable}"'} if key_variable else {}
    if api := api_at(exchange.path):
        ours |= (
            {api.key_header: f'"{api.key_header}: ${key_variable}"'}
            if api.key_header and key_variable
            else {}
        )
        ours |= {name: shlex.quote(f"{name}: {value}") for name, value in api.headers.items()}
    words += [f"-H {word}" for name, word in ours.items() if name.lower() not in map(str.lower, headers)]
    words += [f"-H {for_a_shell(f'{name}: {value}')}" for name, value in headers.items()]
    if exchange.sent is None:
        return " ".join(words)
    words.append("-H 'Content-Type: application/json'")
    body = "".join(map(_shell_word, exchange.sent))
    if len((exchange.request_body or "").encode()) > _LONGEST_ARGUMENT:
        return f"printf %s {body} | {' '.join(words)} --data-binary @-"
    return f"{' '.join(words)} -d {body}"


def start_command(words: Sequence[str], model: str | None) -> str | None:
    """It starts a server at the address that `curl` gets. None if its model was one that we wrote."""
    if takes_a_model(words) and model is None:
        return None
    projector = projector_beside(Path(model)) if model else None
    words = with_projector(words, str(projector) if projector and projector.is_file() else None)
    known = {"{port}": "${PORT:-8080}", MODEL: shlex.quote(model or ""), CHECKPOINT: shlex.quote(model or "")}

    def spelt(at: int, part: str) -> str:
        if at % 2:
            return known.get(part) or (f'"{part}"' if referenced([part]) else shlex.quote(part))
        return part and shlex.quote(part)

    return " ".join("".join(starmap(spelt, enumerate(_FILLED_IN.split(word)))) or "''" for word in words)


def _shell_word(part: str | Repeat) -> str:
    if isinstance(part, str):
        return shlex.quote(part)
    text = part.text.replace("\\", "\\\\").replace("%", "%%")
    return f'"$(printf {shlex.quote(f"%.0s{text}")} $(seq {part.times}))"'


def _quoted(value: object) -> str:
    return _shortened(_READ_BACK.sub("[aliases]", json.dumps(value, ensure_ascii=False)))


def _shortened(text: str) -> str:
    """The end is kept too, since parameters and leaked tokens stand there."""
    return text if len(text) <= _LONGEST else f"{text[: _LONGEST // 2]} ... {text[-_LONGEST // 2 :]}"
