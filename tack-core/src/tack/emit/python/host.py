"""A kernel's host functions, `main`, `check` and `overwrites`, as Python source."""

from __future__ import annotations

from tack.emit.python.writer import Writer
from tack.ir import DType, Function, Op
from tack.ir.program import Program


def host_source(program: Program, with_main: bool = True) -> str:
    """Write the source that `load_host` loads. A target that `runs_main` needs no `main` in it."""
    writer = _HostWriter()
    if with_main:
        writer.host_function("main", program.module.main)
    if any(op.code == "check" for op in program.check.walk()):
        writer.host_function("check", program.check)
    writer.host_function("overwrites", program.overwrites)
    return writer.source()


class _HostWriter(Writer):
    def __init__(self) -> None:
        super().__init__()
        self._slots = 0
        self._passed_on: set[Op] = set()

    def host_function(self, name: str, function: Function) -> None:
        # A launch is cheapest if the floats that it only passes on never become NumPy's.
        computed_with = {arg for op in function.walk() if "entry" not in op.attrs for arg in op.args}
        floats = [param for param in function.params if isinstance(param.type, DType) and param.dtype.is_float]
        converted = [param for param in floats if param in computed_with]
        self._passed_on = set(floats).difference(converted)
        self.uses_numpy = bool(converted)
        with self.function(name, [self.name(param) for param in function.params]):
            for param in converted:
                self.assign(param, f"{param.dtype}({self.name(param)})")
            self.region(function.body)
            if not function.body.ops or function.body.ops[-1].code != "result":
                self.line("return ()")
        if self.uses_numpy:
            self.statement(f"{name} = errstate(all='ignore')({name})")

    def python_number(self, value: Op) -> str:
        if value.code == "scratch":
            return f"{self.name(value)}.pointer(0)"
        return self.name(value) if value in self._passed_on else super().python_number(value)

    def write_scratch(self, op: Op) -> None:
        self.assign(op, f"scratch({self._slots}, {op.attrs['size'] * op.dtype.itemsize})")
        self._slots += 1

    def write_launch(self, op: Op) -> None:
        launcher = self.hoist(f"launchers[{op.attrs['entry']!r}]")
        self.line(f"{launcher}({', '.join(map(self.python_number, op.args))})")

    write_launch_grid = write_launch

    def write_fetch(self, op: Op) -> None:
        buffer, index = map(self.name, op.args)
        convert = op.dtype if op.dtype.is_float else "bool" if op.dtype.is_bool else "int"
        self.assign(op, f"{convert}(fetch({buffer}, {index} * {op.dtype.itemsize}, type_{op.dtype}))")

    def write_check(self, op: Op) -> None:
        message = f"{op.attrs['text']!r}.format({self.names(op.args[1:])})"
        self.line(f"if not {self.name(op.args[0])}: raise {op.attrs['error']}({message})")
