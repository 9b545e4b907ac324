"""ollama runs no Jinja. It has a renderer and a parser for each family, which a model must name."""

_FORMATS = {
    "gemma4": ("<|tool_call>",),
    "glm-4.7": ("<arg_key>", "<|observation|>"),
    "nemotron-3-nano": ("<function=", "truncate_history_thinking"),
    "qwen3.5": ("<|im_start|>", "<function=", "<think>"),
    "qwen3-coder": ("<|im_start|>", "<function="),
    "qwen3-vl-thinking": ("<|im_start|>", "<tool_call>", "<think>"),
    "qwen3-vl-instruct": ("<|im_start|>", "<tool_call>"),
}
"""By name, what a template of that format holds. The first that fits counts."""


def ollama_format(template: str) -> str | None:
    return next((name for name, marks in _FORMATS.items() if all(one in template for one in marks)), None)
