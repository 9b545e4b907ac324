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


def retelling(change, where=lambda _: True):
    """`change` gives the new text for each piece of a reply, whole or streamed."""

    def retell(body):
        for choice in body["choices"]:
            part = choice.get("message") or choice.get("delta") or {}
            if part.get("content"):
                part["content"] = change(part["content"])

    return rewriting(retell, where)


def about(text):
    return lambda asked: text in json.dumps(asked, ensure_ascii=False)


def is_the_whole_count(asked):
    return about("to 300")(asked) and not asked.get("stream")


def replying(answer, text, finish="stop", **message):
    """Puts a made-up reply in place of the captured one. Each word of the request counts as a token."""
    is_stream, asked = answer.asked.get("stream"), answer.asked
    texts = [text] * asked.get("n", 1) if isinstance(text, str) else text
    key, message = "delta" if is_stream else "message", {"role": "assistant", **message}
    body = {
        "id": "made-up",
        "object": "chat.completion.chunk" if is_stream else "chat.completion",
        "created": 1,
        "model": asked.get("model"),
        "choices": [
            {"index": at, key: message | {"content": one}, "finish_reason": finish}
            for at, one in enumerate(texts)
        ],
        "usage": {"prompt_tokens": len(str(asked["messages"]).split())},
    }
    answer.status, answer.body = 200, json.dumps(body)
    if is_stream:
        answer.body, answer.content_type = f"data: {answer.body}\n\ndata: [DONE]\n\n", "text/event-stream"


too_terse_to_stop = saying("No.", lambda asked: "quick brown fox" in str(asked))
"""It makes `stop` inconclusive."""


def verdicts(result):
    return {one["name"]: one["verdict"] for one in result.json["checks"]}


def cases(result):
    return {f"{one['name']}/{case['case']}": case for one in result.json["checks"] for case in one["cases"]}


def entry(result, name):
    [found] = [one for one in result.json["checks"] if one["name"] == name]
    return found
