"""Call into Rust."""

import digits

assert digits.digit_sum(2**64 - 1) == sum(map(int, str(2**64 - 1)))
assert digits.ARCH == "riscv64"
