/* Samples every thread's Python stack, and records each frame for as long as it stays.
 *
 * The hook loads this through ctypes into any Python from 3.8 on. A sample runs no Python code, so
 * it keeps the GIL from start to end, and no finaliser of the program's runs on this thread. */
#define Py_LIMITED_API 0x03080000
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "janus.h"

/* In every Python from 3.8, but in the limited API only from 3.13. */
int PySys_Audit(const char *event, const char *format, ...);

#define MAX_DEPTH 128
/* A frame that stays is recorded in pieces, so that it shows live and outlives a kill. */
#define PIECE_NS 500000000
/* The hook's pause between two samples, and as long again until a busy thread gives up the GIL. */
#define SAMPLED_NS 10000000
/* Whoever waits for the GIL wakes every 5 ms. So many wakes mean that one call has kept it. */
#define KEPT_WAKES 5
/* About what the program loses by giving up the GIL and taking it back. */
#define HANDOVER_NS 50000
#define PAUSED_LOOKS 20
#define LOOK_NS 5000000

/* The `Tools` of hook/_janus_hook/stacks.py. */
struct tools {
    PyObject *wait, *wait_arguments, *current_frames, *threading;
    PyObject *gc_is_enabled, *gc_disable, *gc_enable;
    const char *standard_library;
    int python_version;
};

enum { F_BACK, F_CODE, F_LINENO, CO_FILENAME, CO_NAME, ACTIVE, MAIN, NATIVE_ID, NAME, ATTRIBUTES };
static const char *const attribute_names[ATTRIBUTES] = {"f_back",       "f_code",     "f_lineno",
                                                        "co_filename",  "co_name",    "_active",
                                                        "_main_thread", "_native_id", "_name"};

struct frame {
    uint32_t name, attrs;
};

struct stack {
    int depth;
    struct frame frames[MAX_DEPTH]; /* outermost first */
};

struct watched {
    struct watched *next;
    long native_id;
    uint32_t lane;
    int64_t seen_ns;
    struct stack open;
    int64_t starts_ns[MAX_DEPTH];
};

struct sampler {
    const struct tools *tools;
    PyObject *attributes[ATTRIBUTES];
    uint32_t own_attrs, library_attrs;
    int64_t sampled_ns;
    long wakes;
    struct watched *threads;
};

/* These three pass NULL on. Py_DecRef is used because the macro differs between Pythons. */
static PyObject *get(const struct sampler *sampler, PyObject *object, int attribute) {
    PyObject *value = object ? PyObject_GetAttr(object, sampler->attributes[attribute]) : NULL;
    if (!value)
        PyErr_Clear();
    return value;
}

static PyObject *get_utf8(const struct sampler *sampler, PyObject *object, int attribute) {
    PyObject *text = get(sampler, object, attribute);
    PyObject *bytes = text ? PyUnicode_AsEncodedString(text, "utf-8", "backslashreplace") : NULL;
    if (!bytes)
        PyErr_Clear();
    Py_DecRef(text);
    return bytes;
}

static long get_number(const struct sampler *sampler, PyObject *object, int attribute) {
    PyObject *value = get(sampler, object, attribute);
    long number = value && value != Py_None ? PyLong_AsLong(value) : 0;
    PyErr_Clear();
    Py_DecRef(value);
    return number < 0 ? 0 : number;
}

static bool starts_with(const char *text, const char *prefix) {
    return !strncmp(text, prefix, strlen(prefix));
}

static struct frame name_frame(const struct sampler *sampler, const char *path, long line,
                               const char *function) {
    static const char packages[] = "-packages/";
    const char *shown = path;
    for (const char *found; (found = strstr(shown, packages));)
        shown = found + sizeof packages - 1;
    bool installed = shown != path;
    bool library = installed || starts_with(path, sampler->tools->standard_library) ||
                   starts_with(path, "<frozen ");
    if (!installed && strrchr(path, '/'))
        shown = strrchr(path, '/') + 1;
    char name[1024];
    snprintf(name, sizeof name, "%s(%ld): %s", shown, line, function);
    return (struct frame){janus_label(name, strlen(name)),
                          library ? sampler->library_attrs : sampler->own_attrs};
}

/* False for the hook's own frames. */
static bool describe(const struct sampler *sampler, PyObject *frame, struct frame *described) {
    PyObject *code = get(sampler, frame, F_CODE);
    PyObject *path = get_utf8(sampler, code, CO_FILENAME);
    PyObject *function = get_utf8(sampler, code, CO_NAME);
    bool shown = path && function && !strstr(PyBytes_AsString(path), "_janus_hook");
    if (shown)
        *described = name_frame(sampler, PyBytes_AsString(path),
                                get_number(sampler, frame, F_LINENO), PyBytes_AsString(function));
    Py_DecRef(function);
    Py_DecRef(path);
    Py_DecRef(code);
    return shown;
}

static void walk(const struct sampler *sampler, PyObject *frame, struct stack *stack) {
    struct frame latest[MAX_DEPTH]; /* a ring, in which the outermost frames are left */
    size_t count = 0;
    Py_IncRef(frame);
    while (frame && frame != Py_None) {
        count += describe(sampler, frame, &latest[count % MAX_DEPTH]);
        PyObject *caller = get(sampler, frame, F_BACK);
        Py_DecRef(frame);
        frame = caller;
    }
    Py_DecRef(frame);
    for (stack->depth = 0; count && stack->depth < MAX_DEPTH;)
        stack->frames[stack->depth++] = latest[--count % MAX_DEPTH];
}

static void become(struct watched *thread, const struct stack *stack, int64_t now_ns) {
    struct stack *open = &thread->open;
    int kept = 0, common = stack->depth < open->depth ? stack->depth : open->depth;
    if (common && now_ns - thread->starts_ns[0] < PIECE_NS)
        while (kept < common &&
               !memcmp(&stack->frames[kept], &open->frames[kept], sizeof(struct frame)))
            kept++;
    /* A nanosecond a level keeps frames of the same samples nested. */
    for (int depth = kept; depth < open->depth; depth++)
        janus_emit(&(struct janus_event){.kind = JANUS_FRAME,
                                         .name = open->frames[depth].name,
                                         .attrs = open->frames[depth].attrs,
                                         .lane = thread->lane,
                                         .value = depth,
                                         .start_ns = thread->starts_ns[depth] + depth,
                                         .end_ns = now_ns - depth});
    for (int depth = kept; depth < stack->depth; depth++) {
        open->frames[depth] = stack->frames[depth];
        thread->starts_ns[depth] = now_ns;
    }
    open->depth = stack->depth;
    thread->seen_ns = now_ns;
}

/* What is known of a threading.Thread, or NULL. */
static struct watched *watch(struct sampler *sampler, PyObject *thread, bool is_main) {
    /* After a fork, some Pythons leave the parent's id on the main thread. */
    long native_id = is_main ? getpid() : get_number(sampler, thread, NATIVE_ID);
    struct watched *watched = sampler->threads;
    while (watched && watched->native_id != native_id)
        watched = watched->next;
    if (watched || !native_id || !(watched = calloc(1, sizeof *watched)))
        return watched;
    PyObject *named = is_main ? NULL : get_utf8(sampler, thread, NAME);
    const char *name = is_main ? "main" : named ? PyBytes_AsString(named) : "";
    int64_t lane[] = {JANUS_LANE_THREAD, native_id, janus_label(name, strlen(name))};
    Py_DecRef(named);
    watched->lane = janus_fields(JANUS_LANE, janus_name("kind ident $name"), lane, 3);
    watched->native_id = native_id;
    watched->next = sampler->threads;
    return sampler->threads = watched;
}

static void forget_unseen(struct sampler *sampler, int64_t now_ns) {
    for (struct watched **link = &sampler->threads, *thread; (thread = *link);) {
        if (thread->seen_ns == now_ns) {
            link = &thread->next;
            continue;
        }
        become(thread, &(struct stack){0}, now_ns);
        *link = thread->next;
        free(thread);
    }
}

/* A call that keeps the GIL gives it up as it returns, with its caller still on the same line. So
 * the sample that it held up shows where the time went, and the one before does not. */
static int64_t time_of_sample(struct sampler *sampler) {
    int64_t now_ns = janus_now(), due_ns = sampler->sampled_ns + SAMPLED_NS;
    struct rusage usage = {0};
    getrusage(RUSAGE_THREAD, &usage);
    bool held_up = sampler->sampled_ns && usage.ru_nvcsw - sampler->wakes >= KEPT_WAKES;
    sampler->sampled_ns = now_ns;
    sampler->wakes = usage.ru_nvcsw;
    return held_up && due_ns < now_ns ? due_ns : now_ns;
}

static void take_sample(struct sampler *sampler) {
    PyObject *tops = PyObject_CallObject(sampler->tools->current_frames, NULL);
    PyErr_Clear(); /* an audit hook may forbid the call */
    int64_t now_ns = time_of_sample(sampler);
    PyObject *active = get(sampler, sampler->tools->threading, ACTIVE);
    PyObject *main = get(sampler, sampler->tools->threading, MAIN), *ident, *top;
    for (Py_ssize_t at = 0; tops && active && PyDict_Next(tops, &at, &ident, &top);) {
        PyObject *thread = PyDict_GetItem(active, ident);
        Py_IncRef(thread);
        struct watched *watched = thread ? watch(sampler, thread, thread == main) : NULL;
        Py_DecRef(thread);
        if (watched) {
            struct stack stack;
            walk(sampler, top, &stack);
            become(watched, &stack, now_ns);
        }
    }
    Py_DecRef(main);
    Py_DecRef(active);
    Py_DecRef(tops);
    forget_unseen(sampler, now_ns);
}

/* Whether the call gave `unwanted` or failed. */
static bool gives(PyObject *function, PyObject *arguments, PyObject *unwanted) {
    PyObject *result = PyObject_CallObject(function, arguments);
    PyErr_Clear();
    Py_DecRef(result);
    return !result || result == unwanted;
}

/* An event's arguments are built only if there is a hook, and these fail before any is called. */
static bool is_audited(void) {
    bool audited = PySys_Audit("janusmon", "O", NULL) < 0;
    PyErr_Clear();
    return audited;
}

/* Before 3.12 an allocation can start a collection. In 3.11 reading `f_back` allocates, and a
 * finaliser that gives up the GIL lets the sampled thread free the frame under it. So collection is
 * off for the sample, which no Python code can see but an audit hook's. */
static bool sample_safely(struct sampler *sampler) {
    const struct tools *tools = sampler->tools;
    bool pause = tools->python_version < 0x030C0000 && !gives(tools->gc_is_enabled, NULL, Py_False);
    if (tools->python_version < 0x030C0000 && is_audited()) {
        if (tools->python_version >= 0x030B0000)
            return false;
        pause = false;
    }
    if (pause)
        gives(tools->gc_disable, NULL, NULL);
    int64_t began_ns = janus_now();
    take_sample(sampler);
    janus_charge(janus_now() - began_ns + HANDOVER_NS);
    if (pause)
        gives(tools->gc_enable, NULL, NULL);
    return true;
}

/* Without the GIL, and only for a while, since nothing but `wait` hears when to stop. */
static void sit_out_pause(struct sampler *sampler) {
    forget_unseen(sampler, janus_now());
    sampler->sampled_ns = 0;
    PyThreadState *state = PyEval_SaveThread();
    for (int looks = 0; looks < PAUSED_LOOKS && !janus_tracing(); looks++)
        nanosleep(&(struct timespec){.tv_nsec = LOOK_NS}, NULL);
    PyEval_RestoreThread(state);
}

/* Called with the GIL, which only the waits give up. Samples until `wait` returns True. */
JANUS_EXPORT void janus_sample_stacks(const struct tools *tools) {
    int64_t attrs[] = {SAMPLED_NS, 1};
    struct sampler sampler = {
        .tools = tools,
        .own_attrs = janus_fields(JANUS_ATTRS, janus_name("sampled_ns"), attrs, 1),
        .library_attrs = janus_fields(JANUS_ATTRS, janus_name("sampled_ns ?library"), attrs, 2)};
    bool going = true;
    for (int at = 0; going && at < ATTRIBUTES; at++) {
        /* With its class, one module's `forward` is told from another's. */
        bool qualified = at == CO_NAME && tools->python_version >= 0x030B0000;
        const char *name = qualified ? "co_qualname" : attribute_names[at];
        going = (sampler.attributes[at] = PyUnicode_InternFromString(name));
    }
    PyErr_Clear();
    janus_pausable(NULL);
    while (going && !gives(tools->wait, tools->wait_arguments, Py_True))
        if (!janus_tracing())
            sit_out_pause(&sampler);
        else if (!(going = sample_safely(&sampler)))
            janus_notice(true, "Python stacks are no longer sampled: the program has an audit "
                               "hook, which makes that unsafe in Python 3.11.");
    forget_unseen(&sampler, janus_now());
    for (int at = 0; at < ATTRIBUTES; at++)
        Py_DecRef(sampler.attributes[at]);
}
