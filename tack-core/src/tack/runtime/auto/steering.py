"""A kernel's calls as jobs for a `Chooser`. The variant for the host says how much work each is."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from tack.emit.python.loading import load
from tack.ir.signature import ArrayArgument, ScalarArgument, Source
from tack.plugin import Device
from tack.runtime import staging
from tack.runtime.arguments import Call
from tack.runtime.auto.chooser import Chooser, refusing_on_failure
from tack.runtime.auto.costs import Work
from tack.runtime.reading import python_type
from tack.runtime.settings import Counters
from tack.runtime.variant import Variant, loads
from tack.runtime.view import HostView

_NO_WORK = (0.0, 0.0, 1.0, 0.0)


class Steering:
    """Runs the calls that one of the host's variants fits, on the host or on the GPU.

    `variant_on` describes a call for a device and gives its variant, and `is_built_for` tells whether that is loaded,
    or, if asked, on disk. Here `leaves` are the variant's needed ones as its fast call takes them: NumPy arrays and
    numbers.
    """

    def __init__(
        self,
        variant: Variant,
        counters: Counters,
        variant_on: Callable[[Device, Sequence[Any]], tuple[Variant, Call]],
        is_built_for: Callable[[Device, Sequence[Any], bool], bool],
    ) -> None:
        self._variant = variant
        self._counters = counters
        self._variant_on = variant_on
        self._is_built_for = is_built_for
        self._has_looked_on_disk = False
        self._chooser = Chooser(variant.manifest.main.kernel)
        work = variant.manifest.work
        assert work is not None, "the host's target has no grid"
        parameters = ", ".join(f"leaf{leaf}" for leaf in variant.needed)
        arguments = ", ".join(map(self._read, work.sources))
        self._count = load(f"{work.text}\ncount = lambda {parameters}: work({arguments})", {})["count"]
        self._is_guess = work.is_guess
        #: Each array that a GPU would need: its place among the leaves, its facts, and what the kernel does with it.
        self._arrays = [
            (variant.needed.index(leaf), described, usage)
            for leaf, usage in variant.manifest.usage.items()
            if isinstance(described := variant.leaves[leaf], ArrayArgument)
        ]

    def _read(self, source: Source) -> str:
        described = self._variant.leaves[source.leaf]
        if isinstance(described, ScalarArgument):
            return f"{python_type(described.dtype).__name__}(leaf{source.leaf})"
        return f"leaf{source.leaf}.shape[{source.axis}]"

    def run_warm(self, automatic: Device, fast: Callable[..., Any], arguments: Sequence[Any], *leaves: Any) -> Any:
        """Run a call that a warm check has passed, or return NotImplemented if its arrays need another variant."""
        counts = self._counts(leaves)
        if self._chooser.is_plain(automatic, counts[0]):
            return self._returned(self._chooser.run_plain(counts[0], fast, leaves))
        for place, described, _ in self._arrays:
            array = leaves[place]
            facts = array.dtype, array.ndim, array.flags.c_contiguous
            if facts != (described.dtype.numpy_dtype, described.rank, described.contiguous):
                return NotImplemented
        return self._run(automatic, arguments, self._work(counts, leaves), lambda: self._returned(fast(*leaves)))

    def run(self, call: Call) -> Any:
        """Run a call that has taken the general path."""
        assert call.automatic is not None
        needed = (call.leaves[leaf] for leaf in self._variant.needed)
        leaves = [leaf.host if isinstance(leaf, HostView) else leaf for leaf in needed]
        work = self._work(self._counts(leaves), leaves)
        return self._run(call.automatic, call.arguments, work, lambda: staging.run(self._variant, call))

    def _returned(self, results: Any) -> Any:
        if results is NotImplemented:
            return results
        self._counters.variant_hit += 1
        return self._variant.returned(results)

    def _counts(self, leaves: Sequence[Any]) -> tuple[float, float, float, float]:
        # The arrays' ranks are not yet checked, and the estimate may divide where the kernel tests for zero first.
        try:
            counts: tuple[float, float, float, float] = self._count(*leaves)
        except (ArithmeticError, IndexError, ValueError):
            return _NO_WORK
        return counts

    def _work(self, counts: tuple[float, float, float, float], leaves: Sequence[Any]) -> Work:
        bytes_in = bytes_out = held = copies = 0
        for place, _, (read, written) in self._arrays:
            size = leaves[place].nbytes
            held += size
            bytes_in += size * read
            bytes_out += size * written
            copies += read + written
        return Work(*counts, bytes_in, bytes_out, held, copies, self._is_guess)

    def _run(self, automatic: Device, arguments: Sequence[Any], work: Work, on_host: Callable[[], Any]) -> Any:
        def run(device: Device) -> Any:
            return on_host() if device is self._variant.device else staging.run(*self._prepare(device, arguments))

        return self._chooser.run(automatic, work, run, lambda gpu: self._is_ready(gpu, arguments))

    def _is_ready(self, gpu: Device, arguments: Sequence[Any]) -> bool:
        # Looking takes a millisecond, and an entry saves little while the GPU has yet to start.
        looks_on_disk = gpu in loads.devices and not self._has_looked_on_disk
        self._has_looked_on_disk |= looks_on_disk
        return self._is_built_for(gpu, arguments, looks_on_disk)

    def _prepare(self, gpu: Device, arguments: Sequence[Any]) -> tuple[Variant, Call]:
        with refusing_on_failure(self._variant.manifest.main.kernel, gpu):
            return self._variant_on(gpu, arguments)
