/* janusmon._native: the hot part of the Python API. */
#include <Python.h>

static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, .m_name = "janusmon._native"};

PyMODINIT_FUNC PyInit__native(void) { return PyModule_Create(&module); }
