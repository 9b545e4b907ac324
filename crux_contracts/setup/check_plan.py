"""What one run of `check` asks: its options and the servers' answers settle the APIs, models and checks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from crux_contracts.apis.registry import api_named, api_names
from crux_contracts.measure.runner import Options
from crux_contracts.model.intended import IntendedChange
from crux_contracts.model.variant import Variant
from crux_contracts.setup.asking import asked
from crux_contracts.setup.check_choice import (
    Choice,
    Kinds,
    choose,
    depends_on_apis,
    needing_weights,
    needs_a_long_delay,
    on_apis,
    with_cases,
)
from crux_contracts.setup.check_encoders import usable_apis, with_encoder_options, with_encoders
from crux_contracts.setup.check_families import Families, made_families, without_families
from crux_contracts.setup.check_gpu import why_unproven
from crux_contracts.setup.check_images import unseen_images
from crux_contracts.setup.check_models import Models, chosen_models, recognised
from crux_contracts.setup.check_options import CheckOptions
from crux_contracts.setup.check_run import named_cases
from crux_contracts.setup.check_tokenizers import chosen_tokenizers, templates_beside
from crux_contracts.setup.check_variants import (
    needs_the_random_model,
    seen_from_project,
    variants_of,
    with_variants,
)
from crux_contracts.setup.deployment import fitted
from crux_contracts.setup.draft import Draft
from crux_contracts.setup.targets import Target, draft_for


@dataclass(frozen=True)
class CheckPlan:
    """`names` are the checks that --only names, and `absent_apis` those that were looked for in vain."""

    given: CheckOptions
    target: Target
    baseline: Target | None
    names: Sequence[str]
    choice: Choice
    models: Models
    variants: Sequence[Variant]
    absent_apis: Sequence[str] = ()
    families: Families = Families()  # noqa: RUF009 (a tuple)

    @property
    def targets(self) -> list[Target]:
        return [one for one in (self.target, self.baseline) if one]

    @property
    def copies(self) -> dict[str, bytes]:
        return self.choice.files | self.models.files()

    @property
    def title(self) -> str:
        against = f" against {', '.join(self.baseline.models) or 'the baseline'}" if self.baseline else ""
        return f"{', '.join(self.target.models) or self.models.title}{against}"

    @property
    def options(self) -> Options:
        folders = [*filter(None, [self.given.weights]), *self.families.folders]
        cases = named_cases(self.given.only, self.choice.checks)
        return Options(cases, model_folders=folders, as_typed_in=Path.cwd(), jobs=self.given.jobs)

    def draft(self, intended: Sequence[IntendedChange], folder: Path | None = None) -> Draft:
        """Of a project in `folder`, or else of one that lasts for this run."""
        checks = seen_from_project(self.choice.checks, folder) if folder else self.choice.checks
        is_long = needs_a_long_delay(self.choice, self.models.templates)
        selectors = self.models.selectors(self.target, has_long_delay=is_long)
        return replace(
            draft_for(self.target, self.baseline, checks, folder, selectors),
            timeout_s=self.given.timeout_s,
            tiny_models=self.families.tiny_models,
            copies=self.copies,
            thinking_tokens=self.given.thinking_tokens,
            intended_changes=intended,
        )

    def untested(self) -> list[str]:
        """Notes for the report."""
        notes = [*self.models.notes, *self.choice.notes]
        if "memory" in self.choice.checks and (reason := why_unproven(self.given.unproven_gpu)):
            notes.append(f"GPU memory was not read: {reason}")
        if absent := ", ".join(f"{one} ({api_named(one).path})" for one in self.absent_apis):
            notes.append(f"not tested, since the server lacks them: {absent}")
        if not (self.models.has_real_one or self.given.only) and self.models.templates:
            checks = ", ".join(needing_weights(self.target.apis))
            notes.append(f"not run, since they need a real model: {checks}")
        return [*notes, *unseen_images(self.choice.checks, self.target, self.models.weights)]


def from_options(given: CheckOptions, target: Target, baseline: Target | None) -> CheckPlan:
    """Starts nothing, so a mistake in the options shows at once."""
    variants = variants_of(given, target)
    names = without_families(list(dict.fromkeys(one.partition("/")[0] for one in given.only)), given, target)
    choice = choose(names, target, baseline, given.of_the_dataset, given.of_speed, given.replay)
    choice = with_cases(choice, given.cases)
    choice = choice._replace(files=choice.files | dict(target.copies))
    models = chosen_models(target, baseline, templates_beside(given.templates, names, target), given.weights)
    models = replace(models, tokenizers=chosen_tokenizers(given.templates, names, target))
    return CheckPlan(given, target, baseline, names, choice, models, variants)


def with_the_servers(plan: CheckPlan) -> CheckPlan:
    """Asks each for its models and its APIs."""
    given = plan.given
    for name in given.apis:
        api_named(name)
    models = with_encoders(plan.models, given.apis, given, plan.target)
    find_apis = (depends_on_apis(plan.choice) or bool(models.templates)) and not given.apis
    target = asked(
        plan.target,
        next(iter(given.models), None),
        given.timeout_s,
        others=given.models[1:],
        to_save=bool(given.save),
        find_apis=find_apis,
        echo=models.first(),
    )
    baseline = plan.baseline and asked(
        plan.baseline,
        target.model,
        given.timeout_s,
        others=target.other_models,
        or_its_only_one=True,
        find_apis=find_apis,
        echo=models.first(),
    )
    models = recognised(models, target)
    # An API that only the baseline offers is asked too, since losing it is a regression.
    wanted = given.apis or {*target.apis, *(baseline.apis if baseline else ())}
    apis = usable_apis([name for name in api_names() if name in wanted], given, models, baseline)
    return replace(
        plan,
        target=replace(target, apis=apis),
        baseline=baseline and replace(baseline, apis=given.apis or baseline.apis),
        models=with_encoders(models, apis, given, target),
        absent_apis=[name for name in api_names() if find_apis and name not in wanted],
    )


def fitted_to_the_servers(plan: CheckPlan, say: Callable[[str], None]) -> CheckPlan:
    """With the checks that can run on them, and the models that those need."""
    given, target, models = plan.given, plan.target, plan.models
    kinds = Kinds(models.has_real_one, bool(models.templates), encoder=bool(models.encoders))
    choice = on_apis(plan.choice, plan.names, target.apis, kinds, are_named=bool(given.apis))
    choice = fitted(models.tokenizers.fitted(choice), given, target, models)
    has_random = "state" in choice.checks or needs_the_random_model(plan.variants)
    models = replace(models, has_random=target.takes_a_model and has_random)
    choice, models = with_encoder_options(choice, given, target, models)
    choice, families = with_variants(choice, plan.variants), made_families(given, target, say)
    choice = choice._replace(checks=choice.checks | families.checks, notes=[*choice.notes, *families.notes])
    models = replace(models, passed_over=[*models.passed_over, *families.passed_over])
    return replace(plan, choice=choice, models=models, families=families)
