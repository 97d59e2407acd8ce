"""From serial and parallel stages to grid stages, with the optimizations that any GPU wants.

`lowering` lists the steps. A parallel stage is first rewritten as other parallel stages (`loops`, `flatten`, `coarsen`,
`inner_loops`), as `tiling` decides. Then `spread` deals its iterations out to threads (`geometry`), which gather their
`reductions` and `bins`. An explicit workgroup loop is spread as it stands, one iteration to a group.
"""

from tack.passes.grid.lowering import lower_to_grid

__all__ = ["lower_to_grid"]
