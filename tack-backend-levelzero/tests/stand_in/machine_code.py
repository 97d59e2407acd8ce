"""The second half of Intel's compiler, which the real driver runs on the SPIR-V, and which needs no GPU either."""

from tack_backend_levelzero.level_zero import compiler
from tack_backend_levelzero.level_zero.target import module_flags


def machine_code(target, spirv):
    """Return the GPU's binary, made with the options that the driver is given."""
    command = ["compile", "-file", "kernel.spv", "-spirv_input", "-device", target.architecture]
    status, outputs = compiler.invoke([*command, "-options", module_flags(target)], {"kernel.spv": spirv})
    assert status == 0, outputs.get("stdout.log", b"").decode()
    (binary,) = (content for name, content in outputs.items() if name.endswith(".bin"))
    return binary
