"""Run the wheel's own riscv64 binary."""

import subprocess
from pathlib import Path

import cmake

RISCV = 243
program = Path(cmake.CMAKE_BIN_DIR, "cmake")
assert int.from_bytes(program.read_bytes()[18:20], "little") == RISCV

Path("sum.cmake").write_text('math(EXPR n "6 * 7")\nmessage(STATUS "${CMAKE_VERSION} ${n}")\n')
said = subprocess.run([program, "-P", "sum.cmake"], capture_output=True, text=True, check=True)
assert said.stdout == "-- 4.4.5 42\n", said
