"""The `tack` command."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Iterator, Sequence

import tack
from tack.plugin import DeviceUnavailable
from tack.plugin.discovery import open_devices
from tack.runtime.devices import types_by_preference


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit status."""
    options = _parser().parse_args(arguments)
    try:
        status: int = options.run(options)
    except (DeviceUnavailable, ValueError) as error:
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
    conformance.set_defaults(run=_conformance)
    return parser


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
    device = tack.device(options.device)
    from tack import conformance

    return conformance.main(device, options.patterns)
