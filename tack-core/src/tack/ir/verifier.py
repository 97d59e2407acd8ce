"""The rules of well-formed IR: each op against the table, and then scopes, jumps and stages."""

from __future__ import annotations

from dataclasses import dataclass, replace

from tack.ir.errors import VerificationError
from tack.ir.nodes import Function, Module, Op, Region
from tack.ir.ops.host import HOST_OPS
from tack.ir.printer import to_text
from tack.ir.table import OPS, Effect, access_indices, expect, is_access
from tack.ir.target import Target
from tack.ir.types import ArrayType, CellType, Type, i32, i64, u32, u64


def verify(subject: Module | Function, target: Target | None = None, after: str | None = None) -> None:
    """Raise VerificationError, showing the op at fault and naming the pass `after`, if the IR is malformed.

    With a target, a module's stages must also be legal for it.
    """
    module = subject if isinstance(subject, Module) else None
    for function in module.functions if module else (subject,):
        assert isinstance(function, Function)
        verifier = _Verifier(function, module, target)
        try:
            verifier.run()
        except VerificationError as error:
            culprit = f"'{verifier.op.code}' " if verifier.op else ""
            blame = f" after the pass '{after}'" if after else ""
            raise VerificationError(
                f"malformed IR{blame}: {culprit}{error}\n{to_text(function, verifier.op)}"
            ) from None


def _passes_as(given: Type | None, wanted: Type | None) -> bool:
    """Tell whether an argument suits a parameter. A stage may see any global array as words."""
    is_global = isinstance(given, ArrayType) and given.space == "global"
    return given == wanted or (is_global and wanted in (ArrayType(u32), ArrayType(u64)))


@dataclass(frozen=True)
class _Context:
    innermost_loop: str | None = None
    #: Inside a `parallel` or `threads`, the values that were defined outside it.
    shared: frozenset[Op] | None = None
    in_group: bool = False


class _Verifier:
    def __init__(self, function: Function, module: Module | None, target: Target | None) -> None:
        self._function = function
        self._module = module
        self._target = target
        self._visible: set[Op] = set()
        self._defined: set[Op] = set()
        self.op: Op | None = None

    def run(self) -> None:
        self._region(self._function.body, _Context())
        self.op = None
        if self._module and self._function in self._module.stages:
            self._stage_layout()

    def _region(self, region: Region, context: _Context) -> None:
        for param in region.params:
            self.op = param
            expect(param.code == "param" and param.type is not None, "is not a typed parameter")
            self._define(param)
        for op in region.ops:
            self.op = op
            self._against_table(op)
            self._placement(op, region, context)
            if self._module:
                self._in_module(op, self._module)
            self._regions_of(op, context)
            self.op = op
            self._define(op)
        self._visible.difference_update(region.params, region.ops)

    def _define(self, value: Op) -> None:
        expect(value not in self._defined, "is defined twice")
        self._defined.add(value)
        self._visible.add(value)

    def _against_table(self, op: Op) -> None:
        expect(op.code in OPS, "is not in the op table")
        spec = OPS[op.code]
        for name in spec.attributes:
            expect(name in op.attrs, f"lacks the attribute '{name}'")
        expect(len(op.regions) == spec.regions, f"takes {spec.regions} regions")
        expect(self._visible.issuperset(op.args), "uses a value that is not defined before it")
        expect(all(arg.type is not None for arg in op.args), "uses an op that gives no value")
        wanted = spec.rule([arg.type for arg in op.args], op.attrs, op.type)
        expect(wanted == op.type, f"should have the type {wanted}")

    def _placement(self, op: Op, region: Region, context: _Context) -> None:
        expect(op.code != "param", "stands among the ops of a region")
        if OPS[op.code].effect is Effect.JUMPS:
            expect(op is region.ops[-1], "is not the last op of its region")
            expect(context.innermost_loop not in (None, "threads"), "is outside any loop")
            expect(op.code != "break" or context.innermost_loop != "parallel", "leaves a parallel loop")
        elif op.code == "result":
            expect(op is self._function.body.ops[-1], "is not the last op of its function")
        elif op.code == "parallel":
            expect(context.shared is None, "is inside another")
            self._reductions(op)
        elif op.code in ("threads", "barrier"):
            in_group = context.in_group or (op.code == "barrier" and self._function.workgroup is not None)
            expect(in_group, "is outside a workgroup loop, or inside 'threads'")
        elif op.code in ("set", "reduce") and not op.args[0].attrs.get("per_thread"):
            outer = context.shared is not None and op.args[0] in context.shared
            expect(
                outer == (op.code == "reduce"), "is wrong here: a parallel loop reduces outer cells and sets its own"
            )

    def _reductions(self, loop: Op) -> None:
        uses: dict[Op, set[str | None]] = {}
        for op in loop.regions[0].walk():
            if op.args and isinstance(op.args[0].type, CellType) and op.args[0] in self._visible:
                uses.setdefault(op.args[0], set()).add(op.attrs.get("operator"))
        expect(all(len(kinds) == 1 for kinds in uses.values()), "uses a reduction's cell in two ways")

    def _regions_of(self, op: Op, context: _Context) -> None:
        if op.code in ("for", "loop", "parallel", "threads"):
            context = replace(context, innermost_loop=op.code)
        if op.code in ("parallel", "threads"):
            context = replace(context, shared=frozenset(self._visible), in_group="workgroup" in op.attrs)
        for region in op.regions:
            self.op = op
            indices = [] if op.code == "if" else [count.type for count in op.args]
            expect([param.type for param in region.params] == indices, "needs an index of each count's type")
            self._region(region, context)

    def _in_module(self, op: Op, module: Module) -> None:
        on_host = self._function not in module.stages
        if is_access(op):
            offsets = [index.type for index in access_indices(op)]
            expect(offsets in ([i32], [i64]), "needs one i32 or i64 offset")
            expect(on_host == (op.code == "fetch"), "cannot touch memory from this function")
        if op.code in HOST_OPS:
            expect(self._function is module.main, "belongs in main")
            if "entry" in op.attrs:
                self._launch(op, module)
        elif op.code == "check":
            expect(on_host, "belongs in the check function or in main")
        elif self._target and (not on_host or self._target.runs_main):
            expect(self._target.implements(op), f"is not implemented by {self._target}")

    def _launch(self, op: Op, module: Module) -> None:
        stages = [stage for stage in module.stages if stage.name == op.attrs["entry"]]
        expect(len(stages) == 1, "must name exactly one stage")
        on_grid = op.code == "launch_grid"
        expect(on_grid == (stages[0].workgroup is not None), "is the wrong launch for its stage")
        given = [arg.type for arg in op.args[3 if on_grid else 0 :]]
        wanted = [param.type for param in stages[0].params]
        expect(
            len(given) == len(wanted) and all(map(_passes_as, given, wanted)), "does not match its stage's parameters"
        )

    def _stage_layout(self) -> None:
        stage = self._function
        loops = [op for op in stage.walk() if op.code == "parallel"]
        expect(len(loops) <= (0 if stage.workgroup else 1), "a stage has too many parallel loops")
        if loops:
            expect(loops[0] in stage.body.ops, "a stage's parallel loop is nested")
            before = Region(stage.body.ops[: stage.body.ops.index(loops[0])])
            writes = any(is_access(op) and OPS[op.code].effect is Effect.WRITES for op in before.walk())
            expect(not writes, "a stage writes memory before its parallel loop")
        written = {op.args[0] for op in stage.walk() if is_access(op) and OPS[op.code].effect is Effect.WRITES}
        for param in stage.params:
            if isinstance(param.type, ArrayType) and param in written:
                expect(bool(param.attrs.get("written")), f"'{param.attrs['name']}' is not marked as written")
