"""The arrays of a run: which arguments are the same array, and which may not be used together."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

from tack.runtime.array import Array
from tack.runtime.interop import adapter_of, is_a
from tack.runtime.layout import overlaps_itself, share_elements
from tack.runtime.view import AnyView, HostView, View
from tack.tasks.graph import Data, Graph


def is_distributed(value: object) -> bool:
    """Tell whether a value is a `dask.array`."""
    return is_a(value, "dask.array", "Array")


def view_of(array: Any) -> AnyView | None:
    """Return the runtime's form of any array that a kernel takes, or None if it is something else."""
    adapter = adapter_of(array)
    if adapter is None:
        return None
    adapted = adapter(array)
    return adapted if isinstance(adapted, View) else HostView(adapted)


def key_of(view: AnyView) -> Hashable:
    """Return what is equal for two views if they have the very same elements."""
    memory = view.device if view.host is None else view.host.dtype.isnative
    return memory, view.address, view.layout.dtype, view.layout.shape, view.layout.strides


def data(array: Any, name: str = "array") -> Data:
    """Describe a NumPy, Tack, Dask or other array, for the regions of a task. Vectors' axes count as its last."""
    if is_distributed(array):
        if not all(isinstance(length, int) for length in array.shape):
            raise ValueError(f"the Dask array '{name}' has unknown lengths; call its compute_chunk_sizes()")
        return Data(name, array.shape, array.dtype, array, id(array))
    view = view_of(array)
    if view is None:
        raise TypeError(f"'{name}' must be an array, not a {type(array).__name__}")
    described = data_of_view(view, name)
    described.owner = array
    return described


def data_of_view(view: AnyView, name: str) -> Data:
    """Like `data`. The value is a NumPy array, or a `tack.Array` of scalars."""
    value = Array(view.grouped(())) if isinstance(view, View) else view.host
    return Data(name, view.layout.shape, view.layout.dtype, value, key_of(view) if view.layout.size else None)


def homes_of(graph: Graph) -> list[Any]:
    """Return the value of each of a graph's arrays, or raise ValueError if one cannot be written as the graph does."""
    written = {region.data: region.data for task in graph.tasks for region in task.writes}
    # Of two names for one array, only the one that is written need be writable.
    arrays = [written.get(array, array) for array in graph.arrays]
    views = []
    for array in arrays:
        if array.value is None:
            raise ValueError(f"'{array.name}' has no elements to run on; describe a real array with tasks.data()")
        view = None if is_distributed(array.value) else view_of(array.value)
        if view and array in written and (not view.writable or overlaps_itself(view.layout)):
            raise ValueError(f"{_named(array, graph)} is written, but is read-only or has elements that overlap")
        views += [(view, array)] if view else []
    _refuse_overlaps(views, written, graph)
    return [array.value for array in arrays]


def _named(array: Data, graph: Graph) -> str:
    """Name an array with a task that knows it by that name."""
    uses = ((task, region.data) for task in graph.tasks for region in (*task.writes, *task.windows))
    user = next(task for task, used in uses if used == array and used.name == array.name)
    return f"'{array.name}' of {user.title}"


def _refuse_overlaps(views: list[tuple[AnyView, Data]], written: dict[Data, Data], graph: Graph) -> None:
    around: list[tuple[AnyView, Data]] = []
    for view, array in sorted(views, key=lambda pair: pair[0].start):
        around = [pair for pair in around if pair[0].end > view.start]
        for other, rival in around:
            same_memory = other.device is view.device or (other.host is not None and view.host is not None)
            matters = same_memory and (array in written or rival in written)
            if matters and share_elements(view.layout, other.layout, other.address - view.address):
                raise ValueError(
                    f"{_named(rival, graph)} and {_named(array, graph)} are different views of the same elements, "
                    "and one is written; pass the same view everywhere, and slice it inside the kernel"
                )
        around.append((view, array))
