"""The general way to run a variant: refuse what it may not write, and lend or copy host arrays to its device."""

from __future__ import annotations

from typing import Any

from tack.ir.signature import ArrayArgument
from tack.plugin.current import on_behalf_of
from tack.runtime.arguments import Call
from tack.runtime.layout import overlaps_itself, share_elements
from tack.runtime.ordering import in_order
from tack.runtime.transfers import download, upload
from tack.runtime.variant import Variant
from tack.runtime.view import AnyView, HostView, View, allocate


class PartlyWritten(MemoryError):
    """Memory ran out when some of the caller's arrays may already have changed, so the call cannot be made again."""


def run(variant: Variant, call: Call) -> Any:
    """Run a call, and return the kernel's result. Nothing is written unless every check before the launch passes."""
    needed = _distinct_arrays(variant, call)
    arrays = {leaf: view for leaf, view in needed.items() if leaf not in variant.idle}
    for leaf in variant.written:
        _check_written(leaf, arrays, call)
    leaves = list(call.leaves)
    copies: dict[int, View] = {}
    for leaf, view in needed.items():
        layout = call.placement(view) if isinstance(view, HostView) else None
        if layout is None:
            leaves[leaf] = view
        elif leaf in variant.manifest.usage:
            leaves[leaf] = copies[leaf] = allocate(call.device, layout)
        else:
            leaves[leaf] = View(call.device, call.device.allocate(0), 0, layout)
    values = variant.values(*leaves)
    if variant.check:
        variant.check(*values)
    _copy_in(variant, values, arrays, copies)
    try:
        results = in_order(call.device, [leaves[leaf].peer for leaf in arrays], variant.main, values)
    except Exception as error:
        if isinstance(error, MemoryError) and call.device.uses_host_memory:
            raise PartlyWritten(*error.args) from error
        # As on a device that works in place, a kernel that reports an error leaves what it did write.
        if variant.reports_errors:
            _copy_back(variant, arrays, copies)
        raise
    _copy_back(variant, arrays, copies)
    return variant.returned(results)


def _distinct_arrays(variant: Variant, call: Call) -> dict[int, AnyView]:
    """Return the needed arrays by leaf. A view that was passed twice is one array, and is writable if either is."""
    arrays: dict[int, AnyView] = {}
    for leaf in variant.needed:
        described = variant.leaves[leaf]
        if isinstance(described, ArrayArgument):
            first = leaf if described.same_as is None else described.same_as
            if first not in arrays or not arrays[first].writable:
                arrays[first] = call.leaves[leaf]
    return arrays


def _check_written(leaf: int, arrays: dict[int, AnyView], call: Call) -> None:
    view, name = arrays[leaf], call.leaf_names[leaf]
    if not view.writable:
        raise ValueError(call.complaint(name, "the kernel writes it, but it is read-only"))
    if overlaps_itself(view.layout):
        text = "the kernel writes it, but its elements overlap each other, as a broadcast's do; pass a copy"
        raise ValueError(call.complaint(name, text))
    for other_leaf, other in arrays.items():
        same_memory = other_leaf != leaf and (other.host is None) == (view.host is None)
        if same_memory and share_elements(view.layout, other.layout, other.address - view.address):
            text = f"the kernel writes it, but it overlaps '{call.leaf_names[other_leaf]}'; pass a copy of one of them"
            raise ValueError(call.complaint(name, text))


def _copy_in(variant: Variant, values: tuple[Any, ...], arrays: dict[int, AnyView], copies: dict[int, View]) -> None:
    if not copies:
        return
    overwritten = dict(zip(variant.manifest.usage, variant.overwrites(*values), strict=True))
    with on_behalf_of(variant.manifest.main.kernel):
        for leaf, copy in copies.items():
            # An access that fails is skipped, so a kernel that reports errors is never sure to overwrite an array.
            if variant.reports_errors or not overwritten[leaf]:
                upload(copy, arrays[leaf].host)


def _copy_back(variant: Variant, arrays: dict[int, AnyView], copies: dict[int, View]) -> None:
    if not copies:
        return
    try:
        with on_behalf_of(variant.manifest.main.kernel):
            for leaf in variant.written:
                if leaf in copies:
                    download(copies[leaf], arrays[leaf].host)
    except MemoryError as error:
        raise PartlyWritten(*error.args) from error
