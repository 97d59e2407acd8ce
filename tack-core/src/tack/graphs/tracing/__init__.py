"""Runs a NumPy function on stand-ins for its arrays, and records what it does to them as nodes.

One call's tracing is in `recording`, which rests on:

    trace         the nodes so far, the user's line, and the errors that name it
    arrays        the stand-in for an array, which hands each NumPy call to a registered implementation
    operands      the steps of which those implementations are made
    elementwise, views, indexing, masks, reductions, products, creation, joining, composites, calls
                  the implementations, by NumPy's rules
    surroundings  what the function reads: its arguments, globals and closure, and their attributes
    inputs, numbers, stand_ins
                  the arrays, the numbers that change between calls, and the objects among that
    snapshots     the watch on code that runs with no stand-ins
    guards        the check that a later call would read the same
"""
