"""From serial and parallel stages to grid stages, with the optimizations that any GPU wants.

`lowering` lists the steps. A parallel stage is first rewritten as other parallel stages (`loops`, `coarsen`,
`inner_loops`, `loads_ahead`), as `tiling` decides. It may become a loop over groups that fetch their rows together
(`owners`, `ragged_rows`), or get further forms that the host chooses among at each launch (`flatten`, `shared_rows`,
`shared_panels`). Then `spread` deals its iterations out to threads (`geometry`), which gather their `reductions` and
`bins`. A workgroup loop is spread as it stands, one iteration to a group.
"""

from tack.passes.grid.lowering import lower_to_grid

__all__ = ["lower_to_grid"]
