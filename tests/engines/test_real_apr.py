"""The real apr. These test the adapter, so they accept a wrong answer that is truly reported."""

import shutil
import subprocess

import pytest

from crux_contracts.documents.chat_template import read_end_token
from crux_contracts.measure.model_facts import model_facts
from tests.engines.capture import DOG, PLANET
from tests.engines.setup.thinker_lines import CAPITAL
from tests.support.engine_models import with_unk_token
from tests.support.engines import real_engine, real_model, real_thinker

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
    assert apr.ask("tmpl", "word " * 40).rendered.endswith(
        "word " * 40 + "<|im_end|>\n<|im_start|>assistant\n"
    )
    # With this file its tokenizer loses such characters, so the ids do not spell what it logged.
    assert "200 bytes" in apr.refusal("tmpl", "東京 " * 20)


def test_the_relabelled_model_is_served_with_another_tokenizer_than_run_has(apr):
    model = real_model("360m", "relabelled-q8_0")
    assert "Jupiter" in apr.ask("serve", f"{PLANET} Answer in one sentence.", max_tokens=12, model=model).text
    assert apr.ask("tok", "assistant", model=model).ids == [520, 9531]
    assert apr.ask("serve", "assistant", exercise="tok-server", model=model).ids == [32075, 14542, 100]


def test_a_path_with_two_dots(apr, tmp_path):
    model = shutil.copy(real_thinker(), tmp_path / "v1..2.gguf")
    assert apr.ask("run", CAPITAL[0], thinking="off", model=model).text == CAPITAL[1]


def test_the_template_of_a_file_in_aprs_own_format(apr, tmp_path):
    model = tmp_path / "thinker.apr"
    words = [*apr.engine.programs(), "--offline", "import", real_thinker(), "--preserve-q4k", "-o", model]
    subprocess.run(words, env={"HOME": str(tmp_path)}, check=True, capture_output=True)
    assert (model_facts([model])["thinking_modes"], read_end_token(model)) == (["on", "off"], "<|im_end|>")
