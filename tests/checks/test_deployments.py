"""`check` on a server behind a gateway: headers, certificates, URLs, several models and extra fields."""

import json
import os
import subprocess
from urllib.parse import urlsplit

import pytest

from crux_contracts.apis.api import FEATURES
from crux_contracts.apis.registry import api_named, api_names
from crux_contracts.engines.access import Access
from crux_contracts.model.deployment import UNDER_TEST
from tests.support.gateway import gateway, self_signed
from tests.support.replay import CHAT, MODEL

VALUE = "tenant-7f3a9c21"
QUICK = ("--only", "usage/chat/whole", "--api", "chat", "--format", "json")
WHOLE = ("--only", "usage", "--api", "chat", "--format", "json")


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("CRUX_SERVER_KEY", "CRUX_BASELINE_KEY", "SSL_CERT_FILE", "SSL_CERT_DIR"):
        monkeypatch.delenv(name, raising=False)


def stored(folder):
    return "".join(one.read_text(errors="replace") for one in folder.rglob("*") if one.is_file())


def chats(server):
    return [one.asked for one in server.received if one.path == CHAT]


def failing_with(text):
    return lambda answer: answer.refuse(500, text) if answer.asked.get("stream") else None


@pytest.mark.parametrize(
    ("typed", "variable"),
    [("${TENANT}", "TENANT"), (VALUE, "CRUX_SERVER_HEADER_X_TENANT_SECRET")],
    ids=["named", "in full"],
)
def test_a_header_is_sent_and_its_value_is_nowhere_else(cli, monkeypatch, tmp_path, typed, variable):
    monkeypatch.setenv("TENANT", VALUE)
    with gateway() as server:
        server.fault = failing_with(f"no room for {VALUE}")
        result = cli("check", server.url, *WHOLE, "--header", f"X-Tenant: {typed}", "--save", "saved")
        monkeypatch.setenv(variable, VALUE)
        measured = cli("-C", "saved", "measure")
        curl = result.json["checks"][0]["curl"]
        assert b"no room" in subprocess.check_output(["sh", "-c", curl], env=os.environ | {"no_proxy": "*"})
    assert (result.code, {one.headers.get("x-tenant") for one in server.arrivals}) == (1, {VALUE})
    assert "no room for {secret}" in stored(tmp_path / "saved/evidence")
    assert VALUE not in result.stdout + result.stderr + measured.stdout + stored(tmp_path / "saved")


def test_each_server_gets_only_its_own_headers_which_replace_ours(cli, monkeypatch):
    monkeypatch.setenv("CRUX_SERVER_KEY", "the-usual-key")
    own = ("--header", f"authorization: Basic {VALUE}", "--header", "Accept: application/json")
    with gateway() as new, gateway() as old:
        result = cli("check", new.url, "--against", old.url, *QUICK, *own, "--against-header", "X-Old: 1")
    sent = [
        {(one.headers.get("authorization"), one.headers.get("x-old")) for one in its.arrivals}
        for its in (new, old)
    ]
    assert (result.code, sent) == (0, [{(f"Basic {VALUE}", None)}, {(None, "1")}])


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["--header", VALUE], "no name or no value"),
        (["--header", "X-Key: "], "no name or no value"),
        (["--header", f"Bearer {VALUE}: a"], "HTTP forbids"),
        (["--header", "X-Key: ${NO_SUCH_VARIABLE}"], "needs NO_SUCH_VARIABLE"),
        (["--header", f"X-Key: {VALUE}\nHost: b"], "a character that no header can"),
        (["--header", "A: 1", "--header", "a: 2"], "given twice"),
        (["--header", "Content-Length: 1"], "describes the body"),
        (["--against-header", "A: 1"], "is for the baseline"),
        (["--ca-file", __file__], "holds no certificate"),
        (["--extra", "[1]"], "not a JSON object"),
        (["--extra", '{"a": NaN}'], "not JSON"),
        (["--extra", '{"seed": 1}'], "the checks set `seed`"),
        (["--extra", '{"options": {"num_predict": 1}}'], "the checks set `num_predict`"),
        (["--extra", json.dumps({"metadata": {"api_key": VALUE}})], "looks like a secret"),
        (["--max-slowdown", "2", "--min-rate", "1"], "compares two servers"),
    ],
)
def test_a_bad_setting_is_refused_before_anything_is_sent(cli, server, words, said):
    result = cli("check", server.url, *words)
    assert (result.code, said in result.stderr, VALUE in result.stderr, server.received) == (
        2,
        True,
        False,
        [],
    )


def test_a_private_certificate_is_named_until_it_is_trusted(cli, monkeypatch, tmp_path):
    file = self_signed(tmp_path / "own.pem")
    with gateway(certificate=file) as server:
        refused = cli("check", server.url)
        assert (refused.code, "its certificate is not trusted" in refused.stderr) == (2, True)
        assert cli("check", server.url, *WHOLE, "--ca-file", "own.pem", "--save", "saved").code == 0
        assert [cli("-C", "saved", one).code for one in ("measure", "gate")] == [0, 0]
        monkeypatch.setenv("SSL_CERT_FILE", str(file))
        assert cli("check", server.url, *QUICK).code == 0
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "absent"))
        assert "SSL_CERT_FILE names no file" in cli("check", server.url).stderr
    assert "PRIVATE KEY" not in stored(tmp_path / "saved")


@pytest.mark.parametrize(
    ("base", "typed", "more"),
    [
        ("", "", {}),
        ("", "/chat/completions", {"lists_models": False}),
        ("/v1beta/openai", "/v1beta/openai/", {}),
        ("/stage", "/stage", {"unknown": 403, "lists_models": False}),
        ("/team/v1", "/team?a=b", {}),
    ],
)
def test_the_api_is_found_under_any_base(cli, base, typed, more):
    with gateway(base, **more) as server:
        assert cli("check", server.url + typed, *QUICK, "--model", MODEL).code == 0


def test_a_route_and_a_query_are_joined_as_the_azure_client_joins_them(cli):
    openai = pytest.importorskip("openai")
    with gateway("/openai/deployments/d", lists_models=False) as server:
        client = openai.AzureOpenAI(azure_endpoint=server.url, api_version="2024-10-21", api_key="k")
        client.chat.completions.create(model="d", messages=[])
        url = f"{server.url}/openai/deployments/d?api-version=2024-10-21"
        assert cli("check", url, *QUICK, "--model", "d").code == 0
    assert server.arrivals[-1].path == server.arrivals[0].path


@pytest.mark.parametrize("name", ["key", "api-key", "code"])
def test_a_key_in_the_query_is_a_secret(cli, tmp_path, name):
    with gateway() as server:
        server.fault = failing_with(f"no room for {VALUE}")
        result = cli("check", f"{server.url}/v1?a=b&{name}={VALUE}", *WHOLE, "--save", "saved")
    sent = {(urlsplit(one.path).query, one.headers.get("authorization")) for one in server.arrivals}
    assert sent == {(f"a=b&{name}={VALUE}", None)}
    assert f"/v1/chat/completions?a=b&{name}='\"${{CRUX_SERVER_" in result.json["checks"][0]["curl"]
    assert VALUE not in result.stdout + result.stderr + stored(tmp_path / "saved")


@pytest.mark.parametrize(("broken", "title"), [("a/m", "a_m"), ("b/m", "b_m")])
def test_each_model_is_checked_and_told_apart(cli, server, broken, title):
    server.models = ["a/m", "b/m", "other"]
    server.fault = lambda answer: answer.refuse(500) if answer.asked.get("model") == broken else None
    result = cli("check", server.url, *WHOLE[:-2], "--model", "a/m", "--model", "b/m")
    lines = [line.split()[:4] for line in result.stdout.splitlines()]
    assert (result.code, {one["model"] for one in chats(server)}) == (1, {"a/m", "b/m"})
    assert (["RED", "usage", "on", title] in lines, "1 GREEN, 1 RED" in result.stdout) == (True, True)


def test_each_model_is_compared_with_the_same_one_of_the_baseline(cli):
    words = (*QUICK, "--model", "a", "--model", "b")
    with gateway() as new, gateway() as old:
        new.models, old.models = ["a", "b"], ["a"]
        assert (
            "the baseline lists a, and not `b`" in cli("check", new.url, "--against", old.url, *words).stdout
        )
        old.models = ["b:latest", "a:latest"]

        def recount(answer):
            if answer.asked.get("model") == "b:latest":
                answer.body = answer.body.replace('"prompt_tokens":', '"prompt_tokens":1')

        old.fault = recount
        found = cli("check", new.url, "--against", old.url, *words).json["checks"]
    assert [(one["model"], one["verdict"]) for one in found] == [("a", "GREEN"), ("b", "RED")]


def test_extra_fields_are_in_every_request_and_in_a_receipts_identity(cli, server, tmp_path):
    extra = {"user": "ci", "metadata": {"a: b": [1e-05, None], "on": True, "1": 2}}
    replies = dict(server.replies)
    server.replies.clear()
    for (path, key), reply in replies.items():
        server.replies[path, json.dumps(json.loads(key) | extra, sort_keys=True)] = reply
    assert cli("check", server.url, *WHOLE, "--extra", json.dumps(extra), "--save", "saved").code == 0
    assert [cli("-C", "saved", one).code for one in ("measure", "gate")] == [0, 0]
    assert all(one.items() >= extra.items() for one in chats(server))
    config = tmp_path / "saved/crux.yaml"
    config.write_text(config.read_text().replace('user: "ci"', 'user: "other"'))
    assert "stale" in cli("-C", "saved", "gate").stdout


def test_a_checks_own_value_stays_beside_an_extra_one():
    access = Access(extra={"chat_template_kwargs": {"enable_thinking": False, "a": 1}, "user": "ci"})
    merged = access.with_extra({"chat_template_kwargs": {"enable_thinking": True}, "user": None})
    assert merged == {"chat_template_kwargs": {"enable_thinking": True, "a": 1}, "user": None}


@pytest.mark.parametrize("name", api_names())
def test_no_parameter_of_an_api_can_be_extra(name):
    api = api_named(name)
    values = {"stop": ["a"], "tools": [], "tool_choice": "auto", "response_format": {"type": "json_object"}}
    request = {
        one: values.get(one, 1)
        for one in api.features & FEATURES - {"messages", "reasoning", "images", "image_places"}
    }
    body = api.encode(request | {"messages": [{"role": "system", "content": "a"}], "max_tokens": 1})
    assert {*body, *body.get("options", ())} - UNDER_TEST <= {"options", "store"}


def test_a_stated_context_decides_an_overflow_also_when_it_is_judged_again(cli, server):
    def take_any_prompt(answer):
        if answer.path == CHAT:
            answer.body = json.dumps(json.loads(answer.body) | {"usage": None})
        elif answer.path == "/props":
            answer.refuse(404)

    server.fault = take_any_prompt
    words = ("--only", "context-overflow", "--api", "chat", "--context", "512", "--save", "saved")
    assert "its context holds 512 tokens" in cli("check", server.url, *words).stdout
    [cell] = cli("-C", "saved", "gate", "--format", "json").json["cells"]
    assert "its context holds 512 tokens" in " ".join(
        cli("-C", "saved", "explain", cell["id"]).stdout.split()
    )


def test_only_a_server_takes_these_settings(served):
    served.config["subject"] |= {"adapter": "script", "headers": {"A": "${B}"}}
    served.save()
    assert "takes no `headers`" in served.run("validate").stdout
