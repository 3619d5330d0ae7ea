"""C for fixtures that need a real extension."""


def extension(name, body="return PyLong_FromLong(42);", before=""):
    """A module with one function, `call`."""
    return f"""\
#include <Python.h>
{before}
static PyObject *call(PyObject *self, PyObject *unused) {{ {body} }}
static PyMethodDef methods[] = {{{{"call", call, METH_NOARGS}}, {{NULL}}}};
static struct PyModuleDef definition = {{PyModuleDef_HEAD_INIT, "{name}", NULL, -1, methods}};
PyMODINIT_FUNC PyInit_{name}(void) {{ return PyModule_Create(&definition); }}
"""


def native(name, *args, **options):
    """Options for write_source that make such a module."""
    flags = options.pop("flags", [])
    return {"files": {f"{name}.c": extension(name, *args, **options)}, "flags": flags}


def shared_library(name, code, *flags):
    """A `before` script that compiles `code` into the library `name`."""
    command = ["gcc", "-shared", "-fPIC", "-x", "c", "-", "-o", name, *flags]
    soname = f"-Wl,-soname,{name.rpartition('/')[2]}"
    return (
        "import subprocess\n"
        f"subprocess.run({[*command, soname]!r}, input={code!r}, text=True, check=True)\n"
    )
