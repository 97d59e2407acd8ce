"""SPIR-V 1.5 from grid stages: written in the syntax of Khronos's `spirv-as`, and then assembled."""
