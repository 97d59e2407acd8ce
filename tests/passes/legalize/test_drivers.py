"""The last steps, which guard against a driver: pinned floats, and the watch on loops."""

import numpy as np
import pytest

import tack
from tack.plugin import hookimpl
from tack.plugin.discovery import open_backend

from .support import assert_same_floats, interpreter

pytestmark = pytest.mark.quick


def rounding_error(x, y, out):
    for i in range(len(out)):
        total = x[i] + y[i]
        out[i] = (total - x[i]) - y[i] + (x[i] - x[i])


class Modules(list):
    @hookimpl(wrapper=True)
    def tack_codegen(self, module):
        self.append(module)
        return (yield)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_pinned_floats_give_the_same_bits_and_hide_each_operand_differently(dtype):
    x, y = np.array([[1e20, 0.1, np.inf, -0.0], [1, 0.7, 1, -0.0]], dtype)
    got, wanted, modules = np.empty(4, dtype), np.empty(4, dtype), Modules()
    with interpreter(grid=True, without=("fast_math",)), open_backend("interpreter").observing("modules", modules):
        tack.kernel(rounding_error)(x, y, got)
    with np.errstate(all="ignore"):
        rounding_error(x, y, wanted)
    assert_same_floats(got, wanted)
    sums = [op for op in modules[0].stages[0].walk() if op.code in ("add", "sub") and op.dtype.is_float]
    assert {tuple((arg.code, arg.args[0].code) for arg in op.args) for op in sums} == {
        (("bitcast", "xor"), ("bitcast", "add"))
    }


def triangles(counts):
    for i in range(len(counts)):
        for k in range(counts[i]):
            counts[i] += k


class SpentBudget:
    """While it is on, the watch's loop makes one pass, as it does on a driver whose budget is spent."""

    is_on = False

    @hookimpl(wrapper=True)
    def tack_launch(self):
        launch = yield
        return lambda *arguments: launch(*arguments[:-1], 1 if self.is_on else arguments[-1])


def test_a_call_raises_just_when_its_loops_were_cut_short():
    kernel, driver = tack.kernel(triangles), SpentBudget()
    with interpreter(grid=True, loop_budget=1000), open_backend("interpreter").observing("driver", driver):
        for driver.is_on in (False, True, True, False):
            counts = np.arange(5)
            if driver.is_on:
                with pytest.raises(RuntimeError, match=r"'triangles' did not finish.*1,000 iterations"):
                    kernel(counts)
            else:
                kernel(counts)
                assert counts.tolist() == [0, 1, 3, 6, 10]


def test_a_kernel_without_loops_is_not_waited_for():
    with interpreter(grid=True, loop_budget=1000):
        assert "fetch" not in tack.inspect(tack.kernel(rounding_error), *np.ones((3, 4)), mode="ir")
        assert "fetch" in tack.inspect(tack.kernel(triangles), np.arange(5), mode="ir")
