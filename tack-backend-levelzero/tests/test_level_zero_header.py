"""Holds `api.py` to `ze_api.h`: the C++ compiler checks each struct, constant and signature."""

import ctypes
import re
import subprocess

import pytest
from level_zero_stand_in import intel_files

from tack_backend_levelzero.level_zero import api

pytestmark = pytest.mark.stand_in

#: Debian's header is of version 1.4. The loader and the test driver check these, as far as they can.
NEWER = {"ZE_COMMAND_QUEUE_FLAG_IN_ORDER", "zeDriverGetDefaultContext", "zeDeviceSynchronize"}

PRELUDE = """
#include <level_zero/ze_api.h>
#include <string_view>
#include <tuple>
#include <type_traits>

template <class> struct Signature;
template <class... Each> struct Signature<ze_result_t(Each...)> { using Parameters = std::tuple<Each...>; };
#define PARAMETERS(function) Signature<decltype(function)>::Parameters
template <class T> using Pointee = std::remove_cv_t<std::remove_pointer_t<T>>;
"""


def likeness(in_c, of_type):
    """Return the conditions under which a C type is what a ctypes one takes it for."""
    conditions = [f"sizeof({in_c}) == {ctypes.sizeof(of_type)}"]
    if issubclass(of_type, ctypes.Structure):
        conditions.append(f"std::is_same_v<{in_c}, {of_type.__name__}>")
    elif issubclass(of_type, ctypes._Pointer):
        conditions += [f"std::is_pointer_v<{in_c}>", *likeness(f"Pointee<{in_c}>", of_type._type_)]
    elif of_type in (ctypes.c_void_p, ctypes.c_char_p):
        conditions.append(f"std::is_pointer_v<{in_c}>")
    elif not issubclass(of_type, ctypes.Array):
        conditions.append(f"std::is_unsigned_v<{in_c}> || std::is_enum_v<{in_c}>")
    return conditions


def of_struct(struct):
    name = struct.__name__
    yield f"sizeof({name}) == {ctypes.sizeof(struct)}"
    if hasattr(struct, "stype"):
        yield f"ZE_STRUCTURE_TYPE_{name[3:-2].upper()} == {struct().stype}"
    for member, of_type in struct._fields_:
        yield f"offsetof({name}, {member}) == {getattr(struct, member).offset}"
        yield from likeness(f"decltype({name}::{member})", of_type)


def of_function(name, parameters):
    yield f"std::tuple_size_v<PARAMETERS({name})> == {len(parameters)}"
    for place, of_type in enumerate(parameters):
        yield from likeness(f"std::tuple_element_t<{place}, PARAMETERS({name})>", of_type)


def of_constant(name, value):
    yield f'std::string_view({name}) == "{value.decode()}"' if isinstance(value, bytes) else f"{name} == {value}"


def all_conditions():
    for name, value in vars(api).items():
        if name.startswith("ZE_") and name not in NEWER:
            yield from of_constant(name, value)
        elif isinstance(value, type) and value.__name__.startswith("ze_"):
            yield from of_struct(value)
    for result in api.Result:
        yield from of_constant(f"ZE_RESULT_{result.name}", result.value)
    for name in api.FUNCTIONS.keys() - NEWER:
        yield from of_function(name, api.FUNCTIONS[name])


def complaints(conditions):
    source = PRELUDE + "".join(f'static_assert({each}, R"({each})");\n' for each in conditions)
    command = ["g++", "-std=c++17", "-fsyntax-only", f"-I{intel_files() / 'include'}", "-xc++", "-"]
    return re.findall(r"error: .*", subprocess.run(command, input=source, text=True, capture_output=True).stderr)


def test_the_declarations_are_the_headers():
    conditions = list(all_conditions())
    assert len(conditions) > 800 and complaints(conditions) == []


def test_only_what_the_header_lacks_is_left_out():
    header = (intel_files() / "include" / "level_zero" / "ze_api.h").read_text()
    assert [name for name in NEWER if name in header] == []


def test_a_wrong_declaration_is_caught():
    swapped = api._struct("ze_event_pool_desc_t", 0x11, (ctypes.c_uint32, "count flags"))
    wrong = [*of_struct(swapped), *of_function("zeEventHostSynchronize", (ctypes.c_void_p, ctypes.c_uint32))]
    assert len(complaints(wrong)) == 4
