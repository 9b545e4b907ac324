"""The checks that the subject passes alone, on built-in prompts: admission, and how its server behaves."""

from collections.abc import Iterator
from typing import Any

from crux_contracts.model.criteria import Criteria
from crux_contracts.model.readiness import Check
from crux_contracts.model.request import Request
from crux_contracts.plan import built_in
from crux_contracts.plan.cell import Cell, OwedHost
from crux_contracts.plan.jobs import without_thought
from crux_contracts.plan.obligation import Job, Obligation
from crux_contracts.plan.scope import Scope

_Fields = dict[str, Any]

_FIRST, *_OTHERS = built_in.PET_QUESTIONS
_OF_A_SERVER: dict[Check, tuple[_Fields, _Fields]] = {
    "effective-config": ({"messages": _FIRST}, {"owes": "parity-report"}),
    "tool-call": (
        {"messages": built_in.TOOL_QUESTION, "tool": built_in.TOOL, "stream": True},
        {"owes": "tool-call", "tool": built_in.TOOL},
    ),
    "concurrent": (
        {"messages": _FIRST, "others": _OTHERS, "stream": True},
        {"owes": "own-replies", "words": built_in.PET_NAMES, "turns": len(built_in.PET_QUESTIONS)},
    ),
    "hang-up": (
        {"messages": _FIRST, "others": [built_in.ABANDONED], "stream": True},
        {"owes": "own-replies", "words": built_in.PET_NAMES},
    ),
}


def behaviour_cells(
    scope: Scope, check: Check, hosts: list[OwedHost], actions: list[str]
) -> Iterator[Obligation]:
    """`actions` are the ways in which the profile's verbs answer prompts. Each must refuse a GPU."""
    owed_by, subject = scope.at("checks", scope.profile.checks.index(check)), scope.config.value.subject.name
    if check == "forced-gpu" and not actions:
        scope.refuse("selector-empty", "`forced-gpu` needs a verb that answers prompts", owed_by)
    for host in hosts:
        for model in host.models:
            for suffix, (asked, owed) in _ways(scope, check, host.name, actions).items():
                cell = Cell(f"{check}/{host.name}/{model.file}{suffix}", check, check, host.name, model)
                job = Job(Request(**asked, **without_thought(model)), Criteria(subject=subject, **owed))
                yield Obligation(cell, job, owed_by)


def _ways(scope: Scope, check: Check, host: str, actions: list[str]) -> dict[str, tuple[_Fields, _Fields]]:
    if check == "forced-gpu":
        forced = {"lane": "gpu", "hide_gpus": True, "messages": built_in.FORCED_GPU, "max_tokens": 8}
        return {f"/{action}": (forced | {"action": action}, {"owes": "gpu-refusal"}) for action in actions}
    asked, owed = _OF_A_SERVER[check]
    lane = {"lane": scope.lane(host)}
    served = {"action": "serve", "exercise": check, "max_tokens": built_in.SERVER_REPLY_TOKENS}
    return {"": (asked | served | lane, owed | lane)}
