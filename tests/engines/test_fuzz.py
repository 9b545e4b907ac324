import pytest

from tests.engines import fuzz

AWKWARD = [
    b'data: {"choices":[{"delta":{"content":"\\ud800"},"finish_reason":"\\ud800"}]}\n\ndata: [DONE]\n\n',
    b'{"error":"\\udc00"}',
    b'{"text":"a","tokens_generated":1e999,"prompt_tokens":-1,"backend":{"ran":"cpu\\ud800"}}',
    b'{"is_error":true,"error":{"message":"\\ud800"},"result":7}',
    b'[DEBUG] formatted_prompt="\\u{d800}\\u{ffffff}"',
    b"task.n_tokens = " + b"9" * 5000,
    b'{"text":' + b"9" * 5000 + b"}",
    b"{" + b'"text":{' * 50_000,
]


@pytest.mark.parametrize("target", [fuzz.streams, fuzz.transcripts])
def test_no_output_breaks_a_reader(target):
    for content in [*AWKWARD, *(seed[-2000:] for seed in fuzz.seeds())]:
        target(content)
