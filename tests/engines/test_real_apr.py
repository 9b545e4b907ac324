"""The real apr. These test the adapter, so they accept a wrong answer that is truly reported."""

import pytest

from tests.engines.capture import DOG, PLANET
from tests.support.engine_models import with_unk_token
from tests.support.engines import real_engine

pytestmark = pytest.mark.apr


@pytest.fixture
def apr(tmp_path):
    with real_engine("apr", tmp_path, subject=True, offline=["--offline"]) as driven:
        yield driven


@pytest.mark.parametrize(
    "fields", [{}, {"shape": "--input"}, {"shape": "<prompt>", "arguments": ["--stream"]}]
)
def test_run(apr, fields):
    seen = apr.ask("run", PLANET, max_tokens=12, **fields)
    assert (seen.status, seen.finish, seen.device.lane) == (0, "length", "cpu") and "Jupiter" in seen.text


def test_chat(apr):
    seen = apr.ask("chat", *DOG, max_tokens=4)
    assert (seen.status, len(seen.turns), seen.finish, seen.device.known_by) == (0, 2, "length", "report")


def test_serve_and_code(apr, tmp_path):
    model = with_unk_token(apr.model, tmp_path)
    served = apr.ask("serve", PLANET, max_tokens=4, stream=True, model=model)
    assert (served.status, served.device.known_by) == (0, "report") and served.prompt_tokens >= 40
    coded = apr.ask("code", "Write add(a, b).", max_tokens=4, model=model)
    assert coded.text is not None and coded.prompt_tokens > 0


def test_tokens_and_template(apr):
    assert apr.engine.version().startswith("apr ")
    assert apr.ask("tok", "don't").ids == [12420, 982]
    assert apr.ask("tmpl", "Hi").rendered.endswith("Hi<|im_end|>\n<|im_start|>assistant\n")
    assert "200 bytes" in apr.refusal("tmpl", "word " * 20)
