"""The special tokens of a template that comes with no tokenizer, guessed from how such tokens look."""

import re
from contextlib import suppress

from crux_contracts.documents.jinja import NotRendered
from crux_contracts.echo.template import Template
from crux_contracts.echo.turns import sample_texts

_BAR = "[|\uff5c]"
_TAG = re.compile(
    "|".join(
        (
            rf"<{_BAR}[^\s<>]{{1,40}}?{_BAR}>",
            r"<\|\w+>|<\w+\|>",
            r"\[/?[A-Z][A-Z_]{3,}\]",
            r"</?(?:\w+:)?(?:think|tool_calls?|arg_key|arg_value|bos|eos)>",
            r"<(?:start|beginning|end)_of_\w+>|<SPECIAL_\d+>|</s>|<sep>|\[e~\[",
            "\uff5cDSML\uff5c",
        )
    )
)
_END_NAMES = (
    *("im_end", "eos", "eot", "eot_id", "eom_id", "return", "call", "calls", "endoftext", "end_of_text"),
    *("end_of_turn", "end_of_turn_token", "end_of_sentence", "end_of_msg", "assistant_end", "role_end"),
    *("message_sep", "content_model_end_sampling", r"hy_eos\S*?"),
)
_END = re.compile(rf"\W+(?:\w+[:|])?(?:{'|'.join(_END_NAMES)})\W+|<turn\|>|<\|tool_response>|</s>", re.I)
_START, _FALLBACK_END = "<s>", "</s>"
_SAID = "Said."


def guessed(name: str, source: str) -> Template:
    """Raises `NotRendered`."""
    bare = Template(name=name, source=source, start=_START, end=_FALLBACK_END)
    tags = list(dict.fromkeys(_TAG.findall("\n".join([source, *sample_texts(bare)]))))
    tags = [tag for tag in tags if not re.search(r"[{}~'+]", tag) or tag == "[e~["]  # those are Jinja
    ends = [tag for tag in tags if _END.fullmatch(tag.replace("\u2581", "_"))]
    end = _end_of_a_turn(bare, ends)
    return bare.but(
        end=end,
        other_ends=[one for one in ends if one != end],
        tags=[tag for tag in tags if tag not in (*ends, end)],
        adds_start="bos_token" in source,
        is_guessed=True,
    )


def _end_of_a_turn(bare: Template, ends: list[str]) -> str:
    """What follows the assistant's last words: a token with an end's name, or else the last tag."""
    after = ""
    with suppress(NotRendered):
        turns = [{"role": "user", "content": "Asked."}, {"role": "assistant", "content": _SAID}]
        after = bare.render(turns, is_prompt=False).rpartition(_SAID)[2]
    found = re.findall(rf"{_TAG.pattern}|</assistant>", after)
    if found[:1] == ["<|end|>"]:  # Solar's history has this tag where its model writes another.
        return "<|flush|>" if "<|calls|>" in ends else "<|end|>"
    return str(next((one for one in found if one in ends), found[-1] if found else _FALLBACK_END))
