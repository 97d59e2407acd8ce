import pytest

from tack import conformance

RUNS = {f"{case.name}{'-debug' * debug}": (case, debug) for case in conformance.cases() for debug in case.modes}


@pytest.mark.parametrize("run", RUNS)
def test_conformance(run):
    case, debug = RUNS[run]
    # Once the target declares less than everything, "refused" is right for the cases that need the rest.
    assert conformance.check(case, "acme", debug) == "passed"
