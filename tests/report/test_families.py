"""The grid of families against hosts."""

import pytest
from playwright.sync_api import expect

from tests.support.tiny import put_tiny_model


@pytest.fixture
def measured(tiny):
    put_tiny_model(tiny.models, "qwen3")
    tiny.owe(families=["llama", "qwen3"])
    tiny.build("ours", refuses="qwen3")
    tiny.gate()
    tiny.config["hosts"]["other"] = {"backend": "cpu"}
    tiny.save()
    return tiny


def test_markdown(measured, cli):
    page = cli("-C", measured.root, "gate", "--format", "markdown").stdout
    assert "| Family | lab | other |" in page
    assert "| llama | F32 GREEN | F32 MISSING |\n| qwen3 | F32 RED | F32 MISSING |" in page


def test_a_cell_of_the_grid_opens(measured, cli, visit, tmp_path):
    cli("-C", measured.root, "report", "--output", tmp_path / "page.html")
    tab = visit(tmp_path / "page.html")
    expect(tab.locator("#families td")).to_have_text(["F32 GREEN", "F32 MISSING", "F32 RED", "F32 MISSING"])
    tab.locator("#families a.passed").click()
    expect(tab.locator("#cell")).to_contain_text("when damaged")
