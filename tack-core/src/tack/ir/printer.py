"""The IR as text, for people and for tests of passes."""

from __future__ import annotations

from collections.abc import Iterator

from tack.ir.nodes import Function, Module, Op, Region


def to_text(subject: Module | Function, marked: Op | None = None) -> str:
    """Print a module or function. The line of the op `marked` ends in an arrow."""
    functions = subject.functions if isinstance(subject, Module) else (subject,)
    return "\n\n".join("\n".join(_Printer(marked).function(function)) for function in functions) + "\n"


class _Printer:
    def __init__(self, marked: Op | None) -> None:
        self._marked = marked
        self._names: dict[Op, str] = {}
        self._uses_of_name: dict[str, int] = {}

    def function(self, function: Function) -> Iterator[str]:
        workgroup = f" workgroup={function.workgroup}" if function.workgroup else ""
        hint = f" groups_per_core={function.groups_per_core}" if function.groups_per_core else ""
        yield f"function {function.name}({self._parameters(function.body)}){workgroup}{hint}:"
        yield from self._region(function.body, "  ")

    def _name(self, value: Op) -> str:
        if value not in self._names:
            stem = value.attrs.get("name", "")
            count = self._uses_of_name[stem] = self._uses_of_name.get(stem, -1) + 1
            self._names[value] = f"%{count}" if not stem else f"%{stem}#{count}" if count else f"%{stem}"
        return self._names[value]

    def _parameters(self, region: Region) -> str:
        return ", ".join(f"{self._name(param)}: {param.type}" for param in region.params)

    def _region(self, region: Region, indent: str) -> Iterator[str]:
        for op in region.ops:
            yield indent + self._op(op) + ("   <-- here" if op is self._marked else "")
            for number, inner in enumerate(op.regions):
                if number and inner.ops:
                    yield f"{indent}else:"
                yield from self._region(inner, indent + "  ")

    def _op(self, op: Op) -> str:
        words = [op.code, ", ".join(map(self._name, op.args))]
        words += [
            repr(value) if key == "value" else f"{key}={value!r}" for key, value in op.attrs.items() if key != "name"
        ]
        if op.regions and op.regions[0].params:
            words.append(f"as {self._parameters(op.regions[0])}")
        text = " ".join(filter(None, words)) + (":" if op.regions else "")
        return f"{self._name(op)}: {op.type} = {text}" if op.type else text
