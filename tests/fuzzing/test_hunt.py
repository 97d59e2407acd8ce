"""The generators of random kernels, the shrinker, and the program that runs them."""

import ast
import multiprocessing
import subprocess
import sys
import textwrap

import pytest

from tack import conformance
from tack.conformance.generated import hunt
from tack.conformance.generated.shrinking import shrink
from tack.conformance.random_kernels import random_case, random_program
from tack.plugin import hookimpl, observing

#: These found faults.
REGRESSIONS = [1374, 110119, 613568]


def fails(seed, source=None):
    case = random_case(seed, source)
    try:
        conformance.check(case, "cpu", case.modes[0])
    except AssertionError:
        return True
    return False


@pytest.mark.parametrize("seed", [*range(100, 135), *REGRESSIONS])
def test_a_random_kernel_agrees_with_python(seed):
    case = random_case(seed)
    assert conformance.check(case, "cpu", case.modes[0]) == "passed"


@pytest.mark.device("opencl")
@pytest.mark.parametrize("seed", [490006, 490202, 490230])
def test_barriers_under_a_branch_on_opencl(seed):
    case = random_case(seed)
    assert conformance.check(case, "opencl", case.modes[0]) == "passed"


@pytest.mark.quick
def test_a_seed_always_gives_the_same_program():
    sources = [random_program(seed).source for seed in (*range(7), *range(7))]
    assert sources[:7] == sources[7:] and len(set(sources)) == 7


class AddsForSubtracting:
    @hookimpl(wrapper=True)
    def tack_codegen(self):
        return (yield).replace("= fsub ", "= fadd ")


def test_a_planted_fault_is_found_and_cut_down():
    nests = (seed for seed in range(1, 400) if seed % 7 in (1, 3) and "f32(3)" in random_program(seed).source)
    with observing(AddsForSubtracting()):
        seed = next(seed for seed in nests if "] - a" in random_program(seed).source and fails(seed))
        source = random_program(seed).source
        smaller = shrink(source, lambda cut: "] - a" in cut and hunt.judged("cpu", seed, cut).kind == "wrong")
    assert len(smaller) < len(source) and not fails(seed, smaller)


@pytest.mark.quick
def test_shrinking_leaves_only_what_the_failure_needs():
    source = "def f(a):\n    b = a + 1\n    if b:\n        c = min(a, 2) * (a // 0 + b)\n    return c\n"

    def divides_by_zero(cut):
        names = {}
        try:
            exec(cut + "f(1)", names)
        except Exception as error:
            return isinstance(error, ZeroDivisionError)
        return False

    assert ast.dump(ast.parse(shrink(source, divides_by_zero))) == ast.dump(ast.parse("def f(a): c = a // 0"))


def test_an_endless_cut_never_reaches_the_device():
    head = random_program(0).source.partition("def generated")[2].partition("\n")[0]
    assert hunt.judged("cpu", 0, f"def generated{head}\n    while n:\n        pass\n").kind == "invalid"


def test_a_cut_leaves_the_source_of_its_seed_alone():
    case = random_case(3)
    random_case(3, "def generated():\n    pass\n")
    assert conformance.check(case, "cpu", case.modes[0]) == "passed"


def test_a_worker_outlives_a_crash():
    worker = hunt.Worker()
    try:
        (process,) = [child for child in multiprocessing.active_children() if child.name == "hunt"]
        process.kill()
        assert [worker.judge("cpu", 1).kind for _ in range(2)] == ["crash", "passed"]
    finally:
        worker.close()


def test_the_command_counts_what_it_ran(capsys):
    assert hunt.main(["cpu", "interpreter,grid=True", "--first", "3", "--count", "1", "--jobs", "1"]) == 0
    assert capsys.readouterr().out == "cpu: 1 passed\ninterpreter,grid=True: 1 passed\n"


@pytest.mark.skipif(sys.platform == "win32", reason="needs a group of processes")
def test_an_interrupted_hunt_gives_its_counts():
    script = """
        import os, signal
        from tack.conformance.generated import hunt

        signal.signal(signal.SIGINT, signal.default_int_handler)
        judge = hunt.Worker.judge

        def judge_until_the_third(worker, device, seed):
            if seed == 5 + 2 * 7:
                os.killpg(0, signal.SIGINT)
            return judge(worker, device, seed)

        hunt.Worker.judge = judge_until_the_third
        hunt.main(["cpu", "--first", "5", "--step", "7", "--jobs", "1"])
    """
    command = [sys.executable, "-c", textwrap.dedent(script)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, start_new_session=True)
    assert done.stdout == "cpu: 2 passed\n" and "KeyboardInterrupt" in done.stderr
