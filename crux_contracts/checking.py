"""One run of `check`, from its options to its report. The command and `api.check` both call this."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from crux_contracts.engines.throttle import one_run
from crux_contracts.errors import CannotJudge
from crux_contracts.findings import Report
from crux_contracts.model.known_file import KnownFile
from crux_contracts.model.parse import Loaded
from crux_contracts.report.check import Run, check_report
from crux_contracts.setup.asking import silence
from crux_contracts.setup.check_accept import accept_in, file_to_accept_in
from crux_contracts.setup.check_encoders import with_encoder_apis
from crux_contracts.setup.check_gpu import on_the_backend_seen, why_unproven, with_unproven_memory
from crux_contracts.setup.check_known import KnownInRun, is_known
from crux_contracts.setup.check_known_writing import known_before_the_run, write_known
from crux_contracts.setup.check_options import CheckOptions
from crux_contracts.setup.check_plan import CheckPlan, fitted_to_the_servers, from_options, with_the_servers
from crux_contracts.setup.check_run import CheckResult, Listener, run_checks
from crux_contracts.setup.check_variants import with_smallest_sets
from crux_contracts.setup.deployment import targets_of
from crux_contracts.setup.draft import Draft
from crux_contracts.setup.saving import measure_and_save, prepared
from crux_contracts.setup.targets import Target
from crux_contracts.system.credentials import exported

Say = Callable[[str], None]


def check(given: CheckOptions, say: Say, listener: Listener, *, is_json: bool = False) -> Report:
    """`say` gets lines of progress, and `listener` each result. Raises `CannotJudge`."""
    target, baseline = targets_of(given)
    given = with_encoder_apis(given, target)
    with exported({**target.secrets, **(baseline.secrets if baseline else {})}), one_run():
        try:
            return _checked(given, target, baseline, say, listener, is_json)
        except KeyboardInterrupt:
            for one in (one for one in (target, baseline) if one and one.url):
                say(f"the {one.name} may still be busy with the last request")
            raise


def _checked(
    given: CheckOptions, target: Target, baseline: Target | None, say: Say, listener: Listener, is_json: bool
) -> Report:
    to_accept_in = file_to_accept_in(given)
    to_write, by = (to_accept_in, "--accept") if to_accept_in else (given.write_known, "--write-known")
    known_file = known_before_the_run(given.known, to_write, fail_fast=given.fail_fast, by=by)
    plan = from_options(given, target, baseline)
    with prepared(given, target, plan.copies):
        plan = fitted_to_the_servers(with_the_servers(plan), say)
        say(f"checking {plan.title}")
        draft, results, saved = _measured(plan, known_file, say, listener)
        silent = {one.name: why for one in plan.targets if (why := silence(one))}
        notes = plan.untested()
        if to_accept_in:
            known_file, results, accepted = accept_in(to_accept_in, given.accept or "", results)
            notes += accepted
        if given.write_known:
            known_file, note = write_known(given.write_known, results, plan.models, is_silent=bool(silent))
            notes.append(note)
        results, smallest = with_smallest_sets(results, draft, plan.options, partial(is_known, known_file))
        notes += [*smallest, *saved, *(note for one in plan.targets for note in one.secret_notes())]
        run = Run(plan.target, plan.baseline, plan.choice, results, silent, plan.models, given.cases)
        if known_file:
            known = KnownInRun(known_file, results, plan.models)
            run = run._replace(results=known.results, known=known)
        return check_report(run, strict=given.strict, notes=notes, is_json=is_json)


def _measured(
    plan: CheckPlan, known_file: Loaded[KnownFile] | None, say: Say, listener: Listener
) -> tuple[Draft, list[CheckResult], list[str]]:
    """Also the draft that would repeat the run, and notes on what was saved."""
    given, intended = plan.given, known_file.value.intended_changes if known_file else ()
    reason = why_unproven(given.unproven_gpu)
    draft, saved = with_unproven_memory(plan.draft(intended), reason), list[str]()
    options = replace(plan.options, say=say)
    if given.save:
        project, of_gpu = on_the_backend_seen(plan.draft(intended, given.save), draft, plan.options, reason)
        results, saved = measure_and_save(given, plan.target, project, options, listener, of_gpu)
    else:
        excuses = partial(is_known, known_file)
        results = run_checks(draft, options, listener, fail_fast=given.fail_fast, is_known=excuses)
    if plan.models.is_unnamed and results[0].word != "GREEN":
        hint = "Start it with the files that `crux-contracts models echo DIR` writes."
        raise CannotJudge(f"the server does not seem to hold the echo model: {results[0].why}", hint)
    return draft, results, saved
