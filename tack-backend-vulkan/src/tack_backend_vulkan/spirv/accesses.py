"""The instructions that touch memory. A global array is a device address; a shared or local one is a variable."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence

from tack.ir import ArrayType, DType, Op, PackType, f32, i32, i64, u8, u32
from tack.ir.nodes import space_of
from tack.ir.types import Space
from tack_backend_vulkan.spirv.arithmetic import convert
from tack_backend_vulkan.spirv.declarations import Body
from tack_backend_vulkan.spirv.spellings import ATOMICS

DEVICE_SCOPE, WORKGROUP_SCOPE, SUBGROUP_SCOPE = 1, 2, 3
_RELAXED = 0
_STORAGE: dict[Space | None, str] = {"global": "PhysicalStorageBuffer", "shared": "Workgroup", "local": "Function"}


def stored_type(dtype: DType) -> DType:
    """Return the type of an element in memory."""
    return u8 if dtype.is_bool else dtype


class Memory:
    """Writes a stage's accesses. Without 64-bit integers, an address is a vector of its low and high words."""

    def __init__(self, body: Body, has_i64: bool, shared_with_group: Collection[Op]) -> None:
        self._body = body
        self._module = body.module
        self._has_i64 = has_i64
        self._shared_with_group = shared_with_group

    @property
    def address_type(self) -> str:
        """The type of a global array."""
        return self._module.scalar(i64) if self._has_i64 else self._module.vector(u32, 2)

    def allocate(self, op: Op) -> str:
        """Declare a shared or a local array."""
        assert isinstance(op.type, ArrayType)
        type = self._module.array(self._module.scalar(stored_type(op.dtype)), math.prod(op.attrs["shape"]))
        if op.type.space == "local":
            return self._body.local_variable(type, op.attrs.get("name"))
        return self._body.global_variable(self._module.fresh(op.attrs.get("name")), "Workgroup", type)

    def access(self, op: Op, operands: Sequence[str]) -> str | None:
        """Add a load, a store or an atomic, and return its value if it has one."""
        array, values = op.args[0], operands[2:]
        if op.code in ("load_wide", "store_wide"):
            return self._wide(op, operands)
        stored = stored_type(array.dtype)
        type = self._module.scalar(stored)
        pointer = self._pointer(op, operands[0], operands[1], type)
        if op.code == "load":
            loaded = self._body.value("OpLoad", type, pointer, *self._hints(array, stored.itemsize))
            return convert(self._body, loaded, stored, array.dtype)
        if op.code == "store":
            value = convert(self._body, values[0], array.dtype, stored)
            self._body.add("OpStore", pointer, value, *self._hints(array, stored.itemsize))
            return None
        return self._atomic(op, pointer, values)

    def load_bytes(self, address: str, offset: int, type: str, size: int) -> str:
        """Read a value that lies a fixed number of bytes past an address."""
        pointer = self._to_pointer(self._advance(address, self._module.constant(offset), i32, 1), type)
        return self._body.value("OpLoad", type, pointer, "Aligned", size)

    def image_variable(self, binding: int) -> str:
        """Use the descriptor of a stage's nth image."""
        decorations = "DescriptorSet 0", f"Binding {binding}"
        return self._body.global_variable(f"%image{binding}", "UniformConstant", self._image_types()[1], *decorations)

    def sample(self, variable: str, *position: str) -> str:
        """Interpolate an image. Vulkan takes the coordinates of a volume only as fractions of its size."""
        body, module = self._body, self._module
        module.capabilities.add("ImageQuery")
        (image_type, sampled_type), triple = self._image_types(), module.vector(f32, 3)
        sampled = body.value("OpLoad", sampled_type, variable)
        image = body.value("OpImage", image_type, sampled)
        size = body.value("OpImageQuerySizeLod", module.vector(u32, 3), image, module.constant(0))
        texels = body.value("OpCompositeConstruct", triple, *position)
        fractions = body.value("OpFDiv", triple, texels, body.value("OpConvertUToF", triple, size))
        level = "Lod", module.constant(0, f32)
        colour = body.value("OpImageSampleExplicitLod", module.vector(f32, 4), sampled, fractions, *level)
        return body.value("OpCompositeExtract", module.scalar(f32), colour, 0)

    def _image_types(self) -> tuple[str, str]:
        image = self._module.declare("%volume", f"OpTypeImage {self._module.scalar(f32)} 3D 0 0 0 1 Unknown")
        return image, self._module.declare("%sampled_volume", f"OpTypeSampledImage {image}")

    def _hints(self, array: Op, alignment: int) -> tuple[object, ...]:
        if space_of(array) != "global":
            return ()
        # A barrier orders only coherent accesses, and an address has no variable that could be marked as such.
        return "Volatile|Aligned" if array in self._shared_with_group else "Aligned", alignment

    def _wide(self, op: Op, operands: Sequence[str]) -> str | None:
        pack = op.type or op.args[-1].type
        assert isinstance(pack, PackType) and space_of(op.args[0]) == "global"
        type, hints = (
            self._module.vector(pack.dtype, pack.lanes),
            self._hints(op.args[0], pack.lanes * pack.dtype.itemsize),
        )
        pointer = self._pointer(op, operands[0], operands[1], type)
        if op.type:
            return self._body.value("OpLoad", type, pointer, *hints)
        self._body.add("OpStore", pointer, operands[2], *hints)
        return None

    def _atomic(self, op: Op, pointer: str, values: Sequence[str]) -> str:
        module, dtype = self._module, op.dtype
        if dtype.is_float:
            module.capabilities.add(f"AtomicFloat{dtype.bits}AddEXT")
            module.extensions.add("SPV_EXT_shader_atomic_float_add")
        elif dtype.bits == 64:
            module.capabilities.add("Int64Atomics")
        scope = module.constant(DEVICE_SCOPE if space_of(op.args[0]) == "global" else WORKGROUP_SCOPE)
        start = module.scalar(dtype), pointer, scope, module.constant(_RELAXED)
        if op.code == "atomic":
            return self._body.value(ATOMICS[f"{op.attrs['operator']}:{dtype}"], *start, *values)
        expected, desired = values
        return self._body.value("OpAtomicCompareExchange", *start, module.constant(_RELAXED), desired, expected)

    def _pointer(self, op: Op, array: str, offset: str, type: str) -> str:
        space, element, offset_type = space_of(op.args[0]), op.args[0].dtype, op.args[1].dtype
        if space != "global":
            index = convert(self._body, offset, offset_type, i32)
            return self._body.value("OpAccessChain", self._module.pointer(_STORAGE[space], type), array, index)
        if element.bits < 32:
            self._module.capabilities.add(f"StorageBuffer{element.bits}BitAccess")
        return self._to_pointer(self._advance(array, offset, offset_type, element.itemsize), type)

    def _to_pointer(self, address: str, type: str) -> str:
        instruction = "OpConvertUToPtr" if self._has_i64 else "OpBitcast"
        return self._body.value(instruction, self._module.pointer(_STORAGE["global"], type), address)

    def _advance(self, address: str, offset: str, offset_type: DType, step: int) -> str:
        """Add in 64 bits, so that neither a negative offset nor one past 4 GiB is left to a driver's reading."""
        body, module = self._body, self._module
        if self._has_i64:
            long = module.scalar(i64)
            distance = body.value("OpIMul", long, convert(body, offset, offset_type, i64), module.constant(step, i64))
            return body.value("OpIAdd", long, address, distance)
        word = module.scalar(u32)
        low, high = self._halves(address)
        low_step, high_step = self._halves(body.value("OpSMulExtended", module.pair(), offset, module.constant(step)))
        low, carry = self._halves(body.value("OpIAddCarry", module.pair(), low, low_step))
        high = body.value("OpIAdd", word, body.value("OpIAdd", word, high, high_step), carry)
        return body.value("OpCompositeConstruct", self.address_type, low, high)

    def _halves(self, composite: str) -> list[str]:
        return [self._body.value("OpCompositeExtract", self._module.scalar(u32), composite, n) for n in range(2)]
