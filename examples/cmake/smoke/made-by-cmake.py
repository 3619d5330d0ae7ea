"""The extension records which CMake built it."""

import made_by_cmake

RISCV = "f300"  # ELF's machine number, as the file holds it
assert made_by_cmake.builder == f"4.4.5 {RISCV}", made_by_cmake.builder
