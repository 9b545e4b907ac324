"""Figures and a failed cell's evidence in `report`, `diff` and `check`, from two releases of test doubles."""

import json
from types import SimpleNamespace

import cmarkgfm
import pytest
from playwright.sync_api import expect

from crux_contracts.findings import Finding, Report
from crux_contracts.report.formats import render
from tests.support.comparing import Comparing
from tests.support.git import commit, git, plain_git  # noqa: F401
from tests.support.measuring import prompt
from tests.support.project import ProjectDouble

PLANET, SUM = "Which planet is largest?", "What is 2 and 2?"
HOSTILE = "<img src=x onerror=alert(1)> | `Saturn` @someone"
SLOW = "speed/lab/a.gguf/decode-late"


@pytest.fixture(scope="module")
def releases(cli, tmp_path_factory):
    """1.0.0 is a first release. 1.1.0 has it as its baseline, is slower, and gives two wrong answers."""
    folder = tmp_path_factory.mktemp("releases")
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("CRUX_CACHE", str(folder / "cache"))
        pair = Comparing(folder, monkeypatch, cli)
        (pair.root / "sums.csv").write_text(f"input,target\n{SUM},4\n")
        pair.prompts = [prompt("planet", PLANET, "Jupiter", control=True, negative="No.", verbs=["serve"])]
        speed = {"measures": ["decode-late"], "min_decode_rate": 1, "max_slowdown": 2, "reply_tokens": 64}
        dataset = {"file": "sums.csv", "min_accuracy": 1}
        pair.profile |= {"verbs": ["serve"], "baseline": "none"}
        pair.profile["checks"] = [{"speed": speed}, {"dataset": dataset}]
        for build in ("new", "old"):
            pair.build(build, answers={PLANET: "Jupiter.", SUM: "4"}, name=build)
        assert pair.gate().code == 0
        with pytest.MonkeyPatch.context() as isolated:
            isolated.setenv("GIT_CONFIG_GLOBAL", "/dev/null")
            git(pair.root, "init", "-q")
            git(pair.root, "add", ".")
            git(pair.root, "-c", "user.name=A", "-c", "user.email=a@example.org", "commit", "-qm", "1.0.0")
        pair.config["subject"]["version"], pair.profile["baseline"] = "1.1.0", "old"
        pair.build("new", answers={PLANET: HOSTILE, SUM: HOSTILE}, late_s=0.006)
        assert pair.gate().code == 1
    return SimpleNamespace(run=lambda *words: cli("-C", pair.root, *words), folder=folder)


@pytest.mark.parametrize("command", [["report"], ["diff", "HEAD", "--format", "html"]])
def test_the_page_draws_each_ratio_the_rate_by_context_and_each_figure_by_release(releases, visit, command):
    file = releases.folder / f"{command[0]}.html"
    assert releases.run(*command, "--output", file).code == 1
    tab = visit(file)
    row = tab.locator(".ratios .row", has_text="decoding, late")
    interval, limit, point = (
        row.locator(part).bounding_box() for part in (".interval", ".threshold", "circle")
    )
    assert (
        tab.locator(".same").bounding_box()["x"] < limit["x"] < interval["x"] <= point["x"] + point["width"]
    )

    def heights(title, line):
        circles = tab.get_by_role("img", name=title).locator(f".{line} circle").all()
        return [-circle.bounding_box()["y"] for circle in circles]

    ours, theirs = (heights("by tokens of context", line) for line in ("subject", "baseline"))
    assert (len(ours), ours[-1] < ours[0], ours[-1] < theirs[-1]) == (4, True, True)
    for title in ("late in a reply, by release", "accuracy on sums, by release"):
        first, second = heights(title, "subject")
        assert first > second
        expect(tab.get_by_role("img", name=title)).to_contain_text("1.0.0")
    expect(tab.locator(".ratios li")).to_contain_text(HOSTILE)

    assert tab.locator("#matrix").bounding_box()["y"] < tab.locator("#figures").bounding_box()["y"]

    row.locator(".name").click()
    expect(tab.locator("#cell-title")).to_contain_text(SLOW)
    # The viewer's `close` event may come between the click and the `hashchange` that it causes.
    tab.evaluate("""
        viewer.close();
        document.querySelector('a[href*=planet]').click();
        viewer.dispatchEvent(new Event('close'));
    """)
    expect(tab.locator("#cell section", has_text="Request body")).to_contain_text(f'"content": "{PLANET}"')
    now, before = tab.locator("#cell .answer").all()
    expect(now.locator(".reply")).to_have_text(HOSTILE)
    expect(before.locator("header")).to_contain_text("ours 1.0.0previous release")
    expect(before.locator(".reply")).to_have_text("Jupiter.")
    assert now.bounding_box()["y"] == before.bounding_box()["y"]


def test_diff_gives_figures_and_both_answers_as_json_and_as_text(releases):
    report = releases.run("diff", "HEAD", "--format", "json").json
    assert SLOW in report["regressed"]
    assert [[one["version"] for one in figure["releases"]] for figure in report["figures"]] == [
        ["1.0.0", "1.1.0"]
    ] * 2
    failure, _streamed = report["failures"]
    assert (failure["before"], failure["now"]) == ("Jupiter.", HOSTILE)
    assert json.loads(failure["request"])["messages"][-1]["content"] == PLANET
    text = releases.run("diff", "HEAD").stdout
    [bar] = [line.split()[0] for line in text.splitlines() if line.startswith("  .") and "decoding" in line]
    assert bar.index(":") < bar.index("|") < bar.index("o")
    assert all(words in text for words in ("by context: ", " in 1.0.0, ", "before:  Jupiter."))


@pytest.mark.parametrize("command", [["diff", "HEAD"], ["gate"]])
def test_markdown_has_a_table_of_figures_and_keeps_replies_as_text(releases, command):
    html = cmarkgfm.github_flavored_markdown_to_html(releases.run(*command, "--format", "markdown").stdout)
    row = html[html.index("<td>RED</td>") :].partition("</tr>")[0]
    assert (row.count("<td>"), "decoding, late" in row, "|" in row.rpartition("<code>")[2]) == (6, True, True)
    assert "&lt;img src=x" in html
    assert "<code>Saturn" not in html


def test_markdown_fits_in_a_comment_on_a_pull_request():
    findings = [Finding("cell-failed", f"{at} {'*' * 600}", cause=str(at // 5)) for at in range(400)]
    page = render(Report(findings), "markdown")
    assert 30_000 < len(page) < 65_536
    assert "does not fit" in page


def test_check_writes_the_page_too(pair, cli, visit, tmp_path):
    pair.build("new", first_s=0.2)
    words = [pair.target("new"), "--against", pair.target("old"), "--only", "speed", "--fail-fast"]
    assert cli("check", *words, "--format", "html", "--output", tmp_path / "check.html").code == 1
    tab = visit(tmp_path / "check.html")
    tab.locator(".ratios .row.failed .name").click()
    expect(tab.locator("#cell .finding")).to_contain_text("too slow")


def test_diff_names_new_and_removed_commands_and_flags(cli, tmp_path):
    project = ProjectDouble(tmp_path / "project")
    project.build()
    git(project.root, "init", "-q")
    commit(project.root)
    file = project.root / "evidence/release/surface.json"
    surface = json.loads(file.read_text())
    run, inspect = (
        next(one for one in surface["commands"] if one["key"] == key) for key in ("run", "inspect")
    )
    flag = next(one for one in run["args"] if one.get("long"))
    was, flag["long"] = flag["long"], "renamed"
    inspect |= {"key": "examine", "path": ["examine"]}
    file.write_text(json.dumps(surface))
    report = cli("-C", project.root, "diff", "HEAD", "--format", "json").json
    assert (report["new_commands"], report["removed_commands"]) == (["examine"], ["inspect"])
    assert (report["new_flags"], report["removed_flags"]) == (["run --renamed"], [f"run --{was}"])
    assert "new flags: 1\n  run --renamed\n" in cli("-C", project.root, "diff", "HEAD").stdout
