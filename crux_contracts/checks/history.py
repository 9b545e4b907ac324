from collections.abc import Iterable
from functools import partial

from crux_contracts.checks.shared import DOG_QUESTION, ONE_REPLY, Turns, faults, reaches_the_model, turns
from crux_contracts.plugin import Api, ApiCase, ApiCheck

_SMALL_TALK = ("Hello.", "Hi.", "Nice day.", "It is.")


class History(ApiCheck):
    """Earlier turns reach the model, both the user's and the assistant's.

    A longer turn must count more prompt tokens, and another one must change the reply.
    """

    cost = 260

    def cases_on(self, api: Api) -> Iterable[ApiCase]:
        for name, what, with_fact in (
            ("user", "the user's first turn", _from_the_user),
            ("assistant", "the assistant's earlier turn", _from_the_assistant),
        ):
            run = partial(reaches_the_model, what, with_fact)
            yield ApiCase(name, run, faults(history_dropped=ONE_REPLY), ["messages"])


def _from_the_user(fact: str) -> Turns:
    return turns(fact, "Noted.", *_SMALL_TALK, DOG_QUESTION)


def _from_the_assistant(fact: str) -> Turns:
    return turns("Name my dog.", fact, DOG_QUESTION)
