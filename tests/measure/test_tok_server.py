"""`tok-server` from the contract to the gate. The subject is a double of a server."""

import json

import pytest

from tests.support.engine_doubles import completion, server_double
from tests.support.measuring import Lab

CELL = "tok-server/lab/a.gguf/capital"


@pytest.fixture
def lab(tmp_path, monkeypatch, cli):
    lab = Lab(tmp_path, monkeypatch, cli)
    lab.config["subject"]["adapter"] = "openai"
    lab.config["models"] = {"a": {"file": "a.gguf"}}
    lab.profile["checks"] = ["tok-server"]
    lab.save()
    prompts = lab.root / "contracts/prompts.yaml"
    prompts.write_text(json.dumps(json.loads(prompts.read_text()) | {"texts": {"capital": "France"}}))
    lab.mood("theirs", fields={"ids": [4, 5]})
    routes = {
        "/v1/models": (200, {"data": [{"id": "a.gguf"}]}),
        "/v1/chat/completions": lambda body: (
            200,
            completion("Paris." if "France" in str(body) else "Jupiter."),
        ),
    }
    with server_double(routes) as lab.server:
        monkeypatch.setenv("CRUX_OURS_URL", lab.server.url)
        yield lab


@pytest.mark.parametrize(
    ("answer", "rules"),
    [
        ((200, {"token_ids": [4, 5]}), set()),
        ((200, {"tokens": [4, 5]}), set()),
        ((200, {"tokens": [4, 6, 7]}), {"cell-failed"}),
        ((200, {"count": 2}), {"cell-failed"}),
        ((500, {"error": "no tokenizer"}), {"cell-failed"}),
        ((404, {"error": "no such route"}), {"cell-unmeasured"}),
    ],
)
def test_the_servers_ids_must_be_the_comparators(lab, answer, rules):
    lab.server.routes["/tokenize"] = answer
    lab.measure()
    gate = lab.run("gate")
    assert (gate.rules, {error["cell"] for error in gate.errors}) == (rules, {CELL} if rules else set())
    assert "theirs tok a.gguf France" in lab.calls()
    assert [body["content"] for path, body, _ in lab.server.received if path == "/tokenize"] == ["France"]
