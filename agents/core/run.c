/* Joining a run, and what fork and exit do to it.
 *
 * The region is handed over in one message and both descriptors are closed at once, so the
 * program may close or reuse any descriptor it likes. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "core.h"

static _Atomic(struct run *) joined;
static _Atomic uint32_t metrics;
static atomic_bool exiting;
static atomic_bool decided; /* whether this process has tried to join yet */
static struct sockaddr_un address = {.sun_family = AF_UNIX};
static bool address_chosen;
static _Atomic uint32_t runs_joined;
static const char *_Atomic given_settings;

const char *janus_setting(const char *name) {
    size_t length = strlen(name);
    for (const char *each = given_settings; each && *each; each += strlen(each) + 1)
        if (!strncmp(each, name, length) && each[length] == '=')
            return each + length + 1;
    return getenv(name);
}

static int64_t number_in(const char *variable, int64_t otherwise) {
    const char *text = janus_setting(variable);
    char *end;
    long long number = text ? strtoll(text, &end, 10) : 0;
    return text && end != text && !*end ? number : otherwise;
}

static int64_t rank(void) {
    static const char *const variables[] = {"RANK", "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK",
                                            "SLURM_PROCID"};
    for (size_t at = 0; at < sizeof variables / sizeof *variables; at++) {
        int64_t found = number_in(variables[at], -1);
        if (found >= 0 && found <= INT32_MAX)
            return found;
    }
    return -1;
}

static int connect_to(const struct sockaddr_un *collector) {
    int link = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (link < 0)
        return -1;
    struct ucred peer;
    socklen_t size = sizeof peer;
    if (connect(link, (const struct sockaddr *)collector, sizeof *collector) == 0 &&
        getsockopt(link, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid())
        return link;
    close(link);
    return -1;
}

static bool send_hello(int link, int memory) {
    struct janus_hello hello = {.version = JANUS_LAYOUT_VERSION, .pid = getpid(), .rank = rank()};
    snprintf(hello.name, sizeof hello.name, "%s", program_invocation_short_name);
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof memory)] = {0};
    struct iovec data = {&hello, sizeof hello};
    struct msghdr message = {.msg_iov = &data,
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    struct cmsghdr *rights = CMSG_FIRSTHDR(&message);
    rights->cmsg_len = CMSG_LEN(sizeof memory);
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(rights), &memory, sizeof memory);
    return sendmsg(link, &message, MSG_NOSIGNAL) == sizeof hello;
}

void release_run(struct run *run, uint32_t ring) {
    run->ring_taken[ring] = false;
    if (run == atomic_load(&joined)) {
        run->holders--;
        return;
    }
    /* The collector has its own mapping, and reads on. */
    unmap(&run->region.entries);
    for (uint32_t at = 0; at < JANUS_RINGS; at++)
        if (!run->ring_taken[at])
            unmap(&run->region.rings[at]);
    if (!--run->holders && !atomic_load(&exiting)) {
        unmap(&run->region.head);
        free(run);
    }
}

static void forget_run(void) {
    atomic_store(&metrics, 0);
    atomic_store(&joined, NULL);
    share_entries(NULL);
}

static bool hand_over(struct run *run, int link) {
    int memory = memfd_create("janusmon", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (memory < 0)
        return false;
    bool ready = map_region(&run->region, memory) && share_entries(&run->region);
    if (ready)
        atomic_store(&head_of(&run->region)->rings_used, 1);
    bool sent = ready && send_hello(link, memory);
    close(memory);
    return sent;
}

static void join(void) {
    int link = address.sun_path[0] ? connect_to(&address) : -1;
    if (link < 0)
        return;
    struct run *run = calloc(1, sizeof *run);
    if (run) {
        run->holders = 1;
        run->address = address;
        run->number = ++runs_joined;
        if (hand_over(run, link)) {
            atomic_store(&joined, run);
            atomic_store(&metrics, (uint32_t)number_in("JANUS_METRICS", UINT32_MAX));
        } else {
            forget_run();
            release_run(run, 0);
        }
    }
    close(link);
}

static void choose_address(const char *path) {
    bool fits = path && strlen(path) < sizeof address.sun_path;
    strcpy(address.sun_path, fits ? path : "");
    address_chosen = true;
}

RARE static void decide(void) {
    int saved = errno;
    pthread_mutex_lock(&core_lock);
    if (!atomic_load(&decided)) {
        if (!address_chosen)
            choose_address(getenv("JANUS_SOCKET"));
        join();
        atomic_store(&decided, true);
    }
    pthread_mutex_unlock(&core_lock);
    errno = saved;
}

const struct run *current_run(void) {
    if (!atomic_load_explicit(&decided, ACQUIRE))
        decide();
    return atomic_load_explicit(&joined, ACQUIRE);
}

uint32_t joined_number(void) { return atomic_load(&joined) ? atomic_load(&runs_joined) : 0; }

struct run *lock_run(void) {
    if (!current_run())
        return NULL;
    pthread_mutex_lock(&core_lock);
    struct run *run = atomic_load(&joined);
    if (!run)
        pthread_mutex_unlock(&core_lock);
    return run;
}

static bool send_knock(const struct run *run) {
    int link = connect_to(&run->address);
    if (link >= 0) {
        send(link, &(char){JANUS_KNOCK}, 1, MSG_NOSIGNAL);
        close(link);
    }
    return link >= 0;
}

RARE void knock(struct run *run) {
    int64_t now_ns = janus_now();
    if (now_ns - atomic_load(&run->knocked_ns) < JANUS_KNOCK_PAUSE_NS)
        return;
    atomic_store(&run->knocked_ns, now_ns);
    int saved = errno, cancelling;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancelling); /* the caller may hold the lock */
    send_knock(run);
    pthread_setcancelstate(cancelling, &cancelling);
    errno = saved;
}

uint32_t janus_metrics(void) { return current_run() ? atomic_load_explicit(&metrics, RELAXED) : 0; }

bool janus_is_collected(void) {
    struct run *run = joined_number() ? lock_run() : NULL;
    if (!run)
        return false;
    int saved = errno;
    bool answered = send_knock(run);
    errno = saved;
    pthread_mutex_unlock(&core_lock);
    return answered;
}

bool change_run(const char *path, const char *settings) {
    int saved = errno;
    pthread_mutex_lock(&core_lock);
    given_settings = settings;
    choose_address(settings ? janus_setting("JANUS_SOCKET") : path);
    struct run *left = atomic_load(&joined);
    if (left) {
        atomic_store(&head_of(&left->region)->exited, 1);
        forget_run();
        release_run(left, 0);
    }
    join();
    bool in_run = atomic_load(&joined);
    atomic_store(&decided, true);
    pthread_mutex_unlock(&core_lock);
    errno = saved;
    return in_run;
}

int64_t janus_correlation(void) {
    static _Atomic int64_t next = INT64_C(1) << 32;
    return atomic_fetch_add_explicit(&next, 1, RELAXED);
}

static void before_fork(void) { pthread_mutex_lock(&core_lock); }

static void after_fork_in_parent(void) { pthread_mutex_unlock(&core_lock); }

/* The child joins at its first event, so one that only calls exec costs nothing. */
static void after_fork_in_child(void) {
    forget_run();
    atomic_store(&decided, false);
    pthread_mutex_unlock(&core_lock);
}

__attribute__((constructor)) static void on_load(void) {
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

/* Destructors run after the adapters' exit handlers. This takes no lock, since a signal handler
 * may have called exit inside it; `exiting` keeps the head mapped instead. */
__attribute__((destructor)) static void on_exit_of_process(void) {
    atomic_store(&exiting, true);
    struct run *run = atomic_load(&joined);
    if (run)
        atomic_store(&head_of(&run->region)->exited, 1);
}
