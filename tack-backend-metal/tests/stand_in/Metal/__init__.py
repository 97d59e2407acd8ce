"""Stands in for Apple's Metal framework, as PyObjC offers it. See the README beside it."""

import objc
from pyobjc_metadata import METADATA

from Metal import devices, libraries, resources

globals().update(METADATA.constants)
MTLCompileOptions = objc.proxy_of(libraries.CompileOptions())
MTLTextureDescriptor = objc.proxy_of(resources.TextureDescriptor())


def MTLCopyAllDevices():
    return [objc.proxy_of(gpu) for gpu in devices.GPUS]
