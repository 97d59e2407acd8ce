"""Tack's intermediate representation: what the frontend makes, the passes rewrite and a backend reads."""

from importlib import import_module
from typing import TYPE_CHECKING

from tack.ir import ops
from tack.ir.errors import CompileError, Location, UnsupportedError, VerificationError
from tack.ir.grid import Grid
from tack.ir.nodes import Function, Module, Op, Region, parameter, walk
from tack.ir.ops.arithmetic import COMBINERS, identity_of
from tack.ir.table import (
    OPS,
    Effect,
    OpSpec,
    access_indices,
    access_values,
    effect,
    fold,
    is_access,
    is_pure,
    meaning_of,
)
from tack.ir.target import Target
from tack.ir.types import (
    FLOATS,
    INTEGERS,
    NUMBERS,
    SCALARS,
    ArrayType,
    CellType,
    DType,
    PackType,
    Type,
    as_dtype,
    boolean,
    f32,
    f64,
    i8,
    i16,
    i32,
    i64,
    integer_type,
    u8,
    u16,
    u32,
    u64,
)

if TYPE_CHECKING:
    from tack.ir.builder import Block, Builder
    from tack.ir.printer import to_text
    from tack.ir.rewriter import Rewriter
    from tack.ir.verifier import verify
else:
    # A process that finds all its kernels in the disk cache never needs these.
    _HOMES = {
        "Block": "builder",
        "Builder": "builder",
        "to_text": "printer",
        "Rewriter": "rewriter",
        "verify": "verifier",
    }

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = value = getattr(import_module(f"tack.ir.{_HOMES[name]}"), name)
        return value

    def __dir__() -> list[str]:
        return sorted({*globals(), *_HOMES})


__all__ = [
    "COMBINERS",
    "FLOATS",
    "INTEGERS",
    "NUMBERS",
    "OPS",
    "SCALARS",
    "ArrayType",
    "Block",
    "Builder",
    "CellType",
    "CompileError",
    "DType",
    "Effect",
    "Function",
    "Grid",
    "Location",
    "Module",
    "Op",
    "OpSpec",
    "PackType",
    "Region",
    "Rewriter",
    "Target",
    "Type",
    "UnsupportedError",
    "VerificationError",
    "access_indices",
    "access_values",
    "as_dtype",
    "boolean",
    "effect",
    "f32",
    "f64",
    "fold",
    "i8",
    "i16",
    "i32",
    "i64",
    "identity_of",
    "integer_type",
    "is_access",
    "is_pure",
    "meaning_of",
    "ops",
    "parameter",
    "to_text",
    "u8",
    "u16",
    "u32",
    "u64",
    "verify",
    "walk",
]
