"""Reads what PyObjC's wheel for macOS says of the Metal framework. `make toolchains` fetches it."""

import builtins
import os
import re
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import SimpleNamespace

_WHEEL = Path(os.environ.get("TACK_TEST_PYOBJC") or Path(__file__).parents[3] / ".toolchains" / "metal" / "pyobjc")

#: What has only integers and objects in its signature, and belongs to a class, for which PyObjC needs no metadata.
PLAIN_SELECTORS = {
    *("alloc", "init", "localizedDescription"),
    *("setLanguageVersion:", "setMathMode:", "setMathFloatingPointFunctions:"),
    *("setTextureType:", "setPixelFormat:", "setWidth:", "setHeight:", "setDepth:", "setUsage:", "setStorageMode:"),
}


class _Recorder:
    """Takes the place of the module `objc` while the metadata registers itself."""

    arch = "arm64"

    def __init__(self):
        self.selectors = {}

    def registerMetaDataForSelector(self, class_name, selector, metadata):
        # A protocol's methods are registered for every object, and come before any one class's.
        if class_name == b"NSObject" or selector.decode() not in self.selectors:
            self.selectors[selector.decode()] = metadata

    def __getattr__(self, name):
        return lambda *arguments, **keywords: None


def _read():
    recorder, path = _Recorder(), _WHEEL / "Metal" / "_metadata.py"
    imports = {"__import__": lambda name, *rest: recorder if name == "objc" else __import__(name, *rest)}
    names = {"__builtins__": vars(builtins) | imports, "__name__": "_metadata"}
    exec(SourceFileLoader("_metadata", str(path)).get_code("_metadata"), names)
    constants = {name: int(value) for name, value in re.findall(r"(\w+)@(-?\d+)(?=\$)", names["enums"])}
    return SimpleNamespace(selectors=recorder.selectors, constants=constants, functions=names["functions"])


METADATA = _read()
CONSTANTS = SimpleNamespace(**METADATA.constants)
