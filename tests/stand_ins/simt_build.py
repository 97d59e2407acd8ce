"""Builds what the SIMT dialect generates for the host, with an `EntryPoint` for each entry."""

import re

from host_build import build_kernel

_HEADER = re.compile(r"__launch_bounds__\((?P<threads>\d+)[^)]*\) (?P<symbol>tack_kernel_\w+)\((?P<parameters>[^)]*)\)")


def _kind(type_name):
    if "*" in type_name:
        return "EntryPoint::POINTER"
    return "EntryPoint::TEXTURE" if "TextureObject" in type_name else f"sizeof({type_name})"


def _entry_point(entry):
    threads, symbol, parameters = _HEADER.search(entry).groups()
    types = [parameter.strip().rpartition(" ")[0] for parameter in parameters.split(",") if parameter]
    arguments = ", ".join(f"*({type_name}*)arguments[{place}]" for place, type_name in enumerate(types))
    cooperates = int(any(name in entry for name in ("__syncthreads", "__shfl", "tack_shuffle")))
    return f"""
static void call_{symbol}(void** arguments) {{ {symbol}({arguments}); }}
static const signed char kinds_{symbol}[] = {{{", ".join([*map(_kind, types), "0"])}}};
extern "C" const EntryPoint stand_in_{symbol} = {{call_{symbol}, {threads}, {cooperates}, kinds_{symbol}}};
"""


def build_module(header, source):
    """Return the path of a host library, in which `launches.h` finds each of the source's entries."""
    return build_kernel(header, source + "".join(map(_entry_point, source.split('extern "C" __global__')[1:])))
