"""Turning IR into source text. A C-family backend describes its language in `dialect`, and `c_family` writes it.

This module holds only the spelling of names, because a launch from the disk cache needs that and no generator.
"""

from __future__ import annotations

__all__ = ["encode_name", "entry_symbol"]


def encode_name(name: str) -> str:
    """Spell any name with ASCII letters, digits and one underscore, so that different names stay different.

    No keyword of any language has this form, so no list of keywords is needed.
    """
    if name.isascii() and name.replace("_", "Z").isalnum():
        return "a_" + name.replace("Z", "Z1").replace("_", "Z0")
    return "u_" + name.encode(errors="surrogatepass").hex()


def entry_symbol(name: str) -> str:
    """Return the symbol under which the IR function of this name is compiled."""
    return f"tack_kernel_{encode_name(name)}"
