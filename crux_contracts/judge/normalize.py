"""Output without what changes from run to run, so that a difference between two runs means something.

A value that varies is masked and its label kept: a flag whose effect is to print timings still shows.
"""

import re
from collections.abc import Mapping

from crux_contracts.digest import digest_bytes
from crux_contracts.judge.reply import without_escapes

_NUMBER = r"\d+(?:\.\d+)?(?:[eE][-+]?\d+)?"
_START = r"(?<![\w.])"
_TIME_UNIT = r"(?:[nu\u00b5\u03bcm]?s|secs?|(?:milli|micro|nano)?seconds?)"
_RATE_UNIT = r"(?:(?:t|tok|toks|tokens?|it|ops|[KMGT]i?B)(?:/| per )s(?:ec(?:ond)?)?)"
_VARYING_KEY = (
    r"(?:\w{0,40}_(?:ms|us|ns|s|secs?|seconds?|at|time|duration|rate|tps)|ttft|tps|created|timestamp|pid|port"
    r"|(?:elapsed|duration|latency|throughput|uptime)\w{0,40}|(?:session|request|trace|run)_id)"
)
_MASKS = [
    (re.compile(pattern), mask)
    for pattern, mask in (
        (rf'("{_VARYING_KEY}"\s*:\s*)(?:"[^"\n]*"|-?{_NUMBER})', r"\1#"),
        (r"\b\d{4}[-/]\d\d[-/]\d\d[T ]\d\d:\d\d(?::\d\d(?:[.,]\d+)?)?(?:Z|[+-]\d\d:?\d\d)?", "#time"),
        (r"\b\d\d:\d\d:\d\d(?:\.\d+)?\b|(?m:^\d+\.\d\d\.\d{3}\.\d{3}\b)", "#time"),
        (r"\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|\b(?:chat)?cmpl-[\w-]+", "#id"),
        (r"\b0x[0-9a-f]{9,16}\b", "#address"),
        (r"(?i)\b(pid|port|127\.0\.0\.1|localhost)([ :=]{1,2})\d+", r"\1\2#"),
        (rf"{_START}{_NUMBER} ?{_RATE_UNIT}\b", "#rate"),
        (rf"(?i)({_RATE_UNIT}[:=] {{0,40}}){_NUMBER}", r"\1#"),
        (rf"{_START}(?:\d+h)?(?:\d+m)?{_NUMBER} ?{_TIME_UNIT}\b", "#duration"),
        (r"(?<![ \t])[ \t]+#", " #"),  # a column of numbers is padded to their width
    )
]


def normalized(output: str, places: Mapping[str, str] | None = None) -> str:
    """`places` maps this run's own paths, such as its scratch folder, to names that stay the same."""
    for path, name in sorted((places or {}).items(), key=lambda place: -len(place[0])):
        output = output.replace(path, name)
    # A progress line is redrawn after each carriage return, and only its last state is left.
    lines = (line.rstrip().rpartition("\r")[2] for line in without_escapes(output).split("\n"))
    output = "\n".join(lines).strip("\n")
    for pattern, mask in _MASKS:
        output = pattern.sub(mask, output)
    return output


def normalized_digest(output: str, places: Mapping[str, str] | None = None) -> str:
    """The `output_sha256` of an observation."""
    return digest_bytes(normalized(output, places).encode(errors="surrogatepass"))
