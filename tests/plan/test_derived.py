import pytest

from crux_contracts.errors import CannotJudge
from crux_contracts.model.context_rungs import ContextRungs
from crux_contracts.model.surface import Surface
from crux_contracts.plan.cell import OwedHost, OwedModel, Rung, Setting
from crux_contracts.plan.derived import derived_cells
from crux_contracts.plan.rungs import owed_rungs
from tests.support.small_surface import MODEL, PROMPT, choice, flag, knob, surface, verb

RUNGS = (Rung("4k", 4096), Rung("8k", 8192))
SMALL = OwedModel("m.gguf", "a" * 64, "qwen3", ("on", "off"), RUNGS)


def derive(*commands, models=(SMALL,), memory=None):
    return derived_cells(Surface.model_validate(surface(*commands)), [OwedHost("h", models, memory)])


def ids(cells, kind):
    return [cell.id for cell in cells if cell.kind == kind]


def test_each_kind_of_cell_has_aprenders_id_and_place():
    assert [cell.id for cell in derive()] == [
        "inspect/h/m.gguf/-/-/-/defaults",
        "inspect/h/m.gguf/-/-/-/--json",
        "effect:inspect/h/m.gguf/-/-/-/--json",
        "base:inspect/h/m.gguf/-/-/-/defaults",
        "list/h/-/-/-/-/defaults",
        "run/h/m.gguf/think-on/4k/--prompt/defaults",
        "run/h/m.gguf/think-off/8k/--prompt/--json",
        "run/h/m.gguf/think-off/4k/--prompt/--chat",
        "run/h/m.gguf/think-on/8k/--prompt/--chat+--json",
        "run/h/m.gguf/think-on/8k/--prompt/defaults",
        "run/h/m.gguf/think-on/4k/--prompt/--json",
        "effect:run/h/m.gguf/think-off/4k/--prompt/--chat",
        "effect:run/h/m.gguf/think-off/4k/--prompt/--json",
        "base:run/h/m.gguf/think-off/4k/--prompt/defaults",
        "sampling:run/h/m.gguf/think-off/4k/--prompt/--temperature=0#t0",
        "sampling:run/h/m.gguf/think-off/4k/--prompt/--top-k=1#topk1",
        "sampling:run/h/m.gguf/think-off/4k/--prompt/--temperature=0.8+--seed=1#seed-a",
        "sampling:run/h/m.gguf/think-off/4k/--prompt/--temperature=0.8+--seed=1#seed-a-again",
        "sampling:run/h/m.gguf/think-off/4k/--prompt/--temperature=0.8+--seed=2#seed-b",
    ]


def test_a_conflict_declared_on_one_side_keeps_two_flags_apart():
    cells = derive(verb("x", MODEL, flag("gpu"), flag("cpu", conflicts_with=["gpu"])))
    together = {Setting("--gpu"), Setting("--cpu")}
    assert not any(together <= set(cell.settings) for cell in cells)
    assert together <= {setting for cell in cells if cell.kind == "matrix" for setting in cell.settings}


def test_only_the_first_model_of_an_architecture_owes_effects():
    models = (SMALL, SMALL._replace(file="twin.gguf"), SMALL._replace(file="other.gguf", arch="llama"))
    assert ids(derive(verb("x", MODEL), models=models), "base") == [
        "base:x/h/m.gguf/-/-/-/defaults",
        "base:x/h/other.gguf/-/-/-/defaults",
    ]


def test_an_empty_factor_does_not_make_a_verb_or_a_model_vanish():
    command = verb("x", MODEL, choice("kind", required=True), generates=True)
    cells = derive(command, models=(SMALL._replace(rungs=(), thinking=("on",)),))
    assert ids(cells, "matrix") == ["x/h/m.gguf/think-on/-/-/defaults", "x/h/m.gguf/think-on/-/-/--json"]
    assert ids(cells, "base") == ["base:x/h/m.gguf/think-on/-/-/defaults"]


def test_odd_values_still_give_distinct_ids():
    cells = derive(verb("x", MODEL, choice("cache", "true", "unset", "unset")))
    assert len({cell.id for cell in cells}) == len(cells)
    first = next(cell for cell in cells if cell.kind == "effect")
    assert (first.id, first.settings) == ("effect:x/h/m.gguf/-/-/-/--cache", (Setting("--cache", "true"),))


def test_a_control_whose_argument_is_lacking_gets_no_cell():
    cells = derive(verb("chat", MODEL, PROMPT, knob("temperature"), generates=True))
    assert [cell.control for cell in cells if cell.kind == "sampling"] == ["t0"]


@pytest.mark.parametrize(
    ("workspace", "memory", "too_large"),
    [(8, 9200, set()), (8, 9199, {"8k"}), (None, 1, set()), (8, None, set())],
)
def test_a_context_is_a_refusal_only_when_it_is_known_not_to_fit(workspace, memory, too_large):
    model = SMALL._replace(weights_bytes=1000, kv_bytes_per_token=1, workspace_bytes=workspace)
    assert {cell.rung.id for cell in derive(models=(model,), memory=memory) if not cell.fits} == too_large


def test_too_many_cells_are_refused_by_name(monkeypatch):
    wide = [choice(name, *map(str, range(1001))) for name in "ab"]
    with pytest.raises(CannotJudge, match="limit of 1000000 cells"):
        derive(verb("x", MODEL, *wide))
    monkeypatch.setattr("crux_contracts.plan.derived.MAX_CELLS", 18)
    with pytest.raises(CannotJudge, match="limit of 18 cells"):
        derive()


@pytest.mark.parametrize(
    ("length", "long", "owed"),
    [
        (None, True, [("4k", 4096), ("consumer-max", 9000), ("declared", None)]),
        (9000, True, [("4k", 4096), ("consumer-max", 9000), ("declared", 9000)]),
        (8999, True, [("4k", 4096), ("declared", 8999)]),
        (9000, False, [("4k", 4096)]),
        (2048, False, []),
    ],
)
def test_owed_rungs(length, long, owed):
    document = {
        "schema": "apr-release-context-rungs/v1",
        "consumers": [{"consumer": "a", "max_prompt_tokens": 9000}, {"consumer": "b"}],
        "rungs": [{"id": "4k", "tokens": 4096}, {"id": "consumer-max", "long": True}],
    }
    assert list(owed_rungs(ContextRungs.model_validate(document), length, long=long)) == owed
