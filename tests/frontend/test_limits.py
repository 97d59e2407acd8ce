"""What lies within the stated limits runs, and what lies past them is refused with the reason."""

import numpy as np
import pytest

import tack
from tack.frontend import context

HEAD = "@tack.kernel\ndef kernel(x):\n    for i in range(len(x)):\n"


def alternatives(count):
    return f"{HEAD}        if x[i] < 0: pass\n" + "".join(
        f"        elif x[i] < {k}: x[i] += {k}\n" for k in range(count)
    )


def early_returns(count):
    returns = "".join(f"    if v < {k}: return v * {k}\n" for k in range(count))
    return f"@tack.func\ndef choose(v):\n{returns}    return v\n{HEAD}        x[i] = choose(x[i])\n"


def conjunction(count):
    return f"{HEAD}        x[i] = " + " and ".join(f"x[i] != {k}" for k in range(count)) + "\n"


def calls(depth, each=1):
    functions = [f"def f{k + 1}(v): return {f'f{k}(' * each}v{')' * each}\n" for k in range(depth)]
    return "@tack.func\n".join(["", "def f0(v): return v + 1\n", *functions]) + f"{HEAD}        x[i] = f{depth}(x[i])\n"


def local_arrays(count):
    uses = "        t{0} = tack.local_array(tack.u8, 65536); t{0}[i] = 1; x[i] += t{0}[i]\n"
    return HEAD + "".join(map(uses.format, range(count)))


@pytest.mark.parametrize("source", [alternatives(95), early_returns(95), conjunction(95), calls(38)], ids=len)
def test_deep_code_within_the_limits_runs(run_file, source):
    kernel, got = run_file(source)["kernel"], np.array([-1, 3, 90, 200])
    wanted = got.copy()
    kernel(got)
    kernel.py_func(wanted)
    assert got.tolist() == wanted.tolist()


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        *((deep(110), "nested over 100 deep") for deep in (alternatives, early_returns, conjunction)),
        *((deep(400), "nested too deeply") for deep in (alternatives, early_returns, conjunction)),
        (calls(45), "40"),
        (local_arrays(9), "limit of 524,288"),
    ],
    ids=len,
)
def test_code_past_a_limit_is_refused(run_file, source, reason):
    with pytest.raises(tack.CompileError, match=reason) as refusal:
        run_file(source)["kernel"](np.ones(4))
    assert refusal.value.location


def test_local_arrays_may_fill_their_limit(run_file):
    x = np.zeros(2)
    run_file(local_arrays(8))["kernel"](x)
    assert x.tolist() == [8, 8]


def test_inlining_that_doubles_at_each_call_stops(run_file, monkeypatch):
    monkeypatch.setattr(context, "MOST_NODES", 5000)
    with pytest.raises(tack.CompileError, match="over 5,000 expressions"):
        run_file(calls(35, each=2))["kernel"](np.ones(4))


def test_a_call_takes_only_so_many_numbers(run_file):
    kernel = run_file("@tack.kernel\ndef last(numbers):\n    return numbers[-1]\n")["last"]
    assert kernel(tuple(range(1024))) == 1023
    with pytest.raises(ValueError, match=r"'numbers\[1024\]'.*at most 1024"):
        kernel(tuple(range(100_000)))
