"""The `tack` command."""

from __future__ import annotations

import argparse
import ast
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import tack
from tack.plugin import DeviceUnavailable
from tack.plugin.discovery import BACKENDS, open_devices
from tack.plugin.entry_points import entry_points
from tack.runtime.devices import types_by_preference


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit status."""
    options = _parser().parse_args(arguments)
    try:
        status: int = options.run(options)
    except (DeviceUnavailable, ValueError, FileExistsError, PermissionError) as error:
        print(f"tack: {error}", file=sys.stderr)
        return 1
    return status


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="tack", description="Tack compiles plain Python loops for CPUs and GPUs.")
    parser.add_argument("--version", action="version", version=f"tack-core {tack.__version__}")
    commands = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")

    devices = commands.add_parser("devices", help="list each backend's devices, or why it is unusable")
    devices.set_defaults(run=_devices)

    cache = commands.add_parser("cache", help="show or empty the disk cache")
    cache.add_argument("action", choices=("info", "clear"))
    cache.set_defaults(run=_cache)

    conformance = commands.add_parser("conformance", help="run the conformance suite on a device")
    conformance.add_argument("device", help="such as cpu or cuda:1")
    conformance.add_argument("patterns", nargs="*", metavar="pattern", help="run only the cases that match, as 'ops.*'")
    conformance.add_argument(
        "--option", type=_option, action="append", default=[], metavar="NAME=VALUE", help="a keyword of tack.device"
    )
    conformance.add_argument("--shard", type=_shard, default=(0, 1), metavar="K/N", help="every Nth case from the Kth")
    conformance.set_defaults(run=_conformance)

    new_backend = commands.add_parser("new-backend", help="write a working backend in ./tack-backend-NAME")
    new_backend.add_argument("name", help="its device type, such as acme")
    new_backend.set_defaults(run=_new_backend)
    return parser


def _option(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not (equals and name.isidentifier()):
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form NAME=VALUE, such as narrow=True")
    try:
        return name, ast.literal_eval(value)
    except (SyntaxError, ValueError):
        return name, value


def _shard(text: str) -> tuple[int, int]:
    first, _, step = text.partition("/")
    if not (first.isdecimal() and step.isdecimal() and int(first) < int(step)):
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form K/N with K below N, such as 0/4")
    return int(first), int(step)


def _devices(options: argparse.Namespace) -> int:
    try:
        default, complaint = tack.get_default_device(), None
    except (RuntimeError, ValueError) as error:
        default, complaint = None, str(error).splitlines()[0]
    rows = list(_device_rows(default))
    width = max((len(name) for name, _ in rows), default=0)
    for name, description in rows:
        print(f"{name:{width}}  {description}")
    if complaint:
        print(f"\nThere is no default device. {complaint}")
    return 0


def _device_rows(default: tack.Device | None) -> Iterator[tuple[str, str]]:
    for device_type in types_by_preference():
        try:
            present = open_devices(device_type, {})
        except DeviceUnavailable as error:
            yield device_type, f"unavailable ({error.reason.value}): {error.detail}"
            continue
        for device in present:
            yield str(device), f"{device.name} [{device.target}]{' (default)' if device is default else ''}"


def _cache(options: argparse.Namespace) -> int:
    before = tack.cache.info()
    if options.action == "info":
        print(f"folder:  {before['folder']}\nmode:    {before['mode']}\nentries: {before['entries']}")
        print(f"size:    {_size(before['size'])} of {_size(before['limit'])}")
        return 0
    tack.cache.clear()
    left = tack.cache.info()["entries"]
    print(f"removed {before['entries'] - left} of {before['entries']} entries from {before['folder']}")
    return 1 if left else 0


def _size(count: int) -> str:
    power = min(max(count.bit_length() - 1, 0) // 10, 4)
    return f"{count / 1024**power:.1f} {'KMGT'[power - 1]}iB" if power else f"{count} bytes"


def _conformance(options: argparse.Namespace) -> int:
    try:
        device = tack.device(options.device, **dict(options.option))
    except TypeError as error:
        raise ValueError(error) from None
    from tack import conformance

    return conformance.main(device, options.patterns, options.shard, isolated=device.type in entry_points(BACKENDS))


def _new_backend(options: argparse.Namespace) -> int:
    from tack.scaffold import write_backend

    folder = write_backend(options.name, Path())
    print(f"Wrote {folder}. Next:\n\n    pip install --editable ./{folder}\n    tack conformance {options.name}")
    return 0
