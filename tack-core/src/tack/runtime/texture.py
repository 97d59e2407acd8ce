"""3D textures: sampled by a device's hardware where it has any, and otherwise by the same arithmetic in Tack."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any

from tack.frontend.definition import func
from tack.frontend.kernel_only import sample_image
from tack.frontend.marks import device_class
from tack.ir import f32, i32
from tack.plugin import Device
from tack.runtime import constructors
from tack.runtime.array import Array
from tack.runtime.devices import DeviceLike
from tack.runtime.sources import source_of
from tack.runtime.view import View

#: An f32 coordinate tells no more texels apart.
_MOST_TEXELS_ALONG_AXIS = 1 << 24


@func
def _position(coordinate: Any, length: Any) -> Any:
    """Turn a coordinate into a distance in texels from the centre of the first. NaN counts as 0."""
    return min(max(f32(0), f32(coordinate)), f32(1)) * f32(length - 1)


@func
def _neighbours(position: Any, length: Any) -> Any:
    """Give the texels on either side of a position, and the weight of the second."""
    before = i32(position)
    return before, min(before + 1, i32(length - 1)), position - f32(before)


@func
def _blend(first: Any, second: Any, weight: Any) -> Any:
    return first + weight * (second - first)


@func
def _interpolate(texels: Any, x: Any, y: Any, z: Any) -> Any:
    front, back, along_z = _neighbours(z, texels.shape[0])
    top, bottom, along_y = _neighbours(y, texels.shape[1])
    left, right, along_x = _neighbours(x, texels.shape[2])
    front_top = _blend(texels[front, top, left], texels[front, top, right], along_x)
    front_bottom = _blend(texels[front, bottom, left], texels[front, bottom, right], along_x)
    back_top = _blend(texels[back, top, left], texels[back, top, right], along_x)
    back_bottom = _blend(texels[back, bottom, left], texels[back, bottom, right], along_x)
    return _blend(_blend(front_top, front_bottom, along_y), _blend(back_top, back_bottom, along_y), along_z)


@device_class
class Texture:
    """A snapshot of a volume, which kernels `sample`. Make one with `tack.texture3d`."""

    __module__ = "tack"

    def __init__(self, array: Any, shape: Sequence[int] | None, device: DeviceLike | None, hardware: bool) -> None:
        snapshot = constructors.array(array, f32, device=device)
        self.width, self.height, self.depth = _checked_shape(shape, snapshot.shape)
        self.device: Device = snapshot.device
        self.image = self.device.allocate_image(*self.shape) if hardware else None
        self.texels = None if self.image else snapshot.reshape(self.shape[::-1])
        # In a list, so that a kernel does not take it for one of its arrays.
        self._source = [array]
        self._fill_image(snapshot)

    def __repr__(self) -> str:
        return f"<tack.Texture {self.shape} on {self.device}, sampled by {'hardware' if self.image else 'software'}>"

    @property
    def shape(self) -> tuple[int, int, int]:
        """The width, height and depth."""
        return self.width, self.height, self.depth

    def update(self) -> None:
        """Take a new snapshot of the array. Launches that are already queued see the old one."""
        snapshot = constructors.asarray(self._source[0], f32, device=self.device).reshape(self.shape[::-1])
        if self.texels is not None:
            constructors.copyto(self.texels, snapshot)
        else:
            # A copy of its own is contiguous, and no other library's stream can change it.
            self._fill_image(snapshot.copy())

    def _fill_image(self, texels: Array) -> None:
        if self.image:
            view = source_of(texels)
            assert isinstance(view, View)
            self.image.fill(view.buffer, view.offset)

    @func
    def sample(self, u: Any, v: Any, w: Any) -> Any:
        """Interpolate trilinearly. Along each axis 0 and 1 are the centres of the end texels, and outside clamps."""
        x, y, z = _position(u, self.width), _position(v, self.height), _position(w, self.depth)
        if self.image is None:
            return _interpolate(self.texels, x, y, z)
        return sample_image(self.image, x + 0.5, y + 0.5, z + 0.5)


def _checked_shape(shape: Sequence[int] | None, of_array: tuple[int, ...]) -> tuple[int, ...]:
    if shape is None and len(of_array) != 3:
        raise ValueError(f"an array of shape {of_array} is no volume; give the texture's shape=(width, height, depth)")
    lengths = of_array[::-1] if shape is None else tuple(map(operator.index, shape))
    if len(lengths) != 3 or not all(1 <= length <= _MOST_TEXELS_ALONG_AXIS for length in lengths):
        raise ValueError(f"a texture has three lengths, each from 1 to {_MOST_TEXELS_ALONG_AXIS}, not {lengths}")
    if math.prod(lengths) != math.prod(of_array):
        raise ValueError(f"a texture of shape {lengths} cannot be made from {math.prod(of_array)} elements")
    return lengths


def texture3d(
    array: Any, shape: Sequence[int] | None = None, *, device: DeviceLike | None = None, hardware: bool = True
) -> Texture:
    """Return an f32 snapshot of an array, as a texture of `shape` (width, height, depth) in which x varies fastest.

    Without a shape, the array is indexed `[z, y, x]`. A GPU's samplers have coarse weights; with `hardware=False` any
    device interpolates in f32.
    """
    return Texture(array, shape, device, hardware)
