"""Ops in terms of simpler ops, written in Tack. The legalizer inlines those that a target lacks."""

from tack.expansions.registry import find_expansion

__all__ = ["find_expansion"]
