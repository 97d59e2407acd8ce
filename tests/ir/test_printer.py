"""Building, copying and printing IR."""

import pytest

from tack.ir import (
    ArrayType,
    Builder,
    Function,
    Location,
    Module,
    Rewriter,
    VerificationError,
    f32,
    i64,
    parameter,
    to_text,
    verify,
)

TEXT = """\
function count(%x: global<f32, 1>, %n: i64):
  %0: i64 = const 0
  %i: cell<i64> = var %0
  for %n as %i#1: i64:
    %1: f32 = load %x, %i#1
    %2: f32 = const 0.5
    %3: bool = lt %1, %2
    if %3:
      set %i, %i#1
    else:
      break
  %4: i64 = get %i
  %5: i64 = add %4, %n exact=True
  result %5
"""


def example():
    x, n = parameter("x", ArrayType(f32)), parameter("n", i64)
    builder = Builder([x, n])
    start = builder.placeholder()
    with builder.counted(n, "i") as index:
        then, otherwise = builder.branches(builder.binary("lt", builder.emit("load", x, index), 0.5))
    with builder.into(start):
        last = builder.emit("var", builder.const(0, i64), name="i")
    with builder.into(then):
        builder.emit("set", last, index)
    with builder.into(otherwise):
        builder.emit("break")
    builder.emit("result", builder.emit("add", builder.emit("get", last), n, exact=True))
    return Function("count", builder.block.freeze())


@pytest.mark.quick
def test_a_function_prints_with_distinct_names():
    verify(example())
    assert to_text(example()) == TEXT


def test_a_module_prints_its_stages_first():
    stage, main, check = (
        Function(name, Builder().block.freeze(), group)
        for name, group in [("stage", (8, 1, 1)), ("main", None), ("check", None)]
    )
    text = "function stage() workgroup=(8, 1, 1):\n\nfunction main():\n\nfunction check():\n"
    assert to_text(Module("kernel", (stage,), main, check)) == text


def test_a_rewriter_copies_every_op():
    original = example()
    copy = Rewriter().run(original)
    verify(copy)
    assert to_text(copy) == TEXT
    assert not {*copy.walk(), *copy.params} & {*original.walk(), *original.params}


def test_ops_are_immutable():
    op = next(example().walk())
    with pytest.raises(AttributeError, match="immutable"):
        op.code = "neg"
    with pytest.raises(TypeError):
        op.attrs["value"] = 1


def test_the_builder_checks_types_at_once():
    builder = Builder()
    with pytest.raises(VerificationError, match=r"'add' no overload takes \(i64, f32\)"):
        builder.emit("add", builder.const(1, i64), builder.const(1, f32))


def test_a_location_renders_its_calls_with_carets():
    call = Location("main.py", 12, 17, 25, "smooth", "        out[i] = blend(i)\n")
    inner = Location("lib.py", 3, 8, 99, "blend", "\treturn a @ (\n", call)
    assert inner.render().splitlines() == [
        '  File "main.py", line 12, in smooth',
        "    out[i] = blend(i)",
        "             ^^^^^^^^",
        '  File "lib.py", line 3, in blend',
        "    return a @ (",
        "           ^^^^^",
    ]
