"""A plain program's replies, measured for real and held to the prompts."""

import pytest

PROGRAM = """
import click
from crux_contracts.click_surface import role, surface_command

@click.group()
@click.version_option("1.0.0", message="tool 1.0.0")
def cli(): ...

@cli.command()
@role("model", "model")
@role("prompt", "prompt")
@click.argument("model")
@click.option("--prompt")
def gen(model, prompt):
    print(open(model).read() if "planet" in prompt else "I was not asked.")

cli.add_command(surface_command(name="tool", version="1.0.0"))
cli()
"""


@pytest.fixture
def measured(project, judged):
    def measure(reply, **subject):
        plain = {"adapter": "command", "command": ["{python}", "tool.py"]}
        project.config["subject"] |= plain | subject
        project.config |= {"engines": {}, "models": {"all": {}}}
        project.profile |= {"verbs": ["gen"], "corroboration": "oracle"}
        project.write().put("tool.py", PROGRAM)
        project.put("models/double.safetensors", reply)
        assert judged("derive").code == 0
        judged("measure", "--models", "models")
        return judged("gate")

    return measure


@pytest.mark.parametrize(("reply", "code"), [("It is Jupiter.", 0), ("It is Mars.", 1), ("!" * 200, 1)])
def test_a_verb_in_answers_is_judged_by_its_reply(measured, reply, code):
    result = measured(reply, answers=["gen"])
    assert (result.code, result.json["counts"]["cells_owed"]) == (code, 1)


def test_a_generating_verb_that_is_judged_by_its_status_alone_is_refused(measured, project):
    assert measured("!" * 200).rules == {"reply-unread"}
    project.contract["unproven"] = [{"proof": "replies", "reason": "it writes poems"}]
    report = measured("!" * 200)
    assert (report.code, [one["rule"] for one in report.json["findings"]]) == (0, ["unproven"])


def test_answers_must_name_verbs_of_a_plain_program(project, judged):
    project.build().config["subject"]["answers"] = ["gen"]
    project.write()
    assert judged("validate").rules == {"value-invalid"}
    project.config["subject"]["adapter"] = "command"
    project.write()
    assert "name-unknown" in judged("validate").rules
