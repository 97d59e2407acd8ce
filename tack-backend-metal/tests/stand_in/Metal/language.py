"""Stands in for Metal's compiler: it refuses what the language lacks, and builds the rest as host C++."""

import ctypes
import os
import re
import subprocess
from typing import NamedTuple

from Metal.host import HOST, build_kernel

_CHECK = [os.environ.get("TACK_TEST_CLANG", "clang-15"), "-x", "clcpp", "-cl-std=clc++2021", "-target", "spir64"]
_CHECK += ["-cl-no-stdinc", "-Xclang", "-cl-ext=-all", "-fsyntax-only", "-w", f"-I{HOST}", "-"]

#: What clang lets pass.
_REFUSED = {
    r"\blong long\b|\dU?LL\b": "there is no long long",
    r"\bdouble\b": "there is no double",
    r"\b(goto|new|delete|throw|try|virtual|register|thread_local)\b": "this part of C++ is missing",
    r"(?m)^[ \t]+static\b": "a function may have no static variable",
    r"(?m)^[ \t]+constant [\w ]+(\[\d*\])? =": "a function's variable may not be in the constant space",
    r"#include(?! <metal_stdlib>)": "there is no other header",
    r"__builtin|\bstand_in_|\bc_library\b": "this belongs to the host",
}
_SCALARS = {"char": "b", "uchar": "B", "short": "h", "ushort": "H", "int": "i", "uint": "I", "long": "q", "ulong": "Q"}
_SCALARS |= {"float": "f", "bool": "?"}
_POSITIONS = {
    "thread_position_in_threadgroup": "stand_in_thread",
    "threadgroup_position_in_grid": "stand_in_group",
    "threadgroups_per_grid": "stand_in_groups",
}
SLOTS = {"buffer": 31, "texture": 128}

_KERNEL = re.compile(
    r"^(?:\[\[max_total_threads_per_threadgroup\((?P<threads>\d+)\)\]\]\s*)?"
    r"kernel void (?P<name>\w+)\((?P<parameters>[^{]*)\)\s*\{(?P<body>.*?)^\}",
    re.MULTILINE | re.DOTALL,
)
_PARAMETER = re.compile(r"\s*(?P<type>.+?) ?\w+ \[\[(?P<kind>\w+)(?:\((?P<slot>\d+)\))?\]\]\s*")
_SHARED_ARRAY = re.compile(r"^([ \t]+)threadgroup (?=(\w+) \w+\[(\d+)\])", re.MULTILINE)
_REMAINDER = re.compile(r"= ([^=;%]+) % ([^;]+);")


class CompileError(Exception):
    pass


class Parameter(NamedTuple):
    type: str
    #: "buffer", "texture" or a position's attribute.
    kind: str
    slot: int | None
    #: The fewest bytes that a buffer may hold.
    size: int = 0
    #: For a struct, the offset of each pointer in it, and whether the kernel may write through that.
    pointers: tuple[tuple[int, bool], ...] = ()


class Kernel(NamedTuple):
    name: str
    parameters: list[Parameter]
    most_threads: int | None
    shared_bytes: int


def check_address_spaces(source, float_atomics=True):
    """Raise CompileError for a pointer into the wrong memory, a global variable, or a name or type that Metal lacks."""
    for pattern, rule in _REFUSED.items():
        if found := re.search(pattern, source):
            raise CompileError(f"error: {rule}: {found[0].strip()}")
    done = subprocess.run([*_CHECK, *_features(float_atomics)], input=source, text=True, capture_output=True)
    if done.returncode:
        raise CompileError(done.stderr[:4000])


def _features(float_atomics):
    return ["-DSTAND_IN_FLOAT_ATOMICS"] if float_atomics else []


def compile_library(source, float_atomics):
    """Return the host library of some source, with a function `call_NAME` for each kernel, and the kernels by name."""
    check_address_spaces(source, float_atomics)
    kernels = {found["name"]: _kernel(found, source) for found in _KERNEL.finditer(source)}
    text = "\n".join([_for_the_host(source), *map(_caller, kernels.values())])
    return ctypes.CDLL(build_kernel(HOST / "metal_stdlib", text, "-fsigned-char", *_features(float_atomics))), kernels


def _for_the_host(source):
    """Share a group's arrays between its threads, and check the operands of each `%`."""
    text = _REMAINDER.sub(r"= stand_in_remainder(\1, \2);", _SHARED_ARRAY.sub(r"\1static ", source))
    if "%" in text:
        raise CompileError("error: the stand-in knows % only as the whole value of an assignment")
    return text


def _kernel(found, source):
    parameters = [_parameter(text, source) for text in found["parameters"].split(",") if text.strip()]
    places = [(parameter.kind, parameter.slot) for parameter in parameters]
    if len(set(places)) < len(places):
        raise CompileError(f"error: two parameters of {found['name']} have one attribute")
    sizes = [_size(element) * int(length) for _, element, length in _SHARED_ARRAY.findall(found["body"])]
    return Kernel(found["name"], parameters, found["threads"] and int(found["threads"]), sum(map(_aligned, sizes)))


def _aligned(size, alignment=16):
    return size + -size % alignment


def _size(type_name):
    return 8 if "*" in type_name else memoryview(bytes(8)).cast(_SCALARS[type_name]).itemsize


def _parameter(text, source):
    if not (found := _PARAMETER.fullmatch(text)) or found["kind"] not in (*SLOTS, *_POSITIONS):
        raise CompileError(f"error: a kernel's parameter needs a known attribute: {text.strip()}")
    type_name, kind = found["type"], found["kind"]
    if kind in _POSITIONS:
        return Parameter(type_name, kind, None)
    if int(found["slot"]) >= SLOTS[kind]:
        raise CompileError(f"error: '{kind}' attribute parameter is out of bounds: must be below {SLOTS[kind]}")
    parameter = Parameter(type_name, kind, int(found["slot"]))
    if struct := re.fullmatch(r"constant (\w+)&", type_name):
        return _with_layout(parameter, re.search(rf"struct {struct[1]} \{{(.*?)\}};", source, re.DOTALL)[1])
    return parameter


def _with_layout(parameter, members):
    """Lay a struct out by the specification's table of sizes, in which each scalar is aligned to its size."""
    offset, widest, pointers = 0, 1, []
    for type_name in re.findall(r"\s*([^;]+) \w+;", members):
        size = _size(type_name)
        offset, widest = _aligned(offset, size), max(widest, size)
        if "*" in type_name:
            pointers.append((offset, "const" not in type_name.split()))
        offset += size
    return parameter._replace(size=_aligned(offset, widest), pointers=tuple(pointers))


def _caller(kernel):
    arguments = ", ".join(_argument(parameter, f"given[{place}]") for place, parameter in enumerate(kernel.parameters))
    return f'extern "C" void call_{kernel.name}(void** given) {{ {kernel.name}({arguments}); }}'


def _argument(parameter, given):
    if position := _POSITIONS.get(parameter.kind):
        return f"uint3{{{position}.x, {position}.y, {position}.z}}"
    if parameter.kind == "texture":
        return f"*(stand_in_texture*){given}"
    return f"*({parameter.type[:-1]}*){given}" if parameter.type.endswith("&") else f"({parameter.type}){given}"
