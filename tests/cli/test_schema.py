import json

from crux_contracts.model.formats import FORMATS
from crux_contracts.resources import shipped


def test_without_a_name_it_lists_every_format(cli):
    result = cli("schema")
    assert result.code == 0
    assert [line.split()[0] for line in result.stdout.splitlines()] == [format.name for format in FORMATS]


def test_a_format_is_found_by_its_name_or_by_its_schema_line(cli):
    printed = cli("schema", "project").stdout
    assert json.loads(printed)["properties"]["schema"]["const"] == "crux-project/v1"
    assert cli("schema", "crux-project/v1").stdout == printed


def test_a_misspelt_name_is_a_usage_error(cli):
    result = cli("schema", "recipt")
    assert (result.code, result.stdout) == (2, "")
    assert "did you mean `receipt`?" in result.stderr


def test_output_without_a_name_writes_them_all(cli, tmp_path):
    assert cli("schema", "--output", tmp_path / "all").code == 0
    assert {path.name for path in (tmp_path / "all").iterdir()} == {
        p.name for p in shipped("schemas").iterdir()
    }
