/* Passes scopes on to another vendor's tool. janusmon/api/forward.py chooses the tool. */
#include "native.h"

#include <nvtx3/nvToolsExt.h>

static PyObject *begin, *end;

PyObject *forward_to(PyObject *Py_UNUSED(module), PyObject *arguments) {
    if (!PyArg_ParseTuple(arguments, "OO", &begin, &end))
        return NULL;
    Py_INCREF(begin);
    Py_INCREF(end);
    Py_RETURN_NONE;
}

/* A tool that fails is reported once and dropped. */
static PyObject *call(PyObject *function, PyObject *argument) {
    PyObject *result = PyObject_CallFunctionObjArgs(function, argument, NULL);
    if (!result) {
        begin = NULL;
        PyErr_WriteUnraisable(function);
    }
    return result;
}

PyObject *forward_begin(PyObject *name) { return begin ? call(begin, name) : NULL; }

void forward_end(PyObject *begun) {
    if (begun) {
        Py_XDECREF(call(end, begun));
        Py_DECREF(begun);
    }
}

/* Start and end rather than push and pop, because coroutines' scopes do not nest. */
PyObject *nvtx_start(PyObject *Py_UNUSED(module), PyObject *name) {
    const char *text = PyUnicode_AsUTF8AndSize(name, NULL);
    return text ? PyLong_FromUnsignedLongLong(nvtxRangeStartA(text)) : NULL;
}

PyObject *nvtx_end(PyObject *Py_UNUSED(module), PyObject *range) {
    nvtxRangeId_t id = PyLong_AsUnsignedLongLong(range);
    if (PyErr_Occurred())
        return NULL;
    nvtxRangeEnd(id);
    Py_RETURN_NONE;
}
