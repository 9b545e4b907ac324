import pytest

from tests.support.measuring import Lab
from tests.support.replay import replay_double


@pytest.fixture
def server(monkeypatch):
    """A test double that replays a healthy llama-server until a test sets its `fault`."""
    for name in ("OPENAI_API_KEY", "CRUX_SERVER_KEY", "CRUX_BASELINE_KEY"):
        monkeypatch.delenv(name, raising=False)
    with replay_double() as double:
        yield double


@pytest.fixture
def check(cli, server):
    """Runs `check` on `server` and asks for JSON. `only` holds names with spaces between them."""

    def invoke(only, *arguments, output_format="json"):
        names = [word for name in only.split() for word in ("--only", name)]
        return cli("check", server.url, *names, *arguments, "--format", output_format)

    return invoke


@pytest.fixture
def served(tmp_path, monkeypatch, cli, server):
    """A project whose subject is `server`."""
    lab = Lab(tmp_path, monkeypatch, cli)
    lab.config |= {"engines": {}, "models": {"a": {"file": "a.gguf"}}}
    lab.config["subject"] |= {"adapter": "openai", "url": server.url}
    lab.profile |= {"verbs": [], "corroboration": "oracle"}
    server.models = ["a.gguf"]
    return lab
