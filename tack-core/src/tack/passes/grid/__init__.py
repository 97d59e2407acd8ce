"""From serial and parallel stages to grid stages, with the optimizations that any GPU wants.

A parallel stage is first rewritten as other parallel stages (`loops`, `flatten`, `coarsen`, `inner_loops`). Then
`spread` deals its iterations out to threads (`geometry`), which gather their `reductions` and `bins`. `lowering` lists
the steps. An explicit workgroup loop is spread as it stands, one iteration to a group.
"""

from tack.passes.grid.lowering import lower_to_grid
from tack.passes.grid.nests import merge_nested_loops

__all__ = ["lower_to_grid", "merge_nested_loops"]
