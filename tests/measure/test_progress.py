from crux_contracts.measure.machine import Task
from crux_contracts.measure.progress import Forecast
from crux_contracts.model.request import Request


def test_time_left_follows_each_kind_of_task_and_the_pace_of_the_run():
    quick, slow, unseen = (Task("h", name, None, Request(action="run", lane="cpu"), 60) for name in "abc")
    now = [0.0]
    forecast = Forecast([quick] * 3 + [slow] * 2 + [unseen], lambda: now[0])
    forecast.note(quick, 2)
    forecast.note(slow, 10)
    now[0] = 12
    assert forecast.seconds_left() == 2 * 2 + 10 + 6
    now[0] = 6  # as with two workers
    assert forecast.seconds_left() == 10
