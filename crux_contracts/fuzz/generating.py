"""Has Hypothesis generate a section's cases, and shrink the one that fails."""

import sys
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib import import_module
from typing import Any
from unittest.mock import patch

import hypothesis
from hypothesis.configuration import set_hypothesis_home_dir
from hypothesis.errors import Flaky, HypothesisWarning, Unsatisfiable
from hypothesis.internal.conjecture import providers
from hypothesis.internal.constants_ast import Constants
from hypothesis.stateful import run_state_machine_as_test

from crux_contracts.apis.content import Json
from crux_contracts.apis.registry import api_named
from crux_contracts.echo.model import EchoModel
from crux_contracts.system.cache import cache_file

_STEPS = 6


class Fails(Exception):
    """An attempt raises it to have its case shrunk."""


class _Error(BaseException):
    """Carries its cause past Hypothesis, which would shrink it, and drop it unless it came again."""


def generate(
    section: str, model: EchoModel, api: str, seed: int, count: int, attempt: Callable[[Json], None]
) -> None:
    """Calls `attempt` with up to `count` cases or, once one fails, with ever smaller ones."""
    outer = sys.exception()

    def guarded(case: Json) -> None:
        # A state machine's teardown also runs while Ctrl-C is on its way out, and `Fails` would replace it.
        if isinstance(sys.exception(), KeyboardInterrupt) and sys.exception() is not outer:
            return
        try:
            attempt(case)
        except Fails:
            raise
        except Exception as error:
            raise _Error from error

    try:
        # Hypothesis would also draw the literals of each imported module outside site-packages.
        with patch.object(providers, "_get_local_constants", Constants, create=True):
            _run(section, model, api, seed, count, guarded)
    except _Error as carrier:
        raise carrier.__cause__ or carrier from None


def _run(
    section: str, model: EchoModel, api: str, seed: int, count: int, attempt: Callable[[Json], None]
) -> None:
    set_hypothesis_home_dir(cache_file("hypothesis"))  # Or it writes into the user's folder.
    settings = hypothesis.settings(
        hypothesis.settings.get_profile("default"),  # In CI it would take a profile that ignores the seed.
        max_examples=count,
        stateful_step_count=_STEPS,
        phases=[hypothesis.Phase.generate, hypothesis.Phase.shrink],
        database=None,
        deadline=None,
        report_multiple_bugs=False,
        suppress_health_check=list(hypothesis.HealthCheck),
        verbosity=hypothesis.Verbosity.quiet,
    )
    with suppress(Fails, Flaky, Unsatisfiable), warnings.catch_warnings():
        warnings.simplefilter("ignore", HypothesisWarning)
        if machine := getattr(_generator(section), "machine", None):
            run_state_machine_as_test(
                hypothesis.seed(seed)(machine(model, api_named(api), attempt)), settings=settings
            )
        else:

            @hypothesis.seed(seed)
            @settings
            @hypothesis.given(_cases(section, model, api))
            def each(case: Json) -> None:
                attempt(case)

            each()


@cache
def _cases(section: str, model: EchoModel, api: str) -> Any:
    return _generator(section).cases(model, api_named(api))


def _generator(section: str) -> Any:
    return import_module(f"crux_contracts.fuzz.generators.{section}")
