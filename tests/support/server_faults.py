"""Test doubles: more faults for the proxy in ../shared/regressions, which loads this file itself.

Each docstring starts with the kind of regression, as that proxy wants.
"""

import json
import threading

from faulty_server import Disconnect, Fault, Refuse, choice, set_text, text


def _message(event):
    return choice(event).get("delta") or choice(event).get("message") or {}


class NoiseLateInAReply(Fault):
    """wrong text: after 250 characters, each letter and digit is another letter."""

    def events(self, call, events):
        written = 0
        for event in events:
            whole, kept = text(event), max(0, 250 - written)
            written += len(whole)
            late = [chr(97 + (ord(c) * at) % 26) if c.isalnum() else c for at, c in enumerate(whole, written)]
            if whole:
                set_text(event, whole[:kept] + "".join(late[kept:]))
            yield event


class TemperatureIgnored(Fault):
    """wrong text: the server's default temperature replaces a temperature of 0."""

    def request(self, call):
        call.body["temperature"] = call.body.get("temperature") or 0.8


class SystemMessageSticks(Fault):
    """wrong text: a request with no system message gets that of an earlier client."""

    last = ()

    def request(self, call):
        if own := [one for one in call.messages if one.get("role") == "system"]:
            self.last = own
        elif call.messages:
            call.body["messages"] = [*self.last, *call.body["messages"]]


class FirstWordLost(Fault):
    """wrong text: a reply starts at its second word."""

    def events(self, call, events):
        is_first = True
        for event in events:
            if is_first and text(event):
                is_first = False
                set_text(event, text(event).partition(" ")[2])
            yield event


class StreamBreaksCharacters(Fault):
    """wrong text: a stream decodes each byte alone."""

    def events(self, call, events):
        for event in events:
            if call.stream and text(event):
                set_text(event, text(event).encode().decode("ascii", "replace"))
            yield event


class StreamLosesLastPiece(Fault):
    """wrong text: a stream does not flush its last piece of text."""

    def events(self, call, events):
        held = ""
        for event in events:
            if call.stream and (piece := text(event)):
                set_text(event, held)
                held = piece
            yield event


class LongPromptCutUnseen(Fault):
    """wrong text: the start of a long prompt is dropped, and still counted."""

    def request(self, call):
        if 2048 < (count := call.prompt_tokens()) < 8000:
            call.prompt = call.prompt[-len(call.prompt) * 2048 // count :]
            call.notes["cut"] = count - call.prompt_tokens()

    def events(self, call, events):
        for event in events:
            for key in ("prompt_tokens", "total_tokens") if event.get("usage") else ():
                event["usage"][key] += call.notes.get("cut", 0)
            yield event


class HangsOnLongPrompts(Fault):
    """crash/hang: a prompt of over 2,048 tokens is never answered."""

    def request(self, call):
        if call.prompt_tokens() > 2048:
            threading.Event().wait()


class FailsUnderLoad(Fault):
    """crash/hang: a fifth request at once gets a 500."""

    def request(self, call):
        if len(call.others) >= 4:
            raise Refuse(500, "no slot")


class SlotsLeakOnCancel(Fault):
    """crash/hang: each client that leaves keeps one of four slots."""

    lost = 0

    def cancelled(self, call):
        self.lost += 1

    def request(self, call):
        if self.lost >= 4:
            raise Refuse(503, "no slot")


class DiesOfBadInput(Fault):
    """crash/hang: after a request with no messages, every connection is dropped."""

    is_dead = False

    def request(self, call):
        if self.is_dead:
            raise Disconnect
        self.is_dead = not call.prompt


class HistoryDropped(Fault):
    """template/tokenizer: only the system message and the last one reach the model."""

    def request(self, call):
        if call.messages:
            *earlier, last = call.messages
            call.body["messages"] = [*(one for one in earlier if one.get("role") == "system"), last]


class StartTokenTwice(Fault):
    """template/tokenizer: the raw route adds a start token that the tokenizer does not."""

    def request(self, call):
        if not call.messages:
            call.prompt = f"<|endoftext|>{call.prompt}"


class TemplateGainsALineBreak(Fault):
    """template/tokenizer: the last message ends in one more line break."""

    def request(self, call):
        if call.messages:
            call.prompt += "\n"


class EmojiDropped(Fault):
    """template/tokenizer: characters of four bytes never reach the model."""

    def request(self, call):
        call.prompt = "".join(character for character in call.prompt if ord(character) < 0x10000)


class ToolResultDropped(Fault):
    """template/tokenizer: a tool's result is rendered empty."""

    def request(self, call):
        for message in call.messages:
            if message.get("role") == "tool":
                message["content"] = ""


class OverflowCut(Fault):
    """API contract: a prompt that cannot fit is cut to its end."""

    def request(self, call):
        if call.prompt_tokens() > 8000:
            call.prompt = call.prompt[-400:]


class StopStringKept(Fault):
    """API contract: the reply ends after the stop string."""

    def events(self, call, events):
        stop = call.body.get("stop")
        for event in events:
            if stop and choice(event).get("finish_reason") == "stop":
                set_text(event, text(event) + (stop if isinstance(stop, str) else stop[-1]))
            yield event


class OnlyFirstStop(Fault):
    """API contract: only the first string of `stop` counts."""

    def request(self, call):
        if isinstance(call.body.get("stop"), list):
            call.body["stop"] = call.body["stop"][:1]


class OneTokenTooMany(Fault):
    """API contract: the token budget is off by one."""

    def request(self, call):
        if "max_tokens" in call.body:
            call.body["max_tokens"] += 1


class FinishAlwaysStop(Fault):
    """API contract: a reply that was cut says `stop`."""

    def events(self, call, events):
        for event in events:
            if choice(event).get("finish_reason") == "length":
                choice(event)["finish_reason"] = "stop"
            yield event


class CachedTokensUncounted(Fault):
    """API contract: `prompt_tokens` leaves out those that came from the cache."""

    def events(self, call, events):
        for event in events:
            for key in ("prompt_tokens", "total_tokens") if event.get("usage") else ():
                event["usage"][key] -= event["usage"]["prompt_tokens_details"]["cached_tokens"]
            yield event


class SeedFixed(Fault):
    """API contract: every sample uses the same seed."""

    def request(self, call):
        call.body["seed"] = 0


class OneChoice(Fault):
    """API contract: `n` has no effect."""

    def request(self, call):
        call.body.pop("n", None)


class SchemaOnlyJson(Fault):
    """API contract: a schema is taken to mean any JSON."""

    def request(self, call):
        if "response_format" in call.body:
            call.body["response_format"] = {"type": "json_object"}


class ToolArgumentsAsObject(Fault):
    """API contract: a call's arguments are an object, and not the text of one."""

    def events(self, call, events):
        for event in events:
            for one in () if call.stream else _message(event).get("tool_calls") or ():
                one["function"]["arguments"] = json.loads(one["function"]["arguments"])
            yield event


class ToolsIgnored(Fault):
    """API contract: `tools` has no effect."""

    def request(self, call):
        call.body.pop("tools", None)
        call.body.pop("tool_choice", None)


class LogprobsOffByOne(Fault):
    """API contract: each token has the logprobs of the next."""

    def events(self, call, events):
        for event in events:
            entries = (choice(event).get("logprobs") or {}).get("content") or []
            for entry, following in zip(entries, entries[1:], strict=False):  # noqa: RUF007
                entry |= {key: following[key] for key in ("logprob", "top_logprobs")}
            yield event


class BadInputAccepted(Fault):
    """API contract: a client's mistake is answered with 200."""

    def error_status(self, status):
        return 200


class SeedRefused(Fault):
    """API contract: `seed` was honoured, and now gets a 400."""

    def request(self, call):
        if "seed" in call.body:
            raise Refuse(400, "seed is not supported")


class DiesOfAnEmptyList(Fault):
    """crash/hang: a request with `stop: []` is answered, and then every connection is dropped."""

    is_dead = False

    def request(self, call):
        if self.is_dead:
            raise Disconnect
        self.is_dead = call.body.get("stop") == []


class PenaltyIgnored(Fault):
    """API contract: `presence_penalty` has no effect."""

    def request(self, call):
        call.body.pop("presence_penalty", None)
