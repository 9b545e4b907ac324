"""How models mark their thinking, and which modes a chat template offers."""

from typing import Literal

SWITCH = "enable_thinking"
TAGS = {
    "<think>": "</think>",
    "<|channel>thought": "<channel|>",  # Gemma 4
    "[THINK]": "[/THINK]",  # Magistral
    "<seed:think>": "</seed:think>",  # Seed-OSS
    "<|START_THINKING|>": "<|END_THINKING|>",  # Command
    "<|channel|>analysis<|message|>": "<|end|><|start|>assistant<|channel|>final<|message|>",  # gpt-oss
}
"""What opens a think block, with what closes it."""


def thinking_markers(template: str) -> list[str]:
    return [marker for marker in (SWITCH, *TAGS, *TAGS.values()) if marker in template]


def thinking_modes(template: str) -> list[Literal["on", "off"]]:
    if SWITCH in template:
        return ["on", "off"]
    # A template may name a tag only to strip it from earlier turns; one that opens it always thinks.
    _, found, prompt = template.rpartition("add_generation_prompt")
    opens = any(opening in prompt and closing not in prompt for opening, closing in TAGS.items())
    return ["on"] if found and opens else ["off"]
