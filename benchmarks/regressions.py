"""What `check` catches, and whether it raises false alarms. Run it with `make bench-regressions`.

It prints the tables of docs/check.md. It needs `make engines` and ../shared/regressions, and takes hours.
"""

import argparse
import json
import subprocess
import sys
import time
from collections.abc import Sequence
from statistics import median
from typing import Any

import httpx

from crux_contracts.judge.noise import alternatives, logprob, probability
from tests.support.servers import OUR_FAULTS, REGRESSIONS, WITH_TOOLS, faults, llama_server, proxy, serving

HEALTHY = {
    "SmolLM2-135M, `tools.jinja`, `-c 8192`": ("135m", WITH_TOOLS),
    "its own template": ("135m", ("-c", "8192")),
    "`-c 2048`": ("135m", (*WITH_TOOLS, "-c", "2048")),
    "SmolLM2-360M": ("360m", WITH_TOOLS),
}
TASKS = ("Write a sentence about", "Describe", "Tell a story about", "List facts about", "Write a poem about")
TOPICS = ("the sea", "a city at night", "an old house", "a dragon", "bread", "the moon", "a train", "winter")


def server(size: str = "135m", flags: Sequence[str] = WITH_TOOLS) -> list[str]:
    """On one thread, so that the proxy and `check` have a core of their own."""
    return llama_server(size, (*flags, "--threads", "1"))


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


def first_red(upstream: str, fault: str, *flags: str) -> dict[str, str] | None:
    with serving(proxy(upstream, fault)) as url:
        status, report, _ = check(url, "--fail-fast", *flags)
    red = [one for one in report.get("checks", ()) if one["verdict"] == "RED"]
    return red[0] if status == 1 else None


def fault_table(kinds: dict[str, str], names: Sequence[str]) -> None:
    """Each run stops at its first RED, and gets a proxy of its own."""
    kinds = {name: kind for name, kind in kinds.items() if kind not in ("speed", "memory")}
    kinds = {name: kind for name, kind in kinds.items() if name in names or not names}
    head("Fault", "Alone", "With `--against`", "Message")
    caught = [0, 0]
    with serving(server()) as upstream:
        for fault in kinds:
            reds = first_red(upstream, fault), first_red(upstream, fault, "--against", upstream)
            caught = [count + bool(red) for count, red in zip(caught, reds, strict=True)]
            why = next((red["why"] for red in reds if red), "")
            row(fault, *(f"`{red['name']}`" if red else "missed" for red in reds), why[:110])
    row("**caught**", *(f"{count} of {len(kinds)}" for count in caught), "")


def healthy_table(runs: int) -> None:
    """Each run gets a server of its own, so that it finds no prompt in the cache."""
    head("Healthy llama-server", "Exit 0", "Median time", "Not GREEN")
    first = next(iter(HEALTHY))
    set_ups = [(first, False, runs), (first, True, runs), *((name, False, 1) for name in list(HEALTHY)[1:])]
    for name, is_against_itself, count in set_ups:
        results = []
        for _ in range(count):
            with serving(server(*HEALTHY[name])) as url:
                results.append(check(url, *["--against", url] * is_against_itself))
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
        with serving(server(flags=("-c", "2048", *flags))) as url:
            replies.append([greedy_tokens(url, prompt) for prompt in asked])
    shifts, gaps = [], []
    for one, other in zip(*replies, strict=True):
        for left, right in zip(one, other, strict=False):
            if left["token"] != right["token"]:
                gaps.append(max(gap(left, right), gap(right, left)))
                break
            shifts.append(abs(probability(left) - probability(right)))
    head("Replies that part", "Largest gap in logprob there", "Tokens before that", "Largest shift")
    row(f"{len(gaps)} of {len(asked)}", f"{max(gaps, default=0):.2f}", len(shifts), f"{max(shifts):.2f}")


def greedy_tokens(url: str, prompt: str) -> list[dict[str, Any]]:
    body = {"messages": [{"role": "user", "content": prompt}], "temperature": 0, "max_tokens": 32}
    body |= {"logprobs": True, "top_logprobs": 20}
    reply = httpx.post(f"{url}/v1/chat/completions", json=body, timeout=60, trust_env=False).json()
    return list(reply["choices"][0]["logprobs"]["content"])


def gap(chosen: dict[str, Any], rival: dict[str, Any]) -> float:
    [listed] = [one for one in alternatives(chosen) if one["id"] == rival["id"]]
    return logprob(chosen) - logprob(listed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--table", choices=("shared", "ours", "healthy", "noise"), action="append")
    parser.add_argument("--fault", action="append", default=[], help="only this fault")
    parser.add_argument("--runs", type=int, default=10, help="of the healthy server")
    asked = parser.parse_args()
    for table in asked.table or ("shared", "ours", "healthy", "noise"):
        if table == "healthy":
            healthy_table(asked.runs)
        elif table == "noise":
            noise_table()
        else:
            fault_table(faults(OUR_FAULTS if table == "ours" else REGRESSIONS / "faults.py"), asked.fault)


if __name__ == "__main__":
    main()
