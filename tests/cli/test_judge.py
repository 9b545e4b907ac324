import json

import pytest

from tests.support.project import CELL, ProjectDouble


@pytest.fixture
def judge(cli):
    return lambda *arguments: cli("judge", *arguments, "--format", "json")


def verdicts(result):
    return [cell["verdict"] for cell in result.json["cells"]]


def test_native_receipts(judge, tmp_path):
    project = ProjectDouble(tmp_path / "project").build()
    result = judge(project.receipts_file())
    stored = [json.loads(line)["cell"] for line in project.receipts_file().read_text().splitlines()]
    assert (result.code, [cell["id"] for cell in result.json["cells"]]) == (0, stored)

    project.edit_receipts(lambda lines: lines[stored.index(CELL)]["observations"]["tool"].update(text="Mars"))
    assert judge(project.receipts_file()).rules == {"cell-failed", "verdict-unsupported"}

    project.prompt["messages"][0]["content"] = "Which planet is the largest?"
    assert judge(project.write().receipts_file()).code == 2
