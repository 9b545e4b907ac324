"""`check`, and a contract, on test doubles of servers that embed or rerank."""

import json
import shlex
import sys
from pathlib import Path

import pytest

from crux_contracts.setup.encoder_flags import apis_told, options_told
from tests.support import encoder_double as module
from tests.support.echo import only
from tests.support.encoder_double import encoder_double, reference_of

PROGRAM = ["env", f"PYTHONPATH={Path(module.__file__).parents[2]}", sys.executable, module.__file__]
COMMAND = shlex.join(PROGRAM) + " {model} {port}"
BATCH = only("embeddings/embeddings/batch")


def checked(cli, double, *words):
    return cli("check", double.url, *words, "--format", "json")


def verdicts(result):
    return {f"{one['name']}/{one['case']}": one for check in result.json["checks"] for one in check["cases"]}


@pytest.mark.parametrize(
    ("task", "chat", "apis", "check"),
    [("embed", 500, ["embeddings", "ollama-embed"], "embeddings"), ("rerank", 404, ["rerank"], "rerank")],
)
def test_a_server_that_does_not_chat_is_not_blamed_for_that(cli, task, chat, apis, check):
    with encoder_double(task, chat=chat) as double:
        result = checked(cli, double)
    assert (result.code, result.json["apis"]) == (0, apis)
    assert [one["name"] for one in result.json["checks"]] == [check, "bad-input", "fields"]


@pytest.mark.parametrize("status", [400, 500, 503])
def test_working_embeddings_do_not_hide_a_broken_chat(cli, status):
    with encoder_double("embed", chat=status, says="out of memory") as double:
        result = checked(cli, double)
    assert (result.code != 0, "chat" in result.json["apis"]) == (True, True)


def test_the_report_says_that_nothing_was_generated(cli):
    with encoder_double("embed") as double:
        assert "no API that generates text was tested" in cli("check", double.url, *BATCH).stdout


@pytest.mark.parametrize(("fault", "apis"), [(None, []), ("cosine", ["embeddings", "ollama-embed"])])
def test_beside_rerank_embeddings_count_only_if_the_model_is_no_reranker(cli, fault, apis):
    with encoder_double("embed", "rerank", fault=fault) as double:
        assert checked(cli, double, *only("rerank/rerank/alone")).json["apis"] == [*apis, "rerank"]


def test_a_server_that_chats_too_keeps_that_api(cli):
    with encoder_double("embed", chat=200) as double:
        assert {"chat", "embeddings"} <= set(checked(cli, double, *BATCH).json["apis"])


@pytest.mark.parametrize("status", [400, 500, 501])
def test_a_chat_server_whose_model_cannot_embed_is_not_blamed(check, server, status):
    server.fault = lambda answer: answer.path in module.TASKS and answer.refuse(status)
    result = check("usage")
    assert (result.code, result.json["apis"]) == (0, ["chat"])


@pytest.mark.parametrize("chat", [200, 404])
def test_a_route_that_only_the_baseline_has_is_red(cli, chat):
    with encoder_double(chat=chat) as new, encoder_double("embed", chat=chat) as old:
        result = checked(cli, new, "--against", old.url, *BATCH * (chat == 200))
    assert (result.code, "lost support" in result.json["checks"][0]["why"]) == (
        1,
        True,
    )


@pytest.mark.parametrize(("tasks", "code"), [((), 0), (("embed",), 2)])
def test_a_baseline_may_lack_the_route_but_not_fail_on_it_unseen(cli, tasks, code):
    with encoder_double("embed") as new, encoder_double(*tasks, fault="is-down") as old:
        assert checked(cli, new, "--against", old.url, "--api", "embeddings", *BATCH).code == code


def test_other_vectors_than_the_baselines_are_red_until_they_are_accepted(cli, tmp_path):
    known = ("--known", tmp_path / "known.yaml")
    with encoder_double("embed", fault="other-pooling") as new, encoder_double("embed") as old:
        words = ("--against", old.url, *BATCH)
        result = checked(cli, new, *words)
        assert (result.code, "a result is off by" in result.stdout) == (1, True)
        assert checked(cli, new, *words, *known, "--accept", "The pooling was wrong.").code == 0
        new.fault = None
        assert checked(cli, new, *words).code == 0


def test_a_reference_is_saved_with_the_project_and_judged_again(cli, tmp_path):
    (file := tmp_path / "model.json").write_text(json.dumps(reference_of("embed")))
    words = (
        "--api",
        "embeddings",
        "--reference",
        file,
        *only("embeddings"),
        "--save",
        saved := tmp_path / "gate",
    )
    with encoder_double("embed", is_tiny=True) as double:
        assert verdicts(checked(cli, double, *words))["embeddings/embeddings/reference"]["verdict"] == "GREEN"

    def gated():
        cells = cli("-C", saved, "plan", "--format", "json").json["cells"]
        return next(one["verdict"] for one in cells if one["id"].endswith("/reference"))

    assert gated() == "GREEN"
    other = reference_of("embed")
    other["results"][0]["values"] = other["results"][1]["values"]
    (saved / "references/model.json").write_text(json.dumps(other))
    assert gated() != "GREEN"


@pytest.mark.parametrize(
    ("words", "why"),
    [
        (["--gentle-rate", "60000"], "rules out every check"),
        (["--only", "stop"], "`stop` has no case on embeddings"),
        (["--min-rate", "5"], "needs a server that generates text"),
        (["--reference", __file__], "test_encoder_servers.py"),
    ],
)
def test_what_cannot_be_done_on_such_a_server_is_said(cli, words, why):
    with encoder_double("embed") as double:
        result = checked(cli, double, *words)
    assert (result.code, why in result.json["declined"]) == (2, True)


def test_a_reference_is_never_passed_over(check):
    assert "none is checked" in check("usage", "--reference", "model.json").json["declined"]


@pytest.mark.parametrize(
    ("command", "apis", "options"),
    [
        ("s -m embeddings.gguf", [], {}),
        ("s --embeddings --pooling last", ["embeddings"], {"pooling": "last", "decoder": True}),
        ("sh -c 's --embedding --pooling=cls'", ["embeddings"], {"pooling": "cls"}),
        ("s --embeddings --embd-normalize -1", ["embeddings"], {"normalized": False}),
        ("s --embeddings --pooling rank", ["rerank"], {}),
        ("s --reranking", ["rerank"], {}),
    ],
)
def test_what_a_commands_flags_say(command, apis, options):
    words = shlex.split(command)
    assert (apis_told(words), options_told(words, on_our_models=True)) == (apis, options)


def test_a_command_gets_the_tiny_encoder_and_the_saved_project_passes_the_gate(cli, tmp_path):
    result = cli("check", f"{COMMAND} --reranking", *only("rerank"), "--save", tmp_path, "--format", "json")
    assert (result.code, result.json["model"]) == (0, "tiny-reranker")
    owed = cli("-C", tmp_path, "plan", "--format", "json").json["cells"]
    assert (cli("-C", tmp_path, "gate").code, len(owed)) == (0, len(verdicts(result)))
    contract = tmp_path / "contracts/release-readiness.yaml"
    contract.write_text(contract.read_text().replace("apis: [rerank]", "apis: [embeddings]"))
    refused = cli("-C", tmp_path, "gate")
    assert (refused.code, "has a case for tiny-reranker" in " ".join(refused.stdout.split())) == (1, True)


def test_a_file_that_is_no_reference_is_not_overwritten(cli, tmp_path):
    (file := tmp_path / "config.json").write_text("{}")
    assert (cli("models", "reference", tmp_path, file).code, file.read_text()) == (2, "{}")
