"""Tack on a GPU, beside hand-written CUDA C, CuPy, PyTorch and numba-cuda: `python -m benchmarks.gpu`."""
