"""Source to a binary, through the system's C++ compiler."""

import os
import platform
import shlex
import subprocess
import tempfile
from pathlib import Path

from tack.plugin import DriverMissing

#: No fast math, and no fused multiply and add but those that the core asks for.
OPTIONS = ("-std=c++20", "-O1", "-ffp-contract=off", "-fno-math-errno", "-w", "-shared", "-fPIC")


def options() -> list[str]:
    """Return the options for every kernel. The cache's key and the build both read them here, so they agree."""
    return [*OPTIONS, *shlex.split(os.environ.get("ACME_CXXFLAGS", ""))]


def version() -> str:
    """Return the compiler's account of itself, and the machine that it compiles for."""
    return _run("--version") + platform.machine()


def build(source: str) -> bytes:
    """Return the shared library that some source compiles to."""
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, "kernel.so")
        _run(*options(), "-x", "c++", "-", "-o", str(library), source=source)
        return library.read_bytes()


def _run(*arguments: str, source: str = "") -> str:
    command = shlex.split(os.environ.get("CXX") or "c++")
    try:
        done = subprocess.run([*command, *arguments], input=source, capture_output=True, text=True)
    except FileNotFoundError:
        raise DriverMissing(f"there is no {command[0]}: install a C++20 compiler, or set CXX to one") from None
    if done.returncode:
        raise RuntimeError(f"{command[0]} failed:\n{done.stderr}")
    return done.stdout
