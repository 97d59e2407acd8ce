from tack import cache as cache
from tack.frontend.definition import func as func
from tack.frontend.intrinsics import Intrinsic
from tack.frontend.intrinsics import ndindex as ndindex
from tack.frontend.intrinsics import parallel as parallel
from tack.frontend.intrinsics import serial as serial
from tack.ir import CompileError as CompileError
from tack.ir import DType as DType
from tack.ir import Target as Target
from tack.ir import UnsupportedError as UnsupportedError
from tack.ir import f32 as f32
from tack.ir import f64 as f64
from tack.ir import i8 as i8
from tack.ir import i16 as i16
from tack.ir import i32 as i32
from tack.ir import i64 as i64
from tack.ir import u8 as u8
from tack.ir import u16 as u16
from tack.ir import u32 as u32
from tack.ir import u64 as u64
from tack.plugin import Device as Device
from tack.plugin import DeviceUnavailable as DeviceUnavailable
from tack.runtime.array import Array as Array
from tack.runtime.constructors import arange as arange
from tack.runtime.constructors import array as array
from tack.runtime.constructors import array_from_ptr as array_from_ptr
from tack.runtime.constructors import asarray as asarray
from tack.runtime.constructors import concat as concat
from tack.runtime.constructors import copyto as copyto
from tack.runtime.constructors import empty as empty
from tack.runtime.constructors import empty_like as empty_like
from tack.runtime.constructors import from_dlpack as from_dlpack
from tack.runtime.constructors import full as full
from tack.runtime.constructors import full_like as full_like
from tack.runtime.constructors import ones as ones
from tack.runtime.constructors import ones_like as ones_like
from tack.runtime.constructors import zeros as zeros
from tack.runtime.constructors import zeros_like as zeros_like
from tack.runtime.devices import device as device
from tack.runtime.devices import device_count as device_count
from tack.runtime.devices import devices as devices
from tack.runtime.devices import get_default_device as get_default_device
from tack.runtime.devices import set_default_device as set_default_device
from tack.runtime.devices import sync as sync
from tack.runtime.inspection import inspect as inspect
from tack.runtime.kernel import Kernel as Kernel
from tack.runtime.kernel import kernel as kernel
from tack.runtime.settings import get_debug as get_debug
from tack.runtime.settings import set_debug as set_debug

__version__: str
bool: DType

# The scalar functions, such as `sqrt` and `popcount`.
def __getattr__(name: str) -> Intrinsic: ...
