"""Libraries, their functions, and pipelines."""

import re

from objc import MACOS, Native, message, require
from pyobjc_metadata import CONSTANTS

from Metal.language import CompileError, compile_library

#: Without the attribute that asks for more, a kernel that uses many registers may get groups as small as this.
_THREADS_UNASKED = 64


class Error(Native):
    def __init__(self, text):
        self._text = text

    @message
    def localizedDescription(self):
        return self._text


class Descriptor(Native):
    """An object of settings. One instance stands for its class too."""

    @message
    def alloc(self):
        return type(self)()

    @message
    def init(self):
        return self


class CompileOptions(Descriptor):
    version = None
    is_safe = is_precise = False

    @message
    def setLanguageVersion_(self, version):
        self.version = version

    @message
    def setFastMathEnabled_(self, enabled):
        self.is_safe = self.is_precise = not enabled

    @message
    def setMathMode_(self, mode):
        require(MACOS >= (15,), "mathMode needs macOS 15")
        self.is_safe = mode == CONSTANTS.MTLMathModeSafe

    @message
    def setMathFloatingPointFunctions_(self, functions):
        require(MACOS >= (15,), "mathFloatingPointFunctions needs macOS 15")
        self.is_precise = functions == CONSTANTS.MTLMathFloatingPointFunctionsPrecise


def new_library(gpu, source, options):
    """Return a library and an error, one of which is None."""
    require(options and options.is_safe and options.is_precise, "fast math is on, and would change results")
    require(options.version == CONSTANTS.MTLLanguageVersion3_0, "the stand-in knows version 3.0 of the language")
    require(gpu.family == "apple7" or "simd_" not in source, "the width of this GPU's SIMD-groups varies")
    try:
        return Library(gpu, source), None
    except CompileError as error:
        return None, Error(str(error))


class Library(Native):
    def __init__(self, gpu, source):
        self.gpu = gpu
        self.code, self._kernels = compile_library(source, float_atomics=gpu.family != "mac2")
        self.cooperates = bool(re.search(r"threadgroup_barrier|simd_", source))

    @message
    def newFunctionWithName_(self, name):
        return Function(self, self._kernels[name]) if name in self._kernels else None


class Function(Native):
    def __init__(self, library, kernel):
        self.library, self.kernel = library, kernel


def new_pipeline(gpu, function):
    """Return a pipeline and an error, one of which is None."""
    require(isinstance(function, Function) and function.library.gpu is gpu, "a pipeline needs a function of its GPU")
    kernel = function.kernel
    if kernel.shared_bytes > gpu.maxThreadgroupMemoryLength():
        return None, Error(f"Threadgroup memory size ({kernel.shared_bytes}) exceeds the maximum")
    if (kernel.most_threads or 0) > gpu.maxThreadsPerThreadgroup().width:
        return None, Error("Specified total max threads per threadgroup exceeds the maximum")
    if gpu.family == "mac2" and any(parameter.pointers for parameter in kernel.parameters):
        return None, Error("A buffer's address in an argument buffer needs Metal 3")
    return Pipeline(gpu, function), None


class Pipeline(Native):
    def __init__(self, gpu, function):
        self.gpu, self.kernel = gpu, function.kernel
        self.cooperates = function.library.cooperates
        self.entry = function.library.code[f"call_{self.kernel.name}"]

    @message
    def maxTotalThreadsPerThreadgroup(self):
        return min(self.kernel.most_threads or _THREADS_UNASKED, self.gpu.most_threads_of_a_pipeline)

    @message
    def threadExecutionWidth(self):
        return self.gpu.simd_width
