"""The host side: kernels as callables, their caches, arrays and devices.

A call takes one of two ways. The *warm check* (`warm`) is generated Python that recognizes a call like an earlier
one and launches it at once. Every other call takes the *general path* (`kernel`):

    arguments.Call -> a known Variant, or build.build -> staging.run

Both read the same `guards`, so they cannot disagree about which variant a call needs. Under the device
"auto", both hand the call to `auto.steering`, which runs it on the CPU or takes the general path for a GPU.
"""
