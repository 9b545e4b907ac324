import pytest

from crux_contracts.findings import Location
from crux_contracts.gate.effects import check_effects
from crux_contracts.model.surface import Surface
from crux_contracts.plan.cell import OwedHost, OwedModel, Rung
from crux_contracts.plan.derived import derived_cells
from tests.support.small_surface import MODEL, knob, surface, verb

HELD = OwedModel("m.gguf", "a" * 64, "qwen3", ("off",), (Rung("4k", 4096), Rung("8k", 8192)), 0, 1, 0)
RIGHT = {"t0": "greedy", "topk1": "greedy", "seed-a": "one", "seed-a-again": "one", "seed-b": "two"}


def check(*commands, printed=(), memories=(None,), **options):
    """`printed` replaces the output of the cells whose id ends with a key."""
    hosts = [OwedHost(f"h{index}", (HELD,), memory) for index, memory in enumerate(memories)]
    cells = derived_cells(Surface.model_validate(surface(*commands)), hosts)
    outputs = {cell.id: RIGHT.get(cell.control, str(cell.settings)) for cell in cells}
    for ending, output in dict(printed).items():
        outputs |= {cell.id: output for cell in cells if cell.id.endswith(ending)}
    findings = check_effects(cells, outputs, lambda cell: Location(cell.id), **options)
    return [(finding.rule, finding.message) for finding in findings]


def test_a_correct_program_passes():
    assert check() == []


def test_an_argument_must_change_the_output_somewhere():
    assert check(printed={"--chat": "()"}) == [
        ("effect-absent", "run --chat: the argument changes no output")
    ]
    assert check(printed={"h0/m.gguf/think-off/4k/--prompt/--chat": "()"}, memories=(None, None)) == []


@pytest.mark.parametrize("ending", ["-/--json", "-/defaults"])
def test_an_absent_output_is_not_a_different_one(ending):
    assert [rule for rule, _ in check(printed={ending: None})] == ["effect-unmeasured"]


def test_an_argument_that_is_accounted_for_need_not():
    assert check(printed={"--chat": "()"}, accounted_for=lambda cell: cell.id.endswith("--chat")) == []


@pytest.mark.parametrize(
    ("printed", "rule", "words"),
    [
        ({"#topk1": "other"}, "sampling-broken", ["top token"]),
        ({"#seed-a-again": "other"}, "sampling-broken", ["same seed"]),
        ({"#seed-b": "one"}, "sampling-broken", ["different seeds"]),
        (
            {f"#{control}": "greedy" for control in RIGHT},
            "sampling-broken",
            ["is the greedy", "different seeds"],
        ),
        ({"#seed-a": None, "#seed-a-again": None}, "sampling-unmeasured", ["seed-a, seed-a-again"]),
    ],
)
def test_sampling(printed, rule, words):
    found = check(printed=printed)
    assert [each for each, _ in found] == [rule] * len(words)
    assert all(word in message for word, (_, message) in zip(words, found, strict=True))


def test_a_control_that_the_verb_lacks_refuses_unless_it_is_excused():
    chat = verb("chat", MODEL, knob("temperature"), knob("top_k"), generates=True)
    [(rule, message)] = check(chat)
    assert (rule, message.rpartition(": ")[2]) == ("sampling-control-lacking", "seed-a, seed-a-again, seed-b")
    excused = {"excused_controls": lambda _: RIGHT}
    assert check(chat, **excused) == []
    assert [rule for rule, _ in check(chat, printed={"#topk1": "other"}, **excused)] == ["sampling-broken"]


def test_each_rung_must_fit_on_some_host():
    assert check(memories=(5000, 9000)) == []
    assert check(memories=(5000, 6000)) == [
        ("rung-uncovered", "m.gguf at 8k: the context fits in no host's GPU memory")
    ]
