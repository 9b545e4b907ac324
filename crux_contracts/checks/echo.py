from collections.abc import Iterable
from contextlib import suppress

from crux_contracts.checks.message_difference import difference_from
from crux_contracts.checks.render import read_back
from crux_contracts.checks.round_trip import CHANGED, wrong_after
from crux_contracts.plugin import (
    PLAIN,
    RIGHT,
    Api,
    ApiCase,
    ApiCheck,
    EchoClient,
    Line,
    Outcome,
    Request,
    Settled,
    quoted,
    unmeasured,
)

_NO_LINE = (
    "cannot tell: no plain reply can be dictated, so the template's other cases were not sent. Either it "
    "writes none, or the model reads back another end of the prompt, as with a wrong template or RoPE"
)


class Echo(ApiCheck):
    """The echo model says one plain sentence, exactly as it was dictated.

    It runs first for each [template](echo.md). If it fails, the template's other cases could show nothing
    more, so they are not sent. It also runs on each of the profile's verbs `run`, `chat` and `code`.
    """

    needs = "echo model, which a `template` among the `models` of crux.yaml gives,"
    cost = 0
    tests_the_format = True

    def cases_on(self, api: Api) -> Iterable[ApiCase]:
        return ()

    def echo_cases_on(self, api: Api) -> Iterable[ApiCase]:
        return [ApiCase("", _works, CHANGED, basis="convention", every_api=False, builds_on=["parse/text"])]

    def echo_cases_typed(self, request: Request) -> Iterable[ApiCase]:
        return [ApiCase("", _works, CHANGED, basis="convention")]


def _works(echo: EchoClient) -> Outcome:
    try:
        line = echo.line(PLAIN)
    except Settled as early:
        if early.outcome.obstacle != "not-applicable":
            raise
        return unmeasured(_NO_LINE, "cannot-tell")  # As N/A it would pass, with nothing tested.
    reply = echo.accepted(echo.say(line))
    # Where the reasoning arrives is for `parse` to judge.
    is_said = line.said.reasoning and reply.text.strip() == PLAIN.content
    if difference := (None if is_said else difference_from(line.said, reply)) or _misalignment(echo, line):
        return wrong_after(line, reply, f"the echo does not work, since {difference}", expects=line.said)
    return RIGHT


def _misalignment(echo: EchoClient, line: Line) -> str | None:
    """A wrong RoPE moves the model's attention, which the ruler takes for another end of the prompt."""
    if (
        echo.is_command_line
        or "messages" not in echo.api.features
        or line.tail == echo.template("count", echo.template("tail", line.thinks))
    ):
        return None
    request = {"messages": [{"role": "user", "content": "Alfa asks."}]}
    with suppress(Settled):
        expected = echo.template("prompt", request)
        prompt = read_back(echo, request, expected)[1]
        first, second = (one.removeprefix(echo.facts["start"]) for one in (prompt, expected))
        if _is_shifted(first, second) or _is_shifted(second, first):
            return (
                f"the model attends to the wrong position: it reads its prompt back as {quoted(prompt, 80)}"
            )
    return None


def _is_shifted(later: str, earlier: str) -> bool:
    """One lacks the other's start, and has more at its end."""
    shifts = range(1, len(earlier) // 2)
    return not earlier.endswith(later[-4:]) and any(later.startswith(earlier[at:]) for at in shifts)
