import shlex

import pytest

from crux_contracts.system.credentials import SECRET, Secrets, with_references

VALUE = "made-up-4711"


@pytest.mark.parametrize(
    "line",
    [
        "serve --api-key {}",
        "serve --api-key={}",
        "serve --hf-token {} --port 1",
        "serve -hft {}",
        "serve --server.api-key {}",
        "serve --api-key {} Qwen2.5-7B-Instruct",
        "serve --model-url https://example.com/m.gguf?X-Amz-Signature={}",
        "http://me@example.com:{}@example.com/v1",
        "http://{}@example.com/v1",
        "HF_TOKEN={} serve",
        "env DB_PASSWORD={} serve",
        "sh -c 'AWS_SECRET_ACCESS_KEY={0} serve --password \"{0}\"'",
        "serve --header 'Authorization: Bearer {}'",
        "serve --model-url https://me:{}@example.com/m.gguf",
        """serve --config '{{"api_key": "{}"}}'""",
    ],
)
def test_a_secret_in_a_command_becomes_a_reference(line):
    words = with_references(shlex.split(line.format(VALUE)), lambda *_: "NAME")
    assert words == shlex.split(line.format("${NAME}"))


@pytest.mark.parametrize(
    "line",
    [
        "serve --max-tokens 40960000 --tokenizer some/tokenizer --eos-token endoftext",
        "serve --api-key-file keys.txt --token-budget 12345678",
        "TOKEN_BUDGET=4096 serve --no-auth model --use-auth-token true --auth none --eot-token 128009",
        "serve --model-url http://example.com:8080/models/m@main",
        "TOKENIZERS_PARALLELISM=disabled serve --api-key ${MY_KEY}",
    ],
)
def test_a_setting_stays(line):
    assert with_references(shlex.split(line), lambda *_: "NAME") == shlex.split(line)


@pytest.mark.parametrize(
    ("environ", "text"),
    [
        ({"HF_TOKEN": VALUE}, "bad {}"),
        ({"HTTPS_PROXY": f"http://me:{VALUE}@example.com"}, "login {} failed"),
        ({}, "Authorization: Bearer {}"),
    ],
)
def test_a_secret_is_hidden_in_a_log(environ, text):
    assert Secrets(environ).all_hidden_in(text.format(VALUE)) == text.format(SECRET)


@pytest.mark.parametrize("value", ["-made-up", "$Madeup1", "made/up", "made'up", "made@up"])
@pytest.mark.parametrize("word", ["--password={}", "redis://:{}@example.com:1"])
def test_a_secret_may_hold_any_character(word, value):
    assert with_references([word.format(value)], lambda *_: "NAME") == [word.format("${NAME}")]
