"""A request on a bench, with the defaults and the clock that every engine shares."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Literal

from crux_contracts.documents.chat_template import read_template
from crux_contracts.documents.gguf_header import NotGguf
from crux_contracts.documents.thinking import thinking_modes
from crux_contracts.engines.device import Placement
from crux_contracts.engines.protocol import Bench, History, Unavailable
from crux_contracts.judge.needle import needle_messages
from crux_contracts.judge.reply import is_own_end
from crux_contracts.model.observation import Observation
from crux_contracts.model.request import DEFAULT_BUDGET, Message, Request, Thinking

DEFAULT_CONTEXT = 4096


class Job:
    def __init__(self, request: Request, bench: Bench) -> None:
        self.request = request
        self.bench = bench
        self.placement = Placement(request.lane, not request.sees_gpus)
        self.others = [as_history(messages) for messages in request.others]
        self.clients = request.clients
        self.budget = request.max_tokens or DEFAULT_BUDGET
        self.context = request.context or DEFAULT_CONTEXT
        self._deadline = time.monotonic() + bench.timeout_s

    @property
    def remaining_s(self) -> float:
        return max(0.0, self._deadline - time.monotonic())

    @property
    def model(self) -> Path:
        if self.bench.model is None:
            raise Unavailable(f"`{self.request.action}` needs a model, and the cell has none")
        return self.bench.model.absolute()

    @cached_property
    def thinking(self) -> Thinking | None:
        """The switch to send. A model that always thinks has none, and apr refuses one for it."""
        if self.request.thinking == "on" and self.bench.model:
            with suppress(NotGguf, OSError):
                if thinking_modes(read_template(self.bench.model) or "") == ["on"]:
                    return None
        return self.request.thinking

    @property
    def thinks(self) -> bool | None:
        return None if self.thinking is None else self.thinking == "on"

    @cached_property
    def messages(self) -> History:
        needle = self.request.needle
        messages = needle_messages(needle) if needle else self.request.messages
        if not messages or messages[-1].role != "user":
            # Engines disagree: llama-server continues a trailing reply, and others open a new turn.
            raise Unavailable("the prompt must end with a user message")
        return as_history(messages)

    @property
    def text(self) -> str:
        return self.messages[-1]["content"]

    @property
    def system(self) -> str | None:
        if self.request.exercise and not self.request.messages:  # The check writes its own conversations.
            return None
        return self.messages[0]["content"] if self.messages[0]["role"] == "system" else None

    def typed_turns(self) -> list[str]:
        """What a person would type, for an interface that takes no scripted history."""
        turns = self.messages[self.system is not None :]
        if any(turn["role"] != "user" for turn in turns):
            raise Unavailable("a command line takes user turns only, after one optional system message")
        return [turn["content"] for turn in turns]

    def only_turn(self) -> str:
        turns = self.typed_turns()
        if len(turns) > 1:
            raise Unavailable(f"`{self.request.action}` takes one user turn, and the prompt has {len(turns)}")
        return turns[0]

    def file(self, name: str, content: str) -> Path:
        path = self.bench.scratch / name
        path.write_bytes(content.encode())
        return path

    def finish(self, said: object, generated: int | None) -> Literal["stop", "length"] | None:
        """A reply that fills its budget counts as cut off, whatever the engine calls it."""
        is_cut = said and isinstance(said, str) and not is_own_end(said)
        if is_cut or (generated is not None and generated >= self.budget):
            return "length"
        return "stop" if said or generated is not None else None

    def converse(self, ask: Callable[[History], Observation]) -> Observation:
        """Ask for a reply to each user turn that has no scripted one. Stops at the first that fails."""
        history: History = []
        turns: list[str] = []
        output: list[str] = []
        for message, following in zip(self.messages, [*self.messages[1:], None], strict=True):
            history.append(message)
            if message["role"] == "assistant":
                turns.append(message["content"])
            if message["role"] != "user" or (following and following["role"] == "assistant"):
                continue
            seen = ask(list(history))
            output.append(seen.stdout or "")
            if seen.text is None or seen.fault or seen.exceeded or seen.status:
                break
            turns.append(seen.text)
            history.append({"role": "assistant", "content": seen.text})
        return seen.but(turns=self.kept(turns), stdout="\n".join(output) or None)

    def kept(self, turns: list[str]) -> list[str] | None:
        """A single reply is already in `text`."""
        return turns if sum(message["role"] == "user" for message in self.messages) > 1 else None


def as_history(messages: Sequence[Message]) -> History:
    return [{"role": message.role, "content": message.content} for message in messages]
