"""Regenerate `captured.json` from a real llama-server: `python -m tests.checks.capture`.

Run it when a check sends something else. The tests that need no engine replay what it holds.
"""

import json
import os
import sys

from crux_contracts.setup.asking import asked
from crux_contracts.setup.check_choice import server_checks
from crux_contracts.setup.targets import SUBJECT, Target, draft_for
from tests.support.cases import with_replies
from tests.support.replay import CAPTURED, MODEL, NOT_FOR_ITS_MODEL
from tests.support.servers import llama_server, serving

_KEPT = {"path", "sent", "status", "content_type", "body"}


def main():
    with serving([*llama_server(), "--alias", MODEL]) as url:
        checks = {name: {} for name in server_checks() if name != "state"}  # Its prompts never come again.
        draft = draft_for(asked(Target.parse(SUBJECT, url), None, 60), None, checks)
        results = with_replies(draft)
    # The double is of a healthy server, and llama-server gives a 500 for a call with broken arguments.
    results = [one for one in results if one.case != "chat/messages/call-cut-short"]
    if failed := [
        f"{one.title}: {one.why}"
        for one in results
        if one.word != "GREEN" and one.name not in NOT_FOR_ITS_MODEL
    ]:
        sys.exit("\n".join(failed))
    lines = [
        json.dumps(_trimmed(exchange).model_dump(include=_KEPT), ensure_ascii=False)
        for one in results
        for exchange in one.seen.exchanges
    ]
    text = "[\n" + ",\n".join(lines) + "\n]\n"
    assert os.environ["CRUX_MODELS"] not in text
    CAPTURED.write_text(text)


def _trimmed(exchange):
    """`/props` also holds the chat template, which is not ours."""
    if exchange.path != "/props":
        return exchange
    said = json.loads(exchange.body)
    kept = {
        "default_generation_settings": {"n_ctx": said["default_generation_settings"]["n_ctx"]},
        "modalities": {"vision": said["modalities"]["vision"]},
    }
    return exchange.model_copy(update={"body": json.dumps(kept)})


if __name__ == "__main__":
    main()
