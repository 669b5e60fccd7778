/* Sends the calls of a wrapper straight to the function that it wraps, while tracing is paused.
 *
 * Putting that function back in its class would do the same, but from Python 3.13 a class that has
 * changed a thousand times loses its attribute cache for good. */
#define Py_LIMITED_API 0x03080000
#include <Python.h>

#include <dlfcn.h>

#include "janus.h"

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

/* Both are of `type`, which is that of a function written in Python. They are kept for ever. */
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
