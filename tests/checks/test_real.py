"""Each check against a real llama-server: once healthy, and once with its fault."""

import os
import re
import shlex
import shutil
from pathlib import Path

import pytest

from crux_contracts.setup.check_choice import server_checks
from tests.support.cases import by_check
from tests.support.manual import REPOSITORY
from tests.support.official import assert_read_alike
from tests.support.replay import CHAT
from tests.support.replay_faults import cases
from tests.support.servers import llama_server, proxy, serving

pytestmark = pytest.mark.engines

FAULTS = {
    "answer": ("end-token-leaks", "the special token '<|im_end|>'"),
    "bad-input": ("bad-input-is-server-error", "got status 500, and not a 4xx"),
    "choices": ("one-choice", "`n` is 2"),
    "completions": ("start-token-twice", "the server's tokenizer gives 8"),
    "concurrent": ("replies-crossed", "from another client's request"),
    "context-overflow": ("overflow-cut", "it cut a prompt"),
    "endurance": ("fails-after-many-requests", "it answered 20 before"),
    "fields": ("dies-of-an-empty-list", "after `stop: []`"),
    "hang-up": ("slots-leak-on-cancel", "after a client left"),
    "history": ("history-dropped", "first turn does not reach the model"),
    "json-schema": ("json-schema-ignored", "`response_format`"),
    "logprobs": ("logprobs-off-by-one", "is not among its own"),
    "long-prompt": ("silent-truncation", "tokens of a prompt of at least 2300"),
    "max-tokens": ("one-token-too-many", "`max_tokens` is 7, and the reply has 8 tokens"),
    "repeat": ("state-leaks", "the same request gave another reply"),
    "sampling": ("penalty-ignored", "`presence_penalty` is ignored"),
    "seed": ("seed-ignored", "the seed 13 gave"),
    "stop": ("stop-ignored", "holds the stop string"),
    "stream": ("stream-breaks-characters", "differs from the whole one"),
    "system-prompt": ("system-prompt-dropped", "does not reach the model"),
    "tool-call": ("tool-arguments-as-object", "must both be strings"),
    "tool-result": ("tool-result-disconnects", "closed the connection"),
    "unicode": ("non-ascii-prompt-mangled", "asked to copy"),
    "usage": ("stream-usage-missing", "the stream has no `usage`"),
}


@pytest.fixture(scope="module")
def upstream(shared):
    with serving(llama_server()) as url:
        yield url


@pytest.fixture(scope="module")
def healthy(upstream):
    return by_check(upstream, FAULTS)


def test_each_check_has_a_fault_here_or_a_thinking_model():
    # The last two are in test_real_state.py and test_real_images.py.
    assert set(server_checks()) == {*FAULTS, "thinking", "state", "images"}


@pytest.mark.parametrize("name", FAULTS)
def test_a_check_passes_the_healthy_server_and_catches_its_fault(cli, upstream, healthy, name):
    its_own_bug = ["chat/messages/call-cut-short"] * (name == "fields")
    assert [one.case for one in healthy[name] if one.word != "GREEN"] == its_own_bug
    fault, said = FAULTS[name]
    with serving(proxy(upstream, fault)) as url:
        result = cli("check", url, "--api", "chat", "--only", name, "--format", "json")
    reasons = [one["why"] for one in cases(result).values() if one["verdict"] == "RED"]
    assert (result.code, any(said in why for why in reasons)) == (1, True), reasons


def test_the_official_package_reads_each_reply_as_we_do(healthy):
    results = (one for name, found in healthy.items() for one in found if name != "fields")
    exchanges = [exchange for one in results for exchange in one.seen.exchanges]
    whole = [one for one in exchanges if (one.path, one.status, one.broke) == (CHAT, 200, None)]
    assert len(whole) > 100
    for exchange in whole:
        assert_read_alike(exchange)


@pytest.mark.parametrize(
    ("fault", "name", "said"),
    [
        ("template-gains-a-line-break", "usage", "the same prompt has 97 tokens, and had 96 in baseline"),
        ("seed-refused", "seed", "lost support"),
        ("repeat-penalty-on", "logprobs", "the reply differs from baseline's"),
    ],
)
def test_some_faults_show_only_beside_a_baseline(cli, upstream, fault, name, said):
    with serving(proxy(upstream, fault)) as url:
        words = ["check", url, "--api", "chat", "--only", name, "--only", "completions"]
        alone, compared = cli(*words), cli(*words, "--against", upstream)
    assert (alone.code, compared.code) == (0, 1)
    assert said in compared.stdout


def test_a_command_is_started_compared_and_saved_as_a_project_that_passes(cli, tmp_path):
    new, old = (shlex.join(llama_server(flags=["-c", "2048"], pinned=pinned)) for pinned in (False, True))
    project = tmp_path / "saved"
    only = [word for name in ("stop", "history", "long-prompt", "tool-call") for word in ("--only", name)]
    result = cli(
        "check", new, "--against", old, "--api", "chat", *only, "--save", project, "--format", "json"
    )
    verdicts = {cell["verb"]: cell["verdict"] for cell in result.json["cells"]}
    assert verdicts == {"stop": "GREEN", "history": "GREEN", "long-prompt": "N/A", "tool-call": "N/A"}
    assert [result.code, *(cli("-C", project, one).code for one in ("measure", "gate"))] == [0, 0, 0]


@pytest.mark.timed
def test_the_readmes_command_passes_with_the_model_in_the_home_folder(cli, tmp_path, monkeypatch):
    [typed] = re.findall(r"^crux-contracts check (.*)$", (REPOSITORY / "README.md").read_text(), re.MULTILINE)
    program, _, model, *_ = llama_server()
    shutil.copy(model, tmp_path / "model.gguf")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PATH", f"{Path(program).parent}{os.pathsep}{os.environ['PATH']}")
    result = cli("check", *shlex.split(typed.replace("model.gguf", str(tmp_path / "model.gguf"))))
    assert (result.code, "OK: 24 GREEN, 3 N/A" in result.stdout) == (0, True), result.stdout
