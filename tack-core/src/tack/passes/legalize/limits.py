"""What a target without some features, or without 64-bit integers, refuses."""

from __future__ import annotations

from collections.abc import Sequence

from tack.analysis.features import features_used
from tack.analysis.ranges import analyze_ranges
from tack.ir import Function, Module, Op, Rewriter, Target, UnsupportedError, i64, is_access, u32, u64
from tack.ir.signature import SMALL, ArrayArgument, Signature
from tack.ir.target import FEATURES
from tack.passes.legalize.steps import missing_type
from tack.passes.narrowing import wholly_used
from tack.passes.optimize import tidy


def require_features(module: Module, target: Target) -> None:
    """Raise UnsupportedError, naming the line, if a module uses a feature that the target does not declare."""
    used = features_used(module)
    # In this order, a `print` is refused as such, and not for the branches that it is made of.
    for feature, purpose in FEATURES.items():
        if feature in used and feature not in target.features:
            message = f"{target} has no {feature}, so a kernel cannot {purpose}"
            raise UnsupportedError(message, used[feature].loc, "use another device", feature)


def require_small_arrays(main: Function, signature: Signature, target: Target) -> None:
    """Raise UnsupportedError if an array that the kernel accesses is too large for 32-bit offsets."""
    for op in main.walk():
        for array in op.args:
            source = array.attrs.get("source")
            leaf = signature.leaves[source.leaf] if source and source.field == "data" else None
            if isinstance(leaf, ArrayArgument) and not leaf.small:
                raise UnsupportedError(
                    f"'{array.attrs['name']}' spans over {SMALL} elements, and {target} has no i64 to address them",
                    op.loc,
                    "pass it in parts, or use another device",
                    i64.name,
                )


def require_32_bits_proved(stage: Function, target: Target) -> None:
    """Raise UnsupportedError, naming the line, if the kernel itself needs the upper half of a 64-bit integer.

    What the compiler adds, to report, to size bins or to pass numbers between stages, is no reason to refuse.
    """
    stage = tidy(_WithoutAdditions().run(stage))
    whole = wholly_used(stage, analyze_ranges(stage))
    for op in stage.walk():
        array = op.args[0] if is_access(op) else None
        if array and array.dtype in (i64, u64) and array.attrs.get("name") != f"scratch_{array.dtype}":
            raise missing_type(target, array.dtype, op.loc)
        for value in (*op.args, op):
            if value in whole and op.code != "const":
                raise missing_type(target, value.dtype, op.loc)


class _WithoutAdditions(Rewriter):
    """Takes away what the compiler has added, for the analysis alone."""

    def rewrite(self, op: Op, args: Sequence[Op]) -> Op | None:
        if is_access(op) and args[0].dtype is u32 and args[0].attrs.get("name") == "journal":
            # Anything but a constant will do, which would take branches away.
            return self.builder.emit("load", args[0], self.builder.const(0, i64))
        if op.code == "accumulate":
            return self.builder.emit("atomic", *args[:-1], **op.attrs)
        return self.copy(op, args)
