/* The context manager behind `scope` and a stream's work.
 *
 * A span keeps its own start rather than using the thread's stack, because generators and
 * coroutines end theirs in any order and on any thread. */
#include "native.h"

#include <pthread.h>
#include <string.h>

struct entry {
    pthread_t thread;
    uint64_t token;
    PyObject *forwarded;
    unsigned generation; /* 0 if it is not being recorded */
    struct janus_event event;
};

struct span {
    PyObject ob_base;
    PyObject *texts;        /* owns the strings of `work`; of a scope, its name */
    struct janus_work work; /* a scope has only a name */
    size_t depth, capacity; /* one object may be entered again, by recursion or by threads */
    struct entry *entries, first;
};

static PyTypeObject *span_type;
static unsigned generation = 1;

void disown_open_spans(void) { generation++; }

static PyObject *new_span(PyObject *texts, const struct janus_work *work) {
    struct span *span = PyObject_New(struct span, span_type);
    if (!span) {
        Py_DECREF(texts);
        return NULL;
    }
    span->texts = texts;
    span->work = *work;
    span->depth = 0;
    span->capacity = 1;
    span->entries = &span->first;
    return (PyObject *)span;
}

PyObject *new_scope(PyObject *Py_UNUSED(module), PyObject *name) {
    struct janus_work work = {0};
    PyObject *texts = encodable(name, &work.name);
    return texts ? new_span(texts, &work) : NULL;
}

PyObject *new_work(PyObject *Py_UNUSED(module), PyObject *description) {
    struct janus_work work;
    PyObject *texts = parse_work(description, &work);
    return texts ? new_span(texts, &work) : NULL;
}

static void free_span(struct span *span) {
    while (span->depth)
        Py_XDECREF(span->entries[--span->depth].forwarded);
    if (span->entries != &span->first)
        PyMem_Free(span->entries);
    Py_DECREF(span->texts);
    PyObject_Free(span);
    Py_DECREF(span_type);
}

static bool grow(struct span *span) {
    struct entry *entries = PyMem_Calloc(2 * span->capacity, sizeof *entries);
    if (!entries)
        return false;
    memcpy(entries, span->entries, span->depth * sizeof *entries);
    if (span->entries != &span->first)
        PyMem_Free(span->entries);
    span->entries = entries;
    span->capacity *= 2;
    return true;
}

/* The instant that ties work to its thread, and so to the scopes around it. */
static void emit_launch(struct janus_event *work) {
    work->corr = janus_correlation();
    janus_emit(&(struct janus_event){
        .kind = JANUS_LAUNCH,
        .name = janus_name(work->kind == JANUS_KERNEL ? "Stream.kernel" : "Stream.transfer"),
        .start_ns = work->start_ns,
        .end_ns = work->start_ns,
        .corr = work->corr,
    });
}

static PyObject *enter(struct span *span, PyObject *Py_UNUSED(nothing)) {
    PyObject *forwarded = span->work.stream ? NULL : forward_begin(span->texts);
    if (span->depth == span->capacity && !grow(span)) {
        forward_end(forwarded);
        return PyErr_NoMemory();
    }
    struct entry *entry = &span->entries[span->depth++];
    struct janus_event *event = &entry->event;
    entry->thread = pthread_self();
    entry->forwarded = forwarded;
    entry->generation = 0;
    if (span->work.stream ? janus_describe_work(event, &span->work)
                          : janus_describe_range(event, span->work.name)) {
        entry->generation = generation;
        event->lane = event->lane ? event->lane : janus_thread_lane();
        event->start_ns = janus_now();
        if (span->work.stream)
            emit_launch(event);
        entry->token = janus_open_shared(event);
    }
    Py_RETURN_NONE;
}

/* This thread's latest entry, or the latest of all if the code has moved to another thread. */
static struct entry *entry_to_end(struct span *span) {
    for (size_t at = span->depth; at--;)
        if (pthread_equal(span->entries[at].thread, pthread_self()))
            return &span->entries[at];
    return &span->entries[span->depth - 1];
}

static PyObject *leave(struct span *span, PyObject *const *Py_UNUSED(exception),
                       Py_ssize_t Py_UNUSED(count)) {
    if (!span->depth)
        Py_RETURN_NONE;
    struct entry *entry = entry_to_end(span);
    PyObject *forwarded = entry->forwarded;
    if (entry->generation == generation) {
        entry->event.end_ns = janus_now();
        janus_emit(&entry->event);
        janus_close(entry->token);
    }
    for (struct entry *last = &span->entries[--span->depth]; entry < last; entry++)
        entry[0] = entry[1];
    forward_end(forwarded);
    Py_RETURN_NONE;
}

static PyObject *again(struct span *span, PyObject *Py_UNUSED(nothing)) {
    return new_span(Py_NewRef(span->texts), &span->work);
}

static PyObject *decorate(PyObject *span, PyObject *arguments, PyObject *keywords) {
    PyObject *function;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "O", (char *[]){"", NULL}, &function))
        return NULL;
    PyObject *module = PyImport_ImportModule("janusmon.api.decorate");
    PyObject *wrapper = module ? PyObject_CallMethod(module, "decorate", "OO", function, span) : 0;
    Py_XDECREF(module);
    return wrapper;
}

/* A function that is sent to another process, as by cloudpickle, takes its spans with it. */
static PyObject *reduce(struct span *span, PyObject *Py_UNUSED(nothing)) {
    PyObject *module = PyType_GetModule(span_type);
    PyObject *maker = PyObject_GetAttrString(module, span->work.stream ? "work" : "scope");
    return maker ? Py_BuildValue("N(O)", maker, span->texts) : NULL;
}

static PyMethodDef methods[] = {
    {"__enter__", (PyCFunction)enter, METH_NOARGS, NULL},
    {"__exit__", (PyCFunction)(void (*)(void))leave, METH_FASTCALL, NULL},
    {"__copy__", (PyCFunction)again, METH_NOARGS, NULL},
    {"__reduce__", (PyCFunction)reduce, METH_NOARGS, NULL},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_doc, "Times a block as a context manager, or each call as a decorator."},
    {Py_tp_methods, methods},
    {Py_tp_call, decorate},
    {Py_tp_dealloc, free_span},
    {0},
};

int add_span_type(PyObject *module) {
    static PyType_Spec spec = {
        .name = "janusmon._native.Span",
        .basicsize = sizeof(struct span),
        .flags = Py_TPFLAGS_DISALLOW_INSTANTIATION | Py_TPFLAGS_IMMUTABLETYPE,
        .slots = slots,
    };
    pthread_atfork(NULL, NULL, disown_open_spans);
    span_type = (PyTypeObject *)PyType_FromModuleAndSpec(module, &spec, NULL);
    return span_type ? PyModule_AddType(module, span_type) : -1;
}
