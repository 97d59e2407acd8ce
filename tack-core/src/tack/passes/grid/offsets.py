"""A stage's offsets as polynomials, in which strides and alignments can be read off."""

from __future__ import annotations

from tack.analysis.polynomials import Polynomial
from tack.ir import Op, i32, i64
from tack.passes.grid.stage import ParallelStage

#: No offset is a larger polynomial than this, and multiplying out larger ones would take exponential time.
_MOST_TERMS, _MOST_DEGREE = 16, 8


class Offsets:
    """The i32 and i64 values of a stage, each equal to its polynomial once that is wrapped to its type.

    The symbols are the *atoms*: parameters, indices, and whatever is not a sum or a product.
    """

    def __init__(self, stage: ParallelStage) -> None:
        self._polynomials: dict[Op, Polynomial] = {}
        self._symbols: dict[Op, int] = {}
        self._atoms: list[Op] = []
        self._may_wrap: set[Op] = set()
        for op in (*stage.before, *stage.body.walk()):
            if op.type in (i32, i64) and (polynomial := self._expand(op)) is not None:
                self._polynomials[op] = polynomial

    def __getitem__(self, value: Op) -> Polynomial:
        known = self._polynomials.get(value)
        return Polynomial.symbol(self.symbol(value)) if known is None else known

    def is_atom(self, value: Op) -> bool:
        """Tell whether a value is not taken apart."""
        return value not in self._polynomials

    def symbol(self, atom: Op) -> int:
        """Return the symbol of an atom."""
        if atom not in self._symbols:
            self._symbols[atom] = len(self._atoms)
            self._atoms.append(atom)
        return self._symbols[atom]

    def atom(self, symbol: int) -> Op:
        """Return the atom of a symbol."""
        return self._atoms[symbol]

    def atoms(self, polynomial: Polynomial) -> set[Op]:
        """Return the atoms that a polynomial mentions."""
        return set(map(self.atom, polynomial.symbols))

    def _expand(self, op: Op) -> Polynomial | None:
        if op.code == "const":
            return Polynomial.of(op.constant)
        if op.code not in ("cast", "add", "sub", "mul") or op.args[0].type not in (i32, i64):
            return None
        wrapped = not self._may_wrap.isdisjoint(op.args)
        if op.code == "cast" and op.type is i64 and wrapped:
            return None
        if op.type is i32 and (wrapped or not op.attrs.get("exact")):
            self._may_wrap.add(op)
        left, right = self[op.args[0]], self[op.args[-1]]
        if op.code == "cast":
            return left
        result = left * right if op.code == "mul" else left + right if op.code == "add" else left - right
        return result if len(result.terms) <= _MOST_TERMS and result.degree <= _MOST_DEGREE else None
