/* Calls hook/_janus_hook/attached.py in the program's Python, whichever it is from 3.8 on. */
#include <dlfcn.h>
#include <stdio.h>

#include "attach.h"

#define FILE_INPUT 257 /* Py_file_input */

/* Not imported: until it has run, nothing holds back a fork, which would inherit its lock. */
static const char source[] =
    "import sys\n"
    "module = sys.modules.get('_janus_attached')\n"
    "if module is None and options is not None:\n"
    "    module = type(sys)('_janus_attached')\n"
    "    module.__file__ = path.decode(sys.getfilesystemencoding(), 'surrogateescape')\n"
    "    with open(path, 'rb') as file:\n"
    "        exec(compile(file.read(), module.__file__, 'exec'), vars(module))\n"
    "    sys.modules[module.__name__] = module\n"
    "if module is not None:\n"
    "    module.switch(options)\n";

static struct {
    int (*is_initialized)(void), (*is_finalizing)(void), (*take_gil)(void);
    void (*drop_gil)(int), (*drop)(void *), (*clear_error)(void);
    void *(*build)(const char *, ...), *(*builtins)(void);
    void *(*run)(const char *, int, void *, void *, void *);
} python;

static const char *_Atomic options;
static _Atomic unsigned asked, applied, come; /* each a count of the calls of want_python */
static atomic_bool visiting;

#define FIND(field, name) (python.field = dlsym(RTLD_DEFAULT, name))

static bool is_found(void) {
    const char *(*version)(void) = python.run ? NULL : dlsym(RTLD_DEFAULT, "Py_GetVersion");
    int major, minor;
    return python.run ||
           (version && sscanf(version(), "%d.%d", &major, &minor) == 2 && major == 3 &&
            minor >= 8 && FIND(is_initialized, "Py_IsInitialized") &&
            (FIND(is_finalizing, "Py_IsFinalizing") || FIND(is_finalizing, "_Py_IsFinalizing")) &&
            FIND(take_gil, "PyGILState_Ensure") && FIND(drop_gil, "PyGILState_Release") &&
            FIND(drop, "Py_DecRef") && FIND(clear_error, "PyErr_Clear") &&
            FIND(build, "Py_BuildValue") && FIND(builtins, "PyEval_GetBuiltins") &&
            FIND(run, "PyRun_StringFlags"));
}

static bool is_running(void) { return python.is_initialized() && !python.is_finalizing(); }

/* If Python begins to shut down meanwhile, it ends or parks this thread as it does a daemon. */
static void visit(unsigned turn) {
    char path[PATH_MAX];
    if (!installed("hook/_janus_hook/attached.py", path) || !is_running())
        return;
    int state = python.take_gil();
    come = turn;
    void *names = python.build("{sOsysz}", "__builtins__", python.builtins(), "path", path,
                               "options", options);
    void *result = names ? python.run(source, FILE_INPUT, names, names, NULL) : NULL;
    if (!result) {
        python.clear_error();
        janus_notice(true, "The agent could not start in the program's Python, so there are no "
                           "operators or Python stacks.");
    }
    python.drop(result);
    python.drop(names);
    python.drop_gil(state);
}

static void *catch_up(void *unused) {
    pthread_setname_np(pthread_self(), "janus-python");
    for (unsigned turn; (turn = asked) != applied; applied = turn)
        visit(turn);
    visiting = false;
    return unused;
}

void want_python(const char *hook_options) {
    if (atomic_exchange(&options, hook_options) || hook_options)
        asked++;
}

bool python_is_behind(void) {
    pthread_t thread;
    if (asked == applied || !is_found() || !is_running())
        return false;
    if (!atomic_exchange(&visiting, true)) {
        if (janus_start_thread(&thread, catch_up, NULL))
            visiting = false;
        else
            pthread_detach(thread);
    }
    return true;
}

bool python_has_come(void) { return come == asked; }

void python_after_fork(void) { visiting = false; }
