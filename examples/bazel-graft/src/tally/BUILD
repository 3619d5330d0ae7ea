# Bazel's C++ rules would download rules_cc, so these call the programs themselves.
genrule(
    name = "table",
    outs = ["nibbles.h"],
    cmd = "nibble-table >$@",
)

genrule(
    name = "library",
    srcs = [
        "tally.c",
        ":table",
        "@bits//:bits.h",
    ],
    outs = ["libtally.so"],
    cmd = "$(CC) -shared -fPIC -O2 -Iexternal/bits -I$(RULEDIR) -o $@ $(location tally.c)",
)
