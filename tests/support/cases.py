"""Runs checks on a server, and judges a case's result again."""

from dataclasses import replace
from pathlib import Path

from crux_contracts.measure.runner import Options
from crux_contracts.model.check import Attempt
from crux_contracts.setup.asking import asked
from crux_contracts.setup.check_choice import Kinds, server_checks
from crux_contracts.setup.check_run import run_checks
from crux_contracts.setup.targets import SUBJECT, Target, draft_for


def with_replies(draft):
    """Its results, with the replies that a run does not keep for a case that passed."""
    heard = []
    results = run_checks(draft, Options(as_typed_in=Path.cwd()), lambda _, one: one and heard.append(one))
    pairs = zip(results, heard, strict=True)
    return [replace(one, seen=whole.seen, observations=whole.observations) for one, whole in pairs]


def by_check(url, names, apis=("chat",), model=None):
    """The result of each case."""
    target = replace(asked(Target.parse(SUBJECT, url), model, 60), apis=apis)
    draft, found = draft_for(target, None, {name: {} for name in names}), {}
    for result in with_replies(draft):
        found.setdefault(result.name, []).append(result)
    return found


def on_echo(command, template, apis=("chat", "completions", "messages", "responses")):
    target = replace(Target.parse(SUBJECT, command), apis=apis)
    checks = server_checks(apis=apis, kinds=Kinds(real=False, echo=True))
    del checks["tokenizer"]  # It has models of its own.
    draft = draft_for(target, None, checks, models={"echo": {"template": template}})
    return with_replies(draft)


def judged(result, seen, **others):
    case = result.planned.job.criteria.check
    return case.check.judge(Attempt(case.request, SUBJECT, seen, others))


def judged_counterexamples(result):
    case = result.planned.job.criteria.check
    examples = case.check.counterexamples_of(case.request, result.seen)
    return {kind: judged(result, bad) for kind, bad in examples.items()}


def gated(lab):
    lab.save()
    assert lab.run("derive").code == 0
    lab.measure()
    return lab.run("gate")


def cells(lab):
    return {one["id"]: one["verdict"] for one in lab.run("plan").json["cells"]}
