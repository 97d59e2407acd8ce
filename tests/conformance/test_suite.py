"""The suite itself: it covers the op table, and it fails a backend that is wrong, naming the fault."""

import itertools
import linecache
import re
import types
from dataclasses import replace

import pytest

import tack
from tack import conformance, interpreter
from tack.interpreter.device import InterpreterDevice
from tack.ir import OPS, Rewriter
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


def test_a_device_without_atomics_refuses_colliding_updates():
    assert (
        check("updates.histogram", tack.device("interpreter", without=("atomic", "atomic_cas", "accumulate")))
        == "refused"
    )


def test_a_false_capability_fails(capsys):
    def alter(self, op, args):
        if op.type is tack.f64:
            raise tack.UnsupportedError("this device has no f64 after all")
        return self.copy(op, args)

    assert conformance.main(altered_interpreter(alter), ["numbers.no_fast_math.*"]) == 1
    table = capsys.readouterr().out
    assert "FAILED numbers.no_fast_math.f64 in debug mode\n    UnsupportedError: this device has no f64" in table
    assert re.search(r"(?m)^f64 +0 +0 +2$", table)


def test_a_pattern_that_matches_nothing_is_no_success():
    assert conformance.main("interpreter", ["nothing.*"]) == 1
