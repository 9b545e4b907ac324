"""Values out of an engine's JSON, which may hold anything. What is of the wrong type is absent."""

import json
import math
import re
from contextlib import suppress
from typing import Any


def loaded(content: str | bytes) -> Any:
    """None for what is not JSON."""
    try:
        return json.loads(content)
    except (ValueError, RecursionError):
        return None


def printed_json(output: str) -> Any:
    """The last object or list that fills whole lines, among lines of a log. NaN and infinity become text."""
    decoder = json.JSONDecoder(parse_constant=str, parse_float=_finite)
    found, end = None, 0
    for start in (one.end() for one in re.finditer(r"^[ \t]*(?=[{\[])", output, re.MULTILINE)):
        if start >= end:
            with suppress(ValueError, RecursionError):
                value, stop = decoder.raw_decode(output, start)
                if not output[stop : stop + 80].partition("\n")[0].strip():
                    found, end = value, stop
    return found


def _finite(number: str) -> float | str:
    return float(number) if math.isfinite(float(number)) else number


def dig(data: Any, *path: str | int) -> Any:
    for step in path:
        if isinstance(step, str):
            data = data.get(step) if isinstance(data, dict) else None
        else:
            data = data[step] if isinstance(data, list) and step < len(data) else None
    return data


def as_text(value: object) -> str | None:
    """JSON can spell half of a surrogate pair, which no receipt could hold."""
    if not isinstance(value, str):
        return None
    return value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def message_content(message: object) -> object:
    """A chat message's `content`, with a list of parts joined if each is text."""
    content = dig(message, "content")
    texts = [dig(part, "text") for part in content] if isinstance(content, list) else [None]
    return "".join(map(str, texts)) if all(isinstance(text, str) for text in texts) else content


def as_count(value: object) -> int | None:
    return value if type(value) is int and 0 <= value < 1 << 63 else None


def as_ids(value: object) -> list[int] | None:
    return value if isinstance(value, list) and all(as_count(item) is not None for item in value) else None


def last_count(pattern: str, log: str) -> int | None:
    """The number that `pattern`, in which `#` stands for it, last matches."""
    found = re.findall(pattern.replace("#", r"([0-9]{1,12})(?![0-9])"), log, re.MULTILINE)
    return int(found[-1]) if found else None


def error_message(error: object) -> str:
    """One short line from an error object in any of the servers' styles."""
    inner = dig(error, "error") or dig(error, "detail") or error
    message = as_text(dig(inner, "message") or dig(inner, 0, "msg")) or as_text(inner) or "no message"
    return " ".join(message.split())[:300]
