"""The verifier rejects each kind of malformed IR, and shows the op at fault."""

import re

import pytest

from tack.ir import (
    OPS,
    ArrayType,
    CellType,
    Function,
    Module,
    Op,
    PackType,
    Region,
    Target,
    VerificationError,
    boolean,
    f32,
    f64,
    i8,
    i32,
    i64,
    parameter,
    u32,
    verify,
)

N, K, X, FLAG = parameter("n", i64), parameter("k", i32), parameter("x", f32), parameter("flag", boolean)
U, BYTE = parameter("u", u32), parameter("byte", i8)
A, INPUT = parameter("a", ArrayType(f32), written=True), parameter("input", ArrayType(f64))
GRID = parameter("grid", ArrayType(f32, 2))
PARAMS = (N, K, X, FLAG, U, BYTE, A, INPUT, GRID)


def op(code, *args, type=None, **attrs):
    return Op(code, args, attrs, (), type)


def nest(code, args, *bodies, **attrs):
    indices = () if code == "if" else tuple(parameter("i", count.type) for count in args)
    return Op(code, tuple(args), attrs, tuple(Region(tuple(body), indices) for body in bodies))


def function(*ops, name="f", params=PARAMS, workgroup=None):
    return Function(name, Region(ops, params), workgroup)


def module(stage=(), main=(), check=(), workgroup=None):
    stages = (function(*stage, name="stage", workgroup=workgroup),)
    return Module("kernel", stages, function(*main, name="main"), function(*check, name="check"))


def assert_rejected(subject, complaint, target=None):
    with pytest.raises(VerificationError, match=re.escape(complaint)):
        verify(subject, target)


CELL = op("var", X, type=CellType(f32))
SUM = op("add", X, X, type=f32)
STORE = op("store", A, K, X)
PACK = op("pack", X, X, type=PackType(f32, 2))
REDUCE = op("reduce", CELL, X, operator="add")

AGAINST_THE_TABLE = [
    (op("frobnicate", X, type=f32), "is not in the op table"),
    (op("add", X, K, type=f32), "no overload takes (f32, i32)"),
    (op("add", X, type=f32), "no overload takes (f32)"),
    (op("add", X, X, type=f64), "and gives f64"),
    (op("add", X, X), "should have the type f32"),
    (op("add", FLAG, FLAG, type=boolean), "no overload"),
    (op("div", K, K, type=i32), "no overload"),
    (op("shl", K, N, type=i32), "no overload"),
    (op("cast", X, type=i32), "no overload"),
    (op("bitcast", X, type=i64), "no overload"),
    (op("select", K, X, X, type=f32), "no overload"),
    (op("neg", CELL, type=f32), "no overload takes (cell<f32>)"),
    (op("const", type=f32), "lacks the attribute 'value'"),
    (op("const", type=f32, value=0.1), "0.1 is not a f32"),
    (op("const", type=i8, value=128), "128 is not a i8"),
    (op("const", type=f32, value=1), "1 is not a f32"),
    (op("table", X, type=f32, values=(1.0,)), "takes one integer"),
    (op("table", K, type=f32, values=()), "at least one value"),
    (op("var", A, type=CellType(f32)), "takes one scalar"),
    (op("get", X, type=f32), "takes one cell"),
    (op("set", CELL, K), "takes a cell and a value of its type"),
    (op("load", X, K, type=f32), "takes an array first"),
    (op("load", GRID, K, type=f32), "takes 2 indices"),
    (op("load", GRID, K, K, type=f32, flat=True), "takes 1 indices"),
    (op("load", A, X, type=f32), "takes integer indices"),
    (op("load", A, FLAG, type=f32), "takes integer indices"),
    (op("load", A, K, type=f64), "should have the type f32"),
    (op("store", A, K, K), "takes values of type f32"),
    (op("store", A, K, X, type=f32), "should have the type None"),
    (op("atomic", A, K, X, type=f32, operator="sub"), "'sub' cannot combine values"),
    (op("atomic", A, K, X, type=f32, operator="xor"), "no overload"),
    (op("atomic_cas", A, K, X, type=f32), "2 values"),
    (op("accumulate", A, K, X, X, operator="add"), "takes the array's size last"),
    (op("extent", GRID, type=i64, axis=2), "needs an axis of the array"),
    (op("allocate", type=ArrayType(f32), shape=(4,)), "gives a local or shared array"),
    (op("allocate", type=ArrayType(f32, 1, "local"), shape=(0,)), "needs a length for each axis"),
    (op("thread_id", type=i32, axis=3), "an axis from 0 to 2"),
    (op("shuffle_xor", BYTE, type=i8, mask=1), "takes 32 or 64 bits"),
    (op("load_wide", INPUT, K, type=PackType(f64, 4), lanes=4), "in 16 bytes"),
    (op("store_wide", A, K, X), "takes a pack last"),
    (op("pack", X, K, type=PackType(f32, 2)), "takes scalars of one type"),
    (op("lane", PACK, type=f32, lane=2), "needs a lane of the pack"),
    (op("barrier", X), "has too many operands"),
    (op("in_slice", X, N, name="a"), "starts with (i64, i64)"),
    (op("sample", A, X, X, X, type=f32), "takes an image"),
    (op("group_place", X, type=i64, size=8), "takes no operands"),
    (op("group_size", type=i32, size=8), "should have the type i64"),
    (op("group_reduce", X, type=f32, operator="sub"), "cannot combine"),
    (nest("threads", [N], []), "starts with (i32)"),
    (op("print", A, text="{}"), "takes scalars only"),
    (op("check", K, error="ValueError", text=""), "starts with (bool)"),
    (op("scratch", type=ArrayType(f32), size=0), "at least one element"),
    (op("launch_grid", K, K, K, entry="stage"), "three i64 counts"),
    (nest("if", [K], [], []), "starts with (bool)"),
    (nest("if", [FLAG], []), "takes 2 regions"),
    (nest("for", [U], []), "signed integers"),
    (nest("for", [K, K], []), "takes from 1 to 1"),
    (nest("parallel", [], []), "takes from 1 to 32"),
    (Op("for", (K,), {}, (Region((), (parameter("i", i64),)),)), "needs an index of each count's type"),
    (Op("for", (K,), {}, (Region(),)), "needs an index of each count's type"),
]


@pytest.mark.parametrize(("bad", "complaint"), AGAINST_THE_TABLE, ids=[bad.code for bad, _ in AGAINST_THE_TABLE])
def test_an_op_must_match_its_row_of_the_table(bad, complaint):
    assert_rejected(function(CELL, PACK, bad), complaint)


def test_every_op_with_a_type_rule_of_its_own_is_tried():
    untried = {code for code, spec in OPS.items() if not spec.overloads} - {bad.code for bad, _ in AGAINST_THE_TABLE}
    assert untried <= {
        *("param", "loop", "break", "continue", "result", "reduce", "launch", "fetch", "group_id", "group_count")
    }


LOOP = nest("for", [K], [])
USE = op("neg", SUM, type=f32)


def in_a_group(*ops):
    return [nest("parallel", [N], ops, workgroup=8)]


OF_STRUCTURE = {
    "threads of a plain loop": ([nest("parallel", [N], [nest("threads", [K], [])])], "is outside a workgroup loop"),
    "a barrier of a plain loop": ([nest("parallel", [N], [op("barrier")])], "is outside a workgroup loop"),
    "a barrier among threads": (in_a_group(nest("threads", [K], [op("barrier")])), "inside 'threads'"),
    "a jump out of threads": (in_a_group(nest("threads", [K], [op("continue")])), "is outside any loop"),
    "a group's cell that threads set": (in_a_group(CELL, nest("threads", [K], [op("set", CELL, X)])), "is wrong here"),
    "a use before its value": ([USE, SUM], "not defined before it"),
    "a value of a finished region": ([nest("if", [FLAG], [SUM], []), USE], "not defined before it"),
    "a value of the other branch": ([nest("if", [FLAG], [SUM], [USE])], "not defined before it"),
    "an index after its loop": ([LOOP, op("neg", LOOP.regions[0].params[0], type=i32)], "not defined before it"),
    "one op in two places": ([SUM, SUM], "is defined twice"),
    "one op in both branches": ([nest("if", [FLAG], [SUM], [SUM])], "is defined twice"),
    "a use of a statement": ([STORE, op("var", STORE, type=CellType(f32))], "uses an op that gives no value"),
    "a stray parameter": ([parameter("p", f32)], "stands among the ops"),
    "a break outside loops": ([nest("if", [FLAG], [op("break")], [])], "is outside any loop"),
    "a continue outside loops": ([op("continue")], "is outside any loop"),
    "an op after a jump": ([nest("loop", [], [op("break"), SUM])], "is not the last op of its region"),
    "a break from a parallel loop": ([nest("parallel", [N], [op("break")])], "leaves a parallel loop"),
    "an early result": ([op("result"), SUM], "is not the last op of its function"),
    "a nested result": ([nest("if", [FLAG], [op("result")], [])], "is not the last op of its function"),
    "nested parallel loops": ([nest("parallel", [N], [nest("parallel", [N], [])])], "is inside another"),
    "a shared cell that is set": ([CELL, nest("parallel", [N], [op("set", CELL, X)])], "is wrong here"),
    "a private cell that is reduced": ([nest("parallel", [N], [CELL, REDUCE])], "is wrong here"),
    "a serial reduction": ([CELL, nest("for", [N], [REDUCE])], "is wrong here"),
    "a reduction that is read": ([CELL, nest("parallel", [N], [REDUCE, op("get", CELL, type=f32)])], "in two ways"),
    "two operators": ([CELL, nest("parallel", [N], [REDUCE, op("reduce", CELL, X, operator="max")])], "in two ways"),
    "an unordered operator": ([CELL, nest("parallel", [N], [op("reduce", CELL, X, operator="div")])], "cannot combine"),
}


@pytest.mark.parametrize("name", OF_STRUCTURE)
def test_scopes_jumps_and_loops(name):
    ops, complaint = OF_STRUCTURE[name]
    assert_rejected(function(*ops), complaint)


def test_parameters_are_typed_and_distinct():
    assert_rejected(function(params=(SUM,)), "is not a typed parameter")
    assert_rejected(function(params=(X, X)), "is defined twice")


LAUNCH = op("launch", *PARAMS, entry="stage")
OF_MODULES = {
    "two indices": (module([op("load", GRID, K, K, type=f32)]), "needs one i32 or i64 offset"),
    "an unsigned offset": (module([op("load", A, U, type=f32)]), "needs one i32 or i64 offset"),
    "a store on the host": (module(main=[STORE]), "cannot touch memory"),
    "a fetch on the device": (module([op("fetch", A, K, type=f32)]), "cannot touch memory"),
    "a launch from a stage": (module([LAUNCH]), "belongs in main"),
    "a launch from check": (module(check=[LAUNCH]), "belongs in main"),
    "a check in a stage": (module([op("check", FLAG, error="ValueError", text="")]), "belongs in the check function"),
    "an unknown stage": (module(main=[op("launch", *PARAMS, entry="other")]), "must name exactly one stage"),
    "wrong arguments": (module(main=[op("launch", *PARAMS[::-1], entry="stage")]), "does not match"),
    "a plain launch of a grid": (module(main=[LAUNCH], workgroup=(1, 1, 1)), "is the wrong launch"),
    "a grid launch of a loop": (
        module(main=[op("launch_grid", N, N, N, *PARAMS, entry="stage")]),
        "is the wrong launch",
    ),
    "two parallel loops": (module([nest("parallel", [N], []), nest("parallel", [N], [])]), "too many parallel loops"),
    "a parallel loop on a grid": (module([nest("parallel", [N], [])], workgroup=(1, 1, 1)), "too many parallel loops"),
    "a nested parallel loop": (module([nest("for", [N], [nest("parallel", [N], [])])]), "parallel loop is nested"),
    "a store before the loop": (module([STORE, nest("parallel", [N], [])]), "writes memory before its parallel loop"),
    "an unmarked store": (module([op("store", GRID, K, X, flat=True)]), "'grid' is not marked as written"),
}


@pytest.mark.parametrize("name", OF_MODULES)
def test_stages_and_host_functions(name):
    assert_rejected(*OF_MODULES[name])


def test_a_stage_holds_only_what_its_target_implements():
    sine, atomic = op("sin", X, type=f32), op("atomic", A, K, X, type=f32, operator="add")

    def target(*native, **fields):
        return Target("acme", "one", frozenset(native), **fields)

    verify(module([sine, atomic]), target("sin:f32", "atomic.add"))
    assert_rejected(module([sine]), "'sin' is not implemented by acme/one", target("sin:f64"))
    assert_rejected(module([atomic]), "is not implemented", target("atomic.min", "atomic.add:i32"))
    assert_rejected(module([SUM]), "is not implemented", target(faulty=frozenset({"add:f32"})))
    verify(module(main=[sine]), target())
    assert_rejected(module(main=[sine]), "is not implemented", target(runs_main=True))


@pytest.mark.quick
def test_the_error_names_the_pass_and_marks_the_op():
    verify(module([CELL, nest("parallel", [N], [REDUCE, nest("loop", [], [op("break")]), op("continue")])], [LAUNCH]))
    with pytest.raises(VerificationError) as caught:
        verify(function(SUM, op("add", SUM, K, type=f32), USE, params=(X, K)), after="simplify")
    assert str(caught.value).startswith("malformed IR after the pass 'simplify': 'add' no overload takes (f32, i32)")
    assert [line for line in str(caught.value).splitlines() if "<--" in line] == ["  %1: f32 = add %0, %k   <-- here"]
