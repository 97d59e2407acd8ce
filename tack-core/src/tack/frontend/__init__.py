"""From Python source to typed IR, for one signature at a time.

`definition`, `captures` and `intrinsics` are light, and all that a cached kernel needs. `kernel.lower_kernel` is the
way in to the rest.
"""
