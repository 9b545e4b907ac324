from tests.support.git import commit
from tests.support.project import CELL, PROBE, ProjectDouble, leaf

INSPECT = "inspect/lab/small.gguf"


def test_cells_that_regressed_recovered_appeared_and_vanished(cli, tmp_path):
    project = ProjectDouble(tmp_path / "project").build({(PROBE, "tool"): {"status": 1}})
    old = commit(project.root)
    project.binary = "build 2"
    project.commands.append(leaf("stats"))
    project.profile["verbs"] = ["run", "list", "stats"]
    project.build({(CELL, "tool"): {"text": "It is Saturn."}})
    commit(project.root)
    result = cli("-C", project.root, "diff", old, "HEAD", "--format", "json")
    report = result.json
    assert (result.code, result.rules) == (1, {"cell-regressed", "weakening-unexplained"})
    assert (report["regressed"], report["recovered"]) == ([CELL], [PROBE])
    assert report["appeared"] == ["stats/lab/-/-/-/-/defaults"]
    assert [cell[: len(INSPECT)] for cell in report["vanished"]] == [INSPECT]
    assert report["weakenings"] == [
        {"change": "profile smoke drops verb inspect", "since": old, "reason": None}
    ]
    text = cli("-C", project.root, "diff", old).stdout
    assert all(
        cell in text for how in ("regressed", "recovered", "appeared", "vanished") for cell in report[how]
    )
    assert cli("-C", project.root, "diff", "HEAD", "HEAD", "--format", "json").json["findings"] == []


def test_another_major_protocol_is_a_warning(cli, tmp_path):
    project = ProjectDouble(tmp_path / "project").build()
    receipts = project.receipts_file().read_text()
    project.edit_receipts(lambda lines: [line | {"protocol": "0.3"} for line in lines])
    commit(project.root)
    project.receipts_file().write_text(receipts)
    result = cli("-C", project.root, "diff", "HEAD", "--format", "json")
    assert (result.code, [one["rule"] for one in result.json["findings"]]) == (0, ["protocol-differs"])


def test_a_side_that_is_no_project_is_declined(cli, checkout):
    checkout.git("rm", "-q", "crux.yaml")
    checkout.commit()
    for sides in (["HEAD", "HEAD~"], ["HEAD~", "HEAD"], ["absent", "HEAD~"]):
        assert checkout.run("diff", *sides).code == 2
