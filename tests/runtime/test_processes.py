"""Kernels in several threads, after a fork, and in other processes."""

import concurrent.futures
import copy
import os
import pathlib
import pickle
import re
import sys
import threading

import numpy as np
import pytest

import tack


def test_threads_compile_once_and_get_their_own_results(device, counted):
    @tack.kernel
    def total(x, step):
        result = 0
        for i in range(len(x)):
            for _ in range(0, 2, step):
                result += x[i]
        return result

    barrier = threading.Barrier(4)

    def work(number):
        with device:
            x = (np.full, tack.full)[number % 2](40, number, np.int32)
            barrier.wait()
            for _ in range(5):
                assert total(x, 1) == 80 * number
                with pytest.raises(ValueError, match="zero"):
                    total(x, 0)

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-4)
    try:
        with concurrent.futures.ThreadPoolExecutor(4) as pool:
            list(pool.map(work, range(4)))
    finally:
        sys.setswitchinterval(interval)
    assert counted()["compiled"] == 1


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_child_forked_during_a_compile_can_compile(python):
    script = """
        import os, signal, threading, time, warnings
        import tack
        from tack.plugin import hookimpl
        from tack.plugin.discovery import open_backend

        warnings.simplefilter("ignore", DeprecationWarning)
        compiling = threading.Event()

        class Slow:
            @hookimpl
            def tack_compile(self):
                compiling.set()
                time.sleep(0.1)

        open_backend("interpreter").observe("slow", Slow())
        double = tack.kernel(lambda value: 2 * value)
        threading.Thread(target=double, args=(1,)).start()
        compiling.wait()
        if os.fork() == 0:
            signal.alarm(60)
            print(double(2), double(2.5), flush=True)
            os._exit(0)
        os.wait()
    """
    assert python(script, TACK_DEVICE="interpreter") == "4 5.0"


def test_a_kernel_is_its_own_copy():
    kernel = tack.kernel(test_a_kernel_is_its_own_copy)
    assert copy.copy(kernel) is copy.deepcopy([kernel])[0] is kernel


def test_an_importable_kernel_pickles_by_name():
    from tack.runtime.array_kernels import fill

    assert pickle.loads(pickle.dumps(fill)) is fill
    assert copy.deepcopy(fill) is fill


def test_a_local_kernel_that_arrives_again_is_compiled_once(interpreter, counted):
    def make(factor):
        return tack.kernel(lambda value: factor * value)

    pickles = [pickle.dumps(make(factor)) for factor in (2, 3)]
    assert [pickle.loads(pickled)(5) for pickled in pickles * 2] == [10, 15] * 2
    assert counted() == {"compiled": 2, "variant_hit": 2}


def test_errors_name_the_file_of_a_kernel_and_a_function_that_came_by_value(interpreter):
    @tack.func
    def faulty(value):
        return value.nothing

    for local in tack.kernel(lambda value: value.nothing), tack.kernel(lambda value: faulty(value)):
        with pytest.raises(tack.CompileError) as caught:
            pickle.loads(pickle.dumps(local))(1)
        assert {place.file for place in caught.value.location.chain()} == {__file__}


def test_a_local_kernel_runs_where_its_file_is_gone(python, tmp_path):
    sender = """
        import pickle, sys
        import tack

        OFFSET = 100

        @tack.func
        def shifted(value):
            return value + OFFSET

        def make(factor):
            @tack.kernel
            def scale(value, extra=1):
                return shifted(factor * value) + tack.popcount(extra)
            return scale

        kernel = make(3)
        assert kernel(2) == 107
        with open(sys.argv[1], "wb") as file:
            pickle.dump(kernel, file)
    """
    receiver = "import pickle, sys; print(pickle.load(open(sys.argv[1], 'rb'))(5))"
    python(sender, tmp_path / "kernel.pickle", TACK_DEVICE="interpreter")
    assert python(receiver, tmp_path / "kernel.pickle", TACK_DEVICE="interpreter") == "116"


@pytest.mark.quick
def test_importing_tack_loads_no_backend_and_no_compiler(python):
    loaded = python("import sys; from tack import *; print(*sys.modules)").split()
    heavy = ("tack_backend", "tack.interpreter", "tack.passes", "tack.frontend.source", "cloudpickle", "platformdirs")
    assert "tack.runtime.kernel" in loaded
    assert not [name for name in loaded if name.startswith(heavy)]


@pytest.mark.quick
def test_a_program_loads_only_the_parts_that_it_uses(python):
    script = """
        import sys, numpy
        known = set(sys.modules)
        import tack
        print(*set(sys.modules) - known)
        tack.kernel(lambda: 1)()
        print(*sys.modules)
    """
    at_import, after_call = map(str.split, python(script, TACK_DEVICE="interpreter").splitlines())
    unused = ("tack_backend", "tack.runtime.auto", "tack.graphs", "tack.tasks", "tack.isa", "tack.profiling")
    assert at_import == ["tack"]
    assert not [name for name in after_call if name.startswith(unused)]


def test_the_stub_lists_the_public_names():
    stub = pathlib.Path(tack.__file__).with_suffix(".pyi").read_text()
    listed = {name: home for home, name in re.findall(r"from (\S+) import \w+ as (\w+)", stub)}
    names = {*tack.__all__, *tack._SUBMODULES}
    assert listed.keys() == {name for name in names if not isinstance(getattr(tack, name), type(tack.sqrt))}
    assert all(getattr(sys.modules[home], name) is getattr(tack, name) for name, home in listed.items())
    assert (tack.bool.name, tack.pow(2.0, 3.0), hasattr(tack, "nonsense")) == ("bool", 8, False)


def test_debug_mode_comes_from_the_environment(python):
    assert [python("import tack; print(tack.get_debug())", TACK_DEBUG=value) for value in "10"] == ["True", "False"]
