"""Runs a NumPy function on stand-ins for its arrays, and records what it does to them as nodes.

trace         the nodes so far, the user's line, and the errors that name it
arrays        the stand-in for an array, which hands each NumPy call to a registered implementation
elementwise, views, indexing, reductions, products, creation, calls
              those implementations, by NumPy's rules
surroundings  what else the function reads: its arguments, globals, closure, and their attributes
guards        the check that a later call would read the same
numbers       the stand-in for a number that changes from call to call
recording     all of that, for one call
"""
