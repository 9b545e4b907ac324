"""The echo model of one template: its tokens, its delay, and what it can be asked to act out."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from crux_contracts.digest import digest_data
from crux_contracts.documents.jinja import NotRendered
from crux_contracts.echo.cases import (
    all_built_in_cases,
    built_in_cases,
    call_with,
    named_generated_cases,
    offered_tools,
)
from crux_contracts.echo.prompts import parts_of, prompt_of
from crux_contracts.echo.template import Json, Template, any_of, strings_in
from crux_contracts.echo.turns import CALL, PLAIN, Turn, history_of, tail_of, tools_for, turn_of, with_marks
from crux_contracts.echo.vocabulary import Split, Vocabulary
from crux_contracts.model.echo import EchoCase, PromptCase, ReplyCase, RollCase, Said, SchemaCase

if TYPE_CHECKING:
    import numpy as np

CONTEXT = 16384
LONG_DELAY = 2048
"""For a user's own cases, and for a server that may write longer prompts than the template does."""
TITLE = re.compile(r"crux-echo-[\w.+-]*?-([0-9a-f]{8})\b")

_REVISION = 2
"""Raise it when the same template, tokens and delay come to give other files."""
_LEAST_DELAY, _SPARE_TOKENS = 256, 48
_OF_TOOLS = (
    '{"type": "function", "function": {"name":',
    '"parameters": {"type": "object", "properties":',
    '{"description": "Its value.", "type":',
    '{"type": "string", "description":',
    '"required": [',
    '"arguments": {',
    # For a server that orders or spaces the keys otherwise.
    *(f'"{one}"' for one in ("description", "parameters", "properties", "function", "required", "object")),
    *(f'"{one}"' for one in ("string", "strict", "type", "name")),
)
_SHORTEST_PHRASE = 12


class Shape(NamedTuple):
    """Of a Llama whose MLP is as wide as its residual stream."""

    width: int
    layers: int
    heads: int
    kv_heads: int
    rope_base: float

    @property
    def head_width(self) -> int:
        return self.width // self.heads


class EchoModel:
    """Its delay is just enough for the built-in cases, since every request pays for it, or `least_delay`.

    Its public methods take and give JSON, so that a receipt can keep their answers for the gate.
    """

    def __init__(self, template: Template, least_delay: int = 0) -> None:
        self.template = template
        self._turns: dict[str, Turn | None] = {}
        self._prompts: dict[str, str | None] = {}
        for check, cases in all_built_in_cases().items():
            for one in cases.replies:
                if isinstance(one.says, Said):
                    self._turns[f"{check}/{one.name}"] = turn_of(template, one.says, offered_tools(one))
            self._prompts |= {f"{check}/{one.name}": self._usable_prompt(one) for one in cases.prompts}
        turns = [one for one in self._turns.values() if one]
        prompts = [one for one in self._prompts.values() if one]
        prompts += filter(None, map(self._thinking_prompt, built_in_cases("render").prompts))
        texts = [text for one in turns for text in (one.text, one.in_json) if text]
        self.vocabulary = Vocabulary(template.special, self._phrases(prompts), texts)
        longest = max([0, *map(self._length, turns), *map(self.vocabulary.count, prompts)]) + _SPARE_TOKENS
        self.delay = max(least_delay, _LEAST_DELAY, longest)

    @cached_property
    def digest(self) -> str:
        tokens = [one.hex() for one in self.vocabulary.tokens]
        return digest_data([_REVISION, self.template.model_dump(), tokens, self.delay])

    @property
    def name(self) -> str:
        """In the ids of its cells."""
        return self.template.name

    @property
    def shape(self) -> Shape:
        from crux_contracts.echo.weights import NARROW

        return NARROW

    def tensors(self, size: int, partners: Mapping[int, int]) -> "dict[str, np.ndarray]":
        """For a vocabulary of that size, in which each token and its alias are `partners`."""
        from crux_contracts.echo.weights import tensors

        return tensors(size, partners, self.delay, self.shape)

    def write(self, folder: Path) -> Path:
        """Returns the file to give a server. The folder itself is the checkpoint."""
        from crux_contracts.echo.files import write_model

        return write_model(self, folder)

    @property
    def title(self) -> str:
        """The name of its file, by which `check` knows it on a server that the user started."""
        return f"crux-echo-{self.template.name}-{self.digest[:8]}".lower()

    @property
    def writes(self) -> list[str]:
        found: dict[str, object] = {**self._turns, **self._prompts}
        return sorted(name for name, one in found.items() if one is not None)

    @cached_property
    def generated(self) -> dict[str, bool]:
        return {name: self.acts_out(case) for name, case in named_generated_cases().items()}

    def acts_out(self, case: EchoCase) -> bool:
        """Whether the template can write a case that did not shape this model, and it fits the delay."""
        if isinstance(case, PromptCase):
            # A server's parser may refuse the bare text in which a prompt is read back.
            return bool(self._is_bare and self._usable_prompt(case)) and self.has_room_for(case)
        turns = self._turns_of(case)
        if not all(one and self._fits(self._length(one)) for one in turns):
            return False
        if isinstance(case, ReplyCase):
            return self._can_reply(case, turns[0])
        # A bias could replace the tokens with which a format opens its reply.
        return self._is_bare or not (isinstance(case, RollCase) and case.sends.logit_bias)

    def has_room_for(self, case: EchoCase) -> bool:
        """Whether it fits the delay. What the template cannot write takes no room."""
        if isinstance(case, PromptCase):
            prompts = self.prompt(case.meant), self._thinking_prompt(case)
            return all(self._fits(self.count(one)) for one in prompts if one)
        return all(self._fits(self._length(one)) for one in self._turns_of(case) if one)

    @property
    def rank(self) -> int:
        """Lowest for a format that writes text as it is, and a call's arguments as JSON between two tags."""
        call = turn_of(self.template, CALL, tools_for(CALL))
        text = call.text if call else ""
        wanted = (self._is_bare, call, json.dumps(CALL.calls[0].arguments) in text, "<tool_call>" in text)
        return int("".join("0" if one else "1" for one in wanted), 2)

    def facts(self) -> Json:
        template = self.template
        return {
            "delay": self.delay,
            "start": template.start,
            "is_bare": self._is_bare,
            "has_switch": "enable_thinking" in template.source,
        }

    def added(self) -> list[str]:
        return self.vocabulary.added

    def doubtful_tags(self) -> list[str]:
        """We made these visible, and the family's real tokenizer may hide them."""
        return [
            one for one in self.template.tags if self.template.is_guessed and re.fullmatch(r"<\W.*\W>", one)
        ]

    def turn(self, said: Json, tools: list[Json] | None) -> Json | None:
        turn = turn_of(self.template, Said.model_validate(said), tools)
        return turn and turn._asdict() | {"said": turn.said.model_dump(exclude_defaults=True)}

    def bare_text(self, content: str) -> str:
        """What it writes for that content where no chat template is applied."""
        return with_marks(self.template, Said(content=content)).content

    def writes_alike(self, first: Json, second: Json, tools: list[Json] | None, thinks: bool) -> bool:
        with suppress(NotRendered):
            ours, theirs = (Said.model_validate(one) for one in (first, second))
            written = {history_of(self.template, one, tools, thinks) for one in (ours, theirs)}
            # History may leave out reasoning, which the model did write.
            is_shown = ours.reasoning == theirs.reasoning or all(ours.reasoning in one for one in written)
            return len(written) == 1 and is_shown
        return False

    def tail(self, thinks: bool) -> str:
        return tail_of(self.template, thinks)

    def script(self, text: str, split: Split) -> str:
        return self.vocabulary.script(text, split)

    def text_of(self, script: str) -> str:
        return self.vocabulary.text_of(script)

    def whole_tokens(self, script: str) -> list[int]:
        return self.vocabulary.whole_tokens(script)

    def count(self, prompt: str) -> int:
        return self.vocabulary.count(prompt)

    def prompt(self, request: Mapping[str, Any]) -> str | None:
        return prompt_of(self.template, request)

    @cached_property
    def _is_bare(self) -> bool:
        plain = turn_of(self.template, PLAIN, None)
        return plain is not None and plain.text.strip() == PLAIN.content

    def _length(self, turn: Turn) -> int:
        """In the most tokens that a case may split it into."""
        return len(self.vocabulary.script(turn.tail + turn.text, "bytes"))

    def _fits(self, tokens: int) -> bool:
        return tokens + _SPARE_TOKENS <= self.delay

    def _turns_of(self, case: EchoCase) -> list[Turn | None]:
        """Those that it dictates, with None for one that the template cannot write."""
        if isinstance(case, ReplyCase):
            if isinstance(case.says, Said):
                return [turn_of(self.template, case.says, offered_tools(case))]
            plain = turn_of(self.template, PLAIN, offered_tools(case))
            return [plain and plain._replace(text=case.says)]
        if not isinstance(case, SchemaCase):
            return []
        calls = [call_with(one) for one in (*case.valid, *case.invalid)]
        text = max((json.dumps(one.calls[0].arguments, ensure_ascii=False) for one in calls), key=len)
        in_calls = (turn_of(self.template, one, tools_for(one, {"v": case.value_schema})) for one in calls)
        has_calls = self._turns["parse/call"] is not None
        return [turn_of(self.template, Said(content=text), None), *(in_calls if has_calls else ())]

    def _can_reply(self, case: ReplyCase, turn: Turn | None) -> bool:
        """Its stop strings must be only in the text, and its limit must fall inside the reply."""
        said = case.says
        if not (isinstance(said, Said) and turn):
            return False
        stops = strings_in(case.sends.get("stop"))
        is_cut = not case.limit or case.limit < len(self.script(turn.text, case.split or "words"))
        is_verbatim = said.content in turn.text
        return is_cut and all(
            is_verbatim and turn.text.count(one) == said.content.count(one) for one in stops
        )

    def _usable_prompt(self, case: PromptCase) -> str | None:
        """None if the template refuses the request, or writes nothing for what sets it apart."""
        request = case.meant
        prompt = self.prompt(request)
        if prompt is None or not all(part.count_in(prompt) for part in parts_of(request) if part.is_needed):
            return None
        variables: Any = case.sends.get("chat_template_kwargs")
        flipped = {name: not value for name, value in (variables or {}).items()}
        return (
            None
            if variables and self.prompt(request | {"chat_template_kwargs": flipped}) == prompt
            else prompt
        )

    def _thinking_prompt(self, case: PromptCase) -> str | None:
        """A server may turn thinking on by default."""
        thinking = {"chat_template_kwargs": {"enable_thinking": True}}
        return self.prompt(case.sends | thinking) if "enable_thinking" in self.template.source else None

    def _phrases(self, prompts: list[str]) -> list[str]:
        """Each is one token, which keeps prompts short: a template's own sentences, and parts of tools."""
        special, source = any_of(self.template.special), self.template.source
        lines = (line for one in prompts for run in special.split(one)[::2] for line in run.splitlines())
        found = dict.fromkeys(one.strip() for line in lines for one in re.split(r"[\"'\\]", line))
        return [*_OF_TOOLS, *(one for one in found if len(one) >= _SHORTEST_PHRASE and one in source)]


def echo_model(template: Template, least_delay: int = 0) -> EchoModel:
    """Made once for each template, since that takes some hundred renderings."""
    return _made(template.model_dump_json(), least_delay)


@cache
def _made(template: str, least_delay: int) -> EchoModel:
    return EchoModel(Template.model_validate_json(template), least_delay)
