"""Intended changes from a baseline, in a project and in `check`. The servers are test doubles."""

# ruff: noqa: F811
import json

import pytest

from crux_contracts.judge.intended import baseline_name, tied_to_the_build
from crux_contracts.model.observation import Observation
from crux_contracts.outcome import RIGHT, BaselineChange, changed, wrong
from tests.checks.test_check_targets import baseline, logprobs_lower_by, saved  # noqa: F401
from tests.support.comparing import with_accepted
from tests.support.echo import DOUBLE
from tests.support.git import commit, git, plain_git  # noqa: F401
from tests.support.replay_faults import about, entry, refusing, rewriting, too_terse_to_stop

REASON = "the template now names the date"


def longer_by(tokens, where=lambda _: True):
    def change(body):
        for name in ("prompt_tokens", "total_tokens") if body.get("usage") else ():
            body["usage"][name] += tokens

    return rewriting(change, where)


def together(*faults):
    return lambda answer: [fault(answer) for fault in faults]


def contract(project):
    return project.root / "contracts/release-readiness.yaml"


@pytest.fixture
def project(check, server, baseline, saved):
    """Its prompts have two tokens more than the baseline's, and it has been measured."""
    check("usage", "--api", "chat", "--against", baseline.url, "--save", saved.root)
    saved.again = lambda: saved("measure", "--again")
    server.fault = longer_by(2)
    for receipts in (saved.root / "evidence/receipts").glob("*/**/*.jsonl"):
        receipts.unlink()
    saved("measure")
    return saved


def test_the_gate_passes_with_no_new_measurement_and_the_tag_names_the_change(project, server):
    assert "crux-contracts accept --reason" in project("gate").errors[0]["hint"]
    before, asked = contract(project).read_text(), len(server.received)
    assert project("accept", "--reason", REASON).code == 0
    assert contract(project).read_text().replace("\n\n", "\n").startswith(before.replace("\n\n", "\n"))
    gate = project("gate")
    [entry] = gate.json["intended_changes"]
    assert (gate.code, entry["reason"], entry["changes"]) == (0, REASON, ["prompt tokens +2"])
    assert (gate.json["counts"]["cells_failed"], len(server.received)) == (0, asked)
    assert (project("validate").code, project("selftest").code) == (0, 0)
    git(project.root, "init")
    commit(project.root)
    name = f"v{gate.json['version']}"
    assert project("tag", name).code == 0
    assert f"Crux-Intended-Change: {REASON} (prompt tokens +2;" in git(project.root, "cat-file", "tag", name)


def test_a_receipt_is_valid_with_and_without_the_entry(project):
    before = contract(project).read_text()
    project("accept", "--reason", REASON)
    project.again()
    assert project("gate").code == 0
    assert project("judge", next((project.root / "evidence/receipts").glob("*/*.jsonl"))).code == 0
    accepted = contract(project).read_text()
    assert (project("accept", "--reason", "twice").code, contract(project).read_text()) == (0, accepted)
    contract(project).write_text(f"{before}intended_changes:\n")
    assert (project("validate").code, project("gate").rules - {"unproven"}) == (0, {"cell-failed"})


def test_only_the_chosen_cells_are_accepted(project):
    first, *rest = (one["cell"] for one in project("gate").errors)
    project("accept", "--reason", REASON, "--cell", first)
    assert rest
    assert [one["cell"] for one in project("gate").errors] == rest


def test_bad_input_writes_nothing(project):
    before = contract(project).read_text()
    assert project("accept", "--reason", " ").code == 2
    assert project("accept", "--reason", REASON, "--cell", "nothing/*").code == 2
    assert contract(project).read_text() == before


@pytest.mark.parametrize(
    ("version", "stated", "name"),
    [
        ("llama-server", "b9222-3c585b3", "3c585b3"),
        ("version: 9222 (3c585b3aa)", None, "3c585b3"),
        (f"commit {'ab' * 20}", "1.0.0", "abababa"),
        ("0.24.0", None, "0.24.0"),
        ("vllm", "0.32.0rc1", "0.32.0rc1"),
        ("vllm", "0.32.0.dev4", "vllm (000000000000)"),
        ("myllm 1.2.0 (3c585b3, dirty)", None, "myllm 1.2.0 (3c585b3, dirty) (000000000000)"),
        ("python3.11", None, "python3.11 (000000000000)"),
        ("serving /home/ann/m.gguf, org/m", None, "serving m.gguf, org/m (000000000000)"),
        ("serving llama-3.1.2", None, "serving llama-3.1.2 (000000000000)"),
    ],
)
def test_a_baseline_is_known_by_its_commit_or_release_and_else_by_its_files(version, stated, name):
    assert baseline_name(Observation(version=version, server_version=stated, build="0" * 64)) == name


@pytest.fixture
def compare(check, baseline, tmp_path):
    def invoke(only, *arguments, **options):
        files = ("--against", baseline.url, "--known", invoke.file)
        return check(only, "--api", "chat", *files, *arguments, **options)

    invoke.file = tmp_path / "known.yaml"
    return invoke


def stating(version):
    def fault(answer):
        if answer.path == "/version":
            answer.status, answer.body = 200, json.dumps({"version": version})

    return fault


def test_a_change_is_accepted_as_it_was_seen_and_for_that_baseline(compare, server, baseline):
    server.fault, baseline.fault = longer_by(2), stating("1.0.0")
    compare.file.write_text("schema: crux-known-failures/v1  # ours\nintended_changes:\n")
    assert '--accept "why"' in compare("usage").errors[0]["hint"]
    assert compare("usage", "--accept", REASON).code == 0
    assert "# ours" in compare.file.read_text()
    result = compare("usage", output_format="text")
    assert (result.code, f"intended change: {REASON} (prompt tokens +2;" in result.stdout) == (0, True)
    assert compare("usage max-tokens").code == 1
    server.fault = longer_by(3)
    assert compare("usage").code == 1
    server.fault, baseline.fault = longer_by(2), stating("1.1.0")
    assert compare("usage").code == 1
    baseline.fault = together(stating("1.1.0"), longer_by(2))
    result = compare("usage", output_format="text")
    assert (result.code, "can be removed: it is for the baseline 1.0.0" in result.stdout) == (0, True)


def test_another_prompt_explains_only_its_own_reply(compare, server):
    moved, is_first = rewriting(logprobs_lower_by(1)), lambda asked: asked["messages"] == first
    compare("repeat", "--accept", REASON)
    first = next(one.asked["messages"] for one in server.received if one.asked.get("logprobs"))
    server.fault = together(longer_by(2, is_first), rewriting(logprobs_lower_by(1), is_first))
    [accepted] = compare("repeat", "--accept", REASON).json["intended_changes"]
    assert accepted["changes"] == ["prompt tokens +2"]
    server.fault = moved
    assert "the reply differs" in entry(compare("repeat"), "repeat")["why"]


@pytest.mark.parametrize(
    ("name", "intended", "other"),
    [
        ("seed", refusing("seed"), refusing("seed", 500)),
        ("stop", too_terse_to_stop, together(too_terse_to_stop, longer_by(1))),
        ("repeat", rewriting(logprobs_lower_by(0.5)), rewriting(logprobs_lower_by(3))),
    ],
)
def test_an_accepted_difference_hides_no_other(compare, server, name, intended, other):
    server.fault = intended
    assert compare(name, "--accept", REASON).json["intended_changes"][0]["cells"]
    assert compare(name).code == 0
    server.fault = other
    assert compare(name).code == 1


def test_a_fault_of_the_build_itself_is_not_accepted(compare, server):
    server.fault = together(longer_by(2), refusing("stop", 500))
    result = compare("usage stop", "--accept", REASON)
    assert (result.code, entry(result, "usage")["verdict"], entry(result, "stop")["verdict"]) == (
        1,
        "GREEN",
        "RED",
    )


def test_a_changed_prompt_of_the_echo_model_is_accepted(cli, tmp_path):
    new, old = (f"env ECHO_FAULT={fault} {DOUBLE}" for fault in ("counts-two-more", "none"))
    flags = (
        "--template",
        "built-in/json",
        "--api",
        "chat",
        "--only",
        "parse/chat/two-calls",
        "--format",
        "json",
    )
    result = cli(
        "check", new, "--against", old, *flags, "--known", tmp_path / "known.yaml", "--accept", REASON
    )
    assert (result.code, result.json["intended_changes"][0]["changes"]) == (0, ["prompt tokens +2"])


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--known", "k.yaml"], "from a baseline"),
        (["--against", "OLD"], "needs a file"),
        (["--against", "OLD", "--known", "k.yaml", "--fail-fast"], "--accept needs every failure"),
        (["--against", "OLD", "--known", "k.yaml", "--save", "gate"], "does not go with --save"),
    ],
)
def test_flags_that_cannot_work_are_refused_before_any_request(check, server, flags, said):
    flags = [server.url if one == "OLD" else one for one in flags]
    result = check("usage", "--accept", REASON, *flags)
    assert (result.code, said in result.json["declined"], server.received) == (2, True, [])


def test_a_wildcard_is_refused(compare):
    change = "{reason: r, baseline: 1.0.0, changes: [{what: lost support, cells: 'seed/*'}]}"
    compare.file.write_text(f"schema: crux-known-failures/v1\nintended_changes: [{change}]\n")
    assert "has a wildcard" in compare("usage").json["declined"]


def test_a_difference_is_not_written_as_a_known_failure(compare, server):
    server.fault = together(longer_by(2, about("quick brown fox")), refusing("seed", 500))
    result = compare("usage stop seed", "--write-known", compare.file)
    assert (result.code, '--accept "why"' in result.errors[0]["hint"]) == (1, True)
    assert ("seed/" in compare.file.read_text(), "stop/" in compare.file.read_text()) == (True, False)
    assert compare("usage stop seed", "--write-known", compare.file, "--accept", REASON).code == 0


def test_an_entry_that_the_baseline_has_caught_up_with_is_to_be_removed(compare, server, baseline):
    server.fault = longer_by(2)
    compare("usage", "--accept", REASON)
    baseline.fault = longer_by(2)
    result = compare("usage", output_format="text")
    assert (result.code, result.stdout.count("remove the intended change")) == (0, 1)
    assert [compare(name, "--strict").code for name in ("usage", "stop")] == [1, 0]


@pytest.mark.parametrize("version", ["1.0.0", None])
def test_a_change_is_not_excused_again_by_a_later_build_of_one_name(compare, server, baseline, version):
    named = stating(version) if version else together()
    server.fault, baseline.fault = longer_by(2), named
    assert compare("usage", "--accept", REASON).code == 0
    server.fault, baseline.fault = longer_by(4), together(named, longer_by(2))
    result = compare("usage", output_format="text")
    assert (result.code, "was accepted against another build" in result.stdout) == (1, True)


@pytest.mark.parametrize(("version", "is_excused"), [("1.0.0", False), ("version: 7 (3c585b3aa)", True)])
def test_a_slowdown_is_accepted_for_the_baselines_files_unless_it_states_a_commit(version, is_excused):
    slower = changed([BaselineChange("ratio of time", wrong("it is slower"), 1.3)], RIGHT)
    first, rebuilt = (tied_to_the_build(slower, Observation(version=version, build=c * 64)) for c in "01")
    assert (with_accepted(first, first).correct, with_accepted(first, rebuilt).correct) == (True, is_excused)


def test_a_projects_difference_is_not_drafted_as_a_known_failure(project):
    before = contract(project).read_text()
    result = project("known", "--issue", "https://example.com/1", "--until", "9.0.0")
    assert (contract(project).read_text(), project("gate").code) == (before, 1)
    assert result.json["differing"] == [one["cell"] for one in project("gate").errors]
