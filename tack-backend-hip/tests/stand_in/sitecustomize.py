"""With this folder on PYTHONPATH, any Python program's `hip` devices run on the host.

The backend's own code runs unchanged, through AMD's bindings, over the stand-in runtime in this folder. hipRTC still
compiles every kernel, and then the same source is built as host C++, which is what runs.

    TACK_TEST_ROCM       the ROCm whose hipRTC compiles; `make toolchains` installs one, and sets this
    STAND_IN_HIP_GPUS    the GPUs, with commas between them: by default a gfx942 and a gfx1100
    STAND_IN_HIPRTC=off  builds kernels for the host alone, which is quicker
"""

import os
import sys
from pathlib import Path

from rocm.bindings.util import paths

HERE = Path(__file__).parent
sys.path.append(str(HERE.parents[2] / "tests" / "stand_ins"))

from host_build import build_driver, runner  # noqa: E402
from simt_build import build_module  # noqa: E402

os.environ["ROCM_PATH"] = os.environ["TACK_TEST_ROCM"]
# What is built here names files that `make clean` removes.
os.environ.setdefault("TACK_CACHE", "off")

runner()
_runtime, _find_library = bytes(build_driver(HERE / "runtime.cpp")), paths.get_library_path
paths.get_library_path = lambda name: _runtime if name == "amdhip64" else _find_library(name)

from tack_backend_hip import compiler  # noqa: E402

_compile_with_hiprtc = compiler.code_object


def _compile_for_host(target, source):
    code = b"" if os.environ.get("STAND_IN_HIPRTC") == "off" else _compile_with_hiprtc(target, source)
    library = build_module(HERE / "hip_on_host.h", source)
    return code + f"{target.options['target_id']}\0{library}\0".encode()


compiler.code_object = _compile_for_host
