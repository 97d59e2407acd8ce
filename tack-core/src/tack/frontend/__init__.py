"""From Python source to typed IR, for one signature at a time.

A cached kernel needs only the light modules, which plain Python uses too: `definition`, `captures`, `intrinsics`,
`marks`, `host_tensors` and `kernel_only`. `kernel.lower_kernel` is the way in to the rest.
"""
