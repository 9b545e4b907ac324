"""One run of `check`, from its options to its report. The command and `api.check` both call this."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from crux_contracts.apis.registry import api_named, api_names
from crux_contracts.engines.throttle import one_run
from crux_contracts.errors import CannotJudge
from crux_contracts.findings import Report
from crux_contracts.measure.runner import Options
from crux_contracts.report.check import Run, check_report
from crux_contracts.setup.check_accept import accept_in, file_to_accept_in
from crux_contracts.setup.check_choice import (
    Kinds,
    choose,
    depends_on_apis,
    needing_weights,
    on_apis,
    with_cases,
)
from crux_contracts.setup.check_encoders import (
    usable_apis,
    with_encoder_apis,
    with_encoder_options,
    with_encoders,
)
from crux_contracts.setup.check_families import made_families, without_families
from crux_contracts.setup.check_gpu import on_the_backend_seen, why_unproven, with_unproven_memory
from crux_contracts.setup.check_images import unseen_images
from crux_contracts.setup.check_known import KnownInRun, is_known
from crux_contracts.setup.check_known_writing import known_before_the_run, write_known
from crux_contracts.setup.check_models import chosen_models, recognised
from crux_contracts.setup.check_options import CheckOptions
from crux_contracts.setup.check_run import Listener, named_cases, run_checks
from crux_contracts.setup.check_tokenizers import chosen_tokenizers, templates_beside
from crux_contracts.setup.check_variants import (
    needs_the_random_model,
    seen_from_project,
    variants_of,
    with_smallest_sets,
    with_variants,
)
from crux_contracts.setup.deployment import fitted, targets_of
from crux_contracts.setup.saving import measure_and_save, prepared
from crux_contracts.setup.targets import Target, draft_for
from crux_contracts.system.credentials import exported

Say = Callable[[str], None]


def check(given: CheckOptions, say: Say, listener: Listener, *, is_json: bool = False) -> Report:
    """`say` gets lines of progress, and `listener` each result. Raises `CannotJudge`."""
    target, baseline = targets_of(given)
    given = with_encoder_apis(given, target)
    with exported({**target.secrets, **(baseline.secrets if baseline else {})}), one_run():
        try:
            with ExitStack() as stack:
                return _checked(given, target, baseline, say, listener, is_json, stack)
        except KeyboardInterrupt:
            for one in (one for one in (target, baseline) if one and one.url):
                say(f"the {one.name} may still be busy with the last request")
            raise


def _checked(
    given: CheckOptions,
    target: Target,
    baseline: Target | None,
    say: Say,
    listener: Listener,
    is_json: bool,
    stack: ExitStack,
) -> Report:
    to_accept_in = file_to_accept_in(given)
    to_write, by = (to_accept_in, "--accept") if to_accept_in else (given.write_known, "--write-known")
    known_file = known_before_the_run(given.known, to_write, fail_fast=given.fail_fast, by=by)
    variants = variants_of(given, target)
    names = list(dict.fromkeys(one.partition("/")[0] for one in given.only))
    names = without_families(names, given, target)
    choice = choose(names, target, baseline, given.of_the_dataset, given.of_speed, given.replay)
    choice = with_cases(choice, given.cases)
    choice = choice._replace(files=choice.files | dict(target.copies))
    models = chosen_models(target, baseline, templates_beside(given.templates, names, target), given.weights)
    models = replace(models, tokenizers=chosen_tokenizers(given.templates, names, target))
    stack.enter_context(prepared(given, target, [*choice.files, *models.files()]))
    for name in given.apis:
        api_named(name)
    models = with_encoders(models, given.apis, given, target)
    find_apis, echo = (depends_on_apis(choice) or bool(models.templates)) and not given.apis, models.first()
    model = next(iter(given.models), None)
    target = target.asked(
        model,
        given.timeout_s,
        others=given.models[1:],
        to_save=bool(given.save),
        find_apis=find_apis,
        echo=echo,
    )
    baseline = baseline and baseline.asked(
        target.model,
        given.timeout_s,
        others=target.other_models,
        or_its_only_one=True,
        find_apis=find_apis,
        echo=echo,
    )
    models = recognised(models, target)
    # An API that only the baseline offers is asked too, since losing it is a regression.
    wanted = given.apis or {*target.apis, *(baseline.apis if baseline else ())}
    apis = [name for name in api_names() if name in wanted]
    target = replace(target, apis=usable_apis(apis, given, models, baseline))
    baseline = baseline and replace(baseline, apis=given.apis or baseline.apis)
    models = with_encoders(models, target.apis, given, target)
    kinds = Kinds(models.has_real_one, bool(models.templates), encoder=bool(models.encoders))
    choice = on_apis(choice, names, target.apis, kinds, are_named=bool(given.apis))
    choice = models.tokenizers.fitted(choice)
    choice = fitted(choice, given, target, models)
    has_random = "state" in choice.checks or needs_the_random_model(variants)
    models = replace(models, has_random=target.takes_a_model and has_random)
    choice, models = with_encoder_options(choice, given, target, models)
    choice = with_variants(choice, variants)
    families = made_families(given, target, say)
    choice = choice._replace(checks=choice.checks | families.checks, notes=[*choice.notes, *families.notes])
    models = replace(models, passed_over=[*models.passed_over, *families.passed_over])
    against = f" against {', '.join(baseline.models) or 'the baseline'}" if baseline else ""
    say(f"checking {', '.join(target.models) or models.title}{against}")
    extras: dict[str, Any] = {
        "timeout_s": given.timeout_s,
        "tiny_models": families.tiny_models,
        "copies": choice.files | models.files(),
        "thinking_tokens": given.thinking_tokens,
        "intended_changes": known_file.value.intended_changes if known_file else (),
    }
    reason, selectors = (
        why_unproven(given.unproven_gpu),
        models.selectors(target, has_own_cases=bool(given.cases)),
    )
    draft = replace(draft_for(target, baseline, choice.checks, None, selectors), **extras)
    options = Options(
        named_cases(given.only, choice.checks),
        model_folders=[*filter(None, [given.weights]), *families.folders],
        as_typed_in=Path.cwd(),
    )
    draft, saved = with_unproven_memory(draft, reason), list[str]()
    if given.save:
        checks = seen_from_project(choice.checks, given.save)
        project = replace(draft_for(target, baseline, checks, given.save, selectors), **extras)
        project, of_gpu = on_the_backend_seen(project, draft, options, reason)
        results, saved = measure_and_save(given, target, project, options, listener, of_gpu)
    else:
        results = run_checks(
            draft, options, listener, fail_fast=given.fail_fast, is_known=partial(is_known, known_file)
        )
    if models.is_unnamed and results[0].word != "GREEN":
        hint = "Start it with the files that `crux-contracts models echo DIR` writes."
        raise CannotJudge(f"the server does not seem to hold the echo model: {results[0].why}", hint)
    targets = [one for one in (target, baseline) if one]
    silent = {one.name: why for one in targets if (why := one.silence())}
    notes = [*models.notes, *choice.notes]
    notes += [f"GPU memory was not read: {reason}"] if reason and "memory" in choice.checks else []
    if lacking := [
        f"{one} ({api_named(one).path})" for one in api_names() if find_apis and one not in wanted
    ]:
        notes.append(f"not tested, since the server lacks them: {', '.join(lacking)}")
    if kinds.echo and not (kinds.real or given.only):
        notes.append(f"not run, since they need a real model: {', '.join(needing_weights(target.apis))}")
    notes += unseen_images(choice.checks, target)
    if to_accept_in:
        known_file, results, accepted = accept_in(to_accept_in, given.accept or "", results)
        notes += accepted
    if given.write_known:
        known_file, note = write_known(given.write_known, results, models, is_silent=bool(silent))
        notes.append(note)
    results, smallest = with_smallest_sets(results, draft, options, partial(is_known, known_file))
    notes += [*smallest, *saved]
    notes += [note for one in targets for note in one.secret_notes()]
    run = Run(target, baseline, choice, results, silent, models, given.cases)
    if known_file:
        known = KnownInRun(known_file, results, models)
        run = run._replace(results=known.results, known=known)
    return check_report(run, strict=given.strict, notes=notes, is_json=is_json)
