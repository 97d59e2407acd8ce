"""The one legalizer: each op and type that a target lacks becomes ops and types that it has.

`ops` serves every target. The other modules are imported only for a target that needs them.
"""

from tack.passes.legalize.ops import legalize
from tack.passes.legalize.steps import legalize_module, require_fit

__all__ = ["legalize", "legalize_module", "require_fit"]
