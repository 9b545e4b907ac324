"""Thinking on and off through the real engines, on a tiny Qwen3 that knows these replies by heart.

This proves how we send the switch and read the thinking. It says nothing of any model's quality.
"""

import pytest

from crux_contracts.engines.routes import CHAT, COMPLETIONS, OLLAMA_CHAT, OLLAMA_GENERATE, ROUTES
from crux_contracts.judge.answers import spoken
from crux_contracts.oracles.contains import Contains
from tests.engines.setup.thinker_lines import ADD, CAPITAL, GREETING, NAME, THOUGHT
from tests.support import engine_models
from tests.support.engines import real_thinker, thinking_engine
from tests.support.judging import judged

engines, apr = pytest.mark.engines, pytest.mark.apr
each_mode = pytest.mark.parametrize("mode", ["on", "off"])
each_engine = pytest.mark.parametrize(
    "name",
    [
        *(pytest.param(name, marks=engines) for name in ("llama.cpp", "ollama", "hf")),
        pytest.param("apr", marks=apr),
    ],
)


@pytest.fixture(scope="module")
def warm(tmp_path_factory):
    made = {}

    def get(name):
        if name not in made:
            made[name] = thinking_engine(name, tmp_path_factory.mktemp("engine"), subject=name == "apr")
        return made[name]

    yield get
    for driven in made.values():
        driven.engine.release()


def verdict(seen, answer, **criteria):
    oracle = Contains(type="contains", any=[answer])
    return judged(seen, comparators={}, corroboration="oracle", oracle=oracle, **criteria).verdict


def check(seen, answer, mode, **criteria):
    assert seen.text and spoken(seen.text)[0].strip() == answer, seen
    assert verdict(seen, answer, **criteria) == "GREEN"
    assert verdict(seen, answer, thinking=True, **criteria) == ("GREEN" if mode == "on" else "RED")
    if seen.shown_tokens is None:
        assert (THOUGHT in f"{seen.reasoning}{seen.text}") == (mode == "on")


@each_mode
@each_engine
def test_run(warm, name, mode):
    check(warm(name).ask("run", CAPITAL[0], thinking=mode), CAPITAL[1], mode)


@each_mode
@each_engine
def test_chat(warm, name, mode):
    seen = warm(name).ask("chat", GREETING[0], NAME[0], thinking=mode)
    check(seen, NAME[1], mode, turns=2)


@each_mode
@each_engine
def test_code(warm, name, mode):
    check(warm(name).ask("code", ADD[0], thinking=mode), ADD[1], mode)


@each_mode
@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("route", ROUTES)
@each_engine
def test_serve(warm, name, route, stream, mode):
    seen = warm(name).ask("serve", CAPITAL[0], route=route, stream=stream, thinking=mode)
    # apr 0.72.3 has no `think` field on that route, and answers without thinking.
    check(seen, CAPITAL[1], "off" if (name, route) == ("apr", OLLAMA_GENERATE) else mode)


@each_engine
def test_thinking_that_is_cut_off_is_red(warm, name):
    seen = warm(name).ask("run", CAPITAL[0], thinking="on", max_tokens=5)
    assert (seen.finish, verdict(seen, "I have", thinking=True)) == ("length", "RED")


@each_mode
@pytest.mark.parametrize("name", [pytest.param("llama.cpp", marks=engines), pytest.param("apr", marks=apr)])
def test_the_rendered_prompt_is_that_of_transformers(warm, name, mode):
    long = "Tab\there, naïve café, 東京 🙂.\n\n" * 9
    ours, theirs = (warm(one).ask("tmpl", long + "?", thinking=mode).rendered for one in (name, "hf"))
    assert ours == theirs and ours.endswith("</think>\n\n") == (mode == "off")


@pytest.mark.parametrize("action", ["run", "serve"])
@pytest.mark.parametrize(
    "name",
    [
        *(pytest.param(name, marks=engines) for name in ("llama.cpp", "ollama")),
        pytest.param("apr", marks=apr),
    ],
)
def test_a_model_that_always_thinks(warm, tmp_path, name, action):
    model = engine_models.that_always_thinks(real_thinker(), tmp_path)
    check(warm(name).ask(action, CAPITAL[0], thinking="on", model=model), CAPITAL[1], "on")


@engines
@pytest.mark.parametrize("text", [CAPITAL[0], "I don't think it's 12345.", "naïve café, 東京 🙂"])
def test_ollamas_own_engine_gives_its_token_ids(warm, text):
    assert warm("ollama").ask("tok", text).ids == warm("hf").ask("tok", text).ids


@engines
def test_our_rendering_is_never_passed_off_as_ollamas(warm, tmp_path):
    assert "no chat template" in warm("ollama").refusal("tmpl", CAPITAL[0], thinking="on")
    with thinking_engine("ollama", tmp_path, subject=True) as subject:
        assert "no chat template" in subject.refusal("run", CAPITAL[0], thinking="on")


@engines
def test_a_split_gguf(warm, tmp_path):
    first = engine_models.split(real_thinker(), tmp_path)[0]
    for name in ("llama.cpp", "ollama"):
        check(warm(name).ask("serve", CAPITAL[0], thinking="on", model=first), CAPITAL[1], "on")
    with thinking_engine("ollama", tmp_path, subject=True) as subject:
        fault = subject.ask("serve", CAPITAL[0], route=COMPLETIONS, model=first).fault
    # ollama says "unable to load" or "failed to load", from one run to the next.
    assert fault.startswith("http_500") and "to load" in fault


@engines
@pytest.mark.parametrize("turn", ["What is my name?", "Hello?!...", "東京はどこ？", "café 🙂", "One.\nTwo!"])
def test_no_part_of_a_typed_turn_starts_the_reply(warm, turn):
    typed, served = (
        warm("llama.cpp").ask(way, turn, thinking="off", max_tokens=4) for way in ("chat", "serve")
    )
    assert typed.text == served.text.strip()


@apr
@pytest.mark.parametrize("arguments", [["--output-format=text"], ["--max-turns=2"]])
def test_apr_code_shows_its_thinking_in_a_format_with_no_counts(warm, arguments):
    check(warm("apr").ask("code", ADD[0], thinking="on", arguments=arguments), ADD[1], "on")


@apr
def test_only_aprs_chat_route_has_a_decode_rate(warm):
    def rate(route):
        return warm("apr").ask("serve", ADD[0], route=route, stream=True, thinking="off").decode_rate

    assert rate(CHAT) > 0 and {rate(route) for route in (COMPLETIONS, OLLAMA_CHAT, OLLAMA_GENERATE)} == {None}
