#include <Python.h>

static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, "made_by_cmake"};

PyMODINIT_FUNC PyInit_made_by_cmake(void) {
  PyObject *module = PyModule_Create(&definition);
  if (module && PyModule_AddStringConstant(module, "builder", BUILDER) < 0) Py_CLEAR(module);
  return module;
}
