"""Parallel building blocks, written in Tack, for any device.

Each takes whatever arrays a kernel does, and runs where its device arrays are, or else on the default device. New
arrays are `tack.Array`s on that device. Indices and counts are i32, or i64 for arrays too long for that.
"""

from tack.algorithms.bins import histogram
from tack.algorithms.products import dot, norm
from tack.algorithms.scan import exclusive_scan, inclusive_scan
from tack.algorithms.segments import reduce_by_key, segment_reduce, unique
from tack.algorithms.selection import gather
from tack.algorithms.sort import argsort, sort_by_key

__all__ = [
    "argsort",
    "dot",
    "exclusive_scan",
    "gather",
    "histogram",
    "inclusive_scan",
    "norm",
    "reduce_by_key",
    "segment_reduce",
    "sort_by_key",
    "unique",
]
