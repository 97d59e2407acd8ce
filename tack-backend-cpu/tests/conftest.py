import pytest

import tack
from tack_backend_cpu import planning
from tack_backend_cpu.planning import inner_loops, schedule


@pytest.fixture(autouse=True)
def on_the_cpu():
    with tack.device("cpu"):
        yield


@pytest.fixture
def forced_lanes(monkeypatch):
    """Give a function of a number, which makes the planner use lanes wherever it may, in a way that varies with it."""

    def force(number):
        def in_lanes(*arguments):
            cost, chosen = schedule.in_lanes(*arguments)
            if chosen.width == 1:
                return schedule.Choice(cost, chosen)
            tail = ("masked", "merged", "scalar")[number % 3]
            return schedule.Choice(0.0, chosen._replace(tail=tail, width=(8, chosen.width)[number // 3 % 2]))

        monkeypatch.setattr(inner_loops, "in_lanes", in_lanes)
        if number % 4:
            monkeypatch.setattr(planning, "in_lanes", in_lanes)

    return force
