"""What llama-cli and `ollama run` print, and how to type to them."""

import re

from crux_contracts.engines.terminal import Dialect

_LLAMA_TIMINGS = re.compile(r"\n\[ Prompt: [^\]\n]{1,40} \| Generation: [^\]\n]{1,40} \]")
_LLAMA_ECHO_BYTES = 500
_LLAMA_ERROR = re.compile(r"^Error: ", re.MULTILINE)
_OLLAMA_PROMPT = re.compile(r">>> Send a message \(/\? for help\)\Z")
_PASTED = "\x1b[200~{}\x1b[201~"
_OLLAMA_THINKING = re.compile(r"\AThinking\.\.\.\n")


def llama_reply(shown: str) -> str | None:
    """From the screen after the echo. Without its line of timings, a reply did not end."""
    timings = list(_LLAMA_TIMINGS.finditer(shown))
    if not timings:
        return None
    reply = shown[: timings[-1].start()].strip()
    if _LLAMA_ERROR.match(reply):
        return None
    return reply.replace("[Start thinking]", "<think>").replace("[End thinking]", "</think>")


def llama_single_reply(shown: str, prompt: str) -> str | None:
    """From all that `llama-cli --single-turn` prints: a banner, the prompt or the start of it, the reply."""
    sent = prompt.removesuffix("\n").replace("\r\n", "\n")
    start = prompt.encode()[:_LLAMA_ECHO_BYTES].decode(errors="replace").replace("\r\n", "\n")
    for echo in (f"\n> {start} ... (truncated)\n", f"\n> {sent}\n"):
        _, found, rest = shown.partition(echo)
        if found:
            return llama_reply(rest)
    return None


def ollama_reply(shown: str) -> str:
    reply = _OLLAMA_PROMPT.sub("", shown).strip()
    if _OLLAMA_THINKING.match(reply):
        return _OLLAMA_THINKING.sub("<think>", reply).replace("...done thinking.", "</think>", 1)
    return reply


LLAMA_CLI = Dialect(
    opening=re.compile(r"\n> \Z"),
    answered=re.compile(_LLAMA_TIMINGS.pattern + r"\s*\n> \Z"),
    # A line's last backslash continues it, and its last slash is eaten; a space keeps either as text.
    keys=lambda turn: turn.replace("\n", "\\\r") + (" " if turn.endswith(("\\", "/")) else ""),
    reply=llama_reply,
    leave="/exit",
)
OLLAMA_RUN = Dialect(
    opening=_OLLAMA_PROMPT,
    answered=_OLLAMA_PROMPT,
    keys=lambda turn: _PASTED.format(turn.replace("\n", "\r")) if "\n" in turn else turn,
    reply=ollama_reply,
    leave="/bye",
)
