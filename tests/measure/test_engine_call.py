from crux_contracts.measure.engine_call import EngineCall
from crux_contracts.measure.machine import Task
from crux_contracts.measure.scrub import Scrubber
from crux_contracts.model.observation import Observation
from crux_contracts.model.request import Request


class ScriptedEngine:
    """A double that gives these results in turn, and leaves a file in each scratch folder."""

    def __init__(self, *results):
        self.results = list(results)

    def observe(self, request, bench):
        assert list(bench.scratch.iterdir()) == []
        (bench.scratch / "out").touch()
        status, stdout = self.results.pop(0)
        return Observation(status=status, stdout=f"{stdout}, saved in {bench.scratch}/out")


def twice(tmp_path, *results):
    task = Task("h", "e", None, Request(action="command", lane="cpu", twice=True), 60)
    seen = EngineCall(ScriptedEngine(*results), task, None, tmp_path, Scrubber({}, {})).observe().observation
    assert list(tmp_path.iterdir()) == []
    return seen


def test_output_repeats_whatever_its_timings_and_scratch_folder(tmp_path):
    seen = twice(tmp_path, (0, "Paris in 1.2 s"), (0, "Paris in 13.5 s"))
    assert seen.output_sha256 == seen.repeat_sha256 is not None


def test_output_that_differs_does_not_repeat(tmp_path):
    seen = twice(tmp_path, (0, "Paris"), (0, "Lyon"))
    assert None is not seen.repeat_sha256 != seen.output_sha256


def test_a_failure_of_the_second_run_is_the_one_recorded(tmp_path):
    assert twice(tmp_path, (0, "Paris"), (3, "Paris")).status == 3


def test_an_echo_case_finds_nothing_that_the_last_one_wrote(tmp_path):
    engine, task = (
        ScriptedEngine((0, "a"), (0, "b")),
        Task("h", "e", None, Request(action="serve", lane="cpu"), 60),
    )
    call = EngineCall(engine, task, None, tmp_path, Scrubber({}, {}), echo=object())
    said = [call.observe().observation.stdout for _ in range(2)]
    assert said == ["a, saved in {scratch}/out", "b, saved in {scratch}/out"]
