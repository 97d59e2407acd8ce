"""The binding against `vulkan_core.h`, as a C++ compiler reads it."""

import ctypes
import subprocess

import pytest

from tack_backend_vulkan.driver import commands, constants, structures

pytestmark = pytest.mark.stand_in

PRELUDE = """
#include <cstddef>
#include <type_traits>
#include <vulkan/vulkan_core.h>

// The letter by which the binding should name a type. A handle to a mere object is 64 bits in every process.
template <class T> constexpr char letter() {
    if constexpr (std::is_void_v<T>) return 'v';
    else if constexpr (std::is_same_v<T, VkResult>) return 'r';
    else if constexpr (std::is_floating_point_v<T>) return '?';
    else return sizeof(T) == 8 ? 'Q' : sizeof(T) == 4 ? 'I' : '?';
}
template <class R, class... P> constexpr bool matches(R (*)(P...), const char* wanted) {
    for (char found : {letter<R>(), ' ', letter<P>()..., '\\0'}) {
        if (found != (*wanted == 'p' ? 'Q' : *wanted)) return false;
        ++wanted;
    }
    return true;
}
"""


def compile_claims(claims):
    lines = [f"static_assert({claim});" for claim in claims]
    source = "\n".join(["#include <initializer_list>", PRELUDE, *lines])
    command = ["g++", "-std=c++17", "-fsyntax-only", "-x", "c++", "-"]
    return subprocess.run(command, input=source, capture_output=True, text=True)


def header_name(name):
    """Spell PhysicalDeviceVulkan11Features as PHYSICAL_DEVICE_VULKAN_1_1_FEATURES."""
    for run in ("EXT", "NV", "SM"):
        name = name.replace(run, run.capitalize())
    return "".join(f"_{letter}" if not letter.islower() else letter for letter in name).upper()[1:]


def claims_of_structure(name, structure):
    yield f"sizeof(Vk{name}) == {ctypes.sizeof(structure)}"
    if structure.structure_type is not None:
        yield f"VK_STRUCTURE_TYPE_{header_name(name)} == {structure.structure_type}"
    inner = "features." if name == "PhysicalDeviceFeatures2" else ""
    for member in (member for member in structure.member_types if not member.startswith("_")):
        path, field = member if member in ("sType", "pNext") else inner + member, getattr(structure, member)
        yield f"offsetof(Vk{name}, {path}) == {field.offset} && sizeof(Vk{name}::{path}) == {field.size}"


def test_structures_constants_and_commands_are_the_headers():
    claims = [f"VK_{name} == {value}" for name, value in vars(constants).items() if name.isupper()]
    claims += [f'matches(PFN_vk{name}(), "{signature}")' for name, signature in commands.SIGNATURES.items()]
    for structure in structures.Structure.__subclasses__():
        claims += claims_of_structure(structure.__name__, structure)
    assert len(claims) > 400
    done = compile_claims(claims)
    assert done.returncode == 0, done.stderr


def test_wrong_claims_are_caught():
    wrong = ['matches(PFN_vkCmdDispatch(), "v pII")', 'matches(PFN_vkCmdDispatch(), "v pIIQ")', "VK_TIMEOUT == 3"]
    assert compile_claims(wrong).stderr.count("static assertion failed") == len(wrong)
