"""Prompts that are gone, and oracles that accept more."""

from collections.abc import Iterator

from crux_contracts.findings import Location
from crux_contracts.model.prompts import Prompt
from crux_contracts.project import paths
from crux_contracts.release.weakenings.requirements import (
    Requirements,
    Weakening,
    fingerprint,
    is_weaker,
    lost,
)


def weakened(old: Requirements, new: Requirements) -> Iterator[Weakening]:
    before, after = old.project.prompts, new.project.prompts
    if before is None:
        return
    if after is None:
        yield Weakening(f"{paths.PROMPTS} dropped", Location(paths.PROMPTS))
        return
    indexes = {prompt.id: index for index, prompt in enumerate(after.value.prompts)}
    for was in before.value.prompts:
        if was.id not in indexes:
            yield Weakening(f"prompt {was.id} dropped", after.at("prompts", key=True))
            continue
        for key, change in _eased(was, after.value.prompts[indexes[was.id]]):
            yield Weakening(f"prompt {was.id} {change}", after.at("prompts", indexes[was.id], key))
    for name, text in before.value.texts.items():
        if name not in after.value.texts:
            yield Weakening(f"text {name} dropped", after.at("texts"))
        elif text not in (now := after.value.texts[name]):
            yield Weakening(f"text {name} is reworded ({fingerprint(now)})", after.at("texts", name))


def _eased(was: Prompt, now: Prompt) -> Iterator[tuple[str, str]]:
    for verb in lost(was.verbs, now.verbs):
        yield "verbs", f"drops verb {verb}"
    if was.messages != now.messages:
        yield "messages", f"is reworded ({fingerprint([message.model_dump() for message in now.messages])})"
    if now.oracle and is_weaker(now.oracle, was.oracle):
        yield "oracle", f"has a looser oracle ({fingerprint(now.oracle.model_dump(exclude_defaults=True))})"
    if now.refused and not was.refused:
        yield "refused", "expects a refusal"
    if was.parameters != now.parameters:
        yield "parameters", f"has other parameters ({fingerprint(now.parameters)})"
    if was.finish != now.finish and (was.finish or now.finish == "length"):
        yield "finish", f"expects the finish reason {now.finish or 'of any reply'}"
    if was.control and not now.control:
        yield "control", "is no longer a control"
    if was.negative and not now.negative:
        yield "negative", "drops its negative reply"
    for key in ("max_tokens", "max_tokens_thinking"):
        if getattr(now, key) > getattr(was, key):
            yield key, f"raises {key} from {getattr(was, key)} to {getattr(now, key)}"
