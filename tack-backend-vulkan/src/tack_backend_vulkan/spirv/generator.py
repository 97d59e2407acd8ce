"""A module of grid stages as SPIR-V assembly. Structured regions become structured blocks, and cells variables."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from tack.emit import entry_symbol
from tack.ir import FLOATS, ArrayType, Function, Module, Op, Region, Target, boolean, i64, is_access, u32
from tack.ir.nodes import space_of
from tack.ir.ops.memory import IMAGE
from tack.plugin import Parameter
from tack_backend_vulkan.hidden_zeros import hide_from_folding
from tack_backend_vulkan.spirv.accesses import SUBGROUP_SCOPE, WORKGROUP_SCOPE, Memory
from tack_backend_vulkan.spirv.arithmetic import convert, write_scalar_op
from tack_backend_vulkan.spirv.declarations import Body, Declarations
from tack_backend_vulkan.spirv.interface import ADDRESS_BYTES, Note, layout_of, passed_type

_BUILT_INS = {"thread_id": "LocalInvocationId", "group_id": "WorkgroupId", "group_count": "NumWorkgroups"}
_ACQUIRE_RELEASE, _BUFFER_MEMORY, _WORKGROUP_MEMORY = 0x8, 0x40, 0x100


def generate(module: Module, target: Target) -> str:
    """Return the assembly of a verified, legalized module, with an entry point for each stage."""
    declarations = Declarations()
    functions = [line for stage in module.stages for line in _StageWriter(declarations, stage, target).write()]
    return "\n".join([*declarations.lines(), *functions, ""])


def _shared_with_group(stage: Function) -> set[Op]:
    """Return the arrays through which a group's threads may pass values across a barrier."""
    if not any(op.code == "barrier" for op in stage.walk()):
        return set()
    return {op.args[0] for op in stage.walk() if op.code.startswith("load") and op.args[0].attrs.get("written")}


class _StageWriter:
    def __init__(self, module: Declarations, stage: Function, target: Target) -> None:
        self._module = module
        self._target = target
        self._stage = stage = hide_from_folding(stage) if target.options["misfolds_integers"] else stage
        images = tuple(place for place, param in enumerate(stage.params) if param.type == IMAGE)
        shared = [op for op in stage.walk() if op.code == "allocate" and space_of(op) == "shared"]
        size = sum(op.attrs["shape"][0] * op.dtype.itemsize for op in shared)
        self._note = Note(entry_symbol(stage.name), images, size)
        self._body = Body(module)
        self._memory = Memory(self._body, i64 in target.dtypes, _shared_with_group(stage))
        self._values: dict[Op, str] = {}
        #: For each enclosing loop, the labels to which `break` and `continue` go.
        self._jumps: list[dict[str, str]] = []

    def write(self) -> list[str]:
        module, body = self._module, self._body
        self._load_arguments()
        self._write_ops(self._stage.body)
        void = module.declare("%void", "OpTypeVoid")
        signature = module.declare("%entry", f"OpTypeFunction {void}")
        function = f"%{self._note.symbol}"
        self._declare_entry(function)
        start = ["", f"{function} = OpFunction {void} None {signature}", f"  {module.fresh()} = OpLabel"]
        return [*start, *body.variables, *body.instructions, "  OpReturn", "OpFunctionEnd"]

    def _declare_entry(self, function: str) -> None:
        module, stage = self._module, self._stage
        assert stage.workgroup
        module.entries.append(
            " ".join([f'OpEntryPoint GLCompute {function} "{self._note.symbol}"', *self._body.interface])
        )
        module.notes.append(f'{module.fresh()} = OpString "{self._note}"')
        module.modes.append(f"OpExecutionMode {function} LocalSize {' '.join(map(str, stage.workgroup))}")
        for mode in ("SignedZeroInfNanPreserve", "RoundingModeRTE"):
            for dtype in FLOATS:
                if (
                    dtype in self._target.dtypes
                    and f"shader{mode}Float{dtype.bits}" in self._target.options["features"]
                ):
                    module.capabilities.add(mode)
                    module.modes.append(f"OpExecutionMode {function} {mode} {dtype.bits}")

    def _load_arguments(self) -> None:
        params, memory = self._stage.params, self._memory
        if not params:
            return
        arrays = [isinstance(param.type, ArrayType) for param in params]
        layout = layout_of(Parameter(param.dtype, is_array) for param, is_array in zip(params, arrays, strict=True))
        members = [
            (memory.address_type, ADDRESS_BYTES) if is_array else self._scalar_member(param)
            for param, is_array in zip(params, arrays, strict=True)
        ]
        if layout.struct.size <= self._target.options["push_bytes"]:
            values = self._load_pushed([type for type, _ in members], layout.offsets, params)
        else:
            (address,) = self._load_pushed([memory.address_type], [0], params[:0])
            values = [
                memory.load_bytes(address, at, *member) for at, member in zip(layout.offsets, members, strict=True)
            ]
        for param, is_array, value in zip(params, arrays, values, strict=True):
            self._values[param] = (
                value if is_array else convert(self._body, value, passed_type(param.dtype), param.dtype)
            )
        for binding, place in enumerate(self._note.images):
            self._values[params[place]] = memory.image_variable(binding)

    def _scalar_member(self, param: Op) -> tuple[str, int]:
        passed = passed_type(param.dtype)
        return self._module.scalar(passed), passed.itemsize

    def _load_pushed(self, types: Sequence[str], offsets: Sequence[int], params: Sequence[Op]) -> list[str]:
        module, body = self._module, self._body
        places = (f"OpMemberDecorate {{}} {member} Offset {offset}" for member, offset in enumerate(offsets))
        block = module.declare(
            module.fresh("Arguments"), f"OpTypeStruct {' '.join(types)}", "OpDecorate {} Block", *places
        )
        variable = body.global_variable(module.fresh("arguments"), "PushConstant", block)
        values = []
        for member, type in enumerate(types):
            pointer = body.value(
                "OpAccessChain", module.pointer("PushConstant", type), variable, module.constant(member)
            )
            values.append(body.value("OpLoad", type, pointer, name=params[member].attrs["name"] if params else None))
        return values

    def _write_ops(self, region: Region) -> None:
        for op in region.ops:
            operands = [self._values[arg] for arg in op.args]
            if op.code in _WRITERS:
                value = _WRITERS[op.code](self, op, *operands)
            elif is_access(op):
                value = self._memory.access(op, operands)
            else:
                value = write_scalar_op(self._body, op, operands)
            if value:
                self._values[op] = value

    def _label(self, label: str) -> None:
        self._body.add(label, "= OpLabel")

    def _block(self, label: str, region: Region, then: str) -> None:
        self._body.depth += 1
        self._label(label)
        self._write_ops(region)
        if not region.ops or region.ops[-1].code not in ("break", "continue"):
            self._body.add("OpBranch", then)
        self._body.depth -= 1

    def _if(self, op: Op, condition: str) -> None:
        first, merge = self._module.fresh("then"), self._module.fresh("end_if")
        second = self._module.fresh("else") if op.regions[1].ops else merge
        self._body.add("OpSelectionMerge", merge, "None")
        self._body.add("OpBranchConditional", condition, first, second)
        self._block(first, op.regions[0], merge)
        if second != merge:
            self._block(second, op.regions[1], merge)
        self._label(merge)

    def _loop(self, op: Op, count: str | None = None) -> None:
        module, body = self._module, self._body
        header, start, step, merge = map(module.fresh, ("loop", "body", "step", "end_loop"))
        if count:
            (index,) = op.regions[0].params
            type = module.scalar(index.dtype)
            counter = body.local_variable(type)
            body.add("OpStore", counter, module.constant(0, index.dtype))
        body.add("OpBranch", header)
        self._label(header)
        if count:
            self._values[index] = body.value("OpLoad", type, counter, name=index.attrs["name"])
            goes_on = body.value("OpSLessThan", module.scalar(boolean), self._values[index], count)
        body.add("OpLoopMerge", merge, step, f"PartialCount {op.attrs['unroll']}" if "unroll" in op.attrs else "None")
        body.add(*(("OpBranchConditional", goes_on, start, merge) if count else ("OpBranch", start)))
        self._jumps.append({"break": merge, "continue": step})
        self._block(start, op.regions[0], step)
        self._jumps.pop()
        self._label(step)
        if count:
            following = body.value("OpIAdd", type, self._values[index], module.constant(1, index.dtype))
            body.decorate(following, "NoSignedWrap")
            body.add("OpStore", counter, following)
        body.add("OpBranch", header)
        self._label(merge)

    def _jump(self, op: Op) -> None:
        self._body.add("OpBranch", self._jumps[-1][op.code])

    def _variable(self, op: Op, initial: str) -> str:
        variable = self._body.local_variable(self._module.scalar(op.dtype), op.attrs.get("name"))
        self._body.add("OpStore", variable, initial)
        return variable

    def _position(self, op: Op) -> str:
        name, triple = _BUILT_INS[op.code], self._module.vector(u32, 3)
        variable = self._body.global_variable(f"%{name}", "Input", triple, f"BuiltIn {name}")
        position = self._body.value("OpLoad", triple, variable)
        return self._body.value("OpCompositeExtract", self._module.scalar(u32), position, op.attrs["axis"])

    def _barrier(self, op: Op) -> None:
        scope = self._module.constant(WORKGROUP_SCOPE)
        ordering = self._module.constant(_ACQUIRE_RELEASE | _BUFFER_MEMORY | _WORKGROUP_MEMORY)
        self._body.add("OpControlBarrier", scope, scope, ordering)

    def _shuffle(self, op: Op, value: str) -> str:
        module = self._module
        module.capabilities.add("GroupNonUniformShuffle")
        scope, mask = module.constant(SUBGROUP_SCOPE), module.constant(op.attrs["mask"])
        return self._body.value("OpGroupNonUniformShuffleXor", module.scalar(op.dtype), scope, value, mask)

    def _constant(self, op: Op) -> str:
        return self._module.constant(op.constant, op.dtype)

    def _get(self, op: Op, variable: str) -> str:
        return self._body.value("OpLoad", self._module.scalar(op.dtype), variable)

    def _set(self, op: Op, variable: str, value: str) -> None:
        self._body.add("OpStore", variable, value)

    def _allocate(self, op: Op) -> str:
        return self._memory.allocate(op)

    def _sample(self, op: Op, *operands: str) -> str:
        return self._memory.sample(*operands)

    def _pack(self, op: Op, *lanes: str) -> str:
        return self._body.value("OpCompositeConstruct", self._module.vector(op.dtype, len(lanes)), *lanes)

    def _lane(self, op: Op, pack: str) -> str:
        return self._body.value("OpCompositeExtract", self._module.scalar(op.dtype), pack, op.attrs["lane"])


_WRITERS: dict[str, Callable[..., str | None]] = {
    "const": _StageWriter._constant,
    "var": _StageWriter._variable,
    "get": _StageWriter._get,
    "set": _StageWriter._set,
    "if": _StageWriter._if,
    "for": _StageWriter._loop,
    "loop": _StageWriter._loop,
    "break": _StageWriter._jump,
    "continue": _StageWriter._jump,
    "allocate": _StageWriter._allocate,
    "sample": _StageWriter._sample,
    "pack": _StageWriter._pack,
    "lane": _StageWriter._lane,
    "barrier": _StageWriter._barrier,
    "shuffle_xor": _StageWriter._shuffle,
    **dict.fromkeys(_BUILT_INS, _StageWriter._position),
}
