"""IR functions as Python source, for the host functions of every kernel and for the interpreter's stages.

In that source a bool or an integer is Python's own, and a float is a NumPy scalar of its type.
`loading` runs it, and is all that a cached kernel imports.
"""
