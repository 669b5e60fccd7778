/* The C side of hook/_janus_hook/modules.py. It loads into any Python from 3.8 on. */
#define Py_LIMITED_API 0x03080000
#include <Python.h>

#include <dlfcn.h>

#include "janus.h"

static PyObject *call_with_number(PyObject *address, PyObject *number) {
    void (*function)(uint64_t) = (void (*)(uint64_t))PyLong_AsVoidPtr(address);
    uint64_t given = PyLong_AsUnsignedLongLong(number);
    if (given == UINT64_MAX && PyErr_Occurred())
        return NULL;
    function(given);
    Py_IncRef(number);
    return number;
}

/* A built-in function for a C function of one number, which is far cheaper to call than ctypes. */
JANUS_EXPORT PyObject *janus_builtin(void (*function)(uint64_t)) {
    static PyMethodDef method = {"janus", call_with_number, METH_O, NULL};
    PyObject *address = PyLong_FromVoidPtr((void *)function);
    PyObject *builtin = address ? PyCFunction_NewEx(&method, address, NULL) : NULL;
    Py_DecRef(address);
    return builtin;
}

typedef PyObject *(*vectorcall)(PyObject *, PyObject *const *, size_t, PyObject *);

#define TP_VECTORCALL_OFFSET 7 /* in words of a type, from Python 3.8 to 3.11 */

static PyObject *wrapper, *wrapped;
static vectorcall call_wrapper, call_wrapped;

static PyObject *choose(PyObject *function, PyObject *const *arguments, size_t count,
                        PyObject *names) {
    if (function == wrapper && !janus_tracing())
        return call_wrapped(wrapped, arguments, count, names);
    return call_wrapper(function, arguments, count, names);
}

static vectorcall *field_of(PyObject *function, const Py_ssize_t *type) {
    return (vectorcall *)((char *)function + type[TP_VECTORCALL_OFFSET]);
}

/* Sends the calls of a wrapper straight to the function that it wraps, while tracing is paused.
 * Putting that function back in its class would do the same, but from Python 3.13 a class that has
 * changed a thousand times loses its attribute cache for good.
 *
 * Both are of `type`, which is that of a function written in Python. They are kept for ever. */
JANUS_EXPORT void janus_bypass_in_pauses(PyObject *outer, PyObject *inner, const void *type) {
    void (*set)(PyObject *, vectorcall) = dlsym(RTLD_DEFAULT, "PyFunction_SetVectorcall");
    vectorcall (*get)(PyObject *) = dlsym(RTLD_DEFAULT, "PyVectorcall_Function");
    if (!janus_pausable(NULL))
        return;
    Py_IncRef(wrapper = outer);
    Py_IncRef(wrapped = inner);
    call_wrapper = set ? get(outer) : *field_of(outer, type);
    call_wrapped = set ? get(inner) : *field_of(inner, type);
    if (set)
        set(outer, choose);
    else
        *field_of(outer, type) = choose;
}
