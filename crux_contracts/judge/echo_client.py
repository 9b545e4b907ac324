"""The client of an echo model: it dictates a reply, rolls the die, and reads the prompt back.

The gate runs no template. So each answer that the model's template and vocabulary give, and each thing that
was learnt of the server, is kept in the receipt, and a replay takes them from there.
"""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from crux_contracts.apis.content import Json
from crux_contracts.digest import digest_bytes
from crux_contracts.echo.turns import ORDINARY, THOUGHT
from crux_contracts.echo.vocabulary import ALIASES, DIE, END, Split, in_bytes, number_of
from crux_contracts.judge.client import Client, Send
from crux_contracts.judge.http_reply import Reply
from crux_contracts.judge.quirks import ServerQuirks
from crux_contracts.judge.replay import NOT_STORED
from crux_contracts.model.echo import Said
from crux_contracts.outcome import Settled, unmeasured

if TYPE_CHECKING:
    from crux_contracts.echo.model import EchoModel

_RULER_TOKENS = 16
_SPARE_TOKENS = 4
_PLACE = "Here9"


class Line(NamedTuple):
    """The model writes `text` to give `said`, in a request that has `parameters`.

    The server puts `tail` tokens after the script. `in_json` is as in `Turn`.
    """

    said: Said
    text: str
    tail: int
    parameters: Json
    thinks: bool = False
    in_json: str | None = None

    @property
    def quotes_a_tag(self) -> bool:
        return ORDINARY in self.text

    @property
    def shown(self) -> str:
        return self.text.replace(ORDINARY, "")


class Knowledge(NamedTuple):
    """`answers` are one cell's. `learnt` lasts as long as the server, and a replay has no `model`."""

    answers: Json
    learnt: Json
    model: "EchoModel | None" = None


class EchoClient(Client):
    """On a command line, `flags` has the flag of each setting. A parameter that has none is not sent."""

    def __init__(
        self,
        send: Send,
        known: dict[str, ServerQuirks],
        api: str,
        knowledge: Knowledge,
        flags: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(send, known, api, is_command_line=flags is not None)
        self.flags = flags or {}
        self._knowledge = knowledge
        self.kept = knowledge.answers

    def through(self, api: str) -> "EchoClient":
        other = EchoClient(self._send, self._known, api, self._knowledge)
        other.replies = self.replies
        return other

    @cached_property
    def facts(self) -> Json:
        """`delay`, the `start` token, and whether the format `is_bare` text and `has_switch` for thinking."""
        return dict(self.template("facts"))

    def template(self, question: str, *arguments: Any) -> Any:
        """What the method of `EchoModel` with that name gives."""
        key, (answers, learnt, model) = _key(question, arguments), self._knowledge
        if key not in answers and key not in learnt:
            if model is None:
                raise Settled(NOT_STORED)
            learnt[key] = getattr(model, question)(*arguments)
        return answers.setdefault(key, learnt.get(key))

    def line(self, said: Said, tools: Sequence[Json] | None = None) -> Line:
        """Settles the case as one that does not apply if the model cannot be made to say it."""
        if "messages" not in self.api.features:
            return Line(said, said.content, self._ending(False)["tokens"], {})
        for message in (said, said.but(reasoning=said.reasoning or THOUGHT.reasoning)):
            if (turn := self.template("turn", message.model_dump(exclude_defaults=True), tools)) is None:
                continue
            ending = self._ending(turn["thinks"])
            texts = [_after(ending, turn[name]) for name in ("text", "in_json")]
            if texts[0] is not None:
                more = self.template("count", turn["tail"]) - ending["usual_tokens"] if tools else 0
                parameters = ending["switch"] | ({"tools": tools} if tools else {})
                said = Said.model_validate(turn["said"])
                return Line(said, texts[0], ending["tokens"] + more, parameters, turn["thinks"], texts[1])
        raise Settled(
            unmeasured("does not apply: the chat format cannot write this message", "not-applicable")
        )

    def opening(self) -> Line:
        """A line whose text is what the format writes before any plain content. Most write nothing."""
        line = self.line(Said(content=_PLACE))
        return line._replace(text=line.text.partition(_PLACE)[0])

    def script(self, text: str, split: Split = "words") -> str:
        """One alias for each token of the text."""
        return str(self.template("script", text, split)) if text else ""

    def room(self, line: Line) -> int:
        """The most tokens that one request can dictate."""
        return int(self.facts["delay"]) - line.tail

    def dictation(self, line: Line, script: str) -> str:
        """The message after which the model writes the script's tokens, and ends its turn."""
        if len(script) > (room := self.room(line)):
            why = f"it takes {len(script)} tokens, and this echo model can say {room}; raise its `delay`"
            raise Settled(unmeasured(f"cannot tell: {why}", "cannot-tell"))
        return script.ljust(room + 1, END)

    def say(self, line: Line, script: str | None = None, *, before: str = "", **parameters: Any) -> Reply:
        """The reply may have any status. `before` is text that opens the message."""
        script = self.script(line.text) if script is None else script
        limit: Json = {"max_tokens": len(script) + _SPARE_TOKENS}
        return self.try_chat(before + self.dictation(line, script), **limit | line.parameters | parameters)

    def filler(self, tokens: int) -> str:
        """Text of that many tokens, which the model reads back as ASCII and never as an alias."""
        return in_bytes(_ruler(tokens))

    def read(self, reply: Reply) -> str:
        """The text for which the reply's aliases stand."""
        tokens = [*(bytes([byte]) for byte in range(256)), *map(str.encode, (*DIE, *self.template("added")))]
        letters = "".join(ALIASES.findall(reply.generated))
        if any(number_of(one) >= len(tokens) for one in letters):  # The server took the longest match.
            return str(self.template("text_of", letters))
        return b"".join(tokens[number_of(one)] for one in letters).decode(errors="replace")

    def learnt(self, what: str, find_out: Callable[[], Any]) -> Any:
        """Found out once for each server and API. The requests that it took are no part of the case."""
        key, (answers, learnt, _) = _key(what, (self.api.path,)), self._knowledge
        if key not in answers and key not in learnt:
            count = len(self.replies)
            learnt[key] = find_out()
            del self.replies[count:]
        return answers.setdefault(key, learnt.get(key))

    def _ending(self, thinks: bool) -> Json:
        """The switch to send, and what the server then puts after the last message."""
        return dict(self.learnt(f"ending-{thinks}", lambda: self._measured_ending(thinks)))

    def _measured_ending(self, thinks: bool) -> Json:
        has_template = "messages" in self.api.features
        usual = self.template("tail", thinks) if has_template else ""
        count = self.template("count", usual)
        ending: Json = {"usual_tokens": count, "tokens": count}
        # Two endings may differ in one token, such as the start and the end of a thought.
        other = self.template("tail", not thinks) if has_template else usual
        is_telling = other == usual or self.template("count", other) != count
        unlike: list[Json] = []
        unread: list[Json] = []
        for switch, tokens in self._rulers(thinks):
            if tokens is None:
                unread.append(switch)
            elif (
                not has_template
                or (tokens == count and is_telling)
                or ((tokens == count or not unlike) and (text := self._read_ending(switch)) == usual)
            ):
                return ending | {"switch": switch, "tokens": tokens}
            elif not unlike:
                unlike.append({"switch": switch, "tokens": tokens, "usual": usual, "text": text})
        if not has_template:
            why = "the echo does not work on a raw prompt, as when a chat template is applied to it"
            raise Settled(self.accepted(self.replies[-1]).wrong(why))
        # Where a parser hides the ruler, nothing shows which switch works, so all that it takes are sent.
        switches = unread if self.facts["has_switch"] else unread[:1]
        return ending | (
            unlike[0] if unlike else {"switch": {k: v for one in switches for k, v in one.items()}}
        )

    def _read_ending(self, switch: Json) -> str:
        return self.read(
            self.accepted(self.try_chat(self._whole_ruler(), max_tokens=self.facts["delay"] + 1, **switch))
        )

    def _rulers(self, thinks: bool) -> Iterator[tuple[Json, int | None]]:
        """For each switch that the server takes, the tokens that follow a message. None if a parser hides it.

        Each of those tokens moves the model one place further along the ruler.
        """
        switches = list(self.api.thinking_on if thinks else self.api.thinking_off)
        is_taken, failures = False, []
        for switch in [*switches, {}] if self.facts["has_switch"] else [{}, *switches]:
            reply = self.try_chat(self._whole_ruler(), max_tokens=_RULER_TOKENS, **switch)
            if 400 <= (reply.status or 0) < 500:
                failures.append(reply)
                continue
            # Whether the limit holds is for another case to say.
            is_taken, seen = True, reply.generated.strip()[:_RULER_TOKENS]
            place = _ruler(self.facts["delay"] + 1).find(seen) if len(seen) > _RULER_TOKENS // 2 else -1
            yield switch, None if place < 0 else place
        if not is_taken:
            self.accepted(failures[-1])

    def _whole_ruler(self) -> str:
        return self.filler(self.facts["delay"] + 1)


def _after(ending: Json, text: str | None) -> str | None:
    """What is left for the model to write, where the server opens its turn otherwise than the template."""
    if text is None or not ending.get("text"):
        return text
    whole, opened = ending["usual"] + text, ending["text"]
    if whole.startswith(opened):
        return str(whole.removeprefix(opened))
    loosely = r"\s*".join(map(re.escape, "".join(opened.split())))
    if found := re.match(rf"\s*{loosely}\s*", whole):
        return str(whole[found.end() :])
    # With other tags for its turns, a server can still be given text and calls.
    return None if "think>" in opened or "think>" in whole else text


def _ruler(length: int) -> str:
    """Any nine of its characters show where they are."""
    return "".join(f"{number:03}," for number in range(length // 4 + 1))[:length]


def _key(question: str, arguments: Sequence[object]) -> str:
    return f"{question}-{digest_bytes(json.dumps(arguments).encode())[:12]}"
