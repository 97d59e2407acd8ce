"""`tack.graph` beside NumPy and numexpr on the CPU, and beside PyTorch on a GPU."""
