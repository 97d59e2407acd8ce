"""What needs neither a GPU nor ROCm: targets, source, and the reasons that `hip` cannot run."""

import os
import re
import subprocess
import sys

import numpy as np
import pytest

import tack
from tack_backend_hip.target import PROCESSORS, make_target, named_target

X = np.ones(64, np.float32)


@tack.kernel
def total(x):
    s = 0.0
    for i in range(len(x)):
        s += x[i]
    return s


@pytest.mark.quick
@pytest.mark.parametrize(
    ("processor", "widest_mask"), [("gfx90a", 32), ("gfx942", 32), ("gfx1030", 16), ("gfx1201", 16)]
)
def test_a_sum_shuffles_across_the_processors_wavefront(processor, widest_mask):
    source = tack.inspect(total, X, target=f"hip/{processor}")
    assert max(map(int, re.findall(r"lane \^ (\d+)", source))) == widest_mask


def test_only_radeons_sample_in_hardware():
    sampling = {name for name in PROCESSORS if named_target(name).has("sample")}
    assert sampling == {name for name in PROCESSORS if name.startswith("gfx1")}
    assert not make_target("gfx1250").has("sample")


def test_a_target_names_its_processor_and_keeps_its_modes_for_the_compiler():
    target = make_target("gfx90a:sramecc+:xnack-")
    assert (str(target), target.options["target_id"]) == ("hip/gfx90a", "gfx90a:sramecc+:xnack-")
    assert str(named_target(None)) == "hip/gfx942"


def test_no_launch_has_more_threads_along_an_axis_than_32_bits_count():
    grid = named_target(None).grid
    assert max(grid.max_groups) * grid.max_group_size < 2**32


@pytest.mark.parametrize("architecture", ["gfx999", "gfx942 -O0", "gfx1100:xnack+", "sm_90"])
def test_an_unknown_architecture_lists_the_known_ones(architecture):
    with pytest.raises(ValueError, match=r"unknown hip architecture.*gfx942"):
        tack.inspect(total, X, target=f"hip/{architecture}")


def test_options_are_refused():
    with pytest.raises(TypeError, match="the hip device takes no options, but got narrow"):
        tack.device("hip", narrow=True)


def listing_after(statement):
    script = f"{statement}\nimport tack\ntry: tack.device('hip')\nexcept tack.DeviceUnavailable as error: print(error)"
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    return subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)


def test_missing_bindings_say_what_to_do():
    output = listing_after("import sys; sys.modules['rocm'] = None")
    assert re.search(r"\(no driver\): AMD's Python bindings are not installed.*Linux.*pip install", output)


def test_a_missing_rocm_says_what_to_do(tmp_path):
    pytest.importorskip("rocm.bindings", reason="AMD has no bindings for this platform")
    nowhere = bytes(tmp_path / "libamdhip64.so")
    output = listing_after(f"from rocm.bindings.util import paths; paths.get_library_path = lambda name: {nowhere}")
    assert re.search(r"\(no driver\): ROCm cannot be loaded \(.*libamdhip64.so.*Install ROCm.*ROCM_PATH", output)
