"""Each example runs at a small size on each compiled device, passes its own checks, and draws something."""

import os
import sys

import numpy as np
import pytest
from PIL import Image

SMALL = {
    "reaction_diffusion": "--width 96 --height 54 --steps 300",
    "lattice_boltzmann": "--height 56 --frames 6 --reynolds 60",
    "material_point": "--rows 30 --frames 12",
    "nbody": "--stars 600 --frames 8",
    "volume_rendering": "--voxels 32 --height 40 --frames 2",
}
DEVICES = [name for name in os.environ["TACK_TEST_DEVICES"].split(",") if not name.startswith("interpreter")]


@pytest.fixture
def run_example(run, root, tmp_path):
    def run_script(name, *arguments, **settings):
        return run(sys.executable, root / "examples" / f"{name}.py", *arguments, cwd=tmp_path, **settings)

    return run_script


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.quick] * (name == "reaction_diffusion")) for name in SMALL]
)
def test_an_example_checks_itself_and_draws(run_example, tmp_path, name, device):
    # Debug mode also shows that no index is out of bounds.
    output = run_example(name, "--device", device, *SMALL[name].split(), TACK_DEBUG="1")
    assert f"Running on {device}" in output and "Checked: " in output and "Warning" not in output
    (path,) = (tmp_path / "out").iterdir()
    with Image.open(path) as picture:
        picture.seek(picture.n_frames - 1)
        assert len(np.unique(picture.convert("L"))) > 32


def test_the_flow_takes_another_obstacle(run_example, tmp_path):
    for name, options in {"cylinder": [], "plate": ["--plate"]}.items():
        run_example("lattice_boltzmann", *SMALL["lattice_boltzmann"].split(), "--output", f"{name}.png", *options)
    assert (tmp_path / "cylinder.png").read_bytes() != (tmp_path / "plate.png").read_bytes()


def test_every_example_is_tried(root):
    assert {path.stem for path in root.glob("examples/*.py")} == {"support", *SMALL}


def test_a_missing_device_gives_one_line(run_example):
    (line,) = run_example("reaction_diffusion", "--device", "abacus", status=1).splitlines()
    assert line.startswith("'abacus' is unavailable (not installed)")


@pytest.mark.parametrize("error", ["0.2", "float('nan')"])
def test_a_failed_check_fails_the_program(run, root, error):
    code = f"import support; support.check('the error', {error}, 0.1)"
    assert run(sys.executable, "-c", code, cwd=root / "examples", status=1).startswith("FAILED: the error is")
