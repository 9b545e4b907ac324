"""Sampling parameters for the die, alone and together, with the values at the edges of their ranges."""

from hypothesis import strategies as st

from crux_contracts.apis.api import Api
from crux_contracts.apis.completions import Completions
from crux_contracts.apis.content import Json
from crux_contracts.apis.messages import Messages
from crux_contracts.echo.model import EchoModel
from crux_contracts.echo.vocabulary import DIE, FIRST_FACE
from crux_contracts.fuzz.generators.text import one_in

_SEEDS = (0, 1, 2**16, 2**31 - 1, 2**31, 2**32 - 1, 2**32, 2**53 + 1, 2**63 - 1)
_EXTENSIONS = ("top_k", "min_p", "repeat_penalty")
"""Most servers take these wherever they take penalties, though few references have them."""


def cases(model: EchoModel, api: Api) -> st.SearchStrategy[Json]:
    parts = st.sampled_from(_parts(api)).flatmap(lambda part: part)
    return st.builds(_case, st.lists(parts, min_size=1, max_size=4), one_in(3))


def _case(parts: list[Json], stream: bool) -> Json:
    sends = {name: value for part in parts for name, value in part.items()}
    return {"sends": sends | ({"stream": True} if stream else {})}


def _parts(api: Api) -> list[st.SearchStrategy[Json]]:
    hottest = 1 if isinstance(api, Messages) else 2
    most_listed = 5 if isinstance(api, Completions) else 20
    penalties = _numbers(-2, 2, 1, 2, 0.5, -1, -2, 0)
    faces = st.sampled_from([str(FIRST_FACE + face) for face in range(len(DIE))])
    values: dict[str, st.SearchStrategy[object]] = {
        "temperature": _numbers(0, hottest, hottest, 0.5, 0, 1, 0.01, 1e-6),
        "top_p": _numbers(0, 1, 0.5, 0, 1, 0.01, 0.99),
        "top_k": st.integers(1, len(DIE)) | st.sampled_from((2, 1, 0, 1_000_000)),
        "min_p": _numbers(0, 1, 0.5, 0, 1),
        "frequency_penalty": penalties,
        "presence_penalty": penalties,
        "repeat_penalty": _numbers(1, 2, 2, 1),
        "logit_bias": st.dictionaries(faces, _numbers(-3, 3, 1, -1, 100, -100, 0), min_size=1, max_size=3),
        "seed": st.just(0) | st.sampled_from(_SEEDS) | st.integers(0, 2**31 - 1),
        "n": st.sampled_from((2, 3, 1)),
    }
    taken = {"temperature", *api.features, *(_EXTENSIONS if "frequency_penalty" in api.features else ())}
    parts = {name: st.fixed_dictionaries({name: one}) for name, one in values.items() if name in taken}
    for name in parts.keys() & {"frequency_penalty", "presence_penalty", "repeat_penalty", "logit_bias"}:
        # At temperature 0 the least error shows.
        parts[name] = st.fixed_dictionaries({"temperature": st.just(0), name: values[name]}) | parts[name]
    if "logprobs" in taken:
        listed: dict[str, st.SearchStrategy[object]] = {
            "top_logprobs": st.integers(1, 5) | st.sampled_from((1, most_listed, 0))
        }
        asked: dict[str, st.SearchStrategy[object]] = {"logprobs": st.just(True)}
        parts["logprobs"] = st.fixed_dictionaries(asked | listed) | st.fixed_dictionaries(
            asked, optional=listed
        )
    often = [parts[name] for name in ("temperature", "seed", "logprobs") if name in parts]
    return [*parts.values(), *often]


def _numbers(least: int, most: int, *edges: float) -> st.SearchStrategy[float]:
    """A failing value shrinks to the first of the `edges`, and the rest have two decimals."""
    return st.sampled_from(edges) | st.integers(100 * least, 100 * most).map(lambda one: one / 100)
