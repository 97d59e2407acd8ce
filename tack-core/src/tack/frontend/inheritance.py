"""`super()`, in the methods of a device class."""

from __future__ import annotations

from dataclasses import dataclass

from tack.frontend.calls import Function, implements
from tack.frontend.captures import Step
from tack.frontend.constants import Constant
from tack.frontend.context import Context
from tack.frontend.values import Value


@dataclass(frozen=True, eq=False)
class _Super(Value):
    instance: Constant
    #: The classes that come after the method's own, in the instance's order of resolution.
    bases: tuple[Value, ...]

    def describe(self) -> str:
        return "super()"

    def attribute(self, cx: Context, name: str) -> Value:
        for base in self.bases:
            assert isinstance(base, Constant)
            # A class that lacks the name is recorded too, since it may come to have it.
            found = cx.capture(base.value, base.path, Step("attribute", name))
            if name in vars(base.value):
                binds = isinstance(found, Function) and vars(base.value)[name] is found.definition
                return found.with_parts([self.instance]) if binds else found
        return super().attribute(cx, name)


@implements(super)
def _super(cx: Context) -> Value:
    frame = cx.frame
    code = frame.definition.py_func.__code__
    instance = frame.names.get(code.co_varnames[0]) if code.co_argcount else None
    if not isinstance(instance, Constant) or "__class__" not in code.co_freevars:
        raise cx.error("super() works only in a method")
    own = cx.capture(frame.definition, frame.path, Step("closure", "__class__"))
    order = instance.attribute(cx, "__class__").attribute(cx, "__mro__").parts
    position = next((at for at, base in enumerate(order) if base.form == own.form), len(order))
    return _Super(instance, order[position + 1 :])
