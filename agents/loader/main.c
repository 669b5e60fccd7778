/* janus_loader PID LIBRARY FUNCTION ARGUMENT
 *
 * Has a new thread of the process load the library and call `const char *FUNCTION(ARGUMENT)`.
 * Prints nothing if that returns NULL. janusmon/capture/attach/loading.py reads the rest. */
#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "loader.h"

#define SEARCH_NS (3 * SECOND)
#define LOAD_NS (10 * SECOND)
#define HOLD_NS (100 * MILLISECOND)
#define LIFE_S 30
#define FEWEST_STOPS 2000
#define MAIN_THREAD_TRIES 20
#define NO_SAFE_POINT "busy"

static const char *const function_names[FUNCTIONS] = {
    [ERRNO] = "__errno_location", [ALLOCATE] = "reallocarray", /* it obeys a preloaded allocator */
    [CREATE] = "pthread_create",  [DETACH] = "pthread_detach",
    [DLOPEN] = "dlopen",          [DLSYM] = "dlsym",
    [DLERROR] = "dlerror",        [STRDUP] = "strdup"};

static struct errand errand;
static struct thread thread;
static struct process process = {.memory = -1};

static _Noreturn void fail(const char *word, const char *detail) {
    printf("%s %s\n", word, detail);
    exit(1);
}

/* False if it is best left alone. A thread that runs has a call whose number is -1. */
static bool may_stop(pid_t id, struct call *seen) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/syscall", id);
    FILE *file = fopen(path, "r");
    *seen = (struct call){.number = -1};
    if (!file)
        return true;
    bool is_blocked = fscanf(file, "%ld", &seen->number) == 1;
    uint64_t *words[] = {
        seen->arguments,     seen->arguments + 1, seen->arguments + 2, seen->arguments + 3,
        seen->arguments + 4, seen->arguments + 5, &seen->sp,           &seen->pc};
    for (size_t at = 0; at < COUNT(words) && fscanf(file, "%" SCNx64, words[at]) == 1;)
        at++;
    fclose(file);
    return !is_blocked || is_plain_wait(seen);
}

static bool reopen(pid_t id) {
    close_process(&process);
    errno = 0;
    if (!open_process(&process, id) && (errno == EACCES || errno == EPERM))
        return false;
    errno = 0;
    return process.count;
}

/* The stub's place, or 0 if the process lacks that or a function that it calls. */
static uint64_t look_up(void) {
    for (int at = 0; at < FUNCTIONS; at++)
        if (!(errand.functions[at] = glibc_symbol(&process, function_names[at])))
            return 0;
    return spare_code(&process, (size_t)(stub_end - stub));
}

static uint64_t outcome_within(uint64_t copy, int64_t limit_ns) {
    uint64_t outcome = PENDING;
    for (int64_t end_ns = now_ns() + limit_ns; now_ns() < end_ns; sleep_ns(MILLISECOND / 5))
        if (!peek(&process, copy + offsetof(struct errand, outcome), &outcome, sizeof outcome))
            return 0; /* The process has ended or called exec, which janus will see. */
        else if (outcome != PENDING)
            break;
    return outcome;
}

static _Noreturn void finish(uint64_t stub_address) {
    uint64_t copy = borrow(&thread, &process, stub_address, &errand);
    /* Held a little longer, it cannot fork while the library is half loaded. */
    if (copy)
        outcome_within(copy, HOLD_NS);
    let_go(&thread);
    if (!copy)
        fail("failed", "the process could not start a thread");
    uint64_t outcome = outcome_within(copy, LOAD_NS);
    if (outcome == PENDING)
        fail("failed", "the process is busy loading another library");
    char text[1024] = "";
    if (outcome && pread(process.memory, text, sizeof text - 1, (off_t)outcome))
        fail("failed", text);
    exit(0);
}

static bool denied, suitable;
static unsigned stops;

/* What was read before the stop turns most places down quickly. It is read again for the rest,
 * since the process may have called exec meanwhile. */
static void try_thread(pid_t id) {
    struct call seen;
    uint64_t stub_address;
    if (!suitable) {
        suitable = reopen(id) && look_up();
        denied = errno == EACCES || errno == EPERM;
    }
    if (!suitable || !may_stop(id, &seen))
        return;
    thread = (struct thread){.id = id};
    bool stopped = stop(&thread, &seen);
    denied = !stopped && errno == EPERM;
    if (!stopped)
        return;
    if ((++stops % 64 == 0 || is_at_safe_point(&thread, &process)) && reopen(id) &&
        is_at_safe_point(&thread, &process) && has_sound_stack(&thread, &process) &&
        save_extended(&thread) && (stub_address = look_up()))
        finish(stub_address);
    let_go(&thread);
}

/* A process that has just called exec, or that py-spy has, is soon ready. On a crowded machine
 * each stop is slow in coming, and a loop that allocates takes hundreds. */
static int64_t patience_ns(void) {
    if (!suitable || denied)
        return SECOND / 2;
    return stops && stops < FEWEST_STOPS ? 5 * SEARCH_NS : SEARCH_NS;
}

/* The main thread has most turns, as it is the one that forks. */
static void search(pid_t pid) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    int64_t began_ns = now_ns();
    while (now_ns() - began_ns < patience_ns()) {
        for (int turn = 0; turn < (suitable ? MAIN_THREAD_TRIES : 1); turn++) {
            try_thread(pid);
            sleep_ns(suitable ? MILLISECOND / 5 : 20 * MILLISECOND);
        }
        DIR *threads = opendir(path);
        if (!threads)
            fail("denied", "");
        for (struct dirent *each; (each = readdir(threads));)
            if (atoi(each->d_name) && atoi(each->d_name) != pid)
                try_thread(atoi(each->d_name));
        closedir(threads);
    }
}

static bool copy_text(char *to, size_t size, const char *text) {
    return (size_t)snprintf(to, size, "%s", text) < size;
}

int main(int count, char **words) {
    if (count != 5 || atoi(words[1]) <= 0 ||
        !copy_text(errand.library, sizeof errand.library, words[2]) ||
        !copy_text(errand.function, sizeof errand.function, words[3]) ||
        !copy_text(errand.argument, sizeof errand.argument, words[4]))
        fail("failed", "usage: janus_loader PID LIBRARY FUNCTION ARGUMENT");
    errand.size = offsetof(struct errand, library) + strlen(errand.library) + 1;
    errand.outcome = PENDING;
    /* The alarm is for a thread that never stops, or never finishes the stub. */
    sigset_t deaf;
    sigfillset(&deaf);
    sigdelset(&deaf, SIGALRM);
    sigprocmask(SIG_SETMASK, &deaf, NULL);
    signal(SIGALRM, SIG_DFL);
    alarm(LIFE_S);
    search(atoi(words[1]));
    fail(denied ? "denied" : suitable ? NO_SAFE_POINT : "unsuitable", "");
}
