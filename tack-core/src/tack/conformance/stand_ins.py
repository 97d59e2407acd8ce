"""Arguments that plain Python can use, which stand for what only a device can hold."""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

import tack
from tack.frontend.host_tensors import HostTensor, TensorType
from tack.ir import as_dtype
from tack.plugin import Device


class Tensors(np.ndarray[Any, np.dtype[Any]]):
    """Stands for an array of vectors or matrices. Its own last axes are theirs."""

    element_shape: tuple[int, ...]

    @staticmethod
    def of(components: NDArray[Any], element_shape: tuple[int, ...]) -> Tensors:
        """Wrap the components."""
        tensors = components.view(Tensors)
        tensors.element_shape = element_shape
        return tensors

    def __getitem__(self, index: Any) -> Any:
        # An element is a view, so that `a[i].x = 1` changes the array. In a kernel, `v = a[i]` would be a copy.
        return self.view(HostTensor)[index]


@dataclass
class Texels:
    """Stands for a texture. The axes of `values` are z, y and x."""

    values: NDArray[np.float32]

    def sample(self, u: float, v: float, w: float) -> float:
        """Interpolate trilinearly, in f64."""
        weighted = []
        for coordinate, length in zip((w, v, u), self.values.shape, strict=True):
            below, fraction = divmod(min(max(float(coordinate), 0), 1) * (length - 1), 1)
            weighted.append([(int(below), 1 - fraction), (min(int(below) + 1, length - 1), fraction)])
        corners = itertools.product(*weighted)
        return sum(float(self.values[z, y, x]) * a * b * c for (z, a), (y, b), (x, c) in corners)


def realized(arguments: tuple[Any, ...], device: Device) -> tuple[Any, ...]:
    """Replace each stand-in among a kernel's arguments by the real thing, on a device."""
    return tuple(_real(argument, device) for argument in arguments)


def _real(argument: Any, device: Device) -> Any:
    if isinstance(argument, Tensors):
        dtype = TensorType(as_dtype(argument.dtype), argument.element_shape)
        return tack.array(np.asarray(argument), dtype, device=device)
    if isinstance(argument, Texels):
        return tack.texture3d(tack.array(argument.values.ravel(), device=device), argument.values.shape[::-1])
    return argument
