"""What a user is told when the loader, the driver or the device is missing. Most tests have a process of their own."""

import ctypes
import os
import subprocess
import sys

import pytest

from tack.plugin import DriverMissing
from tack_backend_vulkan.driver import commands

OPEN = """
import tack
try:
    tack.device("vulkan")
except tack.DeviceUnavailable as error:
    print(error)
"""

KERNEL = """
import numpy as np
import tack

@tack.kernel
def add(x, amount):
    for i in range(len(x)):
        x[i] += amount

def attempt(*uses):
    for use in uses:
        try:
            use()
        except (RuntimeError, MemoryError) as error:
            print(type(error).__name__, str(error).replace("\\n", " "))

device = tack.device("vulkan")
"""

# No driver can be told to lose a device, so the C functions are replaced by ones that can say so.
FAILING = """
from tack_backend_vulkan.driver.commands import Commands

failing, real = {}, Commands.unchecked

def unchecked(self, name):
    function = real(self, name)
    def call(*arguments):
        result = failing.get(name)
        if isinstance(result, BaseException):
            function(*arguments)
            raise failing.pop(name)
        return result or function(*arguments)
    return call

Commands.unchecked = unchecked
"""


def run(tmp_path, script, **environment):
    (tmp_path / "script.py").write_text(script)
    command = [sys.executable, tmp_path / "script.py"]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


@pytest.mark.parametrize(
    ("system", "name", "advice"),
    [
        ("linux", "libvulkan.so.1", "libvulkan1"),
        ("win32", "vulkan-1.dll", "vendor's driver"),
        ("darwin", "/opt/homebrew/lib/libvulkan.1.dylib", "molten-vk"),
    ],
)
def test_a_missing_loader(monkeypatch, system, name, advice):
    tried = []

    def load(name):
        tried.append(name)
        raise OSError

    monkeypatch.setattr(ctypes, "CDLL", load)
    monkeypatch.setattr(sys, "platform", system)
    with pytest.raises(DriverMissing, match=f"the Vulkan loader, .*, was not found.*{advice}"):
        commands._loader.__wrapped__()
    assert name in tried


@pytest.mark.device("vulkan")
def test_a_layered_driver_is_asked_for_and_opened_as_one(tmp_path):
    script = """
import tack
from tack_backend_vulkan.driver import adapters, instance

def watch(module):
    strings = module.c_strings
    module.c_strings = lambda *names: print(*names) or strings(*names)

watch(instance)
adapter = tack.device("vulkan").adapter
watch(adapters)
adapter._extensions = {"VK_KHR_portability_subset"}
adapters.output_of = lambda *arguments: 0
adapter.open([])
"""
    lines = run(tmp_path, script, TACK_VULKAN_VALIDATE="0")
    assert lines[1:] == ["VK_KHR_portability_enumeration", "VK_KHR_portability_subset"]


@pytest.mark.device("vulkan")
def test_a_loader_with_no_driver(tmp_path):
    nowhere = str(tmp_path / "absent.json")
    (line,) = run(tmp_path, OPEN, VK_DRIVER_FILES=nowhere, VK_ICD_FILENAMES=nowhere)
    assert "(no driver): the Vulkan loader found no driver" in line


@pytest.mark.device("vulkan")
@pytest.mark.parametrize("failing", [["QueueSubmit"], ["GetSemaphoreCounterValue", "WaitSemaphores"]])
def test_a_lost_device(tmp_path, failing):
    script = f"""
x = tack.zeros(4, device=device)
device.synchronize()
failing.update(dict.fromkeys({failing}, -4))
attempt(lambda: (add(x, 1), x.numpy()))
failing.clear()
attempt(x.numpy, device.synchronize, lambda: add(x, 1))
"""
    lines = run(tmp_path, FAILING + KERNEL + script)
    assert ["device was lost" in line and "TACK_DEBUG=1" in line for line in lines] == [True] * 4


@pytest.mark.device("vulkan")
def test_a_failed_allocation_or_an_interrupted_submission_leaves_the_device_usable(tmp_path):
    script = """
from tack_backend_vulkan import queue
queue.LINGER_SECONDS = 1e9
x = tack.zeros(4, device=device)
failing["AllocateMemory"] = -2
attempt(lambda: tack.empty(1 << 24, device=device))
for command in ("EndCommandBuffer", "QueueSubmit"):
    # The first may be submitted at once.
    add(x, 0)
    add(x, 1)
    failing[command] = KeyboardInterrupt()
    try:
        device.synchronize()
    except KeyboardInterrupt:
        print(x.numpy().sum())
"""
    refusal, *sums = run(tmp_path, FAILING + KERNEL + script)
    assert refusal.startswith("MemoryError vulkan:0 has no room for 67,108,864 bytes") and sums == ["4.0", "8.0"]


@pytest.mark.device("vulkan")
@pytest.mark.stand_in
def test_the_validation_layer_judges_modules_and_commands(tmp_path):
    script = """
from tack_backend_vulkan.spirv import spellings
spellings.INSTRUCTIONS["add:f32"] = "OpIAdd"
attempt(lambda: add(np.zeros(4, np.float32), 1.0))
logical = device.queue.logical
logical.create("Buffer", size=16, usage=0)
attempt(device.synchronize)
"""
    module, command = run(tmp_path, KERNEL + script, TACK_VULKAN_VALIDATE="1", TACK_DEVICE="vulkan")
    assert "validation layer" in module and "IAdd" in module and "VUID-VkBufferCreateInfo" in command
