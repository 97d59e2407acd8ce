"""Where a kernel finds its arguments, on which its entry and its launcher must agree.

One struct has a member for each parameter, in order: a scalar's value, an array's offset in bytes, or 0 for an image.
Arrays take the other buffer slots in order. For those that are left over, the member is the array's address instead.
"""

#: The buffer slot of the struct.
ARGUMENTS_SLOT = 0
#: The slots for arrays, of the 31 that a kernel has.
ARRAY_SLOTS = range(1, 31)
#: Textures are numbered apart from buffers.
TEXTURE_SLOTS = range(128)
