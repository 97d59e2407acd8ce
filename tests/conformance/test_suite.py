"""The suite itself: it covers the op table, and it fails a backend that is wrong, naming the fault."""

import contextlib
import itertools
import linecache
import os
import re
import subprocess
import sys
import types
from dataclasses import replace

import pytest

import tack
from tack import conformance, interpreter
from tack.conformance.cache_target import check_cache_target
from tack.interpreter.device import InterpreterDevice
from tack.ir import OPS, SCALARS, Rewriter
from tack.ir.target import FEATURES
from tack.plugin import API_VERSION, hookimpl, register_backend

NUMBERS = itertools.count()


def altered_interpreter(alter=Rewriter.copy, **options):
    """Open a new backend: the interpreter, with each op passed through `alter`."""
    name = f"altered{next(NUMBERS)}"
    rewriter = type("Altering", (Rewriter,), {"rewrite": alter})

    @hookimpl
    def tack_devices():
        return [InterpreterDevice(replace(interpreter.make_target(**options), backend=name))]

    @hookimpl
    def tack_codegen(target, module):
        stages = tuple(rewriter().run(stage) for stage in module.stages)
        return interpreter.tack_codegen(target, replace(module, stages=stages))

    hooks = {key: value for key, value in vars(interpreter).items() if key.startswith("tack_")}
    hooks |= {"tack_devices": tack_devices, "tack_codegen": tack_codegen, "TACK_API_VERSION": API_VERSION}
    register_backend(name, types.SimpleNamespace(**hooks))
    return tack.device(name)


def replacing(code, other):
    def alter(self, op, args):
        if op.code != code or (other == "quot" and op.dtype.is_float):
            return self.copy(op, args)
        return other and self.builder.emit(other, *args)

    return alter


def check(name, device, debug=False):
    (case,) = conformance.cases([name])
    return conformance.check(case, device, debug)


def test_every_overload_of_every_op_has_a_case():
    used = set()
    for case in conformance.cases(["ops.arithmetic.*", "ops.elementary.*", "ops.conversions.*"]):
        for line in linecache.getlines(case.function.__code__.co_filename)[2:]:
            result, code = re.match(r" *out_(\w+)\[.*? = op_(\w+)", line).groups()
            used.add((code, tuple(re.findall(r"\bin_(\w+)\[", line)), result))
    declared = {
        (code, tuple(map(str, operands)), str(result))
        for code, spec in OPS.items()
        for operands, result in spec.overloads
    }
    assert used == declared


def test_shards_divide_the_cases():
    names = [case.name for case in conformance.cases()]
    assert len(set(names)) == len(names)
    assert sorted(case.name for k in range(3) for case in conformance.cases(shard=(k, 3))) == sorted(names)


@pytest.mark.parametrize(
    ("code", "other", "name", "complaint"),
    [
        ("floordiv", "quot", "numbers.division_of_loop_variables", r"at size 300 with 7 out\[0, 0\] is -21, not -22"),
        ("rotl", "rotr", "ops.arithmetic.u32", r"rotl\(u32, u32\) -> u32 of 1, 1 gave 2147483648, not 2"),
        ("fma", "muladd", "ops.arithmetic.f32", r"fma\(f32, f32, f32\) -> f32 of"),
        ("min", "minimum", "mathematics.nan_in_min_and_max", r"out\[0, 0\] is nan, not 1.0"),
        ("store", None, "functions.λύση", r"float4\[0\] is 77"),
    ],
)
def test_a_wrong_op_is_named(code, other, name, complaint):
    with pytest.raises(AssertionError, match=complaint):
        check(name, altered_interpreter(replacing(code, other)))


def test_an_inaccurate_function_fails():
    def alter(self, op, args):
        value = self.copy(op, args)
        return self.builder.binary("mul", value, 1 + 2**-20) if op.code == "tanh" else value

    with pytest.raises(AssertionError, match=r"tanh\(f32\)"):
        check("ops.elementary.f32", altered_interpreter(alter))


def test_a_lost_barrier_fails():
    with pytest.raises(RuntimeError, match=r"race|before anything has written"):
        check("reductions.reductions_of_bools", altered_interpreter(replacing("barrier", None), grid=True))


def test_a_call_that_runs_elsewhere_fails(monkeypatch):
    device, elsewhere = altered_interpreter(), tack.device("interpreter")
    (case,) = conformance.cases(["random.0"])
    kernel = case.kernel()

    def fall_back(*arguments):
        with elsewhere:
            return kernel(*arguments)

    monkeypatch.setattr(conformance.Case, "kernel", lambda self: fall_back)
    with pytest.raises(AssertionError, match="should have run on"):
        conformance.check(replace(case, trials=case.trials[:1]), device)


@pytest.mark.quick
def test_what_is_undeclared_must_be_refused(capsys):
    device = tack.device("interpreter", dtypes=("bool", "i32", "u32", "i64", "u64", "f32"))
    assert conformance.main(device, ["numbers.no_fast_math.*"]) == 0
    table = capsys.readouterr().out
    assert re.search(r"(?m)^f64 \(undeclared\) +0 +2 +0$", table)
    assert re.search(r"(?m)^f32 +2 +0 +0$", table)
    assert table.endswith("2 passed, 2 refused, 0 failed\n")


def test_a_false_capability_fails(capsys):
    def alter(self, op, args):
        if op.type is tack.f64:
            raise tack.UnsupportedError("this device has no f64 after all", op.loc, capability="loops")
        return self.copy(op, args)

    device = altered_interpreter(alter, features=FEATURES.keys() - {"loops"})
    assert conformance.main(device, ["numbers.no_fast_math.*"]) == 1
    table = capsys.readouterr().out
    assert "FAILED numbers.no_fast_math.f64 in debug mode (needs f64)\n    a false capability: " in table
    assert "this device has no f64 after all" in table
    assert re.search(r"(?m)^f64 +0 +0 +2$", table)
    assert re.findall(r"(\w+) may be a false capability", table) == ["f64"]


def test_a_type_that_runs_though_undeclared_fails():
    (case,) = conformance.cases(["order.*"], shard=(0, 100))
    with pytest.raises(AssertionError, match="does not declare f64, yet it refused nothing"):
        conformance.check(replace(case, needs=("f64",)), tack.device("interpreter", dtypes=SCALARS[:-1]))


def test_denormals_may_be_flushed_only_where_that_is_declared():
    device = altered_interpreter(flush_denormals=True)
    device.target = replace(device.target, flushes_denormals=(tack.f32,))
    assert check("ops.with_constants.f32", device) == "passed"
    with pytest.raises(AssertionError, match=r"f64 of .*e-3\d\d.* gave"):
        check("ops.with_constants.f64", device)


class Cached:
    """A backend whose hooks under test are its own, and the rest the interpreter's."""

    TACK_API_VERSION = API_VERSION
    tack_devices, tack_target = map(staticmethod, (interpreter.tack_devices, interpreter.tack_target))
    tack_codegen, tack_launch = map(staticmethod, (interpreter.tack_codegen, interpreter.tack_launch))

    def __init__(self, key):
        self.key = key

    @hookimpl
    def tack_cache_target(self):
        return self.key()

    @hookimpl
    def tack_compile(self, source):
        return f"{source}# {os.getenv('CACHED_LEVEL', '2')}".encode()


@pytest.mark.parametrize(
    ("key", "complaint"),
    [
        (lambda: os.environ.get("CACHED_LEVEL"), None),
        (lambda: "fixed", "tack_cache_target ignores the option CACHED_LEVEL=0 in the environment"),
        (NUMBERS.__next__, "changes from run to run"),
        (set, "must give JSON data"),
    ],
)
def test_the_cache_target_is_checked(key, complaint):
    name = f"cached{next(NUMBERS)}"
    register_backend(name, Cached(key))
    with pytest.raises(AssertionError, match=complaint) if complaint else contextlib.nullcontext():
        check_cache_target(replace(interpreter.make_target(), backend=name))


def test_a_pattern_that_matches_nothing_is_no_success():
    assert conformance.main("interpreter", ["nothing.*"]) == 1


def test_killing_the_command_ends_its_worker():
    script = """
import os, tack
from tack import conformance
from tack.conformance.findings import Worker
worker = Worker()
print(worker.examine(conformance.cases(["order.*"])[0], tack.device("interpreter"), False).verdict, flush=True)
os._exit(0)
"""
    # The worker shares the pipe, so this returns only once it has gone too.
    assert (
        subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=120).stdout == "passed\n"
    )
