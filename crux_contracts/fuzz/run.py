"""One run of `fuzz`, from its options to its findings."""

import secrets
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec

from crux_contracts.apis.registry import api_named, generating
from crux_contracts.engines.throttle import one_run
from crux_contracts.errors import CannotJudge
from crux_contracts.fuzz.causes import KnownCauses
from crux_contracts.fuzz.found import Tally
from crux_contracts.fuzz.sections import Section, sections_of
from crux_contracts.fuzz.servers import Servers
from crux_contracts.fuzz.trials import Limits, Trials, Watch
from crux_contracts.measure.runner import planned_host
from crux_contracts.model.check import ECHO
from crux_contracts.setup.check_known import read_known
from crux_contracts.setup.check_options import CheckOptions
from crux_contracts.setup.check_plan import CheckPlan, fitted_to_the_servers, from_options, with_the_servers
from crux_contracts.setup.deployment import targets_of
from crux_contracts.setup.draft import write_files
from crux_contracts.system.credentials import error_without_secrets, exported
from crux_contracts.system.locks import workspace

_SEEDS = 1_000_000


@dataclass(frozen=True)
class FuzzOptions:
    """Each is the flag of the same name. With no `seed`, one is drawn."""

    seconds: float = 60
    seed: int | None = None
    max_cases: int | None = None


def fuzz(
    given: CheckOptions,
    options: FuzzOptions,
    say: Callable[[str], None],
    watch: Watch,
    on_plan: Callable[[CheckPlan], None] = lambda _: None,
) -> tuple[CheckPlan, Tally]:
    """`watch` is called after each case, and with each finding. Raises `CannotJudge`."""
    limits = Limits(time.monotonic(), options.seconds, options.max_cases)
    if not (find_spec("hypothesis") and find_spec("hypothesis_jsonschema")):
        raise CannotJudge("`fuzz` needs Hypothesis", "pip install 'crux-contracts[fuzz]'")
    from crux_contracts.fuzz.search import Search

    sections, known = sections_of(given.only), read_known(given.known).value if given.known else None
    intended = known.intended_changes if known else ()
    causes = KnownCauses(known.known_failures if known else ())
    tally = Tally(secrets.randbelow(_SEEDS) if options.seed is None else options.seed)
    target, baseline = targets_of(given)
    with exported({**target.secrets, **(baseline.secrets if baseline else {})}), one_run():
        plan = with_the_servers(from_options(replace(given, only=[ECHO]), target, baseline))
        plan = replace(fitted_to_the_servers(_with_each_start(plan, sections), say), given=given)
        on_plan(plan)
        say(f"fuzzing {plan.title}, with the seed {tally.seed}")
        tally.untested += plan.models.passed_over
        try:  # Also around the stopping of the servers, which may take seconds.
            with workspace() as folder:
                write_files(folder, plan.draft(()).files())
                with planned_host(folder, plan.options) as planned:
                    trials = Trials(plan, Servers(*planned, intended), causes, tally, limits, watch)
                    Search(trials, sections).run()
        except KeyboardInterrupt:
            tally.was_interrupted = True
        except CannotJudge as error:  # As when the server is built anew. What was found by then still counts.
            if not tally.found:
                raise
            tally.gaps.append(f"the search ended early: {error_without_secrets(error).message}")
        tally.seconds = time.monotonic() - limits.began
    return plan, tally


def _with_each_start(plan: CheckPlan, sections: Sequence[Section]) -> CheckPlan:
    """With a cell on each model and under each variant, whose place the generated cases take."""
    if not (plan.models.templates and generating(plan.target.apis)):
        hint = "Give the command that starts the server, with {model}, or start it on `models echo`'s files."
        raise CannotJudge("`fuzz` needs a server that generates text with the echo model", hint)
    has_chat = any("messages" in api_named(one).features for one in plan.target.apis)
    on_random = [one.check for one in sections if one.is_for_the_random_model]
    names = [ECHO, *(on_random if has_chat and plan.target.takes_a_model else ())]
    variants = [one.but(cases=[f"{name}/*" for name in names]) for one in plan.variants]
    return replace(plan, names=names, variants=variants, models=replace(plan.models, encoders=()))
