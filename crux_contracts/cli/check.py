"""`crux-contracts check`."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from crux_contracts.cli.common import ALL_FORMATS, check_progress, emit, report_options, show_progress
from crux_contracts.errors import CannotJudge
from crux_contracts.findings import Report

if TYPE_CHECKING:
    from crux_contracts.setup.targets import Target

# By flag, the option of the check that it sets.
_DATASET = {
    "dataset": "file",
    "input_column": "input",
    "target_column": "target",
    **{name: name for name in ("oracle", "min_accuracy", "max_drop", "max_tokens", "parallel")},
}
_SPEED = {name: name for name in ("max_slowdown", "one_at_a_time")}


@click.command("check")
@click.argument("typed", metavar="TARGET")
@click.option("--against", metavar="TARGET", help="Compare with this one too, such as the last release.")
@click.option("--model", metavar="NAME", help="The model to ask for, if the server lists several or none.")
@click.option(
    "--template",
    "templates",
    metavar="SOURCE",
    multiple=True,
    help="A chat template for the echo model: a Jinja file, a folder of them, a GGUF, "
    "a checkpoint or a hub name. It can be repeated.  [default: built-in]",
)
@click.option(
    "--weights",
    metavar="PATH",
    type=click.Path(path_type=Path),
    help="A real model for {model}, for the checks that need one.",
)
@click.option(
    "--cases", metavar="FILE", multiple=True, help="Your own cases for the echo model. It can be repeated."
)
@click.option(
    "--only",
    metavar="NAME",
    multiple=True,
    help="Run only this check, or this case, as in parse/chat/two-calls. It can be repeated.",
)
@click.option(
    "--api",
    "apis",
    metavar="NAME",
    multiple=True,
    help="Use only this API, such as chat or messages. It can be repeated.  [default: all that it offers]",
)
@click.option(
    "--thinking-tokens",
    type=click.IntRange(1),
    metavar="N",
    help="The room for a model whose thinking cannot be turned off.  [default: 4096]",
)
@click.option("--dataset", metavar="FILE", help="Ask the rows of this JSONL or CSV file too.")
@click.option(
    "--min-accuracy",
    type=click.FloatRange(0, 1, min_open=True),
    metavar="SHARE",
    help="The least share of its rows that must be right, such as 0.8.",
)
@click.option(
    "--max-drop",
    type=click.FloatRange(0, 1, max_open=True),
    metavar="SHARE",
    help="The most that this share may fall below --against's, such as 0.05.  [default: 0]",
)
@click.option("--input-column", metavar="NAME", help="If it is not `input` or `question`.")
@click.option("--target-column", metavar="NAME", help="If it is not `target` or `answer`.")
@click.option("--oracle", metavar="NAME", help="How to judge a row, such as `equals`.")
@click.option(
    "--max-tokens", type=click.IntRange(1), metavar="N", help="The limit of a row's reply.  [default: 256]"
)
@click.option("--parallel", type=click.IntRange(1, 256), metavar="N", help="How many rows to send at once.")
@click.option(
    "--max-slowdown",
    type=click.FloatRange(1, 1000, min_open=True),
    metavar="RATIO",
    help="How many times as slow as --against it may be.  [default: 1.2]",
)
@click.option("--one-at-a-time", is_flag=True, help="Stop each server before the other is timed.")
@click.option("--fail-fast", is_flag=True, help="Stop at the first RED check.")
@click.option("--strict", is_flag=True, help="Exit 1 also if a check is unsupported, N/A or inconclusive.")
@click.option(
    "--unproven-gpu", metavar="REASON", help="Why the GPU's driver cannot see the server, as in a container."
)
@click.option(
    "--timeout",
    "timeout_s",
    metavar="SECONDS",
    type=click.IntRange(1, 86400),
    default=300,
    show_default=True,
    help="The most that one check, or starting the server, may take.",
)
@click.option(
    "--save",
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    help="Write a project that gates the same checks.",
)
@report_options((*ALL_FORMATS, "html"))
def command(
    typed: str,
    against: str | None,
    model: str | None,
    templates: tuple[str, ...],
    weights: Path | None,
    cases: tuple[str, ...],
    only: tuple[str, ...],
    apis: tuple[str, ...],
    thinking_tokens: int | None,
    fail_fast: bool,
    strict: bool,
    unproven_gpu: str | None,
    timeout_s: int,
    save: Path | None,
    output_format: str,
    output: Path | None,
    **flags: object,
) -> int:
    """Test a server through each API that it offers. It needs no project.

    TARGET is a URL, or a command with {port}, which is started and stopped for you:

    \b
      crux-contracts check "llama-server -m {model} --port {port}"
      crux-contracts check "llama-server -m model.gguf --port {port}"
      crux-contracts check http://localhost:8080

    For {model} or {checkpoint} we write an echo model, which says what each test dictates.

    A key comes from CRUX_SERVER_KEY (for --against, CRUX_BASELINE_KEY).

    Exits 1 if a check failed, and 2 if one could not tell or the server could not be tested.
    """

    def produce() -> Report:
        from crux_contracts.setup.targets import BASELINE, SUBJECT, Target
        from crux_contracts.system.credentials import exported

        target = Target.parse(SUBJECT, typed)
        baseline = None if against is None else Target.parse(BASELINE, against)
        with exported({**target.secrets, **(baseline.secrets if baseline else {})}):
            try:
                return checked(target, baseline)
            except KeyboardInterrupt:
                for one in (one for one in (target, baseline) if one and one.url):
                    show_progress(f"the {one.name} may still be busy with the last request")
                raise

    def checked(target: "Target", baseline: "Target | None") -> Report:
        from crux_contracts.apis.registry import api_named, api_names
        from crux_contracts.measure.runner import Options
        from crux_contracts.report.check import Run, check_report
        from crux_contracts.setup.check_choice import (
            Kinds,
            choose,
            depends_on_apis,
            needing_weights,
            on_apis,
            with_cases,
        )
        from crux_contracts.setup.check_gpu import on_the_backend_seen, why_unproven, with_unproven_memory
        from crux_contracts.setup.check_models import chosen_models, recognised
        from crux_contracts.setup.check_run import named_cases, run_checks, without_unsupported
        from crux_contracts.setup.draft import SCHEMAS, refuse_to_overwrite
        from crux_contracts.setup.scaffold import write_draft
        from crux_contracts.setup.targets import draft_for

        names = list(dict.fromkeys(one.partition("/")[0] for one in only))
        choice = with_cases(
            choose(names, target, baseline, _given(flags, _DATASET), _given(flags, _SPEED)), cases
        )
        models = chosen_models(target, baseline, templates, weights)
        if save and any("/" in one for one in only):
            raise CannotJudge("--save keeps whole checks, and --only names a case", "Name the check alone.")
        if save:
            refuse_to_overwrite(save, [*SCHEMAS, *choice.files, *models.files()], by="--save")
        for name in apis:
            api_named(name)
        find_apis, echo = (depends_on_apis(choice) or bool(models.templates)) and not apis, models.first()
        target = target.asked(model, timeout_s, to_save=bool(save), find_apis=find_apis, echo=echo)
        baseline = baseline and baseline.asked(
            target.model, timeout_s, or_its_only_one=True, find_apis=find_apis, echo=echo
        )
        models = recognised(models, target)
        # An API that only the baseline offers is asked too, since losing it is a regression.
        wanted = apis or {*target.apis, *(baseline.apis if baseline else ())}
        target = replace(target, apis=[name for name in api_names() if name in wanted])
        kinds = Kinds(models.has_real_one, bool(models.templates))
        choice = on_apis(choice, names, target.apis, kinds, are_named=bool(apis))
        against = f" against {baseline.model or 'the baseline'}" if baseline else ""
        show_progress(f"checking {target.model or models.title}{against}")
        extras: dict[str, Any] = {
            "timeout_s": timeout_s,
            "copies": choice.files | models.files(),
            "thinking_tokens": thinking_tokens,
        }
        reason, selectors = why_unproven(unproven_gpu), models.selectors(target, has_own_cases=bool(cases))
        draft = replace(draft_for(target, baseline, choice.checks, None, selectors), **extras)
        options = Options(
            named_cases(only, choice.checks),
            model_folders=[weights] if weights else (),
            as_typed_in=Path.cwd(),
        )
        results = run_checks(
            with_unproven_memory(draft, reason), options, check_progress(), fail_fast=fail_fast
        )
        if models.is_unnamed and results[0].word != "GREEN":
            hint = "Start it with the files that `crux-contracts models echo DIR` writes."
            raise CannotJudge(f"the server does not seem to hold the echo model: {results[0].why}", hint)
        targets = [one for one in (target, baseline) if one]
        silent = {one.name: why for one in targets if (why := one.silence())}
        notes = [*models.notes]
        notes += [f"GPU memory was not read: {reason}"] if reason and "memory" in choice.checks else []
        if lacking := [
            f"{one} ({api_named(one).path})" for one in api_names() if find_apis and one not in wanted
        ]:
            notes.append(f"not tested, since the server lacks them: {', '.join(lacking)}")
        if not (kinds.real or only):
            notes.append(f"not run, since they need a real model: {', '.join(needing_weights(target.apis))}")
        if save:
            draft = replace(draft_for(target, baseline, choice.checks, save, selectors), **extras)
            draft = draft if strict else without_unsupported(draft, results)
            draft, found = on_the_backend_seen(draft, results, reason)
            is_usable = draft.checks and results[-1].was_answered
            more = ["--models", str(weights)] if weights else []
            notes += (
                write_draft(save, draft, found, more).notes if is_usable else [f"nothing was saved in {save}"]
            )
        notes += [note for one in targets for note in one.secret_notes()]
        run = Run(target, baseline, choice, results, silent, models, cases)
        return check_report(run, strict=strict, notes=notes, is_json=output_format == "json")

    return emit(produce, output_format, output)


def _given(flags: Mapping[str, object], options: Mapping[str, str]) -> dict[str, object]:
    values = {option: flags[flag] for flag, option in options.items()}
    return {option: value for option, value in values.items() if value is not None and value is not False}
