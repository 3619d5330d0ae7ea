"""A script keeps host speed while it only asks the target's machine code, and gets its answers."""

import re

from wheelgraph.platforms import host_architecture

BUILD = "demo-cp313-build"
HOST = str(host_architecture().elf_machine)
MACHINE = "print(open('/proc/self/exe', 'rb').read(20)[18:].strip(b'\\0')[0])"


def run_both_ways(project, scripts, python="python3.13", **keys):
    """Check that each script prints what it does when emulated. Return those that stayed quick."""
    files = {f"{name}.py": f"{text}\n{MACHINE}\n" for name, text in scripts.items()}
    loop = f"""for name in {" ".join(scripts)}; do
        slow=$(PYTHONPATH={{site-packages}} {python}-emulated $name.py)
        echo "$name=" $(python $name.py) "|" $slow
    done"""
    project.add(
        "demo", {"files": files}, stages=[{"name": "ask", "run": ["sh", "-c", loop]}], **keys
    )
    session = f"demo-cp{python.removeprefix('python').replace('.', '')}-build"
    project.passes("-s", session)
    said = re.findall(r"(?m)^(\w+)= (.+) (\d+) \| (.+) \d+$", log := project.log(session))
    assert [(name, fast) for name, fast, _, _ in said] == [
        (name, slow) for name, _, _, slow in said
    ]
    assert [row[0] for row in said] == [*scripts]
    return [name for name, _, machine, _ in said if machine == HOST], log


def test_cffi_writes_its_c_at_host_speed_and_anything_else_is_the_targets(riscv):
    start = "import cffi, zlib; ffi = cffi.FFI()\n"
    scripts = {
        "writes": f"""{start}
ffi.cdef("enum {{ A = -1 }}; enum {{ B }}; bool f(long double, FILE *);")
ffi.set_source("made", "")
ffi.emit_c_code("/tmp/made.c")
print(zlib.crc32(open("/tmp/made.c", "rb").read()), ffi.RTLD_NOW, hasattr(ffi._backend, "absent"))
__import__("os").remove("/tmp/made.c")""",
        "char": f"{start}print(int(ffi.cast('wchar_t', -1)))",
        "null": f"{start}print(ffi.NULL, bool(ffi.NULL))",
        "kind": f"{start}print(isinstance(ffi.NULL, ffi.CData))",
        "names": "import _cffi_backend; print(len(vars(_cffi_backend)))",
    }
    riscv.declare("cffi", version="2.1.1", system_packages=["libffi-dev"])
    quick, log = run_both_ways(riscv, scripts, build_requires=["cffi"])
    assert quick == ["writes"]
    assert "from a clean tree" not in log


def test_f2py_and_numpys_constants_keep_host_speed(riscv):
    riscv.manifest["target"]["here"]["platform"] = "manylinux_2_39_aarch64"  # PyPI has its wheel.
    scripts = {
        "constants": "import numpy as np\n"
        "print(np.get_include(), np.__version__, np.pi, hasattr(np, 'complex256'))",
        "generates": """from numpy import f2py; import contextlib, io, os, zlib
os.chdir("/tmp")
with contextlib.redirect_stdout(io.StringIO()):
    open("m.f90", "w").write("module m\\nreal, allocatable :: a(:)\\nend module\\n")
    f2py.run_main(["m.f90", "-m", "made"])
print([zlib.crc32(open(it, "rb").read()) for it in ("mademodule.c", "made-f2pywrappers2.f90")])""",
        "computes": "import numpy; open('early', 'w'); print(numpy.finfo(numpy.longdouble).bits)",
        "hidden": "import numpy; print(getattr(numpy, 'long' + 'double')(1) / 3)",
        "kind": "import numpy; print(isinstance(numpy.intp, type))",
        "submodule": "import numpy.linalg as it; print(it.det([[2]]))",
    }
    quick, log = run_both_ways(riscv, scripts, build_requires=["numpy==2.3.5"])
    assert quick == ["constants", "generates"]
    assert "from a clean tree" not in log


def test_a_library_of_the_root_tells_its_version_and_its_functions(riscv):
    start = "import ctypes as c; lib = c.CDLL('/usr/lib/riscv64-linux-gnu/libyaml-0.so.2')\n"
    ask = "lib.yaml_get_version.restype = None; n = [c.c_int(9) for _ in 'abc']\n"
    ask += "print(lib.yaml_get_version(*map(c.byref, n)), n)\n"
    scripts = {
        "numbers": f"{start}{ask}print(hasattr(lib, 'yaml_parser_parse'), hasattr(lib, 'absent'))",
        "text": f"{start}f = lib.yaml_get_version_string; f.restype = c.c_char_p\n"
        "print(lib.yaml_get_version_string())",
        "other": f"{start}print(lib.yaml_parser_initialize(c.create_string_buffer(999)))\n{ask}",
        "missing": "import ctypes\ntry: ctypes.CDLL('libabsent.so').version()\n"
        "except OSError as error: print(error)",
    }
    quick, log = run_both_ways(riscv, scripts, system_packages=["libyaml-dev"])
    assert quick == ["numbers", "text"]
    assert "from a clean tree" not in log


def test_no_script_sees_the_hosts_byte_order(riscv):
    target = {"platform": "manylinux_2_41_s390x", "root": {"debian": "forky"}}
    riscv.manifest["target"]["here"] = {**target, "pythons": ["cp314"]}
    questions = {
        "order": "import sys; print(sys.byteorder, (1).to_bytes(2, sys.byteorder))",
        "named": "import struct; print(struct.pack('<H', 1), 'a'.encode('utf-16le'))",
        "pattern": "import re; print(re.findall('[a-f\\u0100-\\u0105x]+', 'ab\\u0102z'))",
        "native": "from struct import pack; print(pack('H', 1))",
        "compiled": "import struct; print(struct.Struct('=I').pack(1))",
        "arrays": "import array; print(bytes(array.array('H', [1])))",
        "view": "print(memoryview(b'ab').cast('H')[0])",
        "text": "print('a'.encode('UTF-%d' % 16), str(b'\\0\\0\\0a', 'utf32', 'replace'))",
        "mark": "import codecs; print(codecs.BOM)",
        "network": "import socket; print(socket.htons(1))",
        "floats": "print(float.__getformat__('double'))",
        "foreign": "import ctypes; print(bytes(ctypes.c_short(1)))",
    }
    quick, _ = run_both_ways(riscv, questions, "python3.14")
    assert quick == ["order", "named", "pattern"]
