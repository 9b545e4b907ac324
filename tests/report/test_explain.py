import json
from pathlib import Path

import pytest

from crux_contracts.rules import catalogue
from tests.support.pages import GREEN, MISSING, PROOF, PROOF_CELL, RED, WRONG_REPLY, mixed_project
from tests.support.project import ProjectDouble

REPOSITORY = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return mixed_project(tmp_path_factory.mktemp("explain") / "project").root


def explained(cli, root, cell, *options):
    result = cli("-C", root, "explain", cell, "--format", "json", *options)
    assert result.code == 0, result.stderr
    return result.json


@pytest.mark.parametrize("page", ["rules", "checks", "oracles"])
def test_a_generated_page_is_up_to_date(cli, page):
    generated = cli("explain", *([] if page == "rules" else [page]), "--format", "markdown").stdout
    assert generated == (REPOSITORY / f"docs/{page}.md").read_text(), "run `make docs`"
    assert page != "rules" or all(f"\n### {rule}\n" in generated for rule in catalogue())


def test_a_rule_is_explained_with_no_project(cli, tmp_path):
    rule = catalogue()["merge-conflict"]
    text = " ".join(cli("-C", tmp_path, "explain", rule.id).stdout.split())
    assert all(
        " ".join(part.split()) in text for part in (rule.title, rule.reason, rule.example, rule.remedy)
    )
    assert explained(cli, tmp_path, rule.id)["rules"] == [rule._asdict()]


def test_with_no_name_every_rule_is_listed(cli):
    lines = cli("explain").stdout.splitlines()
    assert [line.split()[0] for line in lines if not line.startswith(" ")] == list(catalogue())


@pytest.mark.parametrize(
    ("typed", "meant"),
    [("cell-mising", "cell-missing"), (RED.replace("planet", "plant"), RED), ("small.gguf/think-off", RED)],
)
def test_a_near_miss_gets_a_suggestion_and_no_answer(cli, root, typed, meant):
    result = cli("-C", root, "explain", typed)
    assert (result.code, result.stdout) == (2, "")
    assert f"did you mean {meant}?" in result.stderr


def test_a_failed_cell_shows_both_answers_and_where_they_part(cli, root):
    cell = explained(cli, root, RED)
    subject, comparator = cell["answers"]
    assert (cell["verdict"], [finding["rule"] for finding in cell["findings"]]) == ("RED", ["cell-failed"])
    assert (subject["engine"], subject["outcome"], subject["text"]) == ("tool", "wrong", WRONG_REPLY)
    assert (comparator["engine"], comparator["outcome"]) == ("llama.cpp", "right")
    assert subject["differs_at"] == comparator["differs_at"] == len("It is 🪐 ")
    assert subject["device"] == "CPU, known by the engine's own report"
    assert subject["command"] == "tool run '{model}' 'two words'"
    assert cell["prompt"] == [{"role": "user", "content": "What is the largest planet?"}]
    assert cell["repeat"] == f"crux-contracts measure --host lab --cell {RED} --again"
    line = (root / cell["receipt"]["file"]).read_text().split("\n")[cell["receipt"]["line"] - 1]
    assert json.loads(line)["cell"] == RED


def test_a_reply_stays_text(cli, root):
    text = cli("-C", root, "explain", RED).stdout
    assert "    | ::error::boo" in text and "\\x1b[31mred" in text
    assert not {"\x1b", "\x00", "\r"} & set(text) and "##[" not in text


def test_a_green_cell_says_why_it_is_green(cli, root):
    text = cli("-C", root, "explain", GREEN).stdout
    assert "Why GREEN\n  the subject showed what is owed, as did llama.cpp" in text
    assert "that holds `Jupiter`" in text


def test_a_missing_cell_points_at_the_line_that_owes_it(cli, root):
    text = cli("-C", root, "explain", MISSING).stdout
    assert "--> contracts/release-readiness.yaml:" in text and "- inspect\n" in text
    assert text.endswith(f"crux-contracts measure --host lab --cell {MISSING}\n")


def test_a_stale_cell_shows_its_old_attempt_unjudged(cli, tmp_path):
    project = ProjectDouble(tmp_path / "project").build()
    project.put("tool.py", "print('changed')\n")
    cell = explained(cli, project.root, RED)
    assert cell["verdict"] == "STALE" and {answer["outcome"] for answer in cell["answers"]} == {"not judged"}
    assert cell["reasons"] == ["changed since the last attempt: source"]


@pytest.mark.parametrize(
    ("ids", "difference"),
    [
        ([1, 5, 9], "at token 0: '1 5 9' against '0 5 9'"),
        ([0, 5, 91], "at token 2: '91' against '9'"),
        ([0, 5], "at token 2: the end against '9'"),
    ],
)
def test_token_ids_part_at_a_token(cli, tmp_path, ids, difference):
    project = ProjectDouble(tmp_path / "project")
    project.profile["checks"] = ["tok"]
    cell = next(
        each.id
        for each in (one.result for one in project.write().derive().measure().results().records)
        if each.verb == "tok"
    )
    project.measure({(cell, "llama.cpp"): {"ids": ids}}, again=[cell])
    assert explained(cli, project.root, cell)["differences"] == [f"llama.cpp parts from tool {difference}"]


def test_a_cell_of_aprenders_proof(cli, samples):
    cell = explained(cli, samples / "aprender", PROOF_CELL, *PROOF)
    assert cell["owed_by"]["file"] == "contracts/model-capability-ladder-v1.yaml"
    assert cell["receipt"]["file"] == "evidence/release/proof-0.69.0/models/lambda.json"
    assert (cell["verdict"], cell["answers"][0]["facts"]["verdict"]) == ("RED", "fail")
