from collections.abc import Iterable

from crux_contracts.checks.message_difference import difference_from
from crux_contracts.checks.round_trip import CHANGED, wrong_after
from crux_contracts.plugin import PLAIN, RIGHT, Api, ApiCase, ApiCheck, EchoClient, Outcome


class Echo(ApiCheck):
    """The echo model says one plain sentence, exactly as it was dictated.

    It runs first for each [template](echo.md). If it fails, the template's other cases could show nothing
    more, so they are not sent.
    """

    needs = "echo model, which a `template` among the `models` of crux.yaml gives,"
    cost = 0
    tests_the_format = True

    def cases_on(self, api: Api) -> Iterable[ApiCase]:
        return ()

    def echo_cases_on(self, api: Api) -> Iterable[ApiCase]:
        return [ApiCase("", _works, CHANGED, basis="convention", every_api=False, builds_on=["parse/text"])]


def _works(echo: EchoClient) -> Outcome:
    line = echo.line(PLAIN)
    reply = echo.accepted(echo.say(line))
    if line.said.reasoning and reply.text.strip() == PLAIN.content:
        return RIGHT  # Where the reasoning arrives is for `parse` to judge.
    difference = difference_from(line.said, reply)
    return wrong_after(line, reply, f"the echo does not work, since {difference}") if difference else RIGHT
