"""What no device can run is refused with the user's line, a caret, and at most one hint, and nothing is written.

In each snippet, «» mark where the caret must start, and how far it may reach.
"""

import re
import textwrap
import traceback

import numpy as np
import pytest

import tack

PRELUDE = """
TABLE = np.arange(4)
SETTINGS = {"gain": 2}

def plain(v):
    return v

@tack.func
def pair(v):
    return v, v

@tack.func
def nothing(v):
    pass

@tack.func
def sometimes(v):
    if v > 0:
        return v

@tack.kernel
def other(x):
    x[0] = 1

@tack.kernel
def kernel(x, grid, keys, wide, n):
    x[0] = 5
"""

#: Statements for the body of `for i in range(len(x))`, and a pattern for the message and hint.
IN_A_LOOP = {
    # Syntax that kernels lack.
    "«try:»\n    x[i] = 1\nexcept ValueError:\n    pass": "try",
    "«with open('f'):»\n    pass": "with",
    "«import os»": "import",
    "«del x[i]»": "del",
    "«class Point:»\n    pass": "class",
    "«def inner():»\n    pass": "func",
    "f = «lambda v: v»": "lambda|func",
    "«match n:»\n    case 1:\n        pass": "match",
    "v = «{1: 2}»": "dict",
    "v = «{1, 2}»": "set",
    "v = «[k for k in range(n)]»": "not known",
    "x[i] = «1j»": "complex",
    "«yield i»": "yield|generator",
    # Whole arrays and allocation.
    "v = «x + 1»": "array",
    "v = «-x»": "array",
    "v = «np.sqrt(x)»": "array",
    "v = «np.zeros(3)»": "alloc|output",
    "«x += 1»": "array",
    "«if x:»\n    pass": "array",
    "«x[i] = x»": "array",
    # Indices.
    "x[i] = «x[i / 2]»": "integer.*//",
    "x[i] = «x[x[i]]»": "integer.*f32",
    "x[i] = «x[i, 0]»": "ind|ax",
    "«grid[i, 0, 0]» = 1": "ind|ax",
    "x[i] = «n[0]»": "index",
    "x[i] = «x.shape[1]»": "range|1",
    "«a, b, c = grid.shape»": "unpack|3",
    "«a, b = n»": "unpack",
    "x[i] = «x.lenght»": "lenght",
    "«x.shape» = 3": "attribute",
    "«grid.shape[0]» = 3": "item|tuple",
    # Types.
    "x[i] = «x[i] & 1»": "f32",
    "x[i] = «1 << x[i]»": "f32",
    "x[i] = «~x[i]»": "f32",
    "x[i] = «keys[i] + wide[i]»": "i32.*u64.*tack.u64",
    "x[i] = «x[i] + 'a'»": "str",
    "x[i] = «x[i] + None»": "None",
    "x[i] = «keys[i] + 2**70»": "fit",
    "x[i] = «x[i] @ x[i]»": "f32.*dot",
    "«x[i] = pair(i)»": "tuple",
    "«x[i] = nothing(i)»": "None",
    "x[i] = «tack.popcount(x[i])»": "f32",
    "x[i] = «tack.bitcast(x[i], tack.i64)»": "f32.*i64",
    "v = «x if i else 1»": "array",
    "for k in «range(x[i])»:\n    pass": "integer",
    "for k in «range(0, 5, 0)»:\n    pass": "zero",
    "for k in «range()»:\n    pass": "range",
    "«for k in n:»\n    pass": "iterat",
    # Names and calls.
    "x[i] = «missing»": "'missing' is not defined",
    "x[i] = «later»\nlater = 1": "later",
    "x[i] = «math.sqirt»(2)": "sqirt",
    "x[i] = «TABLE[i]»": "TABLE.*argument",
    "x[i] = «SETTINGS['gain']»": "SETTINGS|dict",
    "x[i] = «plain(i)»": "plain.*tack.func",
    "«other(x)»": "kernel.*tack.func",
    "x[i] = «np.random.rand()»": "rand",
    "x[i] = «n(1)»": "call",
    "a, b = «pair()»": "'v'",
    "a, b = «pair(1, 2)»": "argument",
    "a, b = «pair(w=1)»": "argument",
    "x[i] = «math.sqrt(1, 2)»": "argument",
    "x[i] = «math.atan2(x[i])»": "argument",
    "x[i] = «min()»": "argument|min",
    "x[i] = «len(n)»": "length",
    "«print(x)»": "array",
    # Vectors and matrices.
    "v = «tack.vec2(1, i) + tack.vec3(1, 2, i)»": "2.*3",
    "v = «tack.vec3(1, i)»": "3.*2",
    "v = «tack.vec2(1, i).dot(tack.vec3(1, 2, i))»": "2.*3",
    "v = «tack.vec4(i).cross(tack.vec4(1))»": "cross",
    "v = «tack.mat2(i) @ tack.vec3(i)»": "2.*3",
    "v = «tack.mat([1, 2], [3, i, 5])»": "length",
    "v = «tack.mat([1, 2, i]).inverse()»": "square",
    "v = «tack.identity(n)»": "constant",
    "x[i] = «tack.vec2(1, i).z»": "'z'",
    "x[i] = «tack.vec2(1, i)[2]»": "2",
    "«x[i] = tack.vec2(1, i)»": "vector",
    "x[i] = «grid[tack.vec2(0.5, i)]»": "integer",
    "x[i] = «grid[tack.vec3(0, 0, i)]»": "ind|ax",
    "«if tack.vec2(1, i) > 0:»\n    pass": "any.*all",
    "v = «tack.vec2(i) if i else tack.vec3(i)»": "2.*3",
    # Views.
    "v = «grid[i] * 2»": "array",
    "«grid[i] += 1»": "array",
    "v = «grid[i].copy()»": "allocate",
    "v = «np.empty_like(x)»": "alloc|output",
    "«grid[i] = grid»": "dimension|ax",
    "v = «x[::0]»": "zero",
    "v = «x[0.5:]»": "integer",
    "v = «x[keys]»": "array",
    "«x[1:] = 0»\n«x[i] = x[2]»": "tack.serial",
    # Scratch, workgroups and atomics.
    "s = «tack.local_array(tack.f32, n)»": "constant",
    "s = «tack.shared(tack.f32, 0)»": "positive|least",
    "s = «tack.shared(4, 4)»": "type",
    "s = «tack.local_array(tack.f32, 10**9)»": "bytes|large",
    "«if i > 2:»\n    «tack.barrier()»": "workgroup.*varies",
    "«for k in range(keys[i]):»\n    «tack.barrier()»": "workgroup.*varies",
    "«while x[i] < 3:»\n    «x[i] += tack.block_sum(1)»": "workgroup.*varies",
    "«if x[i] > 0:»\n    «continue»\n«tack.barrier()»": "workgroup.*varies",
    "for k in range(n):\n    «tack.barrier()»\n    «if x[i] > k:»\n        «break»": "workgroup.*varies",
    "«x[i] = x[i] and tack.block_max(x[i])»": "workgroup.*varies",
    "«tack.atomic_or(x, 0, 1)»": "f32|integer",
    "«tack.atomic_add(n, 0, 1)»": "array",
    "«tack.atomic_add(grid, (0, 0, 0), 1)»": "ind|ax",
    "«tack.atomic_add(x, 0.5, 1)»": "integer",
    # What a parallel loop cannot do.
    "if x[i] > 0:\n    «break»": "parallel.*tack.serial",
    "if x[i] > 0:\n    «return i»": "parallel.*tack.serial",
    "«x[i] = x[i - 1] + 1»": "tack.serial",
    "«keys[0] = keys[0] * 2 + i»": "tack.serial",
}

#: The rest of a kernel's body.
WHOLE = {
    "last = 0.0\nfor i in range(n):\n    «x[i] = last»\n    «last = x[i] * 2»": "last.*tack.serial",
    "s = 0.0\nfor i in range(n):\n    «s += x[i]»\n    «x[i] = s»": "'s'.*tack.serial",
    "s = 1.0\nfor i in range(n):\n    «s += x[i]»\n    «s *= 2»\nreturn s": "'s'.*tack.serial",
    "s = 1.0\nfor i in range(n):\n    «s = x[i] - s»\nreturn s": "'s'.*tack.serial",
    "s = 1.0\nfor i in range(n):\n    «s /= x[i]»\nreturn s": "'s'.*tack.serial",
    "s = 1.0\nfor i in range(n):\n    «s += s * x[i]»\nreturn s": "'s'.*tack.serial",
    "s = 0\nfor i in range(n):\n    «if s < 5:»\n        «s += 1»\nreturn s": "'s'.*tack.serial",
    "at = -1\nfor i in range(n):\n    if x[i] > 0:\n        «at = i»\n«return at»": "'at'.*tack.serial",
    "for step in range(n):\n    for i in range(len(x)):\n        «x[i] = x[i] * x[i] + 1»": "tack.parallel",
    "if n:\n    «return 1»\n«return 1, 2»": "tuple",
    "«return x»": "array",
    "«tack.barrier()»": "parallel loop",
    "for i in tack.serial(n):\n    x[i] = «tack.thread_id()»": "parallel loop",
    "s = tack.shared(tack.f32, 4)\n«s[0] = 1»": "parallel loop",
    "«global TABLE»\n«TABLE = 1»": "outer name",
    "«x[1] = sometimes(n) + 1»": "None",
}


def refusal(run_file, body):
    marked = PRELUDE + textwrap.indent(body, "    ") + "\n"
    names = run_file(re.sub("[«»]", "", marked))
    arrays = np.zeros(4, np.float32), np.zeros((4, 4), np.float32), np.zeros(4, np.int32), np.zeros(4, np.uint64)
    with pytest.raises(tack.CompileError) as caught:
        names["kernel"](*arrays, 4)
    assert not any(array.any() for array in arrays)
    spans = [
        (number, range(line.index("«"), line.index("»") - 1))
        for number, line in enumerate(marked.splitlines(), start=2)
        if "«" in line
    ]
    error = caught.value
    place = error.location.chain()[0]
    assert place.file == names["__file__"]
    assert any(place.line == number and place.column in columns for number, columns in spans), str(error)
    return error


@pytest.mark.parametrize(
    ("body", "pattern"),
    [
        *(
            (f"for i in range(len(x)):\n{textwrap.indent(body, '    ')}", pattern)
            for body, pattern in IN_A_LOOP.items()
        ),
        *WHOLE.items(),
    ],
    ids=[re.search("«(.*?)»", body)[1] for body in (*IN_A_LOOP, *WHOLE)],
)
def test_refusal(run_file, body, pattern):
    error = refusal(run_file, body)
    assert re.search(pattern, f"{error.message} {error.hint}", re.DOTALL), str(error)
    assert str(error).count("Hint:") <= 1


CHAIN = """
@tack.func
def inner(größe):
    return größe + (größe << 1)

@tack.func
def outer(v):
    return 2 * inner(v)

@tack.kernel
def kernel(x):
    for i in range(len(x)):
        x[i] = outer(i) + outer(x[i])
"""


@pytest.mark.quick
def test_an_error_shows_the_chain_of_calls_and_no_compiler_frames(run_file):
    names = run_file(CHAIN)
    with pytest.raises(tack.CompileError) as caught:
        names["kernel"](np.zeros(3, np.float32))
    file = names["__file__"]
    first, *frames, hint = str(caught.value).splitlines()
    assert first.startswith(f"{file}:5: ") and "f32" in first
    assert frames == [
        f'  File "{file}", line 14, in kernel',
        "    x[i] = outer(i) + outer(x[i])",
        "                      ^^^^^^^^^^^",
        f'  File "{file}", line 9, in outer',
        "    return 2 * inner(v)",
        "               ^^^^^^^^",
        f'  File "{file}", line 5, in inner',
        "    return größe + (größe << 1)",
        "                    ^^^^^^^^^^",
    ]
    assert hint.startswith("Hint: ")
    shown = "".join(traceback.format_exception(caught.value))
    assert not re.search(r"tack[/\\](frontend|passes|analysis)", shown)
    assert "During handling" not in shown


@pytest.mark.parametrize("call", ["ping(n - 1)", "pong(n - 1)"])
def test_recursion_is_refused(run_file, call):
    names = run_file(f"""
        @tack.func
        def ping(n):
            return 1 if n < 1 else {call}

        @tack.func
        def pong(n):
            return ping(n)

        @tack.kernel
        def kernel(n):
            return ping(n)
    """)
    with pytest.raises(tack.CompileError, match=r"(?s)'ping'.*(itself|recurs)"):
        names["kernel"](3)


def test_a_refusal_is_repeated_and_spoils_nothing(run_file):
    kernel = run_file(CHAIN)["kernel"]
    for _ in range(2):
        with pytest.raises(tack.CompileError):
            kernel(np.zeros(3, np.float32))
    x = np.ones(3, np.int32)
    kernel(x)
    assert x.tolist() == [6, 12, 18]


def test_a_type_that_the_device_lacks_is_refused_where_it_is_used(run_file):
    names = run_file("""
        @tack.kernel
        def kernel(x):
            for i in range(len(x)):
                x[i] = tack.f64(x[i]) / 3
    """)
    lacking = tack.device("interpreter", dtypes=("bool", "i32", "u32", "i64", "u64", "f32"))
    with lacking, pytest.raises(tack.UnsupportedError, match=r"user0.py:6: .*f64"):
        names["kernel"](np.zeros(3, np.float32))
