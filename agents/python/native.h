/* What the files of the extension share. All of it is used with the GIL held. */
#ifndef JANUS_NATIVE_H
#define JANUS_NATIVE_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "annotate.h"

/* A new reference to a str that UTF-8 can hold, and its text; NULL with an exception set. */
PyObject *encodable(PyObject *name, const char **text);

/* Reads the tuple (device, stream, name or None, direction, bytes, flops). The result owns the
 * text that `work` points to. */
PyObject *parse_work(PyObject *description, struct janus_work *work);

int add_span_type(PyObject *module);
PyObject *new_scope(PyObject *module, PyObject *name);
PyObject *new_work(PyObject *module, PyObject *description);

/* Spans that are open now belong to another run: the parent's, or the one that was left. */
void disown_open_spans(void);

PyObject *forward_to(PyObject *module, PyObject *arguments);
PyObject *nvtx_start(PyObject *module, PyObject *name);
PyObject *nvtx_end(PyObject *module, PyObject *range);

/* Tell another tool of a scope. What the first returns, or NULL, goes to the second. Both may run
 * Python code, and neither leaves an exception. */
PyObject *forward_begin(PyObject *name);
void forward_end(PyObject *begun);

#endif
