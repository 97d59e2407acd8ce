"""A ctypes binding of the part of Vulkan 1.2 that computing needs. Names are those of `vulkan_core.h`."""
