"""What `check` catches, and whether it raises false alarms. Run it with `make bench-regressions`.

It prints the tables of docs/check.md and docs/comparing.md. It needs `make engines` and
../shared/regressions, and takes over an hour.
"""

import argparse
import json
import shlex
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from statistics import median
from typing import Any

import httpx

from crux_contracts.plugin import Logprob
from crux_contracts.setup.check_choice import server_checks
from tests.support.servers import OUR_FAULTS, REGRESSIONS, WITH_TOOLS, faults, llama_server, proxy, serving

HEALTHY = {
    "SmolLM2-135M, `tools.jinja`, `-c 8192`": ("135m", WITH_TOOLS),
    "its own template": ("135m", ("-c", "8192")),
    "`-c 2048`": ("135m", (*WITH_TOOLS, "-c", "2048")),
    "SmolLM2-360M": ("360m", WITH_TOOLS),
}
TABLES = ("shared", "ours", "healthy", "noise", "quiet", "busy", "slowed", "cost")
COMPARISONS = ("--only", "speed", "--only", "memory")
# `fields` finds a real fault in llama-server, which would pass for a catch or for a false alarm.
API_CHECKS = (
    "--api",
    "chat",
    *(word for name in server_checks() if name != "fields" for word in ("--only", name)),
)
SLOWDOWNS = Path(__file__).with_name("slowdowns.py")
TASKS = ("Write a sentence about", "Describe", "Tell a story about", "List facts about", "Write a poem about")
TOPICS = ("the sea", "a city at night", "an old house", "a dragon", "bread", "the moon", "a train", "winter")


def check(*words: str) -> tuple[int, dict[str, Any], float]:
    started = time.monotonic()
    command = [sys.executable, "-m", "crux_contracts", "check", *words, "--format", "json"]
    done = subprocess.run(command, capture_output=True, check=False)
    return done.returncode, json.loads(done.stdout), time.monotonic() - started


def row(*cells: object) -> None:
    print(f"| {' | '.join(str(cell).replace('|', '&#124;') for cell in cells)} |", flush=True)


def head(*titles: str) -> None:
    print()
    row(*titles)
    row(*["---"] * len(titles))


def first_red(*words: str) -> dict[str, str] | None:
    status, report, _ = check(*words, "--fail-fast")
    red = [one for one in report.get("checks", ()) if one["verdict"] == "RED"]
    return red[0] if status == 1 else None


def catch(upstream: str, fault: str, kind: str, *, is_compared: bool) -> dict[str, str] | None:
    """Only a command's memory can be read, so for that kind `check` starts the proxies itself."""
    if kind == "memory":
        faulty, healthy = (shlex.join(proxy(upstream, name)) for name in (fault, None))
        return first_red(faulty, "--only", "memory", *["--against", healthy] * is_compared)
    with serving(proxy(upstream, fault)) as url:
        return first_red(url, *API_CHECKS, *["--against", upstream, "--only", "speed"] * is_compared)


def title(entry: dict[str, Any]) -> str:
    return f"`{entry['name']}` {entry['case'] or ''}".strip()


def fault_table(kinds: dict[str, str], names: Sequence[str]) -> None:
    """Each run stops at its first RED, and gets a proxy of its own."""
    kinds = {name: kind for name, kind in kinds.items() if name in names or not names}
    head("Fault", "Alone", "With `--against`", "Message")
    caught = [0, 0]
    with serving(llama_server()) as upstream:
        for fault, kind in kinds.items():
            alone = None if kind == "speed" else catch(upstream, fault, kind, is_compared=False)
            reds = alone, catch(upstream, fault, kind, is_compared=True)
            caught = [count + bool(red) for count, red in zip(caught, reds, strict=True)]
            why = next((red["why"] for red in reds if red), "")
            row(fault, *(title(red) if red else "missed" for red in reds), why[:160])
    row("**caught**", *(f"{count} of {len(kinds)}" for count in caught), "")


def against_itself_table(runs: int, *, is_busy: bool) -> None:
    """Two processes of one build, and only the checks of speed and memory."""
    head("Against itself", "All GREEN", "Any RED", "Median time", "Ratios", "Not GREEN")
    command, loop = shlex.join(llama_server()), [sys.executable, "-c", "while True: pass" if is_busy else ""]
    with subprocess.Popen(loop) as busy:
        try:
            results = [check(command, "--against", command, *COMPARISONS) for _ in range(runs)]
        finally:
            busy.kill()
    reports = [report for _, report, _ in results]
    ratios = [one["ratio"] for report in reports for one in report["figures"] if one["ratio"]]
    row(
        "with a busy loop" if is_busy else "on a quiet machine",
        f"{sum(all(one['verdict'] == 'GREEN' for one in report['checks']) for report in reports)} of {runs}",
        f"{sum(report['verdicts']['RED'] > 0 for report in reports)} of {runs}",
        f"{median(seconds for _, _, seconds in results):.0f} s",
        f"{min(ratios):.2f} to {max(ratios):.2f}",
        "; ".join(one["why"] for report in reports for one in report["checks"] if one["why"]) or "none",
    )


def slowed_table(runs: int, percents: Sequence[int]) -> None:
    """Both are behind a proxy, and each run stops at its first RED."""
    head("Slowed", "RED", "First RED cell")
    with serving(llama_server()) as upstream, serving(proxy(upstream, None)) as healthy:
        for percent in percents:
            with serving(proxy(upstream, f"slowed{percent}", SLOWDOWNS)) as url:
                reds = [first_red(url, "--against", healthy, "--only", "speed") for _ in range(runs)]
            cells = Counter(red["case"] for red in reds if red)
            found = ", ".join(f"{case} ({count})" for case, count in cells.items())
            row(f"{1 + percent / 100:g}x", f"{cells.total()} of {runs}", found)


def cost_table() -> None:
    head("Against itself", "Exit", "Time")
    command = shlex.join(llama_server())
    for name, only in (("the checks of the API", API_CHECKS), ("speed and memory", COMPARISONS)):
        status, _, seconds = check(command, "--against", command, *only)
        row(name, status, f"{seconds:.0f} s")


def healthy_table(runs: int) -> None:
    """Each run gets a server of its own, so that it finds no prompt in the cache."""
    head("Healthy llama-server", "Exit 0", "Median time", "Not GREEN")
    first = next(iter(HEALTHY))
    set_ups = [(first, False, runs), (first, True, runs), *((name, False, 1) for name in list(HEALTHY)[1:])]
    for name, is_against_itself, count in set_ups:
        results = []
        for _ in range(count):
            with serving(llama_server(*HEALTHY[name])) as url:
                results.append(check(url, *["--against", url] * is_against_itself, *API_CHECKS))
        checks = [one for _, report, _ in results for one in report.get("checks", ())]
        others = {f"`{one['name']}` {one['verdict']}: {one['why']}" for one in checks if one["why"]}
        row(
            "the same, against itself" if is_against_itself else name,
            f"{sum(status == 0 for status, _, _ in results)} of {count}",
            f"{median(seconds for _, _, seconds in results):.0f} s",
            "; ".join(sorted(others)) or "none",
        )


def noise_table() -> None:
    """How far two healthy servers differ, when one adds the same numbers in another order."""
    asked = [f"{task} {topic}." for task in TASKS for topic in TOPICS]
    replies = []
    for flags in ((), ("--ubatch-size", "3", "--flash-attn", "off")):
        with serving(llama_server(flags=("-c", "2048", *flags))) as url:
            replies.append([greedy_tokens(url, prompt) for prompt in asked])
    shifts, gaps = [], []
    for one, other in zip(*replies, strict=True):
        for left, right in zip(one, other, strict=False):
            if left.token != right.token:
                gaps.append(max(gap(left, right), gap(right, left)))
                break
            shifts.append(abs(left.probability - right.probability))
    head("Replies that part", "Largest gap in logprob there", "Tokens before that", "Largest shift")
    row(f"{len(gaps)} of {len(asked)}", f"{max(gaps, default=0):.2f}", len(shifts), f"{max(shifts):.2f}")


def greedy_tokens(url: str, prompt: str) -> list[Logprob]:
    body = {"messages": [{"role": "user", "content": prompt}], "temperature": 0, "max_tokens": 32}
    body |= {"logprobs": True, "top_logprobs": 20}
    reply = httpx.post(f"{url}/v1/chat/completions", json=body, timeout=60, trust_env=False).json()
    return [Logprob.read(one) for one in reply["choices"][0]["logprobs"]["content"]]


def gap(chosen: Logprob, rival: Logprob) -> float:
    listed = next(one for one in chosen.alternatives if one.utf8 == rival.utf8)
    return chosen.logprob - listed.logprob


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--table", choices=TABLES, action="append")
    parser.add_argument("--fault", action="append", default=[], help="only this fault")
    parser.add_argument("--percent", type=int, action="append", help="only this slowdown")
    parser.add_argument("--runs", type=int, default=10, help="of each healthy or slowed server")
    asked = parser.parse_args()
    for table in asked.table or TABLES:
        if table == "healthy":
            healthy_table(asked.runs)
        elif table in ("quiet", "busy"):
            against_itself_table(asked.runs, is_busy=table == "busy")
        elif table == "slowed":
            slowed_table(asked.runs, asked.percent or (50, 30, 25))
        elif table == "cost":
            cost_table()
        elif table == "noise":
            noise_table()
        else:
            fault_table(faults(OUR_FAULTS if table == "ours" else REGRESSIONS / "faults.py"), asked.fault)


if __name__ == "__main__":
    main()
