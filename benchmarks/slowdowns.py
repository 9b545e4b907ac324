"""Faults for the proxy of ../shared/regressions: everything takes so many times as long."""

import time

from faulty_server import Fault, timed


class _Slowed(Fault):
    factor = 1.0

    def events(self, call, events):
        for event, arrived in timed(events):
            time.sleep(max(0.0, call.started + self.factor * (arrived - call.started) - time.monotonic()))
            yield event


for percent in (25, 30, 50):
    globals()[f"Slowed{percent}"] = type("Slowed", (_Slowed,), {"factor": 1 + percent / 100})
