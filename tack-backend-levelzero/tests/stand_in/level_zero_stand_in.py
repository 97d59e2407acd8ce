"""Runs a command with two `level_zero` devices on the host. It needs `. .toolchains/env`.

    python level_zero_stand_in.py [--gpu dg2] [--api 1.3] tack conformance level_zero

Nothing of Tack is patched. Intel's libocloc makes the SPIR-V, and the real loader and its validation layer pass each
call to the test driver in this folder, which executes that SPIR-V.
"""

import argparse
import os
import sys
from pathlib import Path

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parents[2] / "tests" / "stand_ins"))

import host_build  # noqa: E402

GPUS = {
    "pvc": "has no samplers",
    "dg2": "has no f64, and no exact division",
    "tgllp": "has none of those two, no 64-bit atomics and no extensions",
    "bmg": "lacks nothing, and is newer than libocloc",
}


def intel_files():
    """Return where Intel's packages are unpacked."""
    return Path(os.environ["TACK_TEST_INTEL"])


def with_intels_libraries():
    """Return an environment in which libocloc and the loader are found. It has no driver besides Intel's own."""
    folders = [intel_files() / "lib" / "x86_64-linux-gnu", os.environ["TACK_TEST_ZE_LOADER"]]
    folders.append(os.environ.get("LD_LIBRARY_PATH", ""))
    return os.environ | {"LD_LIBRARY_PATH": os.pathsep.join(filter(None, map(str, folders)))}


#: The slices, their subslices and their units, of each GPU that Intel's driver can take the part of.
_LAYOUTS = {"pvc": "4x16x8", "dg2": "8x4x16", "tgllp": "1x6x16"}


def with_intels_driver(gpu, folder):
    """Return the environment in which Intel's own driver has a GPU that runs nothing. Work in `folder`."""
    # It writes each command there, with all the memory in use, which soon comes to many gigabytes.
    (folder / f"{gpu}_{_LAYOUTS[gpu]}_0_l0.aub").symlink_to(os.devnull)
    return with_intels_libraries() | {
        "NEOReadDebugKeys": "1",
        "SetCommandStreamReceiver": "1",  # A file.
        "ProductFamilyOverride": gpu,
        "HardwareInfoOverride": _LAYOUTS[gpu],
    }


def environment(gpu="pvc", api="1.14", follows_handles=True):
    """Return the environment in which `level_zero` is the test driver's GPU, under a version of the specification.

    While the validation layer follows handles, no one can use the driver's default context.
    """
    builtins = host_build.build_driver(HERE / "builtins.cpp", "-O1", "-fno-builtin", host_build.HERE / "runner.cpp")
    driver = host_build.build_driver(HERE / "driver.cpp", f"-I{intel_files() / 'include'}", builtins)
    return with_intels_libraries() | {
        "ZE_ENABLE_ALT_DRIVERS": str(driver),
        "ZE_ENABLE_VALIDATION_LAYER": "1",
        "ZE_ENABLE_PARAMETER_VALIDATION": "1",
        "ZE_ENABLE_HANDLE_LIFETIME": str(int(follows_handles)),
        "STAND_IN_BUILTINS": str(builtins),
        "STAND_IN_TRANSLATOR": str(intel_files() / "bin" / "llvm-spirv-14"),
        "STAND_IN_GPU": gpu,
        "STAND_IN_API": api,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--gpu", choices=GPUS, default="pvc", help="; ".join(map(" ".join, GPUS.items())))
    parser.add_argument("--api", default="1.14", help="the version of the specification that the driver follows")
    parser.add_argument("command", nargs=argparse.REMAINDER)
    options = parser.parse_args()
    os.execvpe(options.command[0], options.command, environment(options.gpu, options.api))
