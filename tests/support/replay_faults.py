"""Faults for the test double in `replay.py`, and what `check` says of them."""

import json

from tests.support.replay import CHAT


def refusing(parameter, status=400):
    """Each request that has the parameter gets the status. Every chat request has `messages`."""
    return lambda answer: parameter in answer.asked and answer.refuse(status)


def rewriting(change, where=lambda _: True):
    """`change` alters in place the JSON of each chat reply, or each event, to requests that `where` picks."""

    def changed(text):
        change(body := json.loads(text))
        return json.dumps(body)

    def fault(answer):
        if (answer.path, answer.status) != (CHAT, 200) or not where(answer.asked):
            return
        if not answer.body.startswith("data:"):
            answer.body = changed(answer.body)
            return
        lines = answer.body.split("\n")
        answer.body = "\n".join(f"data: {changed(one[6:])}" if "{" in one else one for one in lines)

    return fault


def saying(text, where=lambda _: True):
    """For replies that are not streamed."""
    return rewriting(lambda body: body["choices"][0]["message"].update(content=text), where)


too_terse_to_stop = saying("No.", lambda asked: "quick brown fox" in str(asked))
"""It makes `stop` inconclusive."""


def verdicts(result):
    return {one["name"]: one["verdict"] for one in result.json["checks"]}


def entry(result, name):
    [found] = [one for one in result.json["checks"] if one["name"] == name]
    return found
