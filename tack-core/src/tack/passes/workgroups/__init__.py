"""From loops whose iterations meet at barriers to loops over groups, in the form that `ir.ops.workgroups` describes.

`numbering` makes the loop count groups, `plan` cuts its body at the barriers, and `splitting` builds the pieces.
"""

from __future__ import annotations

from tack.ir import Function, Target
from tack.passes.workgroups.numbering import number_groups
from tack.passes.workgroups.splitting import split_at_barriers


def lower_workgroups(function: Function, target: Target) -> Function:
    """Rewrite each workgroup loop. Raise CompileError for a barrier that only some of a group may reach."""
    if not any("workgroup" in op.attrs for op in function.walk()):
        return function
    return split_at_barriers(*number_groups(function), per_thread=target.grid is not None)
